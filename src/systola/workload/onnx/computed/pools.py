"""Pools, and the reductions that are pools under another name."""

from dataclasses import replace
from math import prod

from systola.workload.layers import HOST, MAX_AXES, MAX_CELL_COUNTS, Axis, WindowLayer
from systola.workload.onnx.computed.images import Image, image_of, unpadded
from systola.workload.onnx.layout.fetch import fetch
from systola.workload.onnx.layout.memory import Memory
from systola.workload.onnx.operators.call import Call
from systola.workload.onnx.operators.vectors import kind_of
from systola.workload.onnx.operators.windows import window_axes
from systola.workload.onnx.order import around, order_of, whole_axes, with_last
from systola.workload.onnx.origins import Stored

MAX_LISTED_OUTPUTS = 2**16
"""Along one axis, where each output's cells have to be counted."""


def pool(call: Call, memory: Memory) -> bool:
    node, (images, channels, *inputs) = call.node, call.shape(0)
    is_max, is_quantised = "Max" in node.op, "QLinear" in node.op
    has_more = any(node.outputs[1:]) or (call.has(1) and not is_quantised)  # places, or a mask
    if has_more or len(inputs) > MAX_AXES:
        return False
    if "Global" in node.op:
        axes = tuple(Axis(size, 1, size) for size in inputs)
    else:
        axes = window_axes(call, call.integers("kernel_shape"), is_pool=True)
    m, kind = images * prod(axis.outputs for axis in axes), "maxpool" if is_max else "avgpool"
    skips = False if is_max else _skips_padding(call, axes)
    layer = WindowLayer(node.name, kind, m, channels, axes=axes, takes_greatest=is_max)
    if skips is None or (skips and not _has_few_counts(layer)):
        return False
    image = unpadded(call, memory, 2 if is_quantised else None)
    if image.margins and (skips or (is_max and not _outweighs_zero(memory, image, axes))):
        image = _pad(call, memory, image)
    a = image.fetch(memory, node, channels)
    layer = replace(layer, a=a, axes=image.widened(axes), skips_padding=skips)
    memory.write(layer, node, image.stored(memory), image_of(call, node.outputs[0]).stored(memory))
    memory.origins[-1].nodes[:0] = image.nodes
    return True


def _overhang(axis: Axis) -> int:
    """Return how far the last window reaches past the input."""
    return max(0, axis.reach - axis.padding - axis.inputs)


def _skips_padding(call: Call, axes: tuple[Axis, ...]) -> bool | None:
    """Return None for an average that counts its padding, but not what `ceil_mode` adds to it."""
    if not any(axis.padding or _overhang(axis) for axis in axes):
        return False
    if not call.integer("count_include_pad"):
        return True
    if call.text("auto_pad").startswith("SAME"):
        return False
    pads = (call.text("auto_pad") != "VALID" and call.integers("pads")) or (0,) * 2 * len(axes)
    if all(_overhang(axis) <= after for axis, after in zip(axes, pads[len(axes) :], strict=True)):
        return False
    return None if any(pads) else True


def _has_few_counts(layer: WindowLayer) -> bool:
    if max(axis.outputs for axis in layer.axes) > MAX_LISTED_OUTPUTS:
        return False
    if any(len(set(axis.cells_inside())) > MAX_CELL_COUNTS for axis in layer.axes):
        return False
    counts = replace(layer, skips_padding=True).cell_counts
    return len(counts) <= MAX_CELL_COUNTS and counts[0] > 0


def _outweighs_zero(memory: Memory, image: Image, axes: tuple[Axis, ...]) -> bool:
    """After a ReLU, zeros change no window's greatest, if each window has a cell of the image."""
    held = memory.held(image.tensor)
    return (
        not held.is_scattered
        and all(
            x != HOST and memory.layers[x].drained[-1:] == ("relu",) for x in held.operand.sources
        )
        and all(
            x.dilation == 1 and max(x.padding, _overhang(x)) < x.kernel for x in image.widened(axes)
        )
    )


def _pad(call: Call, memory: Memory, image: Image) -> Image:
    """Write the zeros out, as windows of one cell."""
    (images, channels, *sizes), pad = call.shape(0), image.nodes[0]
    axes = image.widened(tuple(Axis(size, size) for size in sizes))
    a, result = image.fetch(memory, pad, channels), image_of(call, call.node.inputs[0])
    layer = WindowLayer(pad.name, "pad", images * prod(sizes), channels, a, axes)
    memory.write(layer, pad, image.stored(memory), result.stored(memory))
    memory.origins[-1].nodes += image.nodes[1:]
    return result


def reduction(call: Call, memory: Memory) -> bool:
    """A mean or a maximum is a window where its axes lie together, outside the channels."""
    node, shape = call.node, call.shape(0)
    tensor, is_quantised = node.inputs[0], "QLinear" in node.op
    given = call.integers("axes") if is_quantised else call.numbers(1, "axes")
    held, axes = memory.held(tensor), {range(len(shape))[axis] for axis in given or ()}
    if not axes or held.is_scattered:
        return False
    is_spatial = len(shape) > 3 and axes == set(range(2, len(shape)))
    digits = held.digits(shape)
    if held.order is None:
        digits = whole_axes(shape, with_last(len(shape), 1 if is_spatial else len(shape) - 1))
    if digits is None:
        return False
    if all(shape[axis] == 1 for axis in axes):
        width = held.width or (digits[-1].size if digits else 1)
        sizes: tuple[int, int, int] | None = prod(shape) // width, 1, width
    else:
        sizes = around(digits, axes)
    has_one_channel = (held.width or (is_spatial and shape[1])) == 1
    if sizes is None or (sizes[2] == 1 and not has_one_channel):  # it sums across the lanes
        return False
    (images, cells, channels), order = sizes, order_of(digits, shape)
    a, kind = fetch(memory, node, tensor, order, channels), kind_of(node.op)
    layer = WindowLayer(
        node.name, kind, images, channels, a, (Axis(cells, 1, cells),), kind == "reducemax"
    )
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    result = order_of((digit for digit in digits if digit.axis not in axes), kept)
    memory.write(layer, node, Stored(tensor, order), Stored(node.outputs[0], result))
    return True
