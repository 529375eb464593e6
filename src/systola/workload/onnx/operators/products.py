"""The operators that run on the array, and the layers that each becomes."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

from systola.errors import printable
from systola.workload.layers import MAX_AXES, Layer, Operand, Product, VectorLayer
from systola.workload.onnx.graph import Shape
from systola.workload.onnx.operators.call import Call, Handler
from systola.workload.onnx.operators.equation import Axes, broadcast, label_axes
from systola.workload.onnx.operators.spellings import BLOCKED, RUNTIME
from systola.workload.onnx.operators.vectors import merge
from systola.workload.onnx.operators.windows import window_axes

RECURRENCE_NOTE = (
    "the steps of a recurrent layer are costed as independent products, each loading its weights"
)
PADDING_NOTE = (
    "the weights of NCHWc convolutions are not in the file, so their channels are costed as "
    "ONNX Runtime pads them, to whole blocks"
)


def _conv(
    call: Call, weights: int = 1, bias: int | None = 2, groups: int | None = None
) -> list[Product]:
    images, channels, *inputs = call.shape(0)
    filters, depth, *kernel = call.shape(weights)
    groups = groups or call.integer("group", 1)
    if channels != depth * groups or filters % groups:
        raise ValueError(
            f"{channels} channels in {groups} groups do not fit weights {call.shape(weights)}"
        )
    if call.integers("kernel_shape", tuple(kernel)) != tuple(kernel):
        raise ValueError(f"kernel_shape differs from that of the weights, {call.shape(weights)}")
    if len(inputs) > MAX_AXES:
        return []
    axes = window_axes(call, kernel)
    kind = "depthwise" if depth == 1 < groups else "conv"
    m, k, n = images * prod(x.outputs for x in axes), depth * prod(kernel), filters // groups
    a, b = call.operand(0), call.operand(weights)
    return [Product(call.node.name, kind, m, k, n, groups, a, b, axes, call.has(bias))]


def _deformable_conv(call: Call) -> list[Layer]:
    """Each tap is interpolated at its own offset, and the array multiplies the sampled rows."""
    layers: list[Layer] = []
    for conv in _conv(call, bias=3):
        samples = conv.m * conv.k * conv.count
        places = merge(call.operand(position) for position in (2, 4) if call.has(position))
        operations = samples * (2 ** len(conv.axes) + call.has(4))
        sizes = (operations, samples, call.elements(0), call.elements(2) + call.elements(4))
        layers.append(VectorLayer(f"{conv.name}.sample", "sample", *sizes, conv.a, places))
        layers.append(replace(conv, a=call.first_result, axes=()))
    return layers


def _conv_transpose(call: Call) -> list[Layer]:
    """Each input position makes a patch of outputs; patches that do not tile are then summed."""
    images, channels, *inputs = call.shape(0)
    weight_channels, filters, *kernel = call.shape(1)
    groups, ones, name = call.integer("group", 1), (1,) * len(kernel), call.node.name
    if channels != weight_channels or channels % groups:
        raise ValueError(
            f"{channels} channels in {groups} groups do not fit weights {call.shape(1)}"
        )
    m, k, n = images * prod(inputs), channels // groups, filters * prod(kernel)
    patches = Product(name, "deconv", m, k, n, groups, call.operand(0), call.operand(1))
    steps = (call.integers("strides", ones), call.integers("dilations", ones))
    is_shifted = any(call.integers("pads"))
    if steps == (tuple(kernel), ones) and patches.results == call.results and not is_shifted:
        return [replace(patches, bias=call.has(2))]
    operations = max(patches.results, call.results)
    sizes = (operations, call.results, patches.results, call.elements(2))
    a = call.first_result
    return [patches, VectorLayer(f"{name}.sum", "overlap-add", *sizes, a, call.operand(2))]


class Contraction(NamedTuple):
    m: int
    k: int
    n: int
    groups: int

    def product(self, name: str, a: Operand, b: Operand) -> Product:
        return Product(name, "gemm", *self, a, b)


def contract(a: Axes, b: Axes, kept: Container[str]) -> Contraction:
    """Return the product of two tensors with labelled axes, summed over those not `kept`."""
    m = k = n = groups = 1
    for label, size in broadcast([a, b]).items():
        a_size, b_size = a.get(label, 1), b.get(label, 1)
        if label not in kept:
            k *= size
        elif a_size == b_size:
            groups *= size
        else:
            m, n = m * a_size, n * b_size
    return Contraction(m, k, n, groups)


def transposed_shapes(call: Call, b_position: int) -> tuple[Shape, Shape]:
    """Return the shapes of A and B, after the transposes that the node's attributes ask for."""

    def transposed(shape: Shape, side: str) -> Shape:
        if call.integer(f"transBatch{side}") and len(shape) > 2:
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], *shape[-2:][::-1]) if call.integer(f"trans{side}") else shape

    if b_position in call.node.plain_shapes:  # packed weights are unpacked the right way round
        return call.shape(0), call.shape(b_position)
    return transposed(call.shape(0), "A"), transposed(call.shape(b_position), "B")


def _matmul(call: Call, b_position: int = 1, bias: int | None = None) -> list[Product]:
    a_shape, b_shape = transposed_shapes(call, b_position)
    a = label_axes(".mk" if len(a_shape) > 1 else "k", a_shape)
    b = label_axes(".kn" if len(b_shape) > 1 else "k", b_shape)
    if a["k"] != b["k"]:
        raise ValueError(f"the shapes {a_shape} and {b_shape} do not fit")
    sizes = contract(a, b, {*a, *b} - {"k"})
    layer = sizes.product(call.node.name, call.operand(0), call.operand(b_position))
    return [replace(layer, bias=call.has(bias))]


