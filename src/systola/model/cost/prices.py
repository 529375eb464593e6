"""The energy of each event that the models count."""

from typing import NamedTuple

from systola.config import NPUConfig, Technology, load_technology
from systola.config.mac_cost import energy_boost, mac_pj, scaler_cost, selector_cost
from systola.config.npu import CORE
from systola.config.records import of_sections
from systola.dtypes import BITS
from systola.model.cost.area import Area, area, lane_cost, sram_speed_factor

SMALLEST_MEMORY_BYTES = 256
"""An estimate: below this size, an access costs what its drivers and clock do."""


class Prices(NamedTuple):
    """Plain floats, so that compiled code can take them."""

    mac_pj: float  # at the PE's own operand widths and accumulator type
    selector_pj: float
    scaler_pj: float
    register_pj_per_bit: float  # a write to a register of a PE
    hop_pj_per_bit: float  # from a PE to its neighbour, the pipeline register included
    accumulator_pj_per_bit: float  # a read or a write
    vector_op_pj: float
    sram_pj_per_bit: float  # a read or a write
    dram_pj_per_bit: float
    static_pj_per_cycle: float
    tensors_on_chip: float  # 1 if those of the program's image lie in SRAM, and otherwise 0
    constants_on_chip: float  # the same for the rest of the image


def prices(config: NPUConfig, silicon: Area | None = None) -> Prices:
    """`silicon` is the design's area, for a caller that has it already."""
    table = load_technology(config.technology.node)
    boost, core = _core_prices(config, table)
    silicon, sram = silicon or area(config), table.sram
    static_mw = (
        silicon.logic_mm2 * table.logic_static_mw_per_mm2
        + silicon.memory_mm2 * sram.static_mw_per_mm2
    )
    sram_pj_per_bit = sram.pj_per_bit(config.sram_bytes) * sram_speed_factor(config, table)
    return Prices(
        *core,
        sram_pj_per_bit=boost * sram_pj_per_bit,
        dram_pj_per_bit=table.dram_pj_per_bit.of(config.dram.kind) if config.has_dram else 0.0,
        static_pj_per_cycle=boost * static_mw / config.clock_ghz,  # mW ÷ GHz = pJ
        tensors_on_chip=float(not config.writes_dram),
        constants_on_chip=float(not config.has_dram),
    )


@of_sections(*CORE, "clock_ghz")
def _core_prices(
    config: NPUConfig, table: Technology
) -> tuple[float, tuple[float, float, float, float, float, float, float]]:
    """Return the factor for a fast clock, and the prices before the SRAM's."""
    logic, boost = table.energy_pj, energy_boost(config, table)
    # Each column of each array has a memory of its own for each half.
    column_bytes = config.accumulator_rows * BITS[config.acc_dtype] / 8
    return boost, (
        mac_pj(config, table),
        boost * selector_cost(config, logic),
        boost * scaler_cost(config, logic),
        boost * logic.register_bit,
        boost * (logic.register_bit + table.wire_pj_per_bit),
        boost * table.sram.pj_per_bit(max(column_bytes, SMALLEST_MEMORY_BYTES)),
        boost * lane_cost(config, logic),
    )
