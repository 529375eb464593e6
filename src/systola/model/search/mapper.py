"""The search for one layer's best mapping: branch and bound over the ladder."""

from math import inf, sqrt
from typing import NamedTuple

from systola.config.machine import Machine
from systola.model.cost.buffers import buffers_of, granules_of, rebuffered
from systola.model.cost.counted import counted_buffers, counted_cycles, pieces_of, work_cycles
from systola.model.cost.energy import priced, total_pj
from systola.model.cost.job import A, B, Job
from systola.model.cost.moves import read_cycles, store_cycles
from systola.model.cost.prices import Prices
from systola.model.cost.schedule import schedule_cycles
from systola.model.cost.shape import is_tiled
from systola.model.cost.sums import mapping_events
from systola.model.cost.tiling import Tiling, in_steps, tiles_of
from systola.model.cost.traffic import operand_traffic
from systola.model.search.bounds import (
    Bus,
    bus_of,
    dma_floor,
    dma_idle_at_end,
    first_load,
    loading_floor,
    on_chip_floor,
    stalled_floors,
)
from systola.model.search.choice import (
    EDP,
    LATENCY,
    Choice,
    better,
    fits,
    nothing_fits,
    score,
)
from systola.model.search.options import Depth, Options, Output, options_of

SLACK = 1 + 1e-12
"""Keeps a bound that was rounded in floating point from passing what it bounds."""


class Aim(NamedTuple):
    """What a search minimises, at which prices, and in how much SRAM."""

    prices: Prices
    objective: int
    free_granules: int


def map_plain(machine: Machine, job: Job, aim: Aim) -> Choice:
    if is_tiled(job.shape):
        return map_tiled(machine, job, aim, options_of(machine, job), nothing_fits())
    return map_counted(machine, job, aim)


def map_tiled(machine: Machine, job: Job, aim: Aim, options: Options, best: Choice) -> Choice:
    """Return `best` unless a mapping of this job is better."""
    bus, outputs, depths = bus_of(machine, job), options.outputs, options.depths
    whole, finest = depths[0], depths[len(depths) - 1]
    room = SLACK * aim.free_granules * machine.granule_bytes / machine.beat_bytes
    floors = [(0.0, 0, 0, 0.0, 0.0)] * len(outputs)
    for index in range(len(outputs)):
        out = outputs[index]
        # No mapping of an output tile loads less, or restarts the array less, than one with k
        # whole that holds each operand of which a panel fits.
        held = A if out.a_rows * whole.a_beats <= room else 0
        held |= B if out.b_columns * whole.b_beats <= room else 0
        held &= out.holdable & ~job.resident
        loading = loading_floor(bus, out, held, out.a_beats, options.b_beats)
        on_chip = first_load(bus, out, finest) + on_chip_floor(job, bus, out, 1, whole.folds)
        least, least_pj = max(on_chip, loading + dma_floor(bus, out, 1)), 0.0
        if aim.objective != LATENCY:
            least_pj = _work_pj(
                machine, job, aim, Tiling(out.g, out.m, whole.cut, out.n, False, held)
            )
            least = score(aim.objective, least, least_pj + least * aim.prices.static_pj_per_cycle)
        floors[index] = least, index, held, loading, least_pj
    for least, index, held, loading, least_pj in sorted(floors):
        if fits(best) and least > SLACK * score(aim.objective, best.cycles, best.energy_pj):
            break
        out, most = outputs[index], _most_cycles(aim, best, least_pj)
        for at in range(out.depths):
            depth = depths[at]
            k_tiles = depth.cut.tiles
            # Both floors only rise as k is cut finer.
            if loading + dma_floor(bus, out, k_tiles) > most:
                break
            if on_chip_floor(job, bus, out, k_tiles, whole.folds) > most:
                break
            on_chip = on_chip_floor(job, bus, out, k_tiles, depth.folds)
            if (
                first_load(bus, out, depth) + on_chip <= most
                and _least_beats(job, out, depth) <= room
            ):
                best = _try_buffers(machine, job, aim, bus, out, depth, held, loading, most, best)
                most = _most_cycles(aim, best, least_pj)
    return best


def _least_beats(job: Job, out: Output, depth: Depth) -> float:
    """Bound the buffers of A and B. Each has two tiles, unless one is all of its operand."""
    is_whole = depth.cut.tiles * out.g.tiles == 1
    a_tiles = 0 if job.resident & A else 1 if is_whole and tiles_of(out.m) == 1 else 2
    b_tiles = 0 if job.resident & B else 1 if is_whole and out.n.tiles == 1 else 2
    return a_tiles * out.a_rows * depth.a_beats + b_tiles * out.b_columns * depth.b_beats


