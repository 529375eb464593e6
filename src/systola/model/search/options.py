"""The tiles that a layer may have, with all that follows from them and the array alone.

Neither DRAM nor the SRAM's size has a part in them, and of what is resident only the drawbacks
have. So many searches share them: those of one layer in several plans, and in several designs.
"""

from typing import NamedTuple

from systola.config.coding import column_bits
from systola.config.machine import Machine
from systola.model.cost.buffers import holdable
from systola.model.cost.job import MEETING, UNHINDERED, A, Job, stored_b_bits, with_resident
from systola.model.cost.moves import c_move, result_alignment, scales_move, second_move, table_move
from systola.model.cost.shape import is_whole_pool
from systola.model.cost.step import compute_terms, drain_cycles, output_fits
from systola.model.cost.tiling import Cut, Tiling, kinds, output_tiles_of, work_of
from systola.model.cost.timing import BARRIER_CYCLES
from systola.model.search.ladder import ladders


class Depth(NamedTuple):
    """A cut of k."""

    cut: Cut
    folds: int
    a_beats: float
    b_beats: float
    """What a full tile loads at least for each of its rows of A, and of its columns of B."""


class Output(NamedTuple):
    """A cut of the groups, m and n. Its beats are those with nothing resident."""

    g: Cut
    m: Cut
    n: Cut
    tiles: int
    depths: int
    """How many of the cuts of k go with it."""
    holdable: int
    a_rows: int
    b_columns: int
    """Of a full tile."""
    each_step: int
    each_fold: int
    """The cycles that every tile of k costs the array, barriers included, and every fold of k."""
    full_terms: tuple[int, int]
    last_terms: tuple[int, int]
    """The `compute_terms` of a full tile, and of the last."""
    drain: int
    last_drain: int
    a_beats: float
    """Of one pass, if none were wasted."""
    second_beats: int
    store_beats: int
    longest_store_beats: int
    last_store_beats: int
    last_side_beats: int
    """The most that is loaded for the last drain."""


class Options(NamedTuple):
    job: Job
    depths: tuple[Depth, ...]
    outputs: tuple[Output, ...]
    b_beats: float
    """Of one pass, if none were wasted."""


def drawbacks_of(resident: int) -> int:
    """Return that part of what is resident on which a layer's options depend."""
    return resident & (MEETING if resident & UNHINDERED else MEETING | A)


def options_of(machine: Machine, job: Job) -> Options:
    g_cuts, m_cuts, k_cuts, n_cuts = ladders(machine, job)
    moved, whole = with_resident(job, 0), k_cuts[0]
    # Groups share a tile only with all of their columns.
    outputs = [
        output_of(machine, moved, Tiling(g, m, whole, n, True, 0), depths_with(job, g, len(k_cuts)))
        for g in g_cuts
        for n in n_cuts
        if g.full.size == 1 or n.tiles == 1
        for m in m_cuts
        if output_fits(machine, job, g.full.size, m.full.size, n.full.size)
    ]
    depths = [depth_of(machine, job, k) for k in k_cuts]
    return Options(job, tuple(depths), tuple(outputs), stored_b_bits(job) / _beat_bits(machine))


def depths_with(job: Job, g: Cut, k_cuts: int) -> int:
    """Groups share a tile only with all of their channels, which then lie together."""
    return k_cuts if g.full.size == 1 or is_whole_pool(job.shape) else 1


def depth_of(machine: Machine, job: Job, k: Cut) -> Depth:
    a_bits, beat_bits = k.full.span * job.a_bits * k.full.run / job.shape.taps, _beat_bits(machine)
    return Depth(
        k, work_of(k), a_bits / beat_bits, column_bits(job.coding, k.full.size) / beat_bits
    )


def output_of(machine: Machine, job: Job, tiling: Tiling, depths: int) -> Output:
    shape, g_cut, m_cut, n_cut = job.shape, tiling.g, tiling.m, tiling.n
    c_aligned = result_alignment(machine, job, tiling, shape.c)
    second_aligned = result_alignment(machine, job, tiling, shape.second)
    steps = folds = drains = stores = seconds = longest = drain = store = second = 0
    m_kinds, n_kinds, full, terms = kinds(m_cut), kinds(n_cut), (0, 0), (0, 0)
    for g, g_times in kinds(g_cut):
        for m, m_times in m_kinds:
            for n, n_times in n_kinds:
                times = g_times * m_times * n_times
                if times:
                    tile = g.size, m.size, n.size
                    drain = drain_cycles(machine, job, *tile)
                    store = c_move(machine, job, c_aligned, *tile).beats
                    second = second_move(machine, job, second_aligned, *tile).beats
                    terms = compute_terms(machine, job, g.size, m, n.size)
                    full = full if drains else terms
                    steps, folds = steps + times * terms[0], folds + times * terms[1]
                    drains, stores = drains + times * drain, stores + times * store
                    seconds, longest = seconds + times * second, max(longest, store)
    side = second + table_move(machine, job).beats
    side += scales_move(machine, job, g_cut.last.size, n_cut.last.size).beats
    tiles, groups = output_tiles_of(tiling), g_cut.full.size
    positions = float(m_cut.runs * ((m_cut.tiles - 1) * m_cut.full.span + m_cut.last.span))
    return Output(
        g_cut,
        m_cut,
        n_cut,
        tiles,
        depths,
        holdable(job, m_cut, n_cut),
        groups * m_cut.full.span,
        groups * n_cut.full.size,
        steps + BARRIER_CYCLES * tiles,
        folds,
        full,
        terms,
        drains,
        drain,
        positions * (shape.k // shape.taps) * shape.groups * job.a_bits / _beat_bits(machine),
        seconds,
        stores,
        longest,
        store,
        side,
    )


def _beat_bits(machine: Machine) -> int:
    return 8 * machine.beat_bytes
