"""Technology tables: what each circuit costs in one process node."""

import math
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from systola.config.dram import DramKind
from systola.config.records import NotBool, Record, build, dotted_keys, flatten, unique
from systola.config.sources import NODES, blame, bundled, locate, read_toml
from systola.dtypes import BITS, Dtype, is_integer
from systola.errors import SystolaError, quote

ROOT_NODE = "45nm"
MM2_PER_UM2 = 1e-6

Figure = Annotated[float, Field(ge=1e-9, le=1e9), NotBool]
Share = Annotated[float, Field(gt=0, lt=1), NotBool]


class Logic(Record):
    """The cost of arithmetic and registers, as energy or as area."""

    add_int8: Figure
    add_int32: Figure
    add_fp8: Figure
    add_bf16: Figure
    add_fp16: Figure
    add_fp32: Figure
    multiply_int8: Figure
    multiply_int32: Figure
    multiply_fp8: Figure
    multiply_bf16: Figure
    multiply_fp16: Figure
    multiply_fp32: Figure
    register_bit: Figure

    def add(self, dtype: Dtype) -> float:
        return self._operator("add", dtype)

    def multiply(self, left: Dtype, right: Dtype) -> float:
        """A multiplier grows with both widths, so mixed types cost the geometric mean."""
        return math.sqrt(self._operator("multiply", left) * self._operator("multiply", right))

    def _operator(self, name: str, dtype: Dtype) -> float:
        figures: dict[str, float] = vars(self)
        if is_integer(dtype) or dtype == "fp4":  # whose values are halves of small integers
            narrow, wide = figures[f"{name}_int8"], figures[f"{name}_int32"]
            return _power_law(BITS[dtype], (8, narrow), (32, wide))
        return figures[f"{name}_{dtype}"]


class SramFigures(Record):
    pj_per_64_bits_8_kib: Figure
    pj_per_64_bits_32_kib: Figure
    pj_per_64_bits_1_mib: Figure
    mm2_per_mib: Figure
    bank_um2_per_word_bit: Figure
    static_mw_per_mm2: Figure
    usual_latency_cycles: Figure
    speed_share: Share

    def pj_per_bit(self, size_bytes: float) -> float:
        if size_bytes < 2**15:
            far = (2**13, self.pj_per_64_bits_8_kib)
        else:
            far = (2**20, self.pj_per_64_bits_1_mib)
        return _power_law(size_bytes, (2**15, self.pj_per_64_bits_32_kib), far) / 64


class ByDramKind(Record):
    ddr3: Figure
    ddr4: Figure
    lpddr4: Figure
    lpddr5: Figure
    lpddr5x: Figure
    gddr5: Figure
    gddr6: Figure
    hbm2: Figure
    hbm2e: Figure
    hbm3: Figure
    hbm3e: Figure
    flash: Figure

    def of(self, kind: DramKind) -> float:
        figure: float = getattr(self, kind)
        return figure


class Technology(Record):
    usual_clock_ghz: Figure
    clock_energy_exponent: Annotated[Figure, Field(le=4)]
    clock_area_exponent: Annotated[Figure, Field(le=4)]
    layout_factor: Figure
    saturation_factor: Figure
    wire_pj_per_bit: Figure
    control_mm2: Figure
    logic_static_mw_per_mm2: Figure
    energy_pj: Logic
    area_um2: Logic
    sram: SramFigures
    dram_pj_per_bit: ByDramKind
    dram_mm2_per_gb_s: ByDramKind

    def __hash__(self) -> int:
        """A sweep looks a table up for every design, and two figures tell most tables apart."""
        return hash((self.control_mm2, self.wire_pj_per_bit))


def load_technology(node: str) -> Technology:
    """Return the table of a built-in node or of a file, read again only if the file changes."""
    if node in bundled(NODES):
        return _read_table(bundled(NODES)[node], 0)
    path = locate(node, NODES, "node")
    try:
        return _read_table(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror}; check the path") from None


@lru_cache(maxsize=64)
def _read_table(path: Path, modified_ns: int) -> Technology:
    content = read_toml(path)
    with blame(path):
        figures = unique(flatten(content, ("based_on", *dotted_keys(Technology))))
        base = figures.pop("based_on", None)
        if base is None:
            # DRAM does not follow the chip's node, so no table needs figures of its own for it.
            keys = (key for key in dotted_keys(Technology) if not key.startswith("dram_"))
            if missing := [key for key in keys if key not in figures]:
                raise SystolaError(
                    f'{missing[0]} is missing; give every figure, or start with based_on = "45nm"'
                )
            is_root = path == bundled(NODES)[ROOT_NODE]
            return build(Technology, None if is_root else load_technology(ROOT_NODE), figures)
        if (node := str(base).lower()) not in bundled(NODES):
            raise SystolaError(f"based_on = {quote(base)}: choose from {', '.join(bundled(NODES))}")
        return build(Technology, load_technology(node), figures)


def portable(node: str, start: Path = Path()) -> str:
    """Return a node's name as it is, and a table's path as seen from `start`, for saved files."""
    if node in bundled(NODES):
        return node
    with suppress(ValueError):  # On Windows no relative path leads to another drive.
        node = os.path.relpath(node, start)
    return Path(node).as_posix() if Path(node).suffix else f"./{Path(node).as_posix()}"


def _power_law(x: float, first: tuple[float, float], second: tuple[float, float]) -> float:
    """Return the height at `x` of the line through two points on log-log axes."""
    exponent = math.log(second[1] / first[1]) / math.log(second[0] / first[0])
    return first[1] * math.pow(x / first[0], exponent)
