"""The 256 real values that a quantised tensor can take, and the operators that keep to them."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from systola.workload.onnx.graph import Code, Grid, Node
from systola.workload.onnx.operators.views import VIEWS, read_inputs
from systola.workload.onnx.quantised.signatures import (
    DEQUANTISERS,
    ENLARGEMENTS,
    MAXIMA,
    QUANTISERS,
    SIGNATURES,
    input_at,
)
from systola.workload.onnx.resolved import Graph

OFFSETS: dict[int, int] = {TensorProto.INT8: 0, TensorProto.UINT8: 128}
"""What the chip takes off a code of each type, to hold it as int8."""
CLAMPING = frozenset({"Relu", "Clip"})
MOVING = (VIEWS | {"Gather"}) - QUANTISERS - DEQUANTISERS - {"Cast", "CastLike"}


class Rounding(NamedTuple):
    """A QuantizeLinear, and the grid that it rounds to."""

    node: Node
    grid: Grid


def code_at(graph: Graph, node: Node, position: int, integers: str) -> Code | None:
    """Return how the scale at `position` codes the tensor `integers`, if in 8 bits and as one."""
    scale_name, zero_name = input_at(node, position), input_at(node, position + 1)
    kind = graph.types.get(zero_name or integers, 0)
    if kind not in OFFSETS or graph.types.get(scale_name) != TensorProto.FLOAT:
        return None
    scale = graph.values.get(scale_name)
    zero = graph.values.get(zero_name) if zero_name else np.zeros(1, np.int8)
    if scale is None or zero is None or (scale.size, zero.size) != (1, 1):
        return None
    grid = Grid(float(scale.item()), int(zero.item()) - OFFSETS[kind])
    return Code(grid, kind) if 0 < grid.scale < np.inf else None


def result_code(graph: Graph, node: Node) -> Code | None:
    """Return the code that the node itself states for its result."""
    if node.op in QUANTISERS:
        return code_at(graph, node, 1, node.outputs[0])
    if node.op in DEQUANTISERS:
        code = code_at(graph, node, 1, node.inputs[0])
        is_float = graph.types.get(node.outputs[0]) == TensorProto.FLOAT
        return Code(code.grid, TensorProto.FLOAT) if code and is_float else None
    if signature := SIGNATURES.get(node.op):
        return code_at(graph, node, signature.result_scale, node.inputs[signature.operands][0])
    return None


def only_picks(graph: Graph, node: Node) -> bool:
    """Return whether each of its results is an element of its first input, or else zero."""
    if node.op == "Pad":
        fill = graph.values.get(name) if (name := input_at(node, 2)) else np.zeros(1)
        return fill is not None and not fill.any() and not node.number("value")
    if node.op in ENLARGEMENTS:
        is_cropped = node.text("coordinate_transformation_mode") == "tf_crop_and_resize"
        return node.text("mode") in ("", "nearest") and not is_cropped
    if node.op in MAXIMA:
        return not any(node.outputs[1:])
    return node.op in MOVING


def roundings_ahead(graph: Graph) -> dict[str, Rounding | None]:
    """Find the tensors that may be rounded at once, since all that reads them ends in the same.

    Rounding gives the same before a clamp, a maximum or a move as after it.
    """
    ahead: dict[str, Rounding | None] = dict.fromkeys(graph.outputs)
    for node in reversed(graph.nodes):
        rounding, passed = None, node.inputs if node.op == "Concat" else node.inputs[:1]
        if node.op in QUANTISERS:
            code = result_code(graph, node)
            rounding = Rounding(node, code.grid) if code else None
        elif node.op in CLAMPING or node.op == "Concat" or only_picks(graph, node):
            rounding = _agreed([ahead[tensor] for tensor in node.outputs if tensor in ahead])
        for tensor in read_inputs(node):
            own = rounding if tensor in passed else None
            ahead[tensor] = _agreed([ahead.get(tensor, own), own])
    return ahead


def _agreed(roundings: list[Rounding | None]) -> Rounding | None:
    grids = {rounding and rounding.grid for rounding in roundings}
    return roundings[0] if len(grids) == 1 else None
