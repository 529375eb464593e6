"""A design as plain numbers: the sizes of everything that is built.

The model, the compiler, the clocked chip and the circuit all take their sizes from here.
"""

from fractions import Fraction
from functools import lru_cache
from math import ceil, floor, isqrt
from typing import Any, NamedTuple

from systola.config import NPUConfig
from systola.config.coding import Coding
from systola.config.npu import CORE
from systola.config.records import of_sections
from systola.dtypes import BITS, Dtype, is_integer

WS, IS, OS = range(3)
DATAFLOWS = {"ws": WS, "is": IS, "os": OS}

ACTIVATION, WEIGHT, KV, SUM = range(4)
ROLES = {"activation": ACTIVATION, "weight": WEIGHT, "kv": KV}

WIDEST_AXI_BYTES = 128
PORT_BYTES = 64
"""A bus wider than AXI4 allows is several of this width side by side: one DRAM burst each."""
LINE_POSITIONS = 256
"""The longest row of an image that the window buffer holds."""
LEAST_SCALE_RECORDS = 16
SCALE_BYTES = 5
"""A 31-bit multiplier and a shift."""
WIDEST_TABLE_BITS = 8


class Machine(NamedTuple):
    rows: int
    cols: int
    arrays: int
    dataflow: int
    overlap: bool
    integer: bool
    bits: tuple[int, int, int, int]
    """By role: ACTIVATION, WEIGHT, KV and SUM."""
    coding: Coding
    """Of the weights."""
    load_rows: int
    word_bytes: int
    accumulator_rows: int
    all_lanes: int
    """The operations a cycle of a vector layer that is only counted, such as a softmax."""
    vector_units: int
    """Each has `lanes` lanes, and works beside one array."""
    lanes: int
    window_rows: int
    window_cols: int
    """The multipliers of a lane, as the window that they cover."""
    scale_records: int
    """In each half of the scale buffer. A record has a bias and a scale for each lane."""
    one_bank: bool = False
    granule_bytes: int = 0
    """SRAM is handed out in granules: whole banks, or single words if there is one bank."""
    granules: int = 0
    sram_latency_cycles: int = 0
    beat_bytes: int = 0
    bus_ports: int = 0
    dram_latency_cycles: int = 0
    dram_cycles: int = 0
    dram_beats: int = 0
    """DRAM and the bus move `dram_beats` beats in `dram_cycles` cycles."""
    bus_is_limit: bool = False


CORE_FIELDS = len(Machine._fields) - len(Machine._field_defaults)
"""Those before the memories', which have defaults."""


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@lru_cache(maxsize=4096)
def exact(value: float) -> Fraction:
    """Return the decimal that was typed, so that 0.1 ns × 10 GHz is one cycle and not more."""
    return Fraction(repr(value))


@lru_cache(maxsize=4096)
def _cycles(time: float, clock_ghz: float, ns_per_unit: int) -> int:
    return ceil(exact(time) * exact(clock_ghz) * ns_per_unit)


@lru_cache(maxsize=4096)
def _beat_time(beat_bytes: int, ports: int, clock_ghz: float, gb_s: float) -> tuple[int, int, bool]:
    # Whole kHz and kB/s keep the fraction within 64 bits; the rounding never favours the design.
    dram = Fraction(beat_bytes * ceil(exact(clock_ghz) * 10**6), floor(exact(gb_s) * 10**6))
    cycles = max(dram, Fraction(1, ports))
    return cycles.numerator, cycles.denominator, cycles > dram


def cycles_of_us(config: NPUConfig, time_us: float) -> int:
    return _cycles(time_us, config.clock_ghz, 1000)


def dispatch_cycles(config: NPUConfig) -> int:
    return cycles_of_us(config, config.dispatch_us)


def role_dtypes(config: NPUConfig) -> tuple[Dtype, Dtype, Dtype, Dtype]:
    return config.activation_dtype, config.weight_dtype, config.kv_dtype, config.acc_dtype


