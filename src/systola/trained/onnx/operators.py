"""Single operators in NumPy, for the host, for constants and for look-up tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from systola.program.elements import Matrix
from systola.trained.onnx.refusals import UnsupportedError
from systola.workload.onnx.graph import Node
from systola.workload.onnx.layout.paths import permutation
from systola.workload.onnx.operators.views import CONVERSIONS
from systola.workload.onnx.quantised.signatures import (
    DEQUANTISERS,
    QUANTISERS,
    SIGNATURES,
    operand_positions,
)
from systola.workload.onnx.reference import evaluator_of
from systola.workload.onnx.resolved import Graph

Operation = Callable[..., Sequence[Matrix]]
"""From a node's inputs, with None for those left out, to its outputs."""
RESHAPES = CONVERSIONS - QUANTISERS - DEQUANTISERS - {"Cast", "CastLike", "Dropout"}


def operation(graph: Graph, node: Node) -> Operation:
    """The common ones are written out, as ONNX's own take a good part of a second to import."""
    if node.bodies or node.plain_shapes or node.integer("block_size"):
        raise UnsupportedError(node)
    if node.op in SIGNATURES:
        return _on_real_values(graph, node)
    if node.op in QUANTISERS:
        return partial(_quantise, node)
    if node.op in DEQUANTISERS:
        return partial(_dequantise, node)
    if node.op in RESHAPES and node.outputs[0] in graph.shapes:
        return lambda x, *_: [x.reshape(graph.shapes[node.outputs[0]])]
    if node.op == "Transpose":
        return lambda x: [x.transpose(permutation(node, x.ndim))]
    if node.op == "Relu":
        return lambda x: [np.maximum(x, 0)]
    if node.op in ("Softmax", "LogSoftmax"):
        return partial(_softmax, node, node.integer("opset", graph.values.opset))
    if "." in node.op:
        raise UnsupportedError(node)
    return evaluator_of(node, graph.values.opset)


def along(node: Node, values: Matrix, rank: int) -> Matrix:
    """Return a scale or a zero point with the axes of the tensor that it is for."""
    if values.size == 1:
        return values.reshape(())
    return values.reshape(-1, *[1] * (rank - 1 - node.integer("axis", 1) % rank))


def rounded(x: Matrix, scale: Matrix, zero: Matrix) -> Matrix:
    limits = np.iinfo(zero.dtype)
    codes: Matrix = (np.rint(x / scale) + zero).clip(limits.min, limits.max)
    return codes.astype(zero.dtype)


def real(x: Matrix, scale: Matrix, zero: Matrix | None) -> Matrix:
    values: Matrix = (x if zero is None else x.astype(np.int32) - zero).astype(scale.dtype) * scale
    return values


def _quantise(node: Node, x: Matrix, scale: Matrix, zero: Matrix | None = None) -> list[Matrix]:
    if zero is None:
        kind = node.integer("output_dtype") or TensorProto.UINT8
        zero = np.zeros((), helper.tensor_dtype_to_np_dtype(kind))
    return [rounded(x, along(node, scale, x.ndim), along(node, zero, x.ndim))]


def _dequantise(node: Node, x: Matrix, scale: Matrix, zero: Matrix | None = None) -> list[Matrix]:
    if "int" not in x.dtype.name:
        raise UnsupportedError(node, f"its codes are {x.dtype}")
    zero = None if zero is None else along(node, zero, x.ndim).astype(np.int32)
    return [real(x, along(node, scale, x.ndim), zero)]


def _softmax(node: Node, opset: int, x: Matrix) -> list[Matrix]:
    axis = node.integer("axis", 1 if opset < 13 else -1) % x.ndim
    axes = tuple(range(axis, x.ndim)) if opset < 13 else axis
    below = x - x.max(axes, keepdims=True)
    powers = np.exp(below)
    total = powers.sum(axes, keepdims=True)
    return [powers / total if node.op == "Softmax" else below - np.log(total)]


def _on_real_values(graph: Graph, node: Node) -> Operation:
    signature, positions = SIGNATURES[node.op], operand_positions(node)
    inputs = tuple(node.inputs[position] for position in positions)
    plain = operation(graph, replace(node, op=signature.op, inputs=inputs))

    def run(*given: Any) -> list[Matrix]:
        padded: list[Any] = [*given, None]
        (result,) = plain(*(real(*padded[at : at + 3]) for at in positions))
        scale, zero = padded[signature.result_scale : signature.result_scale + 2]
        return [
            rounded(
                result, scale, np.zeros((), given[positions[0]].dtype) if zero is None else zero
            )
        ]

    return run
