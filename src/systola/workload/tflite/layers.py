"""The layer for one TFLite operator, from the shapes of its tensors. All are channels-last."""

from dataclasses import replace
from math import prod

from systola.workload.layers import (
    MAX_CELL_COUNTS,
    Axis,
    Operand,
    Product,
    WindowLayer,
    repeating_axes,
)
from systola.workload.tflite.file import ABSENT, Graph, Operator

SAME = 0
ACTIVATIONS = {0: (), 1: ("relu",), 2: ("clip",), 3: ("relu6",)}
MAX_SIDE = 2**20
"""Of an image or a window. No real one comes near."""
MAX_OVERHANG = 1024
"""By which a window may be wider than twice its image."""

Margins = list[list[int]]
"""For each axis of a tensor, the cells that a PAD adds before it and after it."""


def activation_of(operator: Operator) -> tuple[str, ...]:
    return ACTIVATIONS.get(operator.options.get("FusedActivationFunction", 0), ("activation",))


def sliding_axes(
    graph: Graph, operator: Operator, kernel: tuple[int, ...], margins: Margins | None
) -> tuple[Axis, ...]:
    """With `SAME` padding, the odd cell goes at the end."""
    options, axes = operator.options, []
    sides = (graph.tensors[x].shape[1:-1] for x in (operator.inputs[0], operator.outputs[0]))
    for at, (inputs, outputs, taps) in enumerate(zip(*sides, kernel, strict=True)):
        letter = "DHW"[at - len(kernel)]
        stride, dilation = options[f"Stride{letter}"], options.get(f"Dilation{letter}Factor", 1)
        reach, is_same = (taps - 1) * dilation + 1, options["Padding"] == SAME
        if min(taps, stride, dilation) < 1 or max(inputs, reach, stride) > MAX_SIDE:
            raise ValueError
        if reach > 2 * inputs + MAX_OVERHANG:
            raise ValueError
        if outputs != (inputs - (1 if is_same else reach)) // stride + 1:
            raise ValueError
        before, after = margins[at + 1] if margins else (0, 0)
        padding = max(0, (outputs - 1) * stride + reach - inputs) // 2
        axes.append(
            Axis(inputs - before - after, outputs, taps, stride, dilation, padding + before)
        )
    return tuple(axes)


