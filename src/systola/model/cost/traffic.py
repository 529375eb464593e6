"""What a whole mapping moves: between DRAM and SRAM, and across the edges of the array."""

from typing import NamedTuple

from systola.config.coding import kept_of
from systola.config.machine import IS, OS, WEIGHT, Machine, ceil_div
from systola.model.cost.job import CHANNEL_SCALES, A, B, Job
from systola.model.cost.moves import (
    NO_MOVE,
    Move,
    a_alignment,
    a_move,
    b_alignment,
    b_move,
    c_move,
    reloads_scales,
    result_alignment,
    scales_move,
    second_move,
    table_move,
)
from systola.model.cost.tiling import Cut, Tiling, kinds, length_of, tiles_of, work_of


class Traffic(NamedTuple):
    """Without the instructions."""

    a: Move
    b: Move
    second: Move
    constants: Move
    """The records of the scale buffer, and the look-up table."""
    c: Move


class EdgeCounts(NamedTuple):
    """Elements, once for each pass."""

    a_reads: int
    b_reads: int
    sum_writes: int


def more(total: Move, move: Move, times: int) -> Move:
    return Move(total.beats + times * move.beats, total.size_bytes + times * move.size_bytes)


def load_passes(tiling: Tiling) -> tuple[int, int]:
    """Return how often each tile of A, and of B, is loaded."""
    return 1 if tiling.held & A else tiling.n.tiles, 1 if tiling.held & B else tiles_of(tiling.m)


def operand_traffic(machine: Machine, job: Job, tiling: Tiling) -> tuple[Move, Move]:
    """Return what one pass over A moves, and one over B."""
    a = b = NO_MOVE
    g_kinds, k_kinds = kinds(tiling.g), kinds(tiling.k)
    if not job.resident & A:
        aligned = a_alignment(machine, job, tiling)
        for m, m_times in kinds(tiling.m):
            for g, g_times in g_kinds:
                for k, k_times in k_kinds:
                    times = g_times * m_times * k_times
                    if times:
                        a = more(a, a_move(machine, job, aligned, g.size, m, k), times)
    if not job.resident & B:
        aligned = b_alignment(machine, job, tiling)
        for n, n_times in kinds(tiling.n):
            for g, g_times in g_kinds:
                for k, k_times in k_kinds:
                    times = g_times * n_times * k_times
                    if times:
                        b = more(b, b_move(machine, job, aligned, g.size, k.size, n.size), times)
    return a, b


def traffic_of(machine: Machine, job: Job, tiling: Tiling) -> Traffic:
    c_aligned = result_alignment(machine, job, tiling, job.shape.c)
    second_aligned = result_alignment(machine, job, tiling, job.shape.second)
    second = c = NO_MOVE
    constants = table_move(machine, job)
    if job.scales != CHANNEL_SCALES:
        constants = more(constants, scales_move(machine, job, 1, 1), 1)
    scale_passes = tiles_of(tiling.m) if reloads_scales(job, tiling) else 1
    m_kinds, n_kinds = kinds(tiling.m), kinds(tiling.n)
    for g, g_times in kinds(tiling.g):
        for n, n_times in n_kinds:
            if g_times and n_times and job.scales == CHANNEL_SCALES:
                records = scales_move(machine, job, g.size, n.size)
                constants = more(constants, records, g_times * n_times * scale_passes)
            for m, m_times in m_kinds:
                times = g_times * n_times * m_times
                if times:
                    tile = g.size, m.size, n.size
                    second = more(second, second_move(machine, job, second_aligned, *tile), times)
                    c = more(c, c_move(machine, job, c_aligned, *tile), times)
    (a, b), (a_passes, b_passes) = operand_traffic(machine, job, tiling), load_passes(tiling)
    return Traffic(more(NO_MOVE, a, a_passes), more(NO_MOVE, b, b_passes), second, constants, c)


def reads_of(traffic: Traffic) -> Move:
    a, b, second, constants, _ = traffic
    return Move(
        a.beats + b.beats + second.beats + constants.beats,
        a.size_bytes + b.size_bytes + second.size_bytes + constants.size_bytes,
    )


def tensor_bytes_read(job: Job, traffic: Traffic) -> int:
    b_bytes = 0 if job.shape.b.role == WEIGHT else traffic.b.size_bytes
    second_bytes = 0 if job.shape.window_sizes else traffic.second.size_bytes
    return traffic.a.size_bytes + b_bytes + second_bytes


def _folds(cut: Cut, edge: int) -> int:
    return cut.runs * (
        (cut.tiles - 1) * ceil_div(cut.full.size, edge) + ceil_div(cut.last.size, edge)
    )


def edge_counts(machine: Machine, job: Job, tiling: Tiling) -> EdgeCounts:
    shape, layout, m, k, n = job.shape, job.layout, tiling.m, tiling.k, tiling.n
    positions = length_of(m)
    a = positions * shape.k if layout.block_cols == 1 else work_of(m) * work_of(k)
    b = kept_of(job.coding, length_of(k)) * shape.n
    a_times, b_times, sum_times = _folds(n, machine.cols), tiles_of(m) * layout.ways, work_of(k)
    if layout.dataflow == IS:
        a_times, b_times = n.tiles * layout.ways, _folds(m, machine.cols)
    each = shape.groups * job.passes
    sums = each * positions * shape.n * sum_times
    if layout.dataflow == OS:
        b_times, sums = _folds(m, machine.rows), positions * shape.groups * shape.n * k.tiles
    return EdgeCounts(each * a * a_times, each * b * b_times, sums)
