"""The sizes of a design's circuit. Each is a parameter of `systola_pkg`, in upper case."""

from dataclasses import dataclass

from systola.config import NPUConfig
from systola.config.machine import (
    ACTIVATION,
    LINE_POSITIONS,
    SUM,
    WEIGHT,
    WIDEST_AXI_BYTES,
    drain_pace,
    entry_bytes,
    machine_of,
    table_bytes,
)
from systola.errors import SystolaError
from systola.program.arithmetic import sum_shift

MAX_SRAM_BYTES = 2**28
"""An instruction gives a tile's steps and limits in 32 bits."""


@dataclass(frozen=True, slots=True)
class Circuit:
    rows: int
    cols: int
    data_width: int
    """Bits of the operand that streams: the activations in `ws`, the weights in `is`."""
    weight_width: int
    """Bits of the operand that stays in the PEs."""
    a_width: int
    b_width: int
    input_stationary: bool
    acc_width: int
    saturate: bool
    overlap: bool
    word_width: int
    depth_words: int
    """Of all banks together."""
    banks: int
    strobes: int
    """The parts of a word that can be written apart: bytes, or half bytes."""
    read_latency: int
    bus_width: int
    clock_crossing: bool
    acc_rows: int
    """Of one half."""
    lanes: int
    window_rows: int
    window_cols: int
    line_positions: int
    scale_records: int
    entry_width: int
    table_bytes: int
    sum_lanes: int
    sum_words: int
    """The sums that drain together if they keep their width, and the words that they take."""
    sum_shift: int
    index_width: int
    """Bits for a word of a half-bank, for a count along the array's side, and for a fold's load."""
    side_width: int
    load_width: int


def circuit_of(config: NPUConfig) -> Circuit:
    """Refuse a design that the RTL cannot build, naming the key."""
    array, machine, banks = config.array, machine_of(config), config.sram.banks
    depth_words = machine.granules * machine.granule_bytes // machine.word_bytes
    sram_kib, accumulator_kib = config.sram.size_kib, config.accumulator_bytes / 1024
    is_axi = config.bus_bytes <= WIDEST_AXI_BYTES
    for key, value, is_built, fix in (
        ("system.chips", config.system.chips, config.system.chips == 1, "1"),
        ("array.dataflow", array.dataflow, array.dataflow != "os", "ws or is"),
        ("array.dtype", array.dtype, machine.integer, "int4, int8 or int16"),
        *((key, value, False, "its default") for key, value in config.block_keys.items()),
        ("array.count", array.count, array.count == 1, "1"),
        ("array.multiplier_bits", array.multiplier_bits, config.arrays == array.count, "auto"),
        ("sram.size_kib", sram_kib, depth_words > 0, "two words a bank or more"),
        ("sram.size_kib", sram_kib, config.sram_bytes <= MAX_SRAM_BYTES, "256 MiB or less"),
        ("accumulator.size_kib", accumulator_kib, config.accumulator_rows > 0, "a row or more"),
        ("dram.bus_bits", 8 * config.bus_bytes, is_axi, "1,024 or less, the widest AXI4 bus"),
    ):
        if not is_built:
            raise SystolaError(
                f"{config.name}: the circuit cannot be built with {key} = {value}; set it to {fix}"
            )
    widths = machine.bits[ACTIVATION], machine.bits[WEIGHT]
    data_width, weight_width = widths if array.dataflow == "ws" else widths[::-1]
    sum_lanes, sum_words = drain_pace(machine, machine.bits[SUM])
    taps = machine.window_rows * machine.window_cols
    return Circuit(
        rows=array.rows,
        cols=array.cols,
        data_width=data_width,
        weight_width=weight_width,
        a_width=widths[0],
        b_width=widths[1],
        input_stationary=array.dataflow == "is",
        acc_width=machine.bits[SUM],
        saturate=array.overflow == "saturate",
        overlap=array.overlap,
        word_width=8 * machine.word_bytes,
        depth_words=depth_words,
        banks=banks,
        strobes=8 * machine.word_bytes // min(8, widths[0]),
        read_latency=machine.sram_latency_cycles,
        bus_width=8 * machine.beat_bytes,
        clock_crossing=config.dram.clock_mhz is not None,
        acc_rows=machine.accumulator_rows,
        lanes=machine.lanes,
        window_rows=machine.window_rows,
        window_cols=machine.window_cols,
        line_positions=LINE_POSITIONS,
        scale_records=machine.scale_records,
        entry_width=8 * entry_bytes(machine),
        table_bytes=table_bytes(machine),
        sum_lanes=sum_lanes,
        sum_words=sum_words,
        sum_shift=sum_shift(widths[0]),
        index_width=max(1, (depth_words // banks // 2 - 1).bit_length()),
        side_width=max(array.rows, array.cols).bit_length(),
        load_width=max(array.rows + array.cols, taps).bit_length(),
    )