def entry_bytes(machine: Machine) -> int:
    """Return what one channel takes in the scale buffer."""
    return ceil_div(machine.bits[SUM], 8) + SCALE_BYTES


def drain_pace(machine: Machine, result_bits: int) -> tuple[int, int]:
    """Return the results that a unit drains together, and the cycles that they take of its port."""
    port_bits = 8 * machine.word_bytes // machine.vector_units
    return max(1, min(machine.lanes, port_bits // result_bits)), ceil_div(result_bits, port_bits)


def table_bytes(machine: Machine) -> int:
    """Return the size of the drain's look-up table, which only narrow integers have."""
    bits = machine.bits[ACTIVATION]
    return 1 << bits if machine.integer and bits <= WIDEST_TABLE_BITS else 0


def array_load_cycles(machine: Machine) -> int:
    """Return the time to load a fold. `is` first fills its transposer with the fold's positions."""
    return ceil_div(machine.rows, machine.load_rows) + machine.cols * (machine.dataflow == IS)


def multipliers(machine: Machine) -> int:
    """Return the most MACs in a cycle: those of the arrays, or else of the vector unit."""
    in_lanes = machine.vector_units * machine.lanes * machine.window_rows * machine.window_cols
    return max(machine.rows * machine.cols * machine.arrays, in_lanes)


def machine_of(config: NPUConfig) -> Machine:
    core, sram, dram = _core_of(config), config.sram, config.dram
    banks, word_bytes, bus_bytes = sram.banks, core.word_bytes, config.bus_bytes
    # A bank is two halves, of even and of odd words.
    bank_words = config.sram_bytes // banks // word_bytes // 2 * 2
    beat_bytes = bus_bytes if bus_bytes <= WIDEST_AXI_BYTES else PORT_BYTES
    ports, has_dram = bus_bytes // beat_bytes, config.has_dram
    beat = _beat_time(beat_bytes, ports, config.clock_ghz, config.dram_sustained_gb_s)
    of_core: Any = core[:CORE_FIELDS]
    return Machine(  # type: ignore[misc]
        *of_core,
        one_bank=banks == 1,
        granule_bytes=word_bytes * (1 if banks == 1 else max(bank_words, 1)),
        granules=bank_words if banks == 1 or not bank_words else banks,
        sram_latency_cycles=sram.latency_cycles,
        beat_bytes=beat_bytes,
        bus_ports=ports,
        dram_latency_cycles=_cycles(dram.latency_ns, config.clock_ghz, 1)
        if has_dram
        else sram.latency_cycles,
        dram_cycles=beat[0],
        dram_beats=beat[1],
        bus_is_limit=beat[2] or not has_dram,
    )


@of_sections(*CORE)
def _core_of(config: NPUConfig) -> Machine:
    """Return the machine without its memories."""
    array, arrays, taps = config.array, config.arrays, config.vector.taps
    word_bytes, all_lanes = config.word_bytes, config.vector_lanes
    activation_bits, weight_bits, kv_bits, sum_bits = (BITS[x] for x in role_dtypes(config))
    array_bits = 8 * word_bytes // arrays
    lanes = min(all_lanes, array.cols, array_bits // max(activation_bits, weight_bits))
    window_rows = isqrt(taps) if taps >= 6 else 1
    records = max(LEAST_SCALE_RECORDS, config.accumulator_rows * sum_bits // 1024)
    return Machine(
        rows=array.rows,
        cols=array.cols,
        arrays=arrays,
        dataflow=DATAFLOWS[array.dataflow],
        overlap=array.overlap,
        integer=is_integer(array.dtype),
        bits=(activation_bits, weight_bits, kv_bits, sum_bits),
        coding=config.weight_coding,
        load_rows=config.load_rows,
        word_bytes=word_bytes,
        accumulator_rows=config.accumulator_rows,
        all_lanes=all_lanes,
        vector_units=min(arrays, all_lanes // lanes),
        lanes=lanes,
        window_rows=window_rows,
        window_cols=taps // window_rows,
        scale_records=records * ceil_div(array.cols, lanes) * arrays,
    )
