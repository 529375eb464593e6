"""A layer's figures as plain numbers, and the one way in which they add up."""

from typing import NamedTuple

from systola.config.machine import WEIGHT, Machine
from systola.model.cost.counted import counted_slots, pieces_of
from systola.model.cost.energy import (
    EnergyParts,
    Events,
    load_events,
    priced,
    single_pass_events,
    tiled_events,
)
from systola.model.cost.job import Job, executed_macs, rounds_of
from systola.model.cost.prices import Prices
from systola.model.cost.schedule import load_cycles, slots_of
from systola.model.cost.shape import PRODUCT, is_tiled
from systola.model.cost.tiling import Tiling, kinds, length_of, steps_of, work_of
from systola.model.cost.traffic import edge_counts, reads_of, tensor_bytes_read, traffic_of
from systola.program.format import ARRAY, INSTRUCTION_BYTES


class Sums(NamedTuple):
    cycles: int
    ideal_cycles: int
    read_bytes: int
    write_bytes: int
    tensor_read_bytes: int
    """Those that are read and are not weights, scales or instructions."""
    masked_macs: int
    """Those that a mask hides, or that sparsity skips."""
    mac_slots: float
    """The multipliers, times the cycles in which a vector enters them."""
    energy: EnergyParts


def no_sums() -> Sums:
    return Sums(0, 0, 0, 0, 0, 0, 0.0, EnergyParts(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0))


def plus(total: Sums, sums: Sums, times: int) -> Sums:
    a, b = total.energy, sums.energy
    return Sums(
        total.cycles + times * sums.cycles,
        total.ideal_cycles + times * sums.ideal_cycles,
        total.read_bytes + times * sums.read_bytes,
        total.write_bytes + times * sums.write_bytes,
        total.tensor_read_bytes + times * sums.tensor_read_bytes,
        total.masked_macs + times * sums.masked_macs,
        total.mac_slots + times * sums.mac_slots,
        EnergyParts(
            a.mac_pj + times * b.mac_pj,
            a.register_pj + times * b.register_pj,
            a.accumulator_pj + times * b.accumulator_pj,
            a.sram_pj + times * b.sram_pj,
            a.dram_pj + times * b.dram_pj,
            a.vector_pj + times * b.vector_pj,
            a.static_pj + times * b.static_pj,
        ),
    )


def load_sums(machine: Machine, prices: Prices, size_bytes: int) -> Sums:
    """Return those of a slot that only loads so many weights. A run's first loads none."""
    cycles = load_cycles(machine, size_bytes)
    energy = priced(prices, load_events(size_bytes), cycles)
    return Sums(cycles, 0, INSTRUCTION_BYTES + size_bytes, 0, 0, 0, 0.0, energy)


def with_ideal(sums: Sums, ideal: int) -> Sums:
    cycles, _, read, written, tensors, masked, slots, energy = sums
    return Sums(cycles, ideal, read, written, tensors, masked, slots, energy)


def idle_sums(cycles: int, static_pj_per_cycle: float) -> Sums:
    energy = EnergyParts(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, cycles * static_pj_per_cycle)
    return Sums(cycles, 0, 0, 0, 0, 0, 0.0, energy)


def slots_of_run(machine: Machine, job: Job, tiling: Tiling) -> int:
    steps = steps_of(tiling)
    if is_tiled(job.shape):
        return slots_of(job, steps)
    return counted_slots(pieces_of(machine, job, steps), steps)


def mapping_events(machine: Machine, job: Job, tiling: Tiling) -> tuple[Events, int, int, int]:
    """Return a mapping's events, and the bytes that it reads, writes, and reads of tensors."""
    steps, slots = steps_of(tiling), slots_of_run(machine, job, tiling)
    if is_tiled(job.shape):
        traffic = traffic_of(machine, job, tiling)
        read, written = reads_of(traffic).size_bytes, traffic.c.size_bytes
        tensors, edges = tensor_bytes_read(job, traffic), edge_counts(machine, job, tiling)
        events = tiled_events(machine, job, length_of(tiling.m), edges, slots, traffic)
    else:
        pieces = pieces_of(machine, job, steps)
        read, written = steps * pieces.load.size_bytes, steps * pieces.store.size_bytes
        tensors = read - (steps * pieces.b_bytes if job.shape.b.role == WEIGHT else 0)
        events = single_pass_events(job, slots, read + written, tensors + written)
    return events, read + slots * INSTRUCTION_BYTES, written, tensors


def mapping_sums(machine: Machine, prices: Prices, job: Job, tiling: Tiling, cycles: int) -> Sums:
    """Ideal cycles belong to a whole layer, and are left at 0."""
    events, read, written, tensors = mapping_events(machine, job, tiling)
    slots = _mac_slots(machine, job, tiling) if job.shape.kind == PRODUCT else 0.0
    skipped = (job.shape.macs - executed_macs(job)) // job.shape.m * length_of(tiling.m)
    return Sums(cycles, 0, read, written, tensors, skipped, slots, priced(prices, events, cycles))


def _mac_slots(machine: Machine, job: Job, tiling: Tiling) -> float:
    vectors = 0.0
    for g, g_times in kinds(tiling.g):
        for m, m_times in kinds(tiling.m):
            for n, n_times in kinds(tiling.n):
                times = g_times * m_times * n_times
                if times:
                    rounds, stream = rounds_of(machine, job.layout, g.size, m.size, m.work, n.size)
                    vectors += float(times) * rounds * stream
    vectors *= work_of(tiling.k) * job.passes
    if job.layout.engine == ARRAY:
        return vectors * machine.rows * machine.cols * machine.arrays
    return (
        vectors * machine.vector_units * machine.lanes * machine.window_rows * machine.window_cols
    )
