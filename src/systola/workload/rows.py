"""Which layers' results lie side by side. `wiring` comes to the same places from the records."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from systola.workload.layers import HOST, Computed, Layer, Operand

EDGE = -2
"""The neighbour of a row that is also read as one run, and so may not grow."""


class Piece(NamedTuple):
    """Channels that lie together: all of some layers' but `skipped` before and `spare` after."""

    sources: tuple[int, ...]
    skipped: int
    spare: int

    @property
    def operand(self) -> Operand:
        return Operand(sources=self.sources, skipped=self.skipped)


class Rows:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.next: dict[int, int] = {}
        self.before: dict[int, int] = {}
        self.parents: dict[int, int] = {}

    def channels(self, source: int) -> int:
        return layer.channels if isinstance(layer := self.layers[source], Computed) else 0

    def has_rows(self, operand: Operand, positions: int) -> bool:
        """Tell whether layers write it as a row of channels for each of so many positions."""
        return all(x != HOST and self._positions(x) == positions for x in operand.sources)

    def piece(self, operand: Operand, width: int) -> Piece:
        """Return an operand's `width` channels, without the sources that have none of them."""
        sources: list[int] = []
        skipped, spare = operand.skipped, -operand.skipped - width
        for source in operand.sources:
            if spare >= 0:
                break
            spare += (channels := self.channels(source))
            if sources or skipped < channels:
                sources.append(source)
            else:
                skipped -= channels
        return Piece(tuple(sources), skipped, spare)

    def join(self, sources: Sequence[int]) -> None:
        """Put each beside the one before, where no other has that place."""
        for left, right in pairwise(sources):
            is_free = left not in self.next and right not in self.before
            if is_free and 0 < self._positions(left) == self._positions(right):
                one, other = self._row(left), self._row(right)
                if one != other:
                    self.next[left], self.before[right], self.parents[other] = right, left, one

    def close(self, piece: Piece) -> bool:
        """Keep `piece` as one run with no gaps. Return False if it is only part of a row."""
        first, last = piece.sources[0], piece.sources[-1]
        neighbours = {self.before.get(first, EDGE), self.next.get(last, EDGE)}
        if piece.skipped or piece.spare or neighbours != {EDGE}:
            return False
        self.before[first] = self.next[last] = EDGE
        return True

    def continues(self, left: Piece, right: Piece) -> bool:
        """Return whether `right` begins where `left` ends."""
        last, first = left.sources[-1], right.sources[0]
        if left.spare or right.skipped:
            return last == first and right.skipped + left.spare == self.channels(last)
        return self.next.get(last) == first

    def side_by_side(self, pieces: Sequence[Piece], copy: Callable[[int], Piece]) -> Operand:
        """Return their concatenation, with a `copy` of each one that cannot be written there."""
        copies = {index: copy(index) for index in self._misfits(pieces)}
        placed = [copies.get(index, piece) for index, piece in enumerate(pieces)]
        sources = tuple(dict.fromkeys(source for piece in placed for source in piece.sources))
        self.join(sources)
        return Operand(sources=sources, skipped=placed[0].skipped)

    def _misfits(self, pieces: Sequence[Piece]) -> list[int]:
        """Return the indices of the pieces that must be copied for all to lie side by side."""
        starts = [0, *(i + 1 for i, x in enumerate(pairwise(pieces)) if not self.continues(*x))]
        misfits: list[int] = []
        rows = set()
        for start, end in pairwise([*starts, len(pieces)]):
            first, last = pieces[start], pieces[end - 1]
            is_hemmed = (start and (first.skipped or first.sources[0] in self.before)) or (
                end < len(pieces) and (last.spare or last.sources[-1] in self.next)
            )
            if is_hemmed or (row := self._row(first.sources[0])) in rows:
                misfits += range(start, end)
            else:
                rows.add(row)
        return misfits

    def _positions(self, source: int) -> int:
        return layer.m if isinstance(layer := self.layers[source], Computed) else 0

    def _row(self, source: int) -> int:
        while (parent := self.parents.get(source, source)) != source:
            self.parents[source] = self.parents.get(parent, parent)
            source = parent
        return source
