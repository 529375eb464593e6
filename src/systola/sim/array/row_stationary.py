"""A row-stationary array that is stepped one MAC at a time, and counts what crosses its edge."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from systola.program.elements import Matrix
from systola.sim.array.row_mapping import Accesses, Convolution, RowCounts, RowMapping


class _Role(NamedTuple):
    """What one PE works on during a pass, which is one loading of the weights."""

    group: int
    filters: range
    channels: range
    filter_row: int
    column: int
    """Of its set: which output row of each strip it adds to."""


class RowStationaryArray:
    """Each PE keeps rows of weights, a window that slides along rows of the input, and sums."""

    def __init__(self, conv: Convolution, mapping: RowMapping) -> None:
        self.conv, self.mapping = conv, mapping
        seats = np.ndindex(mapping.sets, mapping.set_rows, mapping.set_cols)
        places = [mapping.place(*seat) for seat in seats]
        self.pes = {place: pe for pe, place in enumerate(sorted(set(places)))}
        """The PEs in use, by row and column. The idle ones need no registers."""
        self._seated = [self.pes[place] for place in places]
        pes, filters, channels = len(self.pes), mapping.pe_filters, mapping.pe_channels
        self._weights = np.zeros((pes, filters, channels, conv.across.kernel), np.int64)
        self._holds = np.zeros((pes, filters, channels), np.bool_)
        self._windows = np.zeros((pes, channels, conv.across.span), np.int64)
        self._sums = np.zeros((pes, filters), np.int64)
        self._counts: Counter[str] = Counter()

    def run(self, inputs: Matrix, weights: Matrix) -> tuple[Matrix, RowCounts]:
        """Convolve integers [image, group, channel, y, x] with [group, filter, channel, y, x].

        The outputs are [image, group, filter, y, x].
        """
        conv, counts = self.conv, self._counts
        counts.clear()
        shape = conv.images, conv.groups, conv.filters, conv.down.outputs, conv.across.outputs
        outputs, written = np.zeros(shape, np.int64), np.zeros(shape, np.bool_)
        for roles in self._passes():
            self._load(roles, weights)
            strips = range(0, conv.down.outputs, self.mapping.set_cols)
            for image, top in product(range(conv.images), strips):
                rows = {pe: top + role.column for pe, role in roles.items()}
                rows = {pe: row for pe, row in rows.items() if row < conv.down.outputs}
                for x in range(conv.across.outputs):
                    self._slide(roles, rows, inputs[image], x)
                    self._multiply(list(rows))
                    self._collect(roles, rows, outputs[image, ..., x], written[image, ..., x])
        accesses = Accesses(*(counts[name] for name in Accesses._fields))
        return outputs, RowCounts(accesses, counts["macs"], counts["steps"], counts["busy_pes"])

    def _passes(self) -> Iterator[dict[int, _Role]]:
        conv, mapping = self.conv, self.mapping
        copies = mapping.group_sets, mapping.filter_sets, mapping.channel_sets
        seats = list(np.ndindex(*copies, mapping.set_rows, mapping.set_cols))
        for groups, filters, channels, filter_rows in product(
            _pieces(conv.groups, mapping.group_sets),
            _pieces(conv.filters, mapping.filter_sets * mapping.pe_filters),
            _pieces(conv.channels, mapping.channel_sets * mapping.pe_channels),
            _pieces(conv.down.kernel, mapping.set_rows),
        ):
            # Filters and channels are dealt out like cards, so that no copy waits for another.
            yield {
                pe: _Role(
                    groups[g],
                    filters[f :: mapping.filter_sets],
                    channels[c :: mapping.channel_sets],
                    filter_rows[r],
                    column,
                )
                for pe, (g, f, c, r, column) in zip(self._seated, seats, strict=True)
                if g < len(groups)
                and f < len(filters)
                and c < len(channels)
                and r < len(filter_rows)
            }

    def _load(self, roles: dict[int, _Role], weights: Matrix) -> None:
        """Send each row of weights along a row of PEs."""
        self._weights[:], self._holds[:] = 0, False
        for pe, role in roles.items():
            held = weights[role.group, :, :, role.filter_row][np.ix_(role.filters, role.channels)]
            self._weights[pe, : len(role.filters), : len(role.channels)] = held
            self._holds[pe, : len(role.filters), : len(role.channels)] = True
            if role.column == 0:
                self._counts["weight_reads"] += held.size

    def _slide(self, roles: dict[int, _Role], rows: dict[int, int], image: Matrix, x: int) -> None:
        """Move every window on to output x. An input goes to all the PEs on its diagonal."""
        down, across = self.conv.down, self.conv.across
        span = across.span
        fresh = min(across.stride, span) if x else span
        first = x * across.stride - across.padding + span - fresh
        self._windows = np.roll(self._windows, -fresh, axis=2)
        self._windows[:, :, -fresh:] = 0
        bus: dict[tuple[int, int, int, int], int] = {}
        for pe, row in rows.items():
            role = roles[pe]
            y = row * down.stride + role.filter_row * down.dilation - down.padding
            for (slot, channel), new in product(enumerate(role.channels), range(fresh)):
                if 0 <= y < down.inputs and 0 <= first + new < across.inputs:
                    address = role.group, channel, y, first + new
                    if address not in bus:
                        bus[address] = image[address]
                    self._windows[pe, slot, new - fresh] = bus[address]
        self._counts["input_reads"] += len(bus)

    def _multiply(self, pes: list[int]) -> None:
        """In each step, every busy PE does one MAC out of its own registers."""
        counts, across = self._counts, self.conv.across
        for slot, channel in np.argwhere(self._holds.any(axis=0)).tolist():
            busy = int(self._holds[pes, slot, channel].sum())
            for tap in range(across.kernel):
                window = self._windows[:, channel, tap * across.dilation]
                self._sums[:, slot] += self._weights[:, slot, channel, tap] * window
                counts["steps"] += 1
                counts["macs"] += busy
            counts["busy_pes"] = max(counts["busy_pes"], busy)

    def _collect(
        self, roles: dict[int, _Role], rows: dict[int, int], outputs: Matrix, written: Matrix
    ) -> None:
        """Pass the sums along each column, starting from what an earlier pass left."""
        columns: dict[tuple[int, range, int], list[int]] = {}
        for pe, row in rows.items():
            columns.setdefault((roles[pe].group, roles[pe].filters, row), []).append(pe)
        for (group, filters, row), pes in columns.items():
            address = group, list(filters), row
            self._counts["sum_reads"] += int(written[address].sum())
            outputs[address] += self._sums[pes, : len(filters)].sum(axis=0)
            written[address] = True
            self._counts["sum_writes"] += len(filters)
        self._sums[:] = 0


def _pieces(length: int, size: int) -> list[range]:
    return [range(start, min(start + size, length)) for start in range(0, length, size)]
