"""A design's circuit as files that work without systola."""

from jinja2 import Environment, StrictUndefined

from systola.config import NPUConfig
from systola.config.machine import machine_of
from systola.rtl.emit.declarations import c_header, registers_header
from systola.rtl.emit.ports import clocks_of, control_pins, memory_pins
from systola.rtl.emit.prefix import prefixed, stem_of
from systola.rtl.emit.sources import design_sources, testbench_sources
from systola.rtl.emit.templates import ip_text, licensed

FILE_LIST = "files.f"
DRIVER = ("driver/systola_driver.c", "driver/systola_driver.h", "driver/systola_program.h")
"""These serve every chip, and so take no prefix."""
_JINJA = Environment(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
)


def circuit_files(
    config: NPUConfig, prefix: str, image_bytes: int, *, with_icarus: bool
) -> dict[str, str]:
    """Return all but the example's program, whose image has `image_bytes`, and its data."""
    clocks, stem = clocks_of(config), stem_of(prefix)
    values = {
        "prefix": prefix,
        "stem": stem,
        "clocks": clocks,
        "control_pins": control_pins(),
        "memory_pins": memory_pins(8 * config.bus_bytes),
        "own_clock": int(config.dram.clock_mhz is not None),
        "with_icarus": with_icarus,
    }
    on_its_own_clock = config.replace({"clock_ghz": clocks.bus_mhz / 1000})
    paces = {"shared": machine_of(config), "own": machine_of(on_its_own_clock)}
    benches = ["example/dram_model.sv"] + ["example/systola_tb.sv"] * with_icarus
    sources = {
        **design_sources(config),
        "top/host_crossing.sv": ip_text("host_crossing.sv"),
        "top/systola_top.v": _filled("top.v", **values),
        "systola.h": c_header(config),
        **{name: testbench_sources()[name] for name in benches},
        "example/board.sv": _filled("example/board.sv", image_bytes=image_bytes, **paces, **values),
    }
    files = prefixed(sources, prefix)
    design = [x for x in files if x.endswith((".sv", ".v")) and not x.startswith("example/")]
    files |= {
        FILE_LIST: "".join(f"{name}\n" for name in design),
        f"{stem}.core": _filled("fusesoc.core", design=design, **values),
        **{
            f"constraints/{prefix}{name}": _filled(f"constraints/{name}", **values)
            for name in ("clocks.xdc", "crossings.xdc", "top.sdc")
        },
        **{name: ip_text(name) for name in (*DRIVER, "example/main.c", "example/board.h")},
        "driver/systola_registers.h": registers_header(),
        **{name: _filled(name, **values) for name in ("example/board.cpp", "example/Makefile")},
    }
    return {name: licensed(name, text) for name, text in files.items()}


def _filled(name: str, **values: object) -> str:
    """Nothing is escaped, so `values` hold no text of a user's but the checked prefix."""
    return _JINJA.from_string(ip_text(f"{name}.jinja")).render(values)
