"""A layer as plain numbers, whatever the design. Equal shapes share one mapping search."""

from math import prod
from typing import NamedTuple

from systola.model.machine import ACTIVATION, ROLES, SUM, ceil_div
from systola.workload.layers import Axis, Layer, Product, VectorLayer


class Window(NamedTuple):
    """One axis of a product's m."""

    outputs: int
    inputs: int
    kernel: int
    stride: int
    dilation: int


class Shape(NamedTuple):
    """A vector layer has m = k = n = 0."""

    m: int
    k: int
    n: int
    groups: int
    taps: int
    windows: tuple[Window, Window, Window, Window]
    """m as a box, innermost axis first and then the images. A plain product has one axis."""
    bias: bool
    a_role: int
    b_role: int
    c_role: int
    a_elements: int
    """Those that are really touched, each counted once."""
    b_elements: int
    results: int
    vector_ops: int
    """The lane operations that take time. A drain has one for each result."""
    fused_ops: int
    """The operations that each result passes through at no cost in time."""


def _plain(length: int) -> Window:
    return Window(length, length, 1, 1, 1)


_UNIT = _plain(1)


def shape_of(layer: Layer) -> Shape:
    return _product_shape(layer) if isinstance(layer, Product) else _vector_shape(layer)


def is_unrolled(layer: Product) -> bool:
    """Tell a real convolution from a pointwise one, whose input already is the matrix A."""
    return any(axis != Axis(axis.outputs, axis.outputs) for axis in layer.axes)


def _product_shape(layer: Product) -> Shape:
    windows = [_plain(layer.m)]
    positions = layer.m
    if is_unrolled(layer):
        windows = [
            Window(axis.outputs, axis.inputs, axis.kernel, axis.stride, axis.dilation)
            for axis in reversed(layer.axes)
        ]
        windows.append(_plain(layer.images))
        positions = layer.images * prod(touched_inputs(axis) for axis in layer.axes)
    first, second, third, fourth, *_ = *windows, _UNIT, _UNIT, _UNIT
    return Shape(
        m=layer.m,
        k=layer.k,
        n=layer.n,
        groups=layer.count,
        taps=layer.taps,
        windows=(first, second, third, fourth),
        bias=layer.bias,
        a_role=ROLES[layer.a.role],
        b_role=ROLES[layer.b.role],
        c_role=SUM if layer.full_width else ACTIVATION,
        a_elements=positions * (layer.k // layer.taps) * layer.count,
        b_elements=layer.k * layer.n * layer.count,
        results=layer.results,
        vector_ops=layer.results,
        fused_ops=layer.bias + len(layer.fused),
    )


def _vector_shape(layer: VectorLayer) -> Shape:
    return Shape(
        m=0,
        k=0,
        n=0,
        groups=1,
        taps=1,
        windows=(_UNIT, _UNIT, _UNIT, _UNIT),
        bias=False,
        a_role=ROLES[layer.a.role],
        b_role=ROLES[layer.b.role],
        c_role=ACTIVATION,
        a_elements=layer.a_elements,
        b_elements=layer.b_elements,
        results=layer.results,
        vector_ops=layer.operations,
        fused_ops=len(layer.fused),
    )


def touched_inputs(axis: Axis) -> int:
    """Count the input positions that at least one output reads."""
    if axis.dilation == 1 and axis.kernel >= axis.stride:
        end = (axis.outputs - 1) * axis.stride + axis.kernel - axis.padding
        return max(0, min(end, axis.inputs) - max(0, -axis.padding))
    # Each tap reads a run of the positions that share one remainder of the stride.
    touched = 0
    counted_up_to: dict[int, int] = {}
    for tap in range(axis.kernel):
        start, remainder = divmod(tap * axis.dilation - axis.padding, axis.stride)
        end = min(start + axis.outputs, ceil_div(axis.inputs - remainder, axis.stride))
        start = max(start, counted_up_to.get(remainder, 0))
        if end > start:
            touched += end - start
            counted_up_to[remainder] = end
    return touched