def _gemm(call: Call) -> list[Layer]:
    (layer,) = _matmul(call)
    if not call.has(2):
        return [layer]
    if call.operand(2).role == "weight" and prod(call.shape(2)[:-1]) == 1:
        return [replace(layer, bias=True)]
    return [layer, _add_input(call, layer, 2)]


def _add_input(call: Call, layer: Layer, position: int) -> VectorLayer:
    sizes = (
        layer.results,
        layer.results,
        layer.results,
        min(call.elements(position), layer.results),
    )
    operands = (call.first_result, call.operand(position))
    return VectorLayer(f"{layer.name}.add", "add", *sizes, *operands)


def _fused_conv(call: Call, groups: int | None = None) -> list[Layer]:
    layers: list[Layer] = [*_conv(call, groups=groups)]
    if layers and call.has(3):
        layers.append(_add_input(call, layers[0], 3))
    return _activated(layers, call.text("activation"))


def _blocked_conv(call: Call) -> list[Layer]:
    """A depthwise one has a group for each true channel, while `group` counts the padding too."""
    if not call.integer("filters"):
        call.notes.append(PADDING_NOTE)
    return _fused_conv(call, groups=call.shape(0)[1] // call.shape(1)[1])


def _activated(layers: Sequence[Layer], activation: str) -> list[Layer]:
    if layers and (name := printable(activation.lower())) not in ("", "none"):
        return [*layers[:-1], replace(layers[-1], fused=(name,))]
    return list(layers)


def _fused_gemm(call: Call) -> list[Layer]:
    return _activated(_gemm(call), call.text("activation"))


def _fused_matmul(call: Call) -> list[Layer]:
    return _activated(_matmul(call), call.text("activation"))


def _recurrent(call: Call, operations_per_unit: int) -> list[Layer]:
    """The inputs' product for all steps at once, the state's for each step, then the gates."""
    steps, batch, width = call.shape(0)
    if call.integer("layout"):
        steps, batch = batch, steps
    directions, gates, hidden = call.shape(2)
    if call.shape(1) != (directions, gates, width):
        raise ValueError(f"the input {call.shape(0)} does not fit weights {call.shape(1)}")
    name, x, w, r = call.node.name, call.operand(0), call.operand(1), call.operand(2)
    inputs = Product(
        f"{name}.input", "gemm", steps * batch, width, directions * gates, 1, x, w, bias=call.has(3)
    )
    state = Product(f"{name}.state", "gemm", batch, hidden, gates, steps * directions, b=r)
    units = steps * batch * directions * hidden
    sizes = (units * operations_per_unit, units, inputs.results, state.results)
    operands = (call.first_result, Operand(sources=(call.index + 1,)))
    call.notes.append(RECURRENCE_NOTE)
    return [inputs, state, VectorLayer(f"{name}.gates", "gates", *sizes, *operands)]


def _recurrent_handler(operations_per_unit: int) -> Handler:
    layers = partial(_recurrent, operations_per_unit=operations_per_unit)
    return Handler(layers, (1, 2, 3))


PRODUCT_HANDLERS = {
    "Conv": Handler(_conv),
    "ConvInteger": Handler(partial(_conv, bias=None), (0, 1)),
    "QLinearConv": Handler(partial(_conv, weights=3, bias=8), (0, 3, 8)),
    "DeformConv": Handler(_deformable_conv, (1, 3)),
    f"{BLOCKED}Conv": Handler(_blocked_conv),
    "ConvTranspose": Handler(_conv_transpose),
    "Gemm": Handler(_gemm),
    "MatMul": Handler(_matmul),
    "MatMulInteger": Handler(_matmul, (0, 1)),
    "QLinearMatMul": Handler(partial(_matmul, b_position=3), (0, 3)),
    f"{RUNTIME}MatMulNBits": Handler(partial(_matmul, bias=5), (1, 5)),
    f"{RUNTIME}FusedConv": Handler(_fused_conv),
    f"{RUNTIME}FusedGemm": Handler(_fused_gemm),
    f"{RUNTIME}GemmFloat8": Handler(_fused_gemm),
    f"{RUNTIME}FusedMatMul": Handler(_matmul),
    f"{RUNTIME}FusedMatMulActivation": Handler(_fused_matmul),
    f"{RUNTIME}GemmFastGelu": Handler(lambda x: _activated(_matmul(x, bias=2), "gelu")),
    f"{RUNTIME}MatMulBnb4": Handler(_matmul, (1,)),
    f"{RUNTIME}QGemm": Handler(partial(_matmul, b_position=3, bias=6), (0, 3, 6)),
    f"{RUNTIME}DynamicQuantizeMatMul": Handler(partial(_matmul, bias=4), (1, 4)),
    f"{RUNTIME}MatMulIntegerToFloat": Handler(partial(_matmul, bias=6), (0, 1, 6)),
    # An add and an activation for each gate, then the products and sums that make the state.
    "RNN": _recurrent_handler(2),
    "GRU": _recurrent_handler(3 * 2 + 5),
    "LSTM": _recurrent_handler(4 * 2 + 5),
    f"{RUNTIME}DynamicQuantizeLSTM": _recurrent_handler(4 * 2 + 5),
}
