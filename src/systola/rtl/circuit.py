"""The sizes of a design's circuit. Each is a parameter of `systola_pkg`, in upper case."""

from dataclasses import dataclass

from systola.config import NPUConfig
from systola.dtypes import BITS, is_integer
from systola.errors import SystolaError


@dataclass(frozen=True, slots=True)
class Circuit:
    rows: int
    cols: int
    data_width: int
    """Bits of the operand that streams: the activations in `ws`, the weights in `is`."""
    weight_width: int
    """Bits of the operand that stays in the PEs."""
    acc_width: int
    saturate: bool
    overlap: bool
    word_width: int
    depth_words: int
    """Of all banks together."""
    banks: int
    read_latency: int
    clock_crossing: bool


def circuit_of(config: NPUConfig) -> Circuit:
    """Refuse a design that the RTL cannot build, naming the key."""
    array = config.array
    bank_words = config.sram_bytes // config.sram.banks // config.word_bytes
    for key, value, is_built, fix in (
        ("array.dataflow", array.dataflow, array.dataflow != "os", "ws or is"),
        ("array.dtype", array.dtype, is_integer(array.dtype), "int4, int8 or int16"),
        ("array.count", array.count, array.count == 1, "1"),
        ("sram.size_kib", config.sram.size_kib, bank_words >= 2, "two words a bank or more"),
    ):
        if not is_built:
            raise SystolaError(
                f"{config.name}: the circuit cannot be built with {key} = {value}; set it to {fix}"
            )
    widths = BITS[config.activation_dtype], BITS[config.weight_dtype]
    data_width, weight_width = widths if array.dataflow == "ws" else widths[::-1]
    return Circuit(
        rows=array.rows,
        cols=array.cols,
        data_width=data_width,
        weight_width=weight_width,
        acc_width=BITS[config.acc_dtype],
        saturate=array.overflow == "saturate",
        overlap=array.overlap,
        word_width=8 * config.word_bytes,
        depth_words=bank_words * config.sram.banks,
        banks=config.sram.banks,
        read_latency=config.sram.latency_cycles,
        clock_crossing=config.dram.clock_mhz is not None,
    )
