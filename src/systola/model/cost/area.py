"""The silicon that a design takes, by component."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from systola.config import NPUConfig, Technology, load_technology
from systola.config.coding import entry_bits, fold_depth, groups_of
from systola.config.dram import STANDARDS
from systola.config.mac_cost import mac_cost, overclock, scaler_cost, selector_cost
from systola.config.machine import (
    ACTIVATION,
    IS,
    LINE_POSITIONS,
    OS,
    SUM,
    WEIGHT,
    Machine,
    entry_bytes,
    machine_of,
    table_bytes,
)
from systola.config.npu import CORE
from systola.config.records import of_sections
from systola.config.technology import MM2_PER_UM2, Logic
from systola.dtypes import BITS, is_integer
from systola.program.format import INSTRUCTION_BYTES

LANE_REGISTERS = 4  # input, bias, scale and result; an estimate
DRAIN_REGISTER_BITS = 2400  # counted in the circuit: the stages of `requantiser`
CLOCK_CROSSING_WORDS = 2 * 32  # one FIFO each way


@dataclass(frozen=True)
class Area:
    array_mm2: float
    accumulator_mm2: float
    sram_mm2: float
    vector_mm2: float
    dram_interface_mm2: float
    control_mm2: float

    @property
    def total_mm2(self) -> float:
        return self.memory_mm2 + self.logic_mm2

    @property
    def memory_mm2(self) -> float:
        return self.accumulator_mm2 + self.sram_mm2

    @property
    def logic_mm2(self) -> float:
        return self.array_mm2 + self.vector_mm2 + self.dram_interface_mm2 + self.control_mm2


def area(config: NPUConfig) -> Area:
    table, dram = load_technology(config.technology.node), config.dram
    core, upsizing, placed_mm2, word_bits = _core(config, table)
    # A bank is two halves, each a word wide, so that a vector may start anywhere.
    sram_mm2 = _memory_mm2(table, config.sram_bytes, 2 * config.sram.banks * word_bits)
    bus_mm2 = 0.0
    if config.has_dram:
        built_gb_s = config.dram_units * STANDARDS[dram.kind].unit_gb_s
        bus_mm2 = built_gb_s * table.dram_mm2_per_gb_s.of(dram.kind)
    fifo_bits = CLOCK_CROSSING_WORDS * 8 * config.bus_bytes if dram.clock_mhz else 0
    return Area(
        core.array_mm2,
        core.accumulator_mm2,
        sram_mm2 * upsizing * sram_speed_factor(config, table),
        core.vector_mm2,
        bus_mm2 + fifo_bits * table.area_um2.register_bit * placed_mm2,
        core.control_mm2,
    )


class _Core(NamedTuple):
    area: Area
    """Without the SRAM and the interface to DRAM."""
    upsizing: float
    placed_mm2: float
    """For each µm² of cells."""
    word_bits: int


@of_sections(*CORE, "clock_ghz")
def _core(config: NPUConfig, table: Technology) -> _Core:
    machine, cells = machine_of(config), table.area_um2
    upsizing = math.pow(overclock(config, table), table.clock_area_exponent)
    placed_mm2 = MM2_PER_UM2 * table.layout_factor * upsizing
    acc_bits, columns = BITS[config.acc_dtype], config.array.cols * config.arrays
    pe_um2 = mac_cost(config, table, cells) + _pe_register_bits(config) * cells.register_bit
    array_um2 = config.pes * (pe_um2 + selector_cost(config, cells))
    # A column scales the sum of each group in a fold, and has a register for each further load.
    scalers = groups_of(machine.coding, fold_depth(machine.coding, machine.rows))
    column_bits = scalers * machine.coding.scale_bits
    column_bits += (machine.load_rows - 1) * entry_bits(machine.coding)
    array_um2 += columns * scalers * scaler_cost(config, cells)
    array_um2 += (columns * column_bits + _transposer_bits(machine)) * cells.register_bit
    sums_mm2 = _memory_mm2(table, config.accumulator_bytes, 2 * columns * acc_bits)
    instruction_um2 = 2 * 8 * INSTRUCTION_BYTES * cells.register_bit
    core = Area(
        array_mm2=array_um2 * placed_mm2,
        accumulator_mm2=sums_mm2 * upsizing + columns * cells.add(config.acc_dtype) * placed_mm2,
        sram_mm2=0.0,
        vector_mm2=_lanes_um2(config, machine, table) * placed_mm2
        + _vector_buffers_mm2(machine, table) * upsizing,
        dram_interface_mm2=0.0,
        control_mm2=table.control_mm2 * upsizing + instruction_um2 * placed_mm2,
    )
    return _Core(core, upsizing, placed_mm2, 8 * machine.word_bytes)


def _transposer_bits(machine: Machine) -> int:
    """`is` has one for its inputs and one for its sums. That of `os` has two halves."""
    rows, cols, bits = machine.rows, machine.cols, machine.bits
    depth = max(rows, fold_depth(machine.coding, rows))
    if machine.dataflow == IS:
        inputs = machine.arrays * depth * cols * bits[ACTIVATION]
        return inputs + machine.vector_units * machine.lanes * cols * bits[SUM]
    return 2 * machine.arrays * rows * depth * bits[ACTIVATION] if machine.dataflow == OS else 0


def _lanes_um2(config: NPUConfig, machine: Machine, table: Technology) -> float:
    """Every lane scales and adds. Those beside an array also have the window and the drain."""
    cells, bits = table.area_um2, machine.bits
    lane_um2 = lane_cost(config, cells) + LANE_REGISTERS * bits[SUM] * cells.register_bit
    tap_um2 = (
        mac_cost(config, table, cells) + (bits[ACTIVATION] + bits[WEIGHT]) * cells.register_bit
    )
    drain_um2 = 0.0
    if machine.integer:
        drain_um2 = 2 * cells.multiply(config.activation_dtype, "int32") + cells.multiply(
            "int32", "int32"
        )
        drain_um2 += 3 * cells.add("int64") + DRAIN_REGISTER_BITS * cells.register_bit
    beside_um2 = config.vector.taps * tap_um2 + drain_um2
    return machine.all_lanes * lane_um2 + machine.vector_units * machine.lanes * beside_um2


def _vector_buffers_mm2(machine: Machine, table: Technology) -> float:
    """Return the area of the scale buffer, the window's rows, and each lane's look-up table."""
    lanes, entry = machine.vector_units * machine.lanes, entry_bytes(machine)
    line_bits = (machine.window_rows - 1) * lanes * machine.bits[ACTIVATION]
    size_bytes = 2 * machine.scale_records * machine.lanes * entry + lanes * table_bytes(machine)
    port_bits = 8 * lanes * (entry + bool(table_bytes(machine))) + line_bits
    return _memory_mm2(table, size_bytes + LINE_POSITIONS * line_bits // 8, port_bits)


def lane_cost(config: NPUConfig, logic: Logic) -> float:
    """Return the cost of scaling a sum and adding to it, in the unit of `logic`."""
    acc = config.acc_dtype
    return logic.multiply(acc, "int16" if is_integer(acc) else acc) + logic.add(acc)


def sram_speed_factor(config: NPUConfig, table: Technology) -> float:
    """Return the factor on SRAM area and energy for answering in fewer cycles than usual."""
    speed = table.sram.usual_latency_cycles / config.sram.latency_cycles
    return 1 + table.sram.speed_share * (speed - 1)


def _pe_register_bits(config: NPUConfig) -> float:
    coding = config.weight_coding
    bits = {
        # The inputs of a block pass the PEs of its kept weights.
        "is": BITS[config.activation_dtype] * coding.block / coding.kept,
        "ws": entry_bits(coding),
        "os": BITS[config.acc_dtype],
    }
    shadow_bits = bits[config.array.dataflow] if config.array.overlap else 0
    return sum(bits.values()) + shadow_bits


def _memory_mm2(table: Technology, size_bytes: int, port_bits: int) -> float:
    """`port_bits` is summed over the banks: each has its own sense amplifiers and drivers."""
    cells_mm2 = size_bytes / 2**20 * table.sram.mm2_per_mib
    return cells_mm2 + port_bits * table.sram.bank_um2_per_word_bit * MM2_PER_UM2
