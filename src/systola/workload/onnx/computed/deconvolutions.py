"""ConvTranspose: each position's patch is a row of results, which lies otherwise in the image."""

from dataclasses import replace
from math import prod

from systola.workload.layers import MAX_KERNEL_ROWS, Operand, Product, WindowLayer
from systola.workload.onnx.computed.images import Image, image_of
from systola.workload.onnx.layout.held import Held
from systola.workload.onnx.layout.memory import Memory
from systola.workload.onnx.operators.call import Call
from systola.workload.onnx.operators.products import PRODUCT_HANDLERS
from systola.workload.onnx.order import Digit, order_of
from systola.workload.onnx.origins import Origin, Stored
from systola.workload.rows import Piece


def deconvolution(call: Call, memory: Memory) -> bool:
    node = call.node
    patches, *rest = PRODUCT_HANDLERS[node.op].layers(call)
    assert isinstance(patches, Product)
    image, result = image_of(call, node.inputs[0]), image_of(call, node.outputs[0])
    patches = replace(patches, a=image.fetch(memory, node, patches.input_channels))
    a, (_, filters, *kernel) = image.stored(memory), call.shape(1)
    if rest:  # overlapping patches are summed by a counted layer
        operand = memory.add(patches, node, Origin([node], a, stages=[Stored("", None)]))
        origin = Origin([node], stages=[Stored(result.tensor, None)])
        memory.tensors[result.tensor] = Held(memory.add(replace(rest[0], a=operand), node, origin))
    elif len(kernel) == 2 and patches.count == 1 < kernel[0] <= MAX_KERNEL_ROWS:
        _by_kernel_rows(call, memory, patches, a, result)
    else:
        images, *spatial, channels = result.axes
        positions = map(Digit, spatial, call.shape(0)[2:], kernel)
        patch = (*map(Digit, spatial, kernel), Digit(channels, filters))
        groups = Digit(channels, patches.count, filters)
        digits = [Digit(images, call.shape(0)[0]), *positions, groups, *patch]
        memory.write(patches, node, a, Stored(result.tensor, order_of(digits, call.result_shape)))
        if prod(kernel) > 1:
            _read_whole(memory, result.tensor)
    return True


def _by_kernel_rows(call: Call, memory: Memory, patches: Product, a: Stored, result: Image) -> None:
    """A kernel row makes whole rows of the image, which copies then put in turn."""
    node, kernel_rows = call.node, call.shape(1)[2]
    shape = call.result_shape
    images, down, across, channels = (Digit(axis, shape[axis]) for axis in result.axes)
    rows = Digit(down.axis, down.size // kernel_rows, kernel_rows)
    order = order_of([images, rows, across, channels], shape)
    sources: list[int] = []
    for row in range(kernel_rows):
        name = f"{node.name}.row{row}"
        part = Stored(result.tensor, order, row * prod(shape[down.axis + 1 :]))
        product = replace(patches, name=name, n=patches.n // kernel_rows)
        operand = memory.add(product, node, Origin([node], a, stages=[part]))
        sizes = images.size * rows.size, across.size * channels.size
        copy = WindowLayer(f"{name}.copy", "copy", *sizes, operand)
        sources += memory.add(copy, node, Origin([], part, stages=[part])).sources
    memory.rows.join(sources)
    memory.tensors[result.tensor] = Held(
        Operand(sources=tuple(sources)), result.stored(memory).order
    )
    _read_whole(memory, result.tensor)


def _read_whole(memory: Memory, tensor: str) -> None:
    """Its rows are not those of the image, so they are no use to a slice or a concatenation."""
    held = memory.held(tensor)
    memory.rows.close(Piece(held.operand.sources, 0, 0))
    held.width = 0
