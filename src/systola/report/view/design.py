"""A design in words."""

from systola.config import NPUConfig
from systola.config.dram import STANDARDS
from systola.report.text import percent, plural

STATIONARY = {"ws": "weight-stationary", "os": "output-stationary", "is": "input-stationary"}


def blocks(config: NPUConfig) -> list[list[str]]:
    """Return each block's title and lines."""
    array, sram, dram = config.array, config.sram, config.dram
    bus = f"bus at {dram.clock_mhz:g} MHz" if dram.clock_mhz else "core clock"
    outside = ["No DRAM", "the program lies", "in the SRAM"]
    if config.has_dram:
        outside = [
            "DRAM",
            f"{dram.kind}, {plural(config.dram_units, STANDARDS[dram.kind].unit)}",
            f"{percent(config.dram_efficiency)} of {config.dram_peak_gb_s:g} GB/s",
            f"{dram.latency_ns:g} ns",
            bus,
        ]
    return [
        outside,
        [
            "SRAM",
            capacity(config.sram_bytes),
            plural(sram.banks, "bank"),
            f"{config.word_bytes:,}-byte words",
            f"{sram.latency_cycles}-cycle reads",
        ],
        [
            "PE array",
            array_shape(config),
            STATIONARY[array.dataflow],
            f"{config.activation_dtype} × {weight_type(config)}",
            "overlapped folds" if array.overlap else "no overlap",
            *[f"loads {config.load_rows} rows a cycle"] * (config.load_rows > 1),
        ],
        [
            "Accumulator",
            capacity(config.accumulator_bytes),
            f"2 × {plural(config.accumulator_rows, 'row')}",
            f"{config.acc_dtype} sums",
            "saturating" if array.overflow == "saturate" else "wrapping",
        ],
        ["Vector unit", plural(config.vector_lanes, "lane")],
    ]


def array_shape(config: NPUConfig) -> str:
    array = config.array
    return f"{f'{config.arrays} of ' if config.arrays > 1 else ''}{array.rows}×{array.cols}"


def capacity(size_bytes: int) -> str:
    for unit, unit_bytes in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size_bytes >= unit_bytes:
            return f"{size_bytes / unit_bytes:.4g} {unit}"
    return f"{size_bytes} B"


def weight_type(config: NPUConfig) -> str:
    group = config.array.weight_group and f"g{config.array.weight_group}"
    return " ".join(filter(None, (config.weight_format, group or "", config.array.sparsity)))


def main_memory(config: NPUConfig) -> tuple[str, str]:
    """Name what must hold the weights and the KV cache, and say how to make them fit."""
    size_gib, sram = config.dram.size_gib, f"{config.sram.size_kib:,.10g} KiB of SRAM"
    room, keys = f"{size_gib:g} GiB of DRAM", "dram.size_gib"
    if not config.has_dram:
        room, keys = sram, "sram.size_kib"
    elif not config.writes_dram:
        room = f"{size_gib:g} GiB of flash, with any KV cache in {sram}"
        keys += " or sram.size_kib,"
    return room, f"raise {keys} or use narrower types"


def arrays(config: NPUConfig) -> str:
    array = config.array
    return f"{config.arrays} arrays of " * (config.arrays > 1) + f"{array.rows}×{array.cols}"


def operand_types(config: NPUConfig) -> str:
    activation, weight = config.activation_dtype, weight_type(config)
    return activation if activation == weight else f"{activation} × {weight}"