def product_of(graph: Graph, operator: Operator, b: Operand, margins: Margins | None) -> Product:
    op, inputs = operator.op, operator.inputs
    x, weights, result = (
        graph.tensors[at]
        for at in (inputs[2 * (op == "TRANSPOSE_CONV")], inputs[1], operator.outputs[0])
    )
    m, n = result.positions, result.channels
    has_bias = len(inputs) > 2 and inputs[2] != ABSENT
    k, fused = weights.size // n, activation_of(operator)
    layer = Product(result.name, "gemm", m, k, n, b=b, bias=has_bias, fused=fused)
    if op == "BATCH_MATMUL":
        k = x.shape[-2 if operator.options.get("AdjX") else -1]
        count = weights.size // (k * n)
        return replace(layer, kind="matmul", m=m // count, k=k, count=count)
    if op == "TRANSPOSE_CONV":  # Each input makes a whole kernel of results, which then overlap.
        k, n = x.channels, weights.size // x.channels
        return replace(layer, kind="deconv", m=x.size // k, k=k, n=n, bias=len(inputs) > 3)
    kernel = weights.shape[:3] if op == "CONV_3D" else weights.shape[1:-1]
    if op != "FULLY_CONNECTED":
        groups = x.channels * prod(kernel) // layer.k
        kind = "depthwise" if 1 < groups == x.channels else "conv"
        axes = sliding_axes(graph, operator, kernel, margins)
        layer = replace(layer, kind=kind, n=n // groups, count=groups, axes=axes)
    positions = x.size // layer.input_channels if op == "FULLY_CONNECTED" else x.shape[0]
    if layer.k * layer.channels != weights.size or layer.channels != n or positions != layer.images:
        raise ValueError
    if layer.input_channels * positions != x.size and layer.input_channels != x.channels:
        raise ValueError
    return layer


def window_of(graph: Graph, operator: Operator, margins: Margins | None) -> WindowLayer | None:
    """Return None for a form that the chip lacks."""
    x, result = graph.tensors[operator.inputs[0]], graph.tensors[operator.outputs[0]]
    op, options = operator.op, operator.options
    greatest, m = op in ("MAX_POOL_2D", "REDUCE_MAX"), result.size // x.channels
    layer = WindowLayer(
        result.name, "maxpool" if greatest else "avgpool", m, x.channels, takes_greatest=greatest
    )
    if op == "RESIZE_NEAREST_NEIGHBOR":
        (_, rows, cols, _), (_, new_rows, new_cols, _) = x.shape, result.shape
        if new_rows % rows or new_cols % cols or options.get("AlignCorners"):
            return None
        return replace(
            layer, kind="resize", axes=repeating_axes(cols, new_rows // rows, new_cols // cols)
        )
    if op == "TILE":  # Keras enlarges an image with one for each axis.
        pairs = enumerate(zip(x.shape, result.shape, strict=True))
        grown = [axis for axis, (old, new) in pairs if old != new]
        if len(grown) != 1 or x.channels != result.channels:
            return None
        if result.size % x.size:
            raise ValueError
        repeats = repeating_axes(prod(x.shape[grown[0] : -1]), result.size // x.size, 1)
        return replace(layer, kind="resize", axes=repeats)
    if op in ("MEAN", "REDUCE_MAX"):
        axes = sorted(
            {
                axis % len(x.shape)
                for axis in graph.tensors[operator.inputs[1]].values().ravel().tolist()
            }
        )
        if axes != list(range(axes[0], axes[-1] + 1)) or axes[-1] == len(x.shape) - 1:
            return None
        cells, inner = prod(x.shape[axes[0] : axes[-1] + 1]), prod(x.shape[axes[-1] + 1 : -1])
        if cells * result.size != x.size or cells > MAX_SIDE**2:
            raise ValueError
        return replace(layer, axes=(Axis(cells, 1, cells), *[Axis(inner, inner)] * (inner > 1)))
    sliding = sliding_axes(
        graph, operator, (options["FilterHeight"], options["FilterWidth"]), margins
    )
    layer = replace(layer, axes=sliding, skips_padding=not greatest, fused=activation_of(operator))
    if (layer.images, layer.results) != (x.shape[0], result.size):
        raise ValueError
    return layer if len(layer.cell_counts) <= MAX_CELL_COUNTS else None


def margins_of(graph: Graph, pad: Operator) -> Margins | None:
    """Return None unless only one to three axes between the images and the channels grow."""
    x, result = graph.tensors[pad.inputs[0]], graph.tensors[pad.outputs[0]]
    if not graph.tensors[pad.inputs[1]].data.size or not 3 <= len(x.shape) <= 5:
        return None
    margins: Margins = graph.tensors[pad.inputs[1]].values().tolist()
    if result.shape != tuple(side + sum(pair) for side, pair in zip(x.shape, margins, strict=True)):
        raise ValueError
    return margins if margins[0] == margins[-1] == [0, 0] and min(map(min, margins)) >= 0 else None


def padding_layer(graph: Graph, pad: Operator, margins: Margins) -> WindowLayer:
    x, result = graph.tensors[pad.inputs[0]], graph.tensors[pad.outputs[0]]
    sides = list(zip(x.shape, result.shape, margins, strict=True))[1:-1]
    axes = tuple(Axis(inputs, outputs, padding=before) for inputs, outputs, (before, _) in sides)
    return WindowLayer(result.name, "pad", result.size // x.channels, x.channels, axes=axes)


def first_channels(graph: Graph, operator: Operator) -> list[int] | None:
    """Return where each output of a slice starts, if each is some of its input's channels."""
    is_split = operator.op.startswith("SPLIT")
    x, results = (
        graph.tensors[operator.inputs[operator.op == "SPLIT"]],
        [graph.tensors[at] for at in operator.outputs],
    )
    if any(result.shape[:-1] != x.shape[:-1] for result in results):
        return None
    if is_split:
        return [sum(result.channels for result in results[:at]) for at in range(len(results))]
    begin, *others = (graph.tensors[at] for at in operator.inputs[1:])
    if begin.size != len(x.shape) or not all(each.data.size for each in (begin, *others)):
        return None
    if operator.op == "STRIDED_SLICE" and (others[1].values() != 1).any():
        return None
    is_masked = operator.options.get("BeginMask", 0) >> len(x.shape) - 1 & 1
    return [0 if is_masked else int(begin.values()[-1]) % x.channels]
