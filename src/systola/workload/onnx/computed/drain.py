"""Work on one activation, which a drain does: a bias and a scale, then a function of one value."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

from systola.workload.layers import CLAMPS, Computed, Product, WindowLayer
from systola.workload.onnx.graph import Code, Node, Shape
from systola.workload.onnx.layout.fetch import fetch
from systola.workload.onnx.layout.memory import Memory
from systola.workload.onnx.layout.paths import channel_axis
from systola.workload.onnx.operators.activations import RECODE, UNNAMED
from systola.workload.onnx.operators.call import Call
from systola.workload.onnx.operators.equation import MULTIPLIED, solve
from systola.workload.onnx.operators.vectors import ELEMENTWISE, kind_of
from systola.workload.onnx.order import Order, by_axes, digits_of, period, with_last
from systola.workload.onnx.origins import Stored
from systola.workload.pairs import AnyLayer

MAX_FUSED = 16
"""It keeps the records of a long chain from growing with its length."""
MAX_SCALES = 2**12
"""Past this, constants that vary with the position are not written out as one for each channel."""
AFFINE = frozenset({"add", "sub", "mul", "div", "sum", "biasadd", "batchnorm", "imagescaler"})
BIASED_FUNCTIONS = {"biasgelu": "gelu", "fastgelu": "fastgelu"}


class Step(NamedTuple):
    name: str
    axis: int | None = None
    """The one along which its constants vary."""
    is_affine: bool = False
    """Whether it begins with a scale and a bias, which are then all that may vary."""
    then: tuple[str, ...] = ()
    """What follows those."""


def name_of(node: Node) -> str:
    return "batchnorm" if node.op == "BatchNormalization" else kind_of(node.op)


def operand_shapes(call: Call) -> dict[int, Shape]:
    """Return the shape of each operand by its position, with an axis for each of the result's."""
    node, rank = call.node, len(call.result_shape)
    places = ELEMENTWISE[node.op]
    shapes = {i: call.shape(i) for i, tensor in enumerate(node.inputs) if tensor and i in places}
    if node.op == MULTIPLIED:
        operands, result = solve(call.text("equation"), list(shapes.values()))
        return {i: tuple(axes.get(x, 1) for x in result) for i, axes in enumerate(operands)}
    if call.integer("broadcast") and "axis" in node.attributes:  # before opset 7
        shapes[1] += (1,) * (rank - call.integer("axis") % rank - len(shapes[1]))
    return {i: (1,) * (rank - len(shape)) + shape for i, shape in shapes.items()}


def step_of(call: Call, tensor: str, codes: Mapping[str, Code]) -> Step | None:
    """Return what a pointwise node does to `tensor`, or None if no drain can do it."""
    step, before = _real_step(call, tensor), codes.get(tensor)
    if step is None or step.axis is not None or before is None:
        return step
    # What has been rounded cannot be scaled with the sums, nor clamped onto another grid.
    is_moved = step.name in CLAMPS and codes.get(call.node.outputs[0], before) != before
    return Step(kind_of(RECODE) if is_moved else step.name)


def _real_step(call: Call, tensor: str) -> Step | None:
    node, name = call.node, name_of(call.node)
    if name in ("batchnorm", "imagescaler"):
        shape = call.shape_of(tensor)
        axis = channel_axis(node, len(shape))
        return Step(name, axis if shape[axis : axis + 1] > (1,) else None, True)
    if name == "trilu":  # it depends on the place
        return None
    if len(node.inputs) == 1 and name not in AFFINE:
        return Step(name)
    axes = {
        axis
        for position, shape in operand_shapes(call).items()
        for axis, size in enumerate(shape)
        if size > 1 and node.inputs[position] != tensor
    }
    is_linear = node.inputs.count(tensor) == 1 and not (name == "div" and node.inputs[1] == tensor)
    if len(axes) > 1:
        return None
    if name in AFFINE and is_linear:
        return Step(name, min(axes, default=None), True)
    if name in BIASED_FUNCTIONS and axes and node.inputs[0] == tensor:
        return Step(name, min(axes), True, (BIASED_FUNCTIONS[name],))
    return None if axes else Step(UNNAMED if name in AFFINE else name)


def extended(layer: AnyLayer, name: str) -> AnyLayer:
    """Return `layer` with one more function of one value at the end of its drain."""

    def longer(names: tuple[str, ...]) -> tuple[str, ...]:
        # The rest of a long chain is one function of one value.
        return (*names[:-1], UNNAMED) if len(names) == MAX_FUSED else (*names, name)

    if isinstance(layer, Computed) and layer.second:
        return replace(layer, second=replace(layer.second, fused=longer(layer.second.fused)))
    return replace(layer, fused=longer(layer.fused))


def absorbed(layer: Computed, step: Step, order: Order | None, shape: Shape) -> Computed | None:
    """Return `layer` with `step` done on its results, if the drain's order allows that."""
    has_weights = isinstance(layer, Product) and layer.b.role == "weight"
    # Scalings by one number that wait in the table can still join those of each channel.
    is_open = step.is_affine and not layer.second and AFFINE.issuperset(layer.fused)
    if step.axis is None and not (is_open and has_weights):
        return extended(layer, step.name)
    repeat = 1 if step.axis is None else period(order, shape, step.axis)
    if not is_open or repeat is None or layer.channels % repeat:
        return None
    if isinstance(layer, Product):
        is_scale = has_weights and step.name in ("mul", "div")
        return replace(layer, bias=layer.bias or not is_scale, fused=step.then)
    # An average that skips its padding has a scale for each count of cells instead.
    return None if layer.skips_padding else replace(layer, per_channel=True, fused=step.then)


def row_width(memory: Memory, tensor: str, order: Order) -> int:
    """Return the rows in which element-wise work takes a tensor: its own, if it has any."""
    digits = digits_of(order, memory.shapes[tensor])
    innermost = digits[-1].size if digits else order[-1][0] if order else 1
    return memory.held(tensor).width or innermost


def alone(call: Call, memory: Memory, tensor: str, step: Step) -> bool:
    """Give the step a layer of its own."""
    node, held, shape = call.node, memory.held(tensor), call.result_shape
    if held.is_scattered:
        return False
    if (order := held.order) is None:
        last = memory.paths.wanted_last(node.outputs[0]) if step.axis is None else step.axis
        order = by_axes(shape, with_last(len(shape), last))
    # Each channel has one scale, so a row holds whole periods of the constants.
    if (repeat := 1 if step.axis is None else period(order, shape, step.axis)) is None:
        return False
    width = row_width(memory, tensor, order)
    width = repeat if width % repeat else width
    if width > MAX_SCALES and step.axis is not None and repeat > shape[step.axis]:
        return False
    is_scaled = step.axis is not None
    layer = WindowLayer(
        node.name,
        name_of(node),
        prod(shape) // width,
        width,
        fetch(memory, node, tensor, order, width),
        per_channel=is_scaled,
        fused=step.then if is_scaled else (step.name,),
    )
    memory.write(
        layer, node, Stored(tensor, order), Stored(node.outputs[0], order), cause=held.cause
    )
    return True
