"""The operators that run on the array, and the layers that each becomes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import prod

from systola.errors import SystolaError
from systola.workload.layers import Axis, Layer, Operand, Product, VectorLayer
from systola.workload.onnx.graph import Call, Handler, Shape
from systola.workload.sizes import printable

MAX_SPATIAL_AXES = 3
RECURRENCE_NOTE = (
    "the steps of a recurrent layer are costed as independent products, each loading its weights"
)


def _conv(call: Call, weights: int = 1, bias: int | None = 2) -> list[Layer]:
    images, channels, *inputs = call.shape(0)
    filters, depth, *kernel = call.shape(weights)
    groups, rank = call.integer("group", 1), len(inputs)
    if channels != depth * groups or filters % groups:
        raise ValueError(
            f"{channels} channels in {groups} groups do not fit weights {call.shape(weights)}"
        )
    if call.integers("kernel_shape", tuple(kernel)) != tuple(kernel):
        raise ValueError(f"kernel_shape differs from that of the weights, {call.shape(weights)}")
    if rank > MAX_SPATIAL_AXES:
        return []
    strides, dilations = (call.integers(name, (1,) * rank) for name in ("strides", "dilations"))
    if min(strides + dilations) < 1:
        raise ValueError("a stride or dilation is below 1")
    pads = call.integers("pads", (0,) * rank)[:rank]
    if not call.text("auto_pad").startswith("SAME"):
        ends = call.integers("pads", (0,) * 2 * rank)[rank:]
        for size, before, after, taps, gap in zip(
            inputs, pads, ends, kernel, dilations, strict=True
        ):
            if (taps - 1) * gap >= before + size + after:
                raise SystolaError(f"its kernel {tuple(kernel)} exceeds its input {tuple(inputs)}")
    outputs = call.result_shape[2:]
    axes = tuple(
        _pad(Axis(*sizes), call.text("auto_pad"))
        for sizes in zip(inputs, outputs, kernel, strides, dilations, pads, strict=True)
    )
    kind = "depthwise" if depth == 1 < groups else "conv"
    m, k, n = images * prod(outputs), depth * prod(kernel), filters // groups
    a, b = call.operand(0), call.operand(weights)
    return [Product(call.node.name, kind, m, k, n, groups, a, b, axes, call.has(bias))]


def _pad(axis: Axis, auto_pad: str) -> Axis:
    if not auto_pad.startswith("SAME"):
        return axis
    reach = (axis.outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1
    total = max(0, reach - axis.inputs)
    return replace(axis, padding=total // 2 if auto_pad == "SAME_UPPER" else total - total // 2)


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
    if steps == (tuple(kernel), ones) and patches.results == call.results:
        return [replace(patches, bias=call.has(2))]
    operations = max(patches.results, call.results)
    sizes = (operations, call.results, patches.results, call.elements(2))
    a = call.first_result
    return [patches, VectorLayer(f"{name}.sum", "overlap-add", *sizes, a, call.operand(2))]


def _contract(
    call: Call, a: Mapping[str, int], b: Mapping[str, int], kept: set[str], b_position: int = 1
) -> Product:
    """Return the product of two tensors with labelled axes, summed over those not `kept`."""
    m = k = n = count = 1
    for label in {**a, **b}:
        a_size, b_size = a.get(label, 1), b.get(label, 1)
        if a_size != b_size and 1 not in (a_size, b_size):
            raise ValueError(f"the shapes {call.shape(0)} and {call.shape(b_position)} do not fit")
        if label not in kept:
            k *= b_size if a_size == 1 else a_size
        elif a_size == b_size:
            count *= a_size
        else:
            m, n = m * a_size, n * b_size
    operands = (call.operand(0), call.operand(b_position))
    return Product(call.node.name, "gemm", m, k, n, count, *operands)


def _label(term: str, shape: Shape) -> dict[str, int]:
    """Label axes as in an Einsum term. Those of `...` are numbered from the last, to broadcast."""
    before, ellipsis, after = term.partition("...")
    unnamed = len(shape) - len(before) - len(after) if ellipsis else 0
    labels = [*before, *(f"...{axis}" for axis in reversed(range(unnamed))), *after]
    return dict(zip(labels, shape, strict=True))


def transposed_shapes(call: Call, b_position: int) -> tuple[Shape, Shape]:
    """Return the shapes of A and B, after the transposes that the node's attributes ask for."""

    def transposed(shape: Shape, side: str) -> Shape:
        if call.integer(f"transBatch{side}") and len(shape) > 2:
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], *shape[-2:][::-1]) if call.integer(f"trans{side}") else shape

    return transposed(call.shape(0), "A"), transposed(call.shape(b_position), "B")


