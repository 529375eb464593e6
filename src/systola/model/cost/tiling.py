"""A mapping: the tiles of a layer, the order of their loops, and what is held in SRAM."""

from typing import NamedTuple


class Piece(NamedTuple):
    """One tile along one dimension."""

    size: int
    """Groups, positions, rows of B, or columns."""
    span: int
    """What it takes of A: along m the input positions, halo included, and along k the channels."""
    run: int
    """Along m the input positions that lie together in DRAM, and along k the taps."""
    work: int
    """Along m the vectors that a fold streams, and along k the folds."""


class Cut(NamedTuple):
    """A dimension in tiles: `runs` times over, `tiles` tiles, all `full` but the `last`."""

    full: Piece
    last: Piece
    tiles: int
    runs: int


class Tiling(NamedTuple):
    """The loops run over groups, then m and n in either order, then k."""

    g: Cut
    m: Cut
    k: Cut
    n: Cut
    m_outer: bool
    held: int
    """The set of operands that are loaded once: the outer loop's as a panel, the other whole."""


def plain_cut(length: int, size: int) -> Cut:
    tiles = -(-length // size)
    last = length - (tiles - 1) * size
    return Cut(Piece(size, size, size, size), Piece(last, last, last, last), tiles, 1)


def in_steps(steps: int) -> Tiling:
    """Return the tiling of work that has only a number of equal steps."""
    whole = plain_cut(1, 1)
    return Tiling(plain_cut(steps, 1), whole, whole, whole, True, 0)


def tiles_of(cut: Cut) -> int:
    return cut.tiles * cut.runs


def length_of(cut: Cut) -> int:
    return cut.runs * ((cut.tiles - 1) * cut.full.size + cut.last.size)


def work_of(cut: Cut) -> int:
    return cut.runs * ((cut.tiles - 1) * cut.full.work + cut.last.work)


def output_tiles_of(tiling: Tiling) -> int:
    return tiling.g.tiles * tiles_of(tiling.m) * tiling.n.tiles


def steps_of(tiling: Tiling) -> int:
    return output_tiles_of(tiling) * tiling.k.tiles


def is_same(one: Tiling, other: Tiling) -> bool:
    """Compiled code cannot compare cuts with `==`."""
    for a, b in ((one.g, other.g), (one.m, other.m), (one.k, other.k), (one.n, other.n)):
        if a.full != b.full or a.last != b.last or a.tiles != b.tiles or a.runs != b.runs:
            return False
    return one.m_outer == other.m_outer and one.held == other.held


def kinds(cut: Cut) -> tuple[tuple[Piece, int], tuple[Piece, int]]:
    """Return both kinds of tile, and how many there are of each: of the first, perhaps none.

    This is no list, since allocating one would take a compiled search half of its time.
    """
    full, last, tiles, runs = cut.full, cut.last, cut.tiles, cut.runs
    if full.size == last.size and full.run == last.run:
        return (full, 0), (last, tiles * runs)
    return (full, (tiles - 1) * runs), (last, runs)
