"""Where a convolution lies on a row-stationary array, and what it then reads and writes.

A PE slides one row of a filter along one row of the input. A *set* of PEs has a row for each row
of the filter and a column for each row of the output, so the sums down a column make an output row.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from systola.config.machine import ceil_div
from systola.workload.layers import Axis

# What one PE of Eyeriss holds (Chen et al., JSSC 2017). A filter's row is always held whole.
PE_WEIGHTS = 224
PE_INPUTS = 12
PE_SUMS = 24


@dataclass(frozen=True, slots=True)
class Convolution:
    images: int
    groups: int
    channels: int
    filters: int
    """Both are those of one group."""
    down: Axis
    across: Axis

    @property
    def results(self) -> int:
        return self.images * self.groups * self.filters * self.down.outputs * self.across.outputs

    @property
    def weights(self) -> int:
        return self.groups * self.filters * self.channels * self.down.kernel * self.across.kernel

    @property
    def macs(self) -> int:
        return self.results * self.channels * self.down.kernel * self.across.kernel


class Accesses(NamedTuple):
    """Elements that cross the array's edge. One that goes to several PEs at once counts once."""

    weight_reads: int
    input_reads: int
    sum_reads: int
    sum_writes: int


class RowCounts(NamedTuple):
    accesses: Accesses
    macs: int
    steps: int
    """Clocks in which PEs multiply. Moving the operands is not timed."""
    busy_pes: int
    """The most that multiply in one step."""


@dataclass(frozen=True, slots=True)
class RowMapping:
    rows: int
    cols: int
    set_rows: int
    set_cols: int
    """The rows of the filter, and of the output, that a set takes at one time."""
    filter_sets: int
    channel_sets: int
    group_sets: int
    """Copies of the set that share inputs, that add up each other's sums, and that do neither."""
    pe_filters: int
    pe_channels: int
    """A PE holds a row of so many filters for so many channels, and takes them in turn."""

    @property
    def sets(self) -> int:
        return self.filter_sets * self.channel_sets * self.group_sets

    @property
    def busy_pes(self) -> int:
        return self.sets * self.set_rows * self.set_cols

    def place(self, copy: int, row: int, column: int) -> tuple[int, int]:
        """Return where in the array a PE of one copy of the set lies."""
        band, slot = divmod(copy, max(1, self.cols // self.set_cols))
        segment, offset = divmod(column, self.cols)
        band = band * ceil_div(self.set_cols, self.cols) + segment
        return band * self.set_rows + row, slot * self.set_cols + offset


def row_mapping(conv: Convolution, rows: int, cols: int) -> RowMapping:
    """Cut the array into bands as tall as the filter, and fill them with whole sets.

    A set that is wider than the array goes on in the band below, and one that is too large even so
    takes its rows in several turns. The copies are shared among filters, channels and groups so
    as to keep the most PEs busy, and then to cross the edge least.
    """
    set_rows = min(conv.down.kernel, rows)
    bands = rows // set_rows
    set_cols = min(conv.down.outputs, bands * cols)
    room = bands // ceil_div(set_cols, cols) * max(1, cols // set_cols)

    def shared_out(filter_sets: int) -> RowMapping:
        channel_sets = min(room // filter_sets, conv.channels)
        windows = max(1, PE_INPUTS // conv.across.span)
        pe_channels = min(windows, ceil_div(conv.channels, channel_sets))
        filter_rows = max(1, PE_WEIGHTS // (pe_channels * conv.across.kernel))
        return RowMapping(
            rows=rows,
            cols=cols,
            set_rows=set_rows,
            set_cols=set_cols,
            filter_sets=filter_sets,
            channel_sets=channel_sets,
            group_sets=min(room // (filter_sets * channel_sets), conv.groups),
            pe_filters=min(filter_rows, PE_SUMS, ceil_div(conv.filters, filter_sets)),
            pe_channels=pe_channels,
        )

    choices = {min(room // others, conv.filters) for others in range(1, room + 1)}
    return min(
        map(shared_out, sorted(choices)),
        key=lambda mapping: (-mapping.busy_pes, sum(row_counts(conv, mapping).accesses)),
    )


def row_counts(conv: Convolution, mapping: RowMapping) -> RowCounts:
    """Return what stepping the array would count, by formula."""
    filter_passes = ceil_div(conv.filters, mapping.filter_sets * mapping.pe_filters)
    channel_passes = ceil_div(conv.channels, mapping.channel_sets * mapping.pe_channels)
    row_passes = ceil_div(conv.down.kernel, mapping.set_rows)
    rows_read = _rows_read(conv.down, mapping.set_rows, mapping.set_cols)
    plane_reads = rows_read * _columns_read(conv.across)
    sum_writes = conv.results * channel_passes * row_passes
    accesses = Accesses(
        weight_reads=conv.weights,
        input_reads=conv.images * conv.groups * conv.channels * plane_reads * filter_passes,
        sum_reads=sum_writes - conv.results,
        sum_writes=sum_writes,
    )
    strips = conv.images * ceil_div(conv.down.outputs, mapping.set_cols) * row_passes
    filter_rows = (
        ceil_div(conv.groups, mapping.group_sets)
        * ceil_div(conv.filters, mapping.filter_sets)
        * ceil_div(conv.channels, mapping.channel_sets)
    )
    steps = strips * filter_rows * conv.across.outputs * conv.across.kernel
    return RowCounts(accesses, conv.macs, steps, mapping.busy_pes)


@lru_cache
def _rows_read(axis: Axis, set_rows: int, set_cols: int) -> int:
    """Neighbouring strips of the output both read the input rows that they share."""
    strips: Counter[tuple[int, int, int, int]] = Counter()
    for first_tap in range(0, axis.kernel, set_rows):
        taps = min(set_rows, axis.kernel - first_tap)
        for first in range(0, axis.outputs, set_cols):
            outputs = min(set_cols, axis.outputs - first)
            top = first * axis.stride + first_tap * axis.dilation - axis.padding
            reach = (outputs - 1) * axis.stride + (taps - 1) * axis.dilation + 1
            strips[outputs, taps, max(0, -top), min(reach, axis.inputs - top)] += 1
    total = 0
    for (outputs, taps, low, high), alike in strips.items():
        wanted = {y * axis.stride + r * axis.dilation for y in range(outputs) for r in range(taps)}
        total += alike * sum(low <= row < high for row in wanted)
    return total


def _columns_read(axis: Axis) -> int:
    """Count the inputs of a row that a sliding window passes over. Padding is not read."""
    span = axis.span

    def covered(end: int) -> int:
        end = min(max(end, 0), axis.reach)
        return end // axis.stride * min(span, axis.stride) + min(end % axis.stride, span)

    return covered(axis.padding + axis.inputs) - covered(axis.padding)