def _matmul(call: Call, b_position: int = 1, bias: int | None = None) -> list[Layer]:
    a_shape, b_shape = transposed_shapes(call, b_position)
    a = _label("...mk" if len(a_shape) > 1 else "k", a_shape)
    b = _label("...kn" if len(b_shape) > 1 else "k", b_shape)
    if a["k"] != b["k"]:
        raise ValueError(f"the shapes {a_shape} and {b_shape} do not fit")
    layer = _contract(call, a, b, {*a, *b} - {"k"}, b_position)
    return [replace(layer, bias=call.has(bias))]


def _gemm(call: Call) -> list[Layer]:
    a = _label("km" if call.integer("transA") else "mk", call.shape(0))
    b = _label("nk" if call.integer("transB") else "kn", call.shape(1))
    layer = _contract(call, a, b, {"m", "n"})
    if not call.has(2):
        return [layer]
    if call.operand(2).role == "weight" and prod(call.shape(2)[:-1]) == 1:
        return [replace(layer, bias=True)]
    return [layer, _add_input(call, layer, 2)]


def _add_input(call: Call, layer: Layer, position: int) -> VectorLayer:
    sizes = (layer.results, layer.results, layer.results, call.elements(position))
    operands = (call.first_result, call.operand(position))
    return VectorLayer(f"{layer.name}.add", "add", *sizes, *operands)


def _fused_conv(call: Call) -> list[Layer]:
    layers = _conv(call)
    if layers and call.has(3):
        layers.append(_add_input(call, layers[0], 3))
    return _activated(call, layers)


def _activated(call: Call, layers: list[Layer]) -> list[Layer]:
    if layers and (activation := printable(call.text("activation").lower())):
        return [*layers[:-1], replace(layers[-1], fused=(activation,))]
    return layers


def _einsum(call: Call) -> list[Layer]:
    left, arrow, right = call.text("equation").replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != 2:
        return []
    a, b = _label(terms[0], call.shape(0)), _label(terms[1], call.shape(1))
    if not arrow:
        right = "..." + "".join(label for label in left if left.count(label) == 1)
    return [_contract(call, a, b, {label for label in (*a, *b) if label[0] in right})]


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
    return [inputs, state, VectorLayer(f"{name}.gates", "gates", *sizes, *operands)]


def _recurrent_handler(operations_per_unit: int) -> Handler:
    layers = partial(_recurrent, operations_per_unit=operations_per_unit)
    return Handler(layers, (1, 2, 3), RECURRENCE_NOTE)


PRODUCT_HANDLERS = {
    "Conv": Handler(_conv),
    "ConvInteger": Handler(partial(_conv, bias=None), (0, 1)),
    "QLinearConv": Handler(partial(_conv, weights=3, bias=8), (0, 3, 8)),
    "ConvTranspose": Handler(_conv_transpose),
    "Gemm": Handler(_gemm),
    "MatMul": Handler(_matmul),
    "MatMulInteger": Handler(_matmul, (0, 1)),
    "QLinearMatMul": Handler(partial(_matmul, b_position=3), (0, 3)),
    "com.microsoft.MatMulNBits": Handler(partial(_matmul, bias=5), (1, 5)),
    "com.microsoft.FusedConv": Handler(_fused_conv),
    "com.microsoft.FusedGemm": Handler(lambda call: _activated(call, _gemm(call))),
    "com.microsoft.FusedMatMul": Handler(_matmul),
    "com.microsoft.QGemm": Handler(partial(_matmul, b_position=3, bias=6), (0, 3, 6)),
    "com.microsoft.DynamicQuantizeMatMul": Handler(partial(_matmul, bias=4), (1, 4)),
    "com.microsoft.MatMulIntegerToFloat": Handler(partial(_matmul, bias=6), (0, 1, 6)),
    "Einsum": Handler(_einsum),
    # An add and an activation for each gate, then the products and sums that make the state.
    "RNN": _recurrent_handler(2),
    "GRU": _recurrent_handler(3 * 2 + 5),
    "LSTM": _recurrent_handler(4 * 2 + 5),
}
