"""A layer's numbers, from the nodes that it stands for."""

from collections.abc import Sequence
from math import prod

import numpy as np

from systola.program.arithmetic import Finish
from systola.program.elements import Matrix
from systola.program.values import LayerValues
from systola.trained.arithmetic import (
    CODES,
    HIGH,
    LOW,
    followed_by_function,
    followed_by_pair,
    pair_finish,
    passing_values,
    split_factors,
)
from systola.trained.network import TensorCoding
from systola.trained.onnx.host import Host, Routine
from systola.trained.onnx.operators import Operation, operation
from systola.trained.onnx.products import product_of
from systola.trained.onnx.refusals import UnroundedError, UnsupportedError
from systola.trained.onnx.tensors import decoded, encoded
from systola.workload.layers import CLAMPS, Computed, Product, WindowLayer
from systola.workload.onnx.graph import Code, Grid, Node
from systola.workload.onnx.operators.views import is_view
from systola.workload.onnx.origins import Origin
from systola.workload.onnx.quantised.grids import MOVING, code_at, result_code
from systola.workload.onnx.quantised.signatures import (
    AVERAGES,
    ENLARGEMENTS,
    MAXIMA,
    PAIRS,
    PRODUCTS,
    SIGNATURES,
    input_at,
    operand_positions,
    real_op,
)


def layer_values(host: Host, layer: Computed, origin: Origin) -> LayerValues:
    """The drain rounds the sums, may clamp them and combine them, and then looks the result up."""
    assert origin.a is not None
    nodes, tensor, values = origin.nodes, origin.a.tensor, passing_values(0)
    if isinstance(layer, Product) or layer.axes:
        views = _count_views(host, nodes) if layer.kind != "pad" else 0
        values = _summed(host, layer, origin, nodes[views])
        if views and _fill(host, nodes[0]) != _input_grid(host, nodes[views], 0).zero:
            raise UnsupportedError(nodes[0], "it pads with something other than zero")
        nodes, tensor = nodes[views + 1 :], nodes[views].outputs[0]
    if layer.second:
        at = next((at for at, node in enumerate(nodes) if real_op(node) in PAIRS), None)
        if at is None:
            raise UnsupportedError(next((x for x in nodes if x.op == "Sum"), origin.nodes[0]))
        values = _then(host, values, nodes[:at], tensor, layer.fused)
        tensor = nodes[at - 1].outputs[0] if at else tensor
        values = _combined(host, values, layer, origin, nodes[at], tensor)
        nodes, tensor = nodes[at + 1 :], nodes[at].outputs[0]
    return _then(host, values, nodes, tensor, (layer.second or layer).fused)


def _count_views(host: Host, nodes: Sequence[Node]) -> int:
    return next(at for at, node in enumerate(nodes) if not is_view(node, host.varying))


def _input_grid(host: Host, node: Node, position: int) -> Grid:
    tensor = node.inputs[position]
    code = host.graph.codes.get(tensor)
    if node.op in SIGNATURES:
        code = code_at(host.graph, node, position + 1, tensor)
    if code is None:
        raise UnsupportedError(node, "its input is not quantised to 8 bits with one scale")
    return code.grid


def _result_code(host: Host, node: Node) -> Code:
    graph = host.graph
    code = result_code(graph, node) if node.op in SIGNATURES else graph.codes.get(node.outputs[0])
    if code is None:
        raise UnroundedError(node)
    return code


def _summed(host: Host, layer: Computed, origin: Origin, node: Node) -> LayerValues:
    if real_op(node) not in {*PRODUCTS, *AVERAGES, *MAXIMA, *ENLARGEMENTS, "Pad"}:
        raise UnsupportedError(node)
    before, after = _input_grid(host, node, 0), _result_code(host, node).grid
    if isinstance(layer, Product):
        return product_of(host, layer, node, origin, before, after)
    if layer.skips_padding and node.integer("count_include_pad"):
        raise UnsupportedError(node, "runtimes disagree on the cells that its ceil_mode adds")
    if real_op(node) in AVERAGES:
        return _average(layer, before, after)
    if before != after:
        raise UnsupportedError(node, "it changes the scale")
    return passing_values(0, _fill(host, node) if node.op == "Pad" else LOW)


