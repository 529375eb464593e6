"""Energy: counted events times the prices of a technology."""

from typing import NamedTuple

from systola.config.coding import column_bits, groups_of, is_coded, kept_of
from systola.config.machine import ACTIVATION, IS, OS, SUM, WEIGHT, WS, Machine
from systola.model.cost.job import Job, executed_macs, stored_b_bits
from systola.model.cost.prices import Prices
from systola.model.cost.shape import PRODUCT
from systola.model.cost.traffic import EdgeCounts, Traffic, reads_of, tensor_bytes_read
from systola.program.format import INSTRUCTION_BYTES, LANES


class Events(NamedTuple):
    """Floats, because counts of bits pass 2⁶³ long before counts of MACs do."""

    macs: float
    selections: float
    scalings: float
    """Of inputs by sparse weights, and of sums by their group's scale."""
    register_bits: float
    hop_bits: float
    small_memory_bits: float
    """Of the accumulators, and of the buffers for scales and windows."""
    sram_bits: float
    dram_bits: float
    tensor_bits: float
    """Those of them that are not weights, scales or instructions."""
    vector_ops: float
    pooled_taps: float


class EnergyParts(NamedTuple):
    """In the order of `results.Energy`."""

    mac_pj: float
    register_pj: float
    accumulator_pj: float
    sram_pj: float
    dram_pj: float
    vector_pj: float
    static_pj: float


def no_events() -> Events:
    return Events(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def is_within(events: Events, others: Events) -> bool:
    """Tell whether one mapping of a job spends no more than another, at any prices.

    The other events are the same for all its mappings.
    """
    return (
        events.register_bits <= others.register_bits
        and events.hop_bits <= others.hop_bits
        and events.small_memory_bits <= others.small_memory_bits
        and events.sram_bits <= others.sram_bits
        and events.tensor_bits <= others.tensor_bits
        and events.dram_bits - events.tensor_bits <= others.dram_bits - others.tensor_bits
        and events.pooled_taps <= others.pooled_taps
    )


def edge_bits(machine: Machine, job: Job) -> float:
    """Return what enters the array for each element of B, in each pass."""
    if is_coded(job.coding):
        return column_bits(job.coding, job.shape.k) / kept_of(job.coding, job.shape.k)
    return float(min(job.b_bits, machine.bits[WEIGHT]))


def tiled_events(
    machine: Machine, job: Job, positions: int, edges: EdgeCounts, slots: int, traffic: Traffic
) -> Events:
    """A value that enters the array travels to its far edge."""
    shape, layout, sum_width = job.shape, job.layout, machine.bits[SUM]
    results = float(positions) * shape.groups * shape.n
    macs = results * kept_of(job.coding, shape.k) * job.passes if shape.kind == PRODUCT else 0.0
    constant_bytes, written = traffic.constants.size_bytes, traffic.c.size_bytes
    data_bytes = reads_of(traffic).size_bytes - constant_bytes + written
    a_bits = float(edges.a_reads) * min(job.a_bits, machine.bits[ACTIVATION])
    b_bits = edges.b_reads * edge_bits(machine, job)
    sum_bits = float(edges.sum_writes) * sum_width
    # A sum that is written is read once: by the next fold, or by the drain. So is a record.
    memory_bits, hop_bits = 2 * sum_bits + 16.0 * constant_bytes, 0.0
    if layout.engine == LANES:
        register_bits = b_bits + a_bits * layout.block_rows * layout.block_cols
        memory_bits += 2 * a_bits * (layout.block_rows - 1)
    else:
        rightwards, downwards, held, register_bits = a_bits, sum_bits, b_bits, b_bits
        if layout.dataflow == IS:
            rightwards, held, register_bits = b_bits, a_bits, a_bits + results * sum_width
        elif layout.dataflow == OS:
            downwards, held, register_bits = b_bits, sum_bits, macs * sum_width
        # All but `ws` pass their inputs through a transposer.
        register_bits += (held if machine.overlap else 0.0) + (
            0.0 if layout.dataflow == WS else a_bits
        )
        hop_bits = rightwards * (machine.cols - 1) + downwards * (machine.rows - 1)
    second_bits = results * machine.bits[ACTIVATION] if shape.second_rows else 0.0
    instruction_bits = 8.0 * slots * INSTRUCTION_BYTES
    return Events(
        macs=macs,
        selections=macs * (job.coding.block > 1),
        scalings=results * groups_of(job.coding, shape.k),
        register_bits=register_bits + 2 * instruction_bits,
        hop_bits=hop_bits,
        small_memory_bits=memory_bits,
        sram_bits=a_bits + b_bits + second_bits + results * job.c_bits + 8.0 * data_bytes,
        dram_bits=8.0 * (data_bytes + constant_bytes) + instruction_bits,
        tensor_bits=8.0 * (tensor_bytes_read(job, traffic) + written),
        vector_ops=results * (1 + shape.fused_ops + shape.counted_ops),
        pooled_taps=0.0 if shape.kind == PRODUCT else float(edges.a_reads),
    )


def single_pass_events(job: Job, slots: int, data_bytes: int, tensor_bytes: int) -> Events:
    """Count the events of reading each operand once from SRAM and writing each result once."""
    shape, instruction_bits = job.shape, 8.0 * slots * INSTRUCTION_BYTES
    macs = float(executed_macs(job)) * job.passes
    port_bits = float(shape.a_elements) * job.a_bits + stored_b_bits(job)
    return Events(
        macs=macs,
        selections=macs * (job.coding.block > 1),
        scalings=float(shape.results) * groups_of(job.coding, shape.k),
        register_bits=2 * instruction_bits,
        hop_bits=0.0,
        small_memory_bits=0.0,
        sram_bits=port_bits + float(shape.results) * job.c_bits + 8.0 * data_bytes,
        dram_bits=8.0 * data_bytes + instruction_bits,
        tensor_bits=8.0 * tensor_bytes,
        vector_ops=shape.vector_ops + float(shape.results) * shape.fused_ops,
        pooled_taps=0.0,
    )


def load_events(size_bytes: int) -> Events:
    """Count those of a slot that only fetches an instruction and loads so many weights."""
    bits, weight_bits = 8.0 * INSTRUCTION_BYTES, 8.0 * size_bytes
    return Events(0.0, 0.0, 0.0, 2 * bits, 0.0, 0.0, weight_bits, bits + weight_bits, 0.0, 0.0, 0.0)


def priced(prices: Prices, events: Events, cycles: int) -> EnergyParts:
    near_bits = prices.tensors_on_chip * events.tensor_bits
    near_bits += prices.constants_on_chip * (events.dram_bits - events.tensor_bits)
    return EnergyParts(
        events.macs * prices.mac_pj
        + events.selections * prices.selector_pj
        + events.scalings * prices.scaler_pj,
        events.register_bits * prices.register_pj_per_bit + events.hop_bits * prices.hop_pj_per_bit,
        events.small_memory_bits * prices.accumulator_pj_per_bit,
        (events.sram_bits + near_bits) * prices.sram_pj_per_bit,
        (events.dram_bits - near_bits) * prices.dram_pj_per_bit,
        events.vector_ops * prices.vector_op_pj + events.pooled_taps * prices.mac_pj,
        cycles * prices.static_pj_per_cycle,
    )


def total_pj(energy: EnergyParts) -> float:
    mac, register, accumulator, sram, dram, vector, static = energy
    return mac + register + accumulator + sram + dram + vector + static
