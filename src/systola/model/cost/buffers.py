"""The SRAM that a mapping's buffers take. Each holds tiles of one size, which start on words."""

from typing import NamedTuple

from systola.config.machine import Machine
from systola.model.cost.job import SECOND, A, B, C, Job
from systola.model.cost.moves import a_positions, b_rows, second_rows, whole_bytes
from systola.model.cost.tiling import Cut, Tiling, output_tiles_of, steps_of, tiles_of


class Buffer(NamedTuple):
    tile_bytes: int
    tiles: int


class Buffers(NamedTuple):
    a: Buffer
    b: Buffer
    c: Buffer
    second: Buffer


def granules(machine: Machine, size_bytes: int) -> int:
    return -(-size_bytes // machine.granule_bytes)


def whole_words(machine: Machine, size_bytes: int) -> int:
    """Return the bytes of the words that hold so many."""
    return size_bytes + machine.word_bytes - 1 & -machine.word_bytes


def buffer_of(machine: Machine, job: Job, operand: int, size_bytes: int, tiles: int) -> Buffer:
    if job.resident & operand:
        return Buffer(0, 0)
    return Buffer(whole_words(machine, size_bytes), tiles)


def granules_of(machine: Machine, job: Job, buffers: Buffers) -> int:
    """Each buffer has banks of its own, unless the streams take turns anyway."""
    together = apart = 0
    for buffer in (buffers.a, buffers.b, buffers.c, buffers.second):
        together += buffer.tile_bytes * buffer.tiles
        apart += granules(machine, buffer.tile_bytes * buffer.tiles)
    return granules(machine, together) if job.shared else apart


def buffers_of(machine: Machine, job: Job, tiling: Tiling) -> Buffers:
    g, m, k, n = tiling.g.full.size, tiling.m.full, tiling.k.full, tiling.n.full.size
    a_bytes = a_positions(job, m, k) * whole_bytes(g * k.span, job.a_bits)
    rows, row_bytes = b_rows(job, g, k.size, n)
    seconds, second_bytes = second_rows(machine, job, g, m.size, n)
    outputs = min(2, output_tiles_of(tiling))
    return Buffers(
        buffer_of(machine, job, A, a_bytes, _operand_tiles(tiling, A)),
        buffer_of(machine, job, B, rows * row_bytes, _operand_tiles(tiling, B)),
        buffer_of(machine, job, C, m.size * whole_bytes(g * n, job.c_bits), outputs),
        buffer_of(machine, job, SECOND, seconds * second_bytes, outputs),
    )


def rebuffered(buffers: Buffers, tiling: Tiling) -> Buffers:
    """Return those of the same tiles in another order, or with others held."""
    a, b, c, second = buffers
    a_tiles, b_tiles = _operand_tiles(tiling, A), _operand_tiles(tiling, B)
    return Buffers(Buffer(a.tile_bytes, a_tiles), Buffer(b.tile_bytes, b_tiles), c, second)


def is_panel(tiling: Tiling, operand: int) -> bool:
    """Tell whether a held operand keeps all of k for one tile, or else all of one group."""
    return tiling.m_outer == (operand == A) or tiles_of(tiling.m if operand == A else tiling.n) == 1


def _operand_tiles(tiling: Tiling, operand: int) -> int:
    if not tiling.held & operand:
        return min(2, steps_of(tiling))
    tiles, depth = tiles_of(tiling.m if operand == A else tiling.n), tiling.k.tiles
    # The next tile overwrites the oldest, which is free by then unless it is the only one.
    if is_panel(tiling, operand):
        return depth if depth > 1 else min(2, tiles * tiling.g.tiles)
    return tiles * depth


def holdable(job: Job, m: Cut, n: Cut) -> int:
    """Return the operands that holding would spare a load."""
    a, b = A if n.tiles > 1 else 0, B if tiles_of(m) > 1 and job.shape.b_elements > 0 else 0
    return (a | b) & ~job.resident