def _average(layer: WindowLayer, before: Grid, after: Grid) -> LayerValues:
    """The padding is filled with the zero point, so every window has the same bias."""
    factors = split_factors([before.scale / after.scale / cells for cells in layer.cell_counts])
    finish = Finish(zero=after.zero, low=LOW, high=HIGH)
    return LayerValues(None, np.array([-layer.taps * before.zero]), *factors, before.zero, finish)


def _fill(host: Host, pad: Node) -> int:
    """Return the code of what a Pad adds."""
    code, name = _result_code(host, pad), input_at(pad, 2)
    zero = np.zeros(1, decoded(CODES, code).dtype)
    return int(encoded(host.constant(name, pad) if name else zero, code).item())


def _combined(
    host: Host, values: LayerValues, layer: Computed, origin: Origin, node: Node, own: str
) -> LayerValues:
    assert layer.second
    assert origin.second
    positions = list(operand_positions(node))
    tensors = [node.inputs[position] for position in positions]
    is_shared = layer.second.rows == "shared" and origin.second.tensor in host.varying
    if own not in tensors or is_shared:
        raise UnsupportedError(node, "its operands do not have the same batch and shape")
    is_swapped = tensors[0] != own
    first, second = (_input_grid(host, node, at) for at in positions[:: -1 if is_swapped else 1])
    if isinstance(layer, WindowLayer):
        values = passing_values(first.zero)
    elif values.finish.zero != first.zero:
        raise UnsupportedError(node, "it reads its input with another zero point than that has")
    codings = (TensorCoding("", *grid) for grid in (first, second, _result_code(host, node).grid))
    finish = pair_finish(layer.second.kind, *codings, rounds_twice=False)
    if node.op == "Sub":
        finish = finish._replace(negates_first=is_swapped, negates_second=not is_swapped)
    return followed_by_pair(values, finish)


def _then(
    host: Host, values: LayerValues, nodes: Sequence[Node], tensor: str, names: tuple[str, ...]
) -> LayerValues:
    """Return `values` followed by `nodes`, which the layer knows by `names`."""
    if not nodes:
        return values
    table, is_clamp = _table(host, nodes, tensor), CLAMPS.issuperset(names)
    if is_clamp and (table != CODES.clip(table[LOW], table[HIGH])).any():
        culprit = next((node for node in nodes if not is_view(node, host.varying)), nodes[0])
        raise UnsupportedError(culprit, "it changes the scale")
    return followed_by_function(values, table, is_clamp=is_clamp)


def _table(host: Host, nodes: Sequence[Node], tensor: str) -> Matrix:
    """Return what `nodes` make of each of the CODES of `tensor`."""
    steps, constants = [], {}
    for node in nodes:
        stored = [name for name in node.inputs if name and name not in host.varying]
        if node.op in MOVING:
            constants.update(dict.fromkeys(stored, CODES))
        elif any(prod(host.graph.shapes[name]) != 1 for name in stored):
            hint = " (the float model would run)" * (node.op == "BatchNormalization")
            raise UnsupportedError(node, f"its constants are not folded into weights{hint}")
        else:
            constants.update((name, host.constant(name, node)) for name in stored)
        steps.append((node, _for_one_value(host, node)))
    if (code := host.graph.codes.get(tensor)) is None:
        raise UnsupportedError(nodes[0], "its input is not quantised to 8 bits with one scale")
    last = next((x for x in reversed(nodes) if not is_view(x, host.varying)), nodes[-1])
    if (result := host.graph.codes.get(nodes[-1].outputs[0])) is None:
        raise UnroundedError(last)
    # One column, since an operator on images wants an axis of channels.
    found = Routine(steps, constants).run({tensor: decoded(CODES, code)[:, None]})
    return encoded(found[nodes[-1].outputs[0]], result).reshape(CODES.shape)


def _for_one_value(host: Host, node: Node) -> Operation:
    if node.op in MOVING:
        return lambda x, *_: [x]
    return operation(host.graph, node)