def _try_buffers(
    machine: Machine,
    job: Job,
    aim: Aim,
    bus: Bus,
    out: Output,
    depth: Depth,
    holdable: int,
    least_loading: float,
    most_cycles: float,
    best: Choice,
) -> Choice:
    """Try one tile size in both loop orders, holding as much of `holdable` as fits."""
    always, with_a, with_b = stalled_floors(bus, out, depth)
    dma = dma_floor(bus, out, depth.cut.tiles) + dma_idle_at_end(bus, out, depth)
    if max(always, dma + least_loading) > most_cycles:
        return best
    g, m, k, n = out.g, out.m, depth.cut, out.n
    streamed = Tiling(g, m, k, n, True, 0)
    a, b = operand_traffic(machine, job, streamed)
    a_beats, b_beats = float(a.beats), float(b.beats)
    with_a, with_b = with_a + a_beats * bus.beat, with_b + b_beats * bus.beat
    if dma + loading_floor(bus, out, holdable, a_beats, b_beats) > most_cycles:
        return best
    buffers = buffers_of(machine, job, streamed)
    for m_outer in (True, False):
        if not m_outer and (tiles_of(m) == 1 or n.tiles == 1):
            break
        fitted = False
        for held in (A | B, A, B, 0):
            # Holding more never costs time or energy, so what fits rules out its subsets.
            if held & ~holdable or (fitted and not held):
                continue
            tiling = Tiling(g, m, k, n, m_outer, held)
            least = dma + loading_floor(bus, out, held, a_beats, b_beats)
            least = max(least, with_a if held & A else 0.0, with_b if held & B else 0.0)
            least_pj = 0.0 if aim.objective == LATENCY else _work_pj(machine, job, aim, tiling)
            most_cycles = _most_cycles(aim, best, least_pj)
            if least <= most_cycles:
                size = granules_of(machine, job, rebuffered(buffers, tiling) if held else buffers)
                if size > aim.free_granules:
                    continue
                cycles = schedule_cycles(machine, job, tiling)
                if cycles <= most_cycles:
                    choice = choice_of(machine, job, aim, tiling, cycles, size)
                    best = better(aim.objective, choice, best)
            fitted = True
            if held == holdable:
                break
    return best


def choice_of(
    machine: Machine, job: Job, aim: Aim, tiling: Tiling, cycles: int, size: int
) -> Choice:
    events = mapping_events(machine, job, tiling)[0]
    energy_pj = total_pj(priced(aim.prices, events, cycles))
    return Choice(cycles, energy_pj, size, tiling, job.layout.ways, events, False)


def _work_pj(machine: Machine, job: Job, aim: Aim, tiling: Tiling) -> float:
    """Return the energy that does not grow with time."""
    return total_pj(priced(aim.prices, mapping_events(machine, job, tiling)[0], 0))


def _most_cycles(aim: Aim, best: Choice, work_pj: float) -> float:
    """Return those in which a mapping that spends so much on its work still matches the best."""
    if not fits(best):
        return inf
    if aim.objective == LATENCY:
        return SLACK * best.cycles
    leak_pj, bar = aim.prices.static_pj_per_cycle, SLACK * best.energy_pj
    if aim.objective == EDP:
        bar *= best.cycles
        return 2 * bar / (work_pj + sqrt(work_pj * work_pj + 4 * leak_pj * bar))
    return (bar - work_pj) / leak_pj


def map_counted(machine: Machine, job: Job, aim: Aim) -> Choice:
    """Return the best number of steps, a power of two, whose buffers fit."""
    best, steps = nothing_fits(), 1
    while True:
        pieces = pieces_of(machine, job, steps)
        size = granules_of(machine, job, counted_buffers(machine, job, pieces, steps))
        if size <= aim.free_granules:
            cycles = counted_cycles(machine, pieces, steps)
            best = better(
                aim.objective, choice_of(machine, job, aim, in_steps(steps), cycles, size), best
            )
        if max(pieces.a_bytes, pieces.b_bytes, pieces.c_bytes) <= machine.word_bytes:
            return best
        steps *= 2
        # More steps only add transfers and restarts, so neither engine's total falls again.
        finer = pieces_of(machine, job, steps)
        dma = store_cycles(machine, finer.store.beats) + read_cycles(machine, finer.load.beats)
        if fits(best) and steps * max(work_cycles(machine, finer), dma) > best.cycles:
            return best
