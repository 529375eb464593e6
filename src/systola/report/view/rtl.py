"""What a user should know before building a design's circuit."""

from systola.config import NPUConfig
from systola.rtl.emit.ports import ZYNQ_PORT_BITS, ZYNQ_PORT_MHZ, clocks_of, fits_a_zynq_port


def port_notes(config: NPUConfig) -> list[str]:
    note = (
        f"The bus has {8 * config.bus_bytes} bits at {clocks_of(config).bus_mhz:.0f} MHz. For a "
        f"KV260 or another Zynq UltraScale+, keep dram.bus_bits within {ZYNQ_PORT_BITS} and "
        f"dram.clock_mhz within {ZYNQ_PORT_MHZ}."
    )
    return [] if fits_a_zynq_port(config) else [note]
