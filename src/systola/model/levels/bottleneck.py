"""Where a layer's time goes.

All of the busiest engine's work counts. The time that is left over, such as the first load and the
last store, is shared among the other engines by their work.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import product

from systola.config.machine import OS, Machine, ceil_div
from systola.model.cost.counted import counted_slots, pieces_of, work_cycles
from systola.model.cost.job import Job, executed_macs, rounds_of
from systola.model.cost.moves import bus_cycles, read_cycles
from systola.model.cost.schedule import load_cycles, slots_of
from systola.model.cost.shape import is_tiled
from systola.model.cost.step import compute_cycles, drain_cycles
from systola.model.cost.tiling import Tiling, kinds, length_of, steps_of
from systola.model.cost.traffic import reads_of, traffic_of
from systola.model.results import Bound, Causes
from systola.program.format import LANES

Parts = Counter[Bound]


def causes_of(machine: Machine, job: Job, tiling: Tiling, cycles: int) -> Causes:
    steps = steps_of(tiling)
    if not is_tiled(job.shape):
        pieces = pieces_of(machine, job, steps)
        bound: Bound = "vector unit" if pieces.lane_cycles >= pieces.port_cycles else "SRAM port"
        beats = steps * (pieces.load.beats + pieces.store.beats)
        dma = _dma_parts(machine, counted_slots(pieces, steps), beats)
        return _booked([Parts({bound: steps * work_cycles(machine, pieces)}), dma], cycles)
    traffic, array = traffic_of(machine, job, tiling), _compute_parts(machine, job, tiling)
    dma = _dma_parts(machine, slots_of(job, steps), reads_of(traffic).beats + traffic.c.beats)
    draining = sum(
        g_times * m_times * n_times * drain_cycles(machine, job, g.size, m.size, n.size)
        for (g, g_times), (m, m_times), (n, n_times) in product(
            kinds(tiling.g), kinds(tiling.m), kinds(tiling.n)
        )
        if g_times * m_times * n_times
    )
    port_binds = job.drain_lanes < machine.lanes or job.drain_words > 1
    drain = Parts({"SRAM port" if port_binds else "vector unit": draining})
    return _booked([array + drain, dma] if job.shared else [array, drain, dma], cycles)


def load_causes(machine: Machine, size_bytes: int) -> Causes:
    dma = _dma_parts(machine, 1, ceil_div(size_bytes, machine.beat_bytes))
    return _booked([dma], load_cycles(machine, size_bytes))


def _compute_parts(machine: Machine, job: Job, tiling: Tiling) -> Parts:
    layout, once = job.layout, job._replace(passes=1)
    apart = once._replace(shared=False)
    parts = Parts()
    for (g, g_times), (m, m_times), (k, k_times), (n, n_times) in product(*map(kinds, tiling[:4])):
        times, tile = g_times * m_times * k_times * n_times, (g.size, m, k.work, n.size)
        if not times:
            continue
        unshared, single = (compute_cycles(machine, x, *tile) for x in (apart, once))
        rounds, stream = rounds_of(machine, layout, g.size, m.size, m.work, n.size)
        waits = rounds * k.work - 1 if machine.overlap else 0
        hidden = waits * min(stream, layout.load_cycles)
        # `os` loads no weights: its waits come of a k that is too short for the array.
        loading = 0 if layout.dataflow == OS else rounds * k.work * layout.load_cycles - hidden
        parts["array shape"] += times * (unshared - loading)
        parts["weight loading"] += times * loading
        parts["SRAM port"] += times * (single - unshared)
        parts["extra passes"] += times * (compute_cycles(machine, job, *tile) - single)
    if layout.engine == LANES:
        return Parts({"vector unit": parts.total()})
    macs = executed_macs(job) // job.shape.m * length_of(tiling.m)
    parts["compute"] = macs // (machine.rows * machine.cols * machine.arrays)
    parts["array shape"] -= parts["compute"]
    return parts


def _dma_parts(machine: Machine, slots: int, beats: int) -> Parts:
    flow: Bound = "SRAM port" if machine.bus_is_limit else "DRAM bandwidth"
    return Parts(
        {"DRAM latency": slots * read_cycles(machine, 0), flow: bus_cycles(machine, beats)}
    )


def _booked(engines: list[Parts], cycles: int) -> Causes:
    busiest, *others = sorted((+engine for engine in engines), key=Parts.total, reverse=True)
    rest = sum(others, Parts())
    parts = busiest + shared_out(rest, min(rest.total(), max(0, cycles - busiest.total())))
    # The barriers between steps are nobody's work, and least of all the MACs'.
    useful = parts.pop("compute", 0)
    return Causes.of({"compute": useful, **shared_out(parts, cycles - useful)})


def shared_out(parts: Mapping[Bound, int], cycles: int) -> Parts:
    """Return `cycles` in the proportions of `parts`."""
    whole, before, given, shares = sum(parts.values()), 0, 0, Parts()
    for bound, part in parts.items() if whole else ():
        before += part
        shares[bound] = before * cycles // whole - given
        given += shares[bound]
    return shares
