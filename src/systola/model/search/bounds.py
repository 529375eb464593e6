"""Lower bounds on a layer's cycles, with which the search skips most mappings."""

from typing import NamedTuple

from systola.config.machine import Machine
from systola.model.cost.job import SECOND, A, B, C, Job
from systola.model.cost.moves import bus_cycles, fetch_beats, store_cycles
from systola.model.cost.schedule import loads_operands, slots_of
from systola.model.cost.tiling import tiles_of
from systola.model.cost.timing import BARRIER_CYCLES, READ_CYCLES
from systola.model.search.options import Depth, Output


class Bus(NamedTuple):
    """The least that a job's transfers take, in cycles. What is resident takes none."""

    beat: float
    a_beat: float
    b_beat: float
    second_beat: float
    store_beat: float
    store: int
    wait: float
    """What a store, and a slot's reads, take beyond the beats of their operands."""
    start: float
    ending: float
    """The first slot, and all that follows the last drain, without such beats."""
    other_slots: int
    """Those beside one for each step."""


def bus_of(machine: Machine, job: Job) -> Bus:
    beat, resident = machine.dram_cycles / machine.dram_beats, job.resident
    wait = READ_CYCLES + machine.dram_latency_cycles + fetch_beats(machine) * beat
    store = 0 if resident & C else store_cycles(machine, 1) - bus_cycles(machine, 1)
    return Bus(
        beat,
        0.0 if resident & A else beat,
        0.0 if resident & B else beat,
        0.0 if resident & SECOND else beat,
        0.0 if resident & C else beat,
        store,
        wait,
        BARRIER_CYCLES + wait if loads_operands(job) else 0.0,
        BARRIER_CYCLES + (BARRIER_CYCLES + store + wait if store else 0.0),
        slots_of(job, 0),
    )


def first_load(bus: Bus, out: Output, depth: Depth) -> float:
    a_beats, b_beats = out.a_rows * depth.a_beats, out.b_columns * depth.b_beats
    return bus.start + a_beats * bus.a_beat + b_beats * bus.b_beat


def on_chip_floor(job: Job, bus: Bus, out: Output, k_tiles: int, folds: int) -> float:
    """Bound the cycles after the first load by the array's work, and by the drain's."""
    array = k_tiles * out.each_step + folds * out.each_fold
    array += out.drain if job.shared else out.last_drain
    busiest = max(array, out.drain + BARRIER_CYCLES * out.tiles)
    return busiest + bus.ending + out.last_store_beats * bus.store_beat


def loading_floor(bus: Bus, out: Output, held: int, a_beats: float, b_beats: float) -> float:
    """Bound the cycles of all loads of A and B, given the beats of one pass over each."""
    a_cycles = a_beats * bus.a_beat * (1 if held & A else out.n.tiles)
    return a_cycles + b_beats * bus.b_beat * (1 if held & B else tiles_of(out.m))


def dma_floor(bus: Bus, out: Output, k_tiles: int) -> float:
    """Bound the cycles of the DMA, apart from those loads."""
    waiting = (out.tiles * k_tiles + bus.other_slots) * (BARRIER_CYCLES + bus.wait)
    storing = out.tiles * bus.store + out.store_beats * bus.store_beat
    return waiting + storing + out.second_beats * bus.second_beat


def dma_idle_at_end(bus: Bus, out: Output, depth: Depth) -> float:
    """Bound the part of the last compute and drain that no transfer overlaps."""
    (fixed, each), k = out.last_terms, depth.cut
    stores = min(out.tiles - 1, max(0, 3 - k.tiles)) * _longest_store(bus, out)
    # Each of two slots may round its transfers up.
    reads = 2 * (bus.wait + 1) + out.last_side_beats * bus.beat
    return max(0.0, fixed + k.last.work * each + out.last_drain - stores - reads)


def stalled_floors(bus: Bus, out: Output, depth: Depth) -> tuple[float, float, float]:
    """Bound the cycles in any case; and, less one pass over it, if A is held, and if B is.

    Drains, stores and the loads of a held operand crowd into some of the slots. What the longest
    step could not hide of them comes on top of the array's work.
    """
    (fixed, each), k = out.full_terms, depth.cut
    longest, last_store = float(fixed + k.full.work * each), out.last_store_beats * bus.store_beat
    unstalled = k.tiles * out.each_step + depth.folds * out.each_fold + out.last_drain
    ended = unstalled + bus.ending + last_store
    stall = out.drain - out.last_drain - (out.tiles - 1) * longest
    stores = 0.0
    if bus.store:
        stores = (out.tiles - 1) * bus.store + out.store_beats * bus.store_beat - last_store
        # With k whole, the last store but one goes with the last drain.
        stores -= _longest_store(bus, out) if k.tiles == 1 else 0.0
        stores += max(0, out.tiles - (2 if k.tiles == 1 else 1)) * (bus.wait - longest)
    loading = ended + BARRIER_CYCLES + longest
    each_panel = (bus.wait - longest) * out.g.tiles * k.tiles
    return (
        ended + first_load(bus, out, depth) + max(stall, stores),
        loading + each_panel * tiles_of(out.m),
        loading + each_panel * out.n.tiles,
    )


def _longest_store(bus: Bus, out: Output) -> float:
    return bus.store + out.longest_store_beats * bus.store_beat + 1 if bus.store else 0.0
