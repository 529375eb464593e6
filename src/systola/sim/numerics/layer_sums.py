"""A layer's sums, a block of positions at a time."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from systola.dtypes import Dtype
from systola.kernels import Kernel
from systola.program.elements import Matrix, wrapped
from systola.sim.numerics.integer_sums import (
    SaturatingAdder,
    multiply_integers,
    true_sums,
)
from systola.sim.numerics.order import ordered_sum, spans
from systola.workload.layers import Computed, Product, WindowLayer

BLOCK_SUMS = 2**16
"""So few that they are still in the processor's cache when they are drained."""
BLOCK_INPUTS = 2**22
LEAST_BLOCK_ROWS = 256
NUMPY_S_PER_TAP = 1.5e-9


class Order(NamedTuple):
    """How a narrow accumulator adds a layer's terms, each known by its place along k."""

    chains: Sequence[Sequence[int]]
    """Each is summed by itself, and then added to the total."""
    is_tree: bool
    """Whether a chain's sum is exact until its end, as in the vector unit."""
    acc_dtype: Dtype
    saturates: bool


class Cells(NamedTuple):
    """A padded input. Tap t of position p reads the row `starts[p] + offsets[t]`."""

    rows: Matrix
    starts: Matrix
    offsets: Matrix


def cells_of(layer: Computed, a: Matrix, padding: int) -> Cells:
    sides = [max(axis.reach, axis.inputs + axis.padding) for axis in layer.axes]
    image = a.reshape(layer.images, *(axis.inputs for axis in layer.axes), -1)
    image = image[:, *(slice(max(0, -x.padding), None) for x in layer.axes)]
    if tuple(sides) != image.shape[1:-1]:
        padded = np.full((layer.images, *sides, image.shape[-1]), padding, a.dtype)
        padded[:, *(slice(max(0, x.padding), x.padding + x.inputs) for x in layer.axes)] = image
        image = padded
    starts, offsets = np.arange(layer.images), np.zeros(1, np.int64)
    for axis, side in zip(layer.axes, sides, strict=True):
        starts = np.add.outer(starts * side, np.arange(axis.outputs) * axis.stride).ravel()
        offsets = np.add.outer(offsets * side, np.arange(axis.kernel) * axis.dilation).ravel()
    return Cells(np.ascontiguousarray(image).reshape(-1, image.shape[-1]), starts, offsets)


def block_sums(
    layer: Computed, cells: Cells, weights: Matrix | None, largest_term: int, order: Order | None
) -> Iterator[tuple[slice, Matrix, bool]]:
    """Yield positions, their sums, and whether any overflowed. With no `order`, none does."""
    depth = layer.taps * layer.input_channels
    step = max(BLOCK_SUMS // layer.channels, LEAST_BLOCK_ROWS)
    is_dense = isinstance(layer, Product) and (layer.k > layer.taps or layer.n > 1)
    if weights is None:
        weights = np.ones((layer.channels, layer.taps, 1), np.int8)
    if is_dense and not order and weights.size < BLOCK_INPUTS:
        weights = weights.astype(np.float32)
    for span in spans(layer.m, max(1, min(step, BLOCK_INPUTS // depth))):
        block = cells._replace(starts=cells.starts[span])
        if isinstance(layer, WindowLayer) and layer.takes_greatest:
            yield span, reduce(np.maximum, _taps(block)).astype(np.int32), False
        elif is_dense:
            yield span, *_dense_sums(block, weights, largest_term, order)
        else:
            yield span, *_channel_sums(block, weights[:, :, 0].T, largest_term, order)


def _taps(cells: Cells) -> Iterator[Matrix]:
    return (cells.rows.take(cells.starts + offset, axis=0) for offset in cells.offsets)


def _dense_sums(
    cells: Cells, weights: Matrix, largest_term: int, order: Order | None
) -> tuple[Matrix, bool]:
    (groups, k, _), positions = weights.shape, len(cells.starts)
    unrolled = cells.rows.take(np.add.outer(cells.starts, cells.offsets), axis=0)
    unrolled = unrolled.reshape(positions, len(cells.offsets), groups, -1)
    parts, overflow = [], False
    for group, b in enumerate(weights):
        a = unrolled[:, :, group].reshape(positions, k)
        if not order:
            parts.append(true_sums(a, b, largest_term))
            continue
        places, length = _in_equal_chains(order)
        a, b = a.take(places, axis=1), b[places] * (places >= 0)[:, None]
        sums, overflows = multiply_integers(a, b, order.acc_dtype, length, saturate=order.saturates)
        parts.append(sums)
        overflow |= overflows
    return parts[0] if groups == 1 else np.hstack(parts), overflow


def _in_equal_chains(order: Order) -> tuple[Matrix, int]:
    """Return the places along k, with −1 filling each chain up, and the chains' length."""
    length = max(map(len, order.chains))
    return np.array(
        [[*chain, *[-1] * (length - len(chain))] for chain in order.chains]
    ).ravel(), length


def _add_taps(rows: Matrix, starts: Matrix, offsets: Matrix, weights: Matrix, sums: Matrix) -> None:
    for position in range(len(starts)):
        total = sums[position]
        for tap in range(len(offsets)):
            inputs, factors = rows[starts[position] + offsets[tap]], weights[tap]
            for channel in range(len(total)):
                total[channel] += inputs[channel] * factors[channel]


_ADD_TAPS = Kernel(_add_taps, allocates=False)


def _channel_sums(
    cells: Cells, weights: Matrix, largest_term: int, order: Order | None
) -> tuple[Matrix, bool]:
    """Each channel has its own taps: a depthwise layer, an average or a copy."""
    sum_type = np.int32 if len(weights) * largest_term < 2**31 else np.int64
    wide = weights.astype(sum_type, order="C")
    sums = np.zeros((len(cells.starts), weights.shape[1]), sum_type)
    is_common = sum_type == np.int32 and cells.rows.dtype == np.int8 and cells.rows.flags.writeable
    if is_common and _ADD_TAPS.pays_to_compile(sums.size * len(wide) * NUMPY_S_PER_TAP):
        _ADD_TAPS.compiled()(*cells, wide, sums)
    else:
        for tap, factors in zip(_taps(cells), wide, strict=True):
            sums += tap * factors
    if not order:
        return sums, False
    add = SaturatingAdder(order.acc_dtype, len(wide) * largest_term)

    def term(taps: Sequence[int]) -> Matrix:
        inputs = _taps(cells._replace(offsets=cells.offsets[list(taps)]))
        products = (
            x * wide[tap].astype(add.work_type) for x, tap in zip(inputs, taps, strict=True)
        )
        return np.asarray(reduce(np.add, products))

    total = np.zeros(sums.shape, add.work_type)
    for chain in order.chains:
        terms = [chain] if order.is_tree else [[tap] for tap in chain]
        add(total, ordered_sum(lambda at: term(terms[at]), len(terms), len(terms), add))  # noqa: B023
    return total if order.saturates else wrapped(sums, order.acc_dtype), add.overflow
