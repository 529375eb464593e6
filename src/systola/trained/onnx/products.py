"""The weights, the bias and the factors of a convolution or a matrix product."""

from typing import NamedTuple

import numpy as np

from systola.errors import SystolaError, quote
from systola.program.arithmetic import Finish
from systola.program.elements import Matrix
from systola.program.values import LayerValues
from systola.trained.arithmetic import HIGH, LOW, product_values
from systola.trained.onnx.columns import Columns, columns_of
from systola.trained.onnx.host import Host, Routine
from systola.trained.onnx.operators import RESHAPES, along, operation
from systola.trained.onnx.refusals import UnsupportedError
from systola.workload.layers import Product
from systola.workload.onnx.graph import Grid, Node
from systola.workload.onnx.origins import Origin
from systola.workload.onnx.quantised.signatures import (
    DEQUANTISERS,
    SIGNATURES,
    input_at,
)

SCALE_TOLERANCE = 1e-6
"""A bias's scale is the float32 product of two others."""


class Quantised(NamedTuple):
    """The scale and the zero point broadcast to the codes."""

    codes: Matrix
    scale: Matrix
    zero: Matrix


def product_of(
    host: Host, layer: Product, node: Node, origin: Origin, before: Grid, after: Grid
) -> LayerValues:
    stored, columns = _weights(host, node), columns_of(host.graph, layer, node, origin)
    weights = columns.weights(_symmetric(host, node, stored)).reshape(layer.count, layer.n, layer.k)
    scales, alpha = _scales(node, stored, columns), node.number("alpha", 1.0)
    if not (alpha > 0 and (scales >= 0).all()):
        raise UnsupportedError(node, "it has a negative scale")
    # onnxruntime finds its factors in float32.
    steps = np.float32(alpha) * np.float32(before.scale) * scales
    factors, finish = steps / np.float32(after.scale), Finish(zero=after.zero, low=LOW, high=HIGH)
    bias = _bias(host, node, columns.channels, steps.astype(np.float64))
    return product_values(np.ascontiguousarray(weights.mT), bias, factors, before.zero, finish)


def _weights(host: Host, node: Node) -> Quantised:
    is_conv, name = "Conv" in node.op, node.inputs[3 if node.op in SIGNATURES else 1]
    if not is_conv and len(host.graph.shapes[name]) != 2:
        raise UnsupportedError(node, "its weights are not one matrix")
    if node.op in SIGNATURES:
        codes, scale, zero = _quantised(host, node, 3)
        shape = (-1, *[1] * (codes.ndim - 1)) if is_conv or node.integer("transB") else (-1,)
        return Quantised(codes, scale.reshape(shape), zero.reshape(shape))
    if (found := _dequantised(host, name)) is None:
        raise UnsupportedError(node, "its weights are not quantised")
    return found


def _scales(node: Node, weights: Quantised, columns: Columns) -> Matrix:
    scales = columns.weights(np.broadcast_to(weights.scale, weights.codes.shape))
    each = scales[:, *[slice(1)] * (scales.ndim - 1)]
    if (scales != each).any():
        raise UnsupportedError(node, "its weights have several scales for one output channel")
    return each.ravel().astype(np.float32)


def _symmetric(host: Host, node: Node, weights: Quantised) -> Matrix:
    codes, middle = weights.codes, 128 if weights.codes.dtype == np.uint8 else 0
    if codes.dtype.name not in ("int8", "uint8", "int4"):
        raise UnsupportedError(node, f"its weights are {codes.dtype}")
    if (weights.zero.astype(np.int32) != middle).any():
        raise SystolaError(
            f"{host.graph.path}: the weights of {node.label} {quote(node.name)} have a zero point, "
            "and the chip's are symmetric; quantise the model again with "
            "weight_type=QuantType.QInt8, or give the float model"
        )
    return (codes ^ np.uint8(middle)).view(np.int8) if middle else codes.astype(np.int8)


def _quantised(host: Host, node: Node, position: int) -> Quantised:
    codes, scale = (host.constant(x, node) for x in node.inputs[position : position + 2])
    zero = input_at(node, position + 2)
    return Quantised(codes, scale, host.constant(zero, node) if zero else np.zeros((), np.int8))


def _dequantised(host: Host, tensor: str) -> Quantised | None:
    """Return what a constant is made from, if a DequantizeLinear makes it."""
    node = host.writers.get(tensor)
    if node and node.op in DEQUANTISERS:
        if node.integer("block_size"):
            raise UnsupportedError(node, "it has a scale for each block")
        codes, scale, zero = _quantised(host, node, 0)
        return Quantised(codes, along(node, scale, codes.ndim), along(node, zero, codes.ndim))
    if not node or not (node.op in RESHAPES or node.op == "Transpose"):
        return None
    if (source := _dequantised(host, node.inputs[0])) is None:
        return None
    view = Routine([(node, operation(host.graph, node))], dict.fromkeys(node.inputs, source.zero))
    parts = (np.broadcast_to(part, source.codes.shape) for part in source)
    return Quantised(*(view.run({node.inputs[0]: part})[tensor] for part in parts))


def _bias(host: Host, node: Node, channels: Matrix, steps: Matrix) -> Matrix:
    """Return that of each of the `channels`, in the `steps` of its sums."""

    def of_each(values: Matrix) -> Matrix:
        each: Matrix = values.ravel()[channels * (values.size > 1)]
        return each

    position = SIGNATURES[node.op].bias if node.op in SIGNATURES else 2
    if position is None or not (name := input_at(node, position)):
        return np.zeros(len(channels), np.int64)
    if node.op in SIGNATURES:
        if (whole := host.constant(name, node)).dtype != np.int32:
            raise UnsupportedError(node, f"its bias is {whole.dtype}")
        return of_each(whole)
    stored = _dequantised(host, name) or Quantised(
        host.constant(name, node), np.ones(1), np.zeros(1)
    )
    codes, scales, zeros = (of_each(part).astype(np.float64) for part in stored)
    with np.errstate(all="ignore"):
        ratios = node.number("beta", 1.0) * scales / steps
        ratios[np.abs(ratios - 1) < SCALE_TOLERANCE] = 1
        bias: Matrix = np.rint((codes - zeros) * ratios)
    if not (np.abs(bias) < 2**62).all():
        raise UnsupportedError(node, "its bias is no finite multiple of its scales")
    return bias.astype(np.int64)
