"""The kinds of DRAM: how much of the pin rate each sustains, and the units in which it comes."""

from math import ceil
from typing import Literal, NamedTuple

DramKind = Literal[
    "ddr3",
    "ddr4",
    "lpddr4",
    "lpddr5",
    "lpddr5x",
    "gddr5",
    "gddr6",
    "hbm2",
    "hbm2e",
    "hbm3",
    "hbm3e",
    "flash",
    "none",
]


class Standard(NamedTuple):
    unit: Literal["channel", "stack"]
    bits: int
    gbit_s_per_pin: float
    efficiency: float
    """What refresh, changes of row and turning the bus round leave of the pin rate."""

    @property
    def unit_gb_s(self) -> float:
        return self.bits * self.gbit_s_per_pin / 8

    def units_for(self, bandwidth_gb_s: float) -> int:
        return ceil(round(bandwidth_gb_s / self.unit_gb_s, 9))


# DRAMsim3 and Ramulator sustain 76 to 78% on sequential reads of DDR4-2400. For DDR3, LPDDR and
# GDDR the same figure is an estimate.
_DDR_EFFICIENCY = 0.77
# About the rate that fits LLMCompass's times for an A100, whose memory is HBM2e, if no time goes
# to software. For the other generations it is an estimate.
_HBM_EFFICIENCY = 0.91

# The widths are JEDEC's, and each rate is a speed grade in common use.
STANDARDS: dict[DramKind, Standard] = {
    "ddr3": Standard("channel", 64, 2.133, _DDR_EFFICIENCY),
    "ddr4": Standard("channel", 64, 3.2, _DDR_EFFICIENCY),
    "lpddr4": Standard("channel", 16, 3.2, _DDR_EFFICIENCY),
    "lpddr5": Standard("channel", 16, 6.4, _DDR_EFFICIENCY),
    "lpddr5x": Standard("channel", 16, 8.54, _DDR_EFFICIENCY),
    "gddr5": Standard("channel", 32, 8.0, _DDR_EFFICIENCY),
    "gddr6": Standard("channel", 16, 16.0, _DDR_EFFICIENCY),
    "hbm2": Standard("stack", 1024, 2.0, _HBM_EFFICIENCY),
    "hbm2e": Standard("stack", 1024, 3.6, _HBM_EFFICIENCY),
    "hbm3": Standard("stack", 1024, 6.4, _HBM_EFFICIENCY),
    "hbm3e": Standard("stack", 1024, 9.6, _HBM_EFFICIENCY),
    # Octal SPI at 200 MHz on both edges. What commands and addresses leave is an estimate.
    "flash": Standard("channel", 8, 0.4, 0.9),
}
