"""NPUConfig: the one description of a chip that every level reads."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from systola.config import scalesim
from systola.config.coding import Coding, design_coding, fold_depth, port_bits
from systola.config.dram import STANDARDS
from systola.config.records import NotBool, Record, build, dotted_keys, flatten, of_sections, unique
from systola.config.sections import (
    Accumulator,
    Array,
    Dram,
    Process,
    Schedule,
    Software,
    Sram,
    System,
    Vector,
    tidy,
)
from systola.config.sources import NODES, PRESETS, blame, locate, read_toml
from systola.config.technology import portable
from systola.dtypes import BITS, MX_ELEMENTS, Dtype, OperandDtype, WeightDtype, is_integer
from systola.errors import SystolaError, as_path, expect, quote
from systola.foreign_formats import refuse_foreign

FORMAT = 1
SHAPE = r"\s*(\d+)\s*[xX×]\s*(\d+)\s*"


@lru_cache(maxsize=64)
def _one_line(text: str) -> str:
    """Keep text safe to show in a terminal or a comment."""
    line = " ".join(text.split())
    if not line.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs") for c in line):
        raise ValueError("holds a control character; use plain text")
    return line


Line = Annotated[str, Field(max_length=1000, coerce_numbers_to_str=True), AfterValidator(_one_line)]


@dataclass(frozen=True, slots=True)
class _Origin:
    """What a design's file had to say. Designs with the same keys are equal whatever it is."""

    notes: tuple[str, ...] = field(default=(), compare=False)


CORE = ("array", "accumulator", "vector")
"""The sections that decide the arrays and all that stands between them and the SRAM."""

PROSE_KEYS = ("name", "target_workload", "defining_feature")
"""These describe a design, and change none of its figures."""


class NPUConfig(Record):
    """A chip. The sections hold keys as given; the properties fill in the derived defaults."""

    format: Annotated[int, Field(ge=1, le=FORMAT), NotBool] = FORMAT
    name: Line = "reference"
    target_workload: Line = "batched inference"
    defining_feature: Line = "INT8 with 16 MiB of SRAM and a 16×16 array"
    clock_ghz: Annotated[float, Field(ge=0.001, le=100), NotBool] = 1.0
    dispatch_us: Annotated[float, Field(ge=0, le=1e7), NotBool] = 0.0
    array: Array = Field(default_factory=Array)
    sram: Sram = Field(default_factory=Sram)
    accumulator: Accumulator = Field(default_factory=Accumulator)
    vector: Vector = Field(default_factory=Vector)
    dram: Dram = Field(default_factory=Dram)
    schedule: Schedule = Field(default_factory=Schedule)
    software: Software = Field(default_factory=Software)
    system: System = Field(default_factory=System)
    technology: Process = Field(default_factory=Process)
    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    def __init__(self, /, **keys: object) -> None:
        """Take sections and keys as an NPU file has them; refuse others as `load` does."""
        sections = {k: v.model_dump() if isinstance(v, Record) else v for k, v in keys.items()}
        checked = build(type(self), None, unique(_settings(sections)))
        super().__init__(**dict(checked))

    # Pydantic would otherwise call it for every design that it validates.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def load(
        cls,
        name_or_path: str | os.PathLike[str] | Mapping[str, object] = "reference",
        overrides: Mapping[str, object] | None = None,
    ) -> Self:
        """Read a preset, a TOML or SCALE-Sim file or a `resolved` design; apply `overrides`."""
        if isinstance(name_or_path, Mapping):
            config = build(cls, None, unique(_settings(name_or_path)))
        else:
            as_path(name_or_path, "the design")
            path = locate(os.fspath(name_or_path), PRESETS, "preset")
            refuse_foreign(path, "design")
            is_cfg = path.suffix.lower() in scalesim.SUFFIXES
            config = cls._read_cfg(path) if is_cfg else cls._read(path)
        return config.replace(overrides) if overrides else config

    def replace(self, changes: Mapping[str, object]) -> Self:
        """Return a copy with dotted keys changed. None or "auto" derives a key again."""
        expect(changes, Mapping, "a dict of changes", 'write them as in {"array.rows": 32}')
        config = self.varier()(changes)
        config._origin = self._origin
        return config

    def varier(self) -> Callable[[Mapping[str, object]], Self]:
        """Return a quicker `replace` for many copies, which lack the `notes`."""
        known: dict[object, object] = {}
        return lambda changes: build(type(self), self, dict(_settings(changes)), known)

    def given(self) -> dict[str, Any]:
        """Return every key by section, with None for those that are derived."""
        return self.model_dump() | {"technology": {"node": portable(self.technology.node)}}

    def resolved(self) -> dict[str, Any]:
        """Return every key by section, with the derived defaults filled in, ready for JSON."""
        keys = self.given()
        keys["array"] |= {
            "weight_dtype": self.weight_format,
            "kv_dtype": self.kv_dtype,
            "acc_dtype": self.acc_dtype,
        }
        keys["accumulator"]["size_kib"] = tidy(self.accumulator_bytes / 1024)
        keys["vector"]["lanes"] = self.vector_lanes
        keys["dram"] |= {"bandwidth_gb_s": self.dram_peak_gb_s, "efficiency": self.dram_efficiency}
        keys["dram"]["bus_bits"] = 8 * self.bus_bytes
        return keys

    def refuse_several_chips(self, what: str) -> None:
        """`what` starts a sentence that ends in "one chip"."""
        if self.system.chips > 1:
            raise SystolaError(
                f"{what} one chip, and system.chips = {self.system.chips}; set system.chips=1, or "
                "estimate the system with `run` at the analytical level"
            )

    @property
    def notes(self) -> tuple[str, ...]:
        """How another tool's file was read, and which of its keys are not modelled."""
        return self._origin.notes

    @property
    def activation_dtype(self) -> OperandDtype:
        return self.array.dtype

    @property
    def weight_format(self) -> WeightDtype:
        return self.array.weight_dtype or self.array.dtype

    @property
    def weight_dtype(self) -> Dtype:
        """The type of one weight, without any scale that it shares."""
        return MX_ELEMENTS.get(self.weight_format, cast("Dtype", self.weight_format))

    @property
    def weight_coding(self) -> Coding:
        array = self.array
        return design_coding(array.weight_dtype or array.dtype, array.weight_group, array.sparsity)

    @property
    def block_keys(self) -> dict[str, object]:
        """The keys by which a PE holds or loads more than one plain weight at a time, if any."""
        array = self.array
        keys = {
            "array.weight_dtype": array.weight_dtype in MX_ELEMENTS and array.weight_dtype,
            "array.weight_group": array.weight_group,
            "array.sparsity": array.sparsity,
            "array.load_rows": self.load_rows > 1 and self.load_rows,
        }
        return {key: value for key, value in keys.items() if value}

    @property
    def load_rows(self) -> int:
        """Only in `ws` are weights loaded. In the others they stream."""
        return self.array.load_rows if self.array.dataflow == "ws" else 1

    @property
    def kv_dtype(self) -> OperandDtype:
        """How a KV cache is stored. It may be of either kind: only its width is modelled."""
        return self.array.kv_dtype or self.array.dtype

    @property
    def acc_dtype(self) -> Dtype:
        if self.array.acc_dtype:
            return self.array.acc_dtype
        if not is_integer(self.activation_dtype):
            return "fp32"
        return "int48" if "int16" in (self.activation_dtype, self.weight_dtype) else "int32"

    @property
    def vector_lanes(self) -> int:
        return self.vector.lanes or self.array.cols

    @property
    def arrays(self) -> int:
        """Multipliers that are wider than both operands split, which counts as more arrays."""
        if not self.array.multiplier_bits:
            return self.array.count
        widest = max(BITS[self.activation_dtype], BITS[self.weight_dtype])
        return self.array.count * max(1, self.array.multiplier_bits // widest)

    @property
    def pes(self) -> int:
        return self.array.rows * self.array.cols * self.arrays

    @property
    def accumulator_rows(self) -> int:
        """Rows of `cols` sums in one half of one array's accumulator."""
        if self.accumulator.size_kib is None:
            return max(512, 8 * self.array.rows)
        return self.accumulator_bytes * 8 // self._accumulator_bits_per_row

    @property
    def accumulator_bytes(self) -> int:
        """The total over both halves and all arrays."""
        if self.accumulator.size_kib is None:
            return self.accumulator_rows * self._accumulator_bits_per_row // 8
        return int(self.accumulator.size_kib * 1024)

    @property
    def _accumulator_bits_per_row(self) -> int:
        return 2 * self.arrays * self.array.cols * BITS[self.acc_dtype]

    @property
    def sram_bytes(self) -> int:
        return int(self.sram.size_kib * 1024)

    @property
    def word_bytes(self) -> int:
        """The longest run that a port moves in a cycle. `is` also reads a fold's rows of inputs."""
        return self._for_each_array(max(self._input_edge_bits, self._edge_bits))

    @property
    def bus_bytes(self) -> int:
        """What the bus to DRAM carries in a tick. One wider than the word would gain nothing."""
        if self.dram.bus_bits:
            return min(self.word_bytes, self.dram.bus_bits // 8)
        return self._for_each_array(self._edge_bits)

    @property
    def _input_edge_bits(self) -> int:
        depth = max(self.array.rows, fold_depth(self.weight_coding, self.array.rows))
        return depth * BITS[self.activation_dtype]

    @property
    @of_sections("array")
    def _edge_bits(self) -> int:
        """The wider of the array's left and top edges."""
        rows, cols = self.array.rows, self.array.cols
        weight_bits = port_bits(self.weight_coding, rows)
        if self.array.dataflow == "is":
            return max(rows * weight_bits, cols * BITS[self.activation_dtype])
        return max(self._input_edge_bits, self.load_rows * cols * weight_bits)

    def _for_each_array(self, bits: int) -> int:
        """Return that many bits for each array, rounded up to a power of two of bytes."""
        return 1 << ((bits * self.arrays - 1) // 8).bit_length()

    @property
    def has_dram(self) -> bool:
        """Without it, the program's whole image lies in a part of the SRAM."""
        return self.dram.kind != "none"

    @property
    def writes_dram(self) -> bool:
        """If not, the image's tensors lie in a part of the SRAM."""
        return self.dram.kind not in ("flash", "none")

    @property
    def dram_peak_gb_s(self) -> float:
        """What the DRAM could give. If derived, all that the bus takes."""
        return (self.has_dram and self.dram.bandwidth_gb_s) or self.bus_gb_s

    @property
    def dram_bandwidth_gb_s(self) -> float:
        """A bus with a clock of its own carries at most its width a tick."""
        if self.dram.clock_mhz is None:
            return self.dram_peak_gb_s
        return min(self.dram_peak_gb_s, self.bus_bytes * self.dram.clock_mhz / 1000)

    @property
    def dram_efficiency(self) -> float:
        """A derived bandwidth is what the bus takes, and no rate of pins."""
        if not self.has_dram:
            return 1.0
        by_kind = STANDARDS[self.dram.kind].efficiency if self.dram.bandwidth_gb_s else 1.0
        return self.dram.efficiency or by_kind

    @property
    def dram_sustained_gb_s(self) -> float:
        """The rate of a long transfer, as far as DRAM and a bus with its own clock decide it."""
        sustained = round(self.dram_peak_gb_s * self.dram_efficiency, 9)
        return min(sustained, self.dram_bandwidth_gb_s)

    @property
    def dram_units(self) -> int:
        """The channels or stacks that the pin rate takes."""
        return STANDARDS[self.dram.kind].units_for(self.dram_peak_gb_s) if self.has_dram else 0

    @property
    def bus_gb_s(self) -> float:
        """The most that can reach SRAM: the bus's width for each tick of the slower clock."""
        clock_mhz = min(1000 * self.clock_ghz, self.dram.clock_mhz or float("inf"))
        return self.bus_bytes * clock_mhz / 1000

    @property
    def peak_tops(self) -> float:
        return 2 * self.pes * self.clock_ghz / 1000

    @property
    def ridge_ops_per_byte(self) -> float:
        return 2 * self.pes * self.clock_ghz / self.dram_bandwidth_gb_s

    @classmethod
    def _read(cls, path: Path) -> Self:
        content = read_toml(path)
        with blame(path):
            settings = _untitled(path) | unique(_settings(content))
            node = settings.get("technology.node")
            if isinstance(node, str):
                with blame("technology.node"):
                    settings["technology.node"] = str(locate(node, NODES, "node", path.parent))
            return build(cls, None, settings)

    @classmethod
    def _read_cfg(cls, path: Path) -> Self:
        translation = scalesim.read_cfg(path)
        with blame(path):
            config = build(cls, None, _untitled(path) | scalesim.IMPLIED)
            for setting in translation.settings:
                with blame(setting.where):
                    config = config.replace({setting.key: setting.value})
        if not translation.limits_bandwidth:
            config = config.replace({"dram.bandwidth_gb_s": "auto"})
        config._origin = _Origin(translation.notes)
        return config

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_core()
        return self

    @of_sections(*CORE)
    def _check_core(self) -> bool:
        self._check_types()
        self._check_blocks()
        self._check_accumulator()
        return True

    def _check_types(self) -> None:
        dtype, weight, acc = self.activation_dtype, self.weight_dtype, self.acc_dtype
        if is_integer(acc) != is_integer(dtype):
            raise SystolaError(
                f"array.acc_dtype = {acc} and array.dtype = {dtype} mix integer and floating "
                "point; make them the same kind, or set array.acc_dtype to auto"
            )
        if is_integer(dtype) and not is_integer(weight):
            raise SystolaError(
                f"array.weight_dtype = {self.weight_format} needs floating-point activations, and "
                f"array.dtype is {dtype}; set that to fp8, bf16 or fp16, or take integer weights"
            )
        if acc == "fp4":
            raise SystolaError("array.acc_dtype = fp4 is too narrow for sums; set it to auto")
        if BITS[acc] < max(BITS[dtype], BITS[weight]):
            raise SystolaError(
                f"array.acc_dtype = {acc} is narrower than its operands, {dtype} × {weight}; "
                "widen it, or set it to auto"
            )

    def _check_blocks(self) -> None:
        array, (_, kept, block, group, _) = self.array, self.weight_coding
        if group % block:
            raise SystolaError(
                f"array.sparsity = {array.sparsity}: a group of {group} weights must be whole "
                f"blocks of {block}; change one of the two"
            )
        for key, needed in (("sparsity", kept), ("load_rows", array.load_rows)):
            if needed > array.rows:
                raise SystolaError(
                    f"array.{key} = {getattr(array, key)} takes {needed} rows, and the array has "
                    f"{array.rows}; lower it, or raise array.rows"
                )

    def _check_accumulator(self) -> None:
        if self.accumulator_rows < 1:
            least_kib = tidy(self._accumulator_bits_per_row / 8192)
            raise SystolaError(
                f"accumulator.size_kib = {self.accumulator.size_kib} cannot hold one row of sums "
                f"in each half for each array; use at least {least_kib}, or auto"
            )


_KEYS = (*dotted_keys(NPUConfig), "array.shape")


def _untitled(path: Path) -> dict[str, object]:
    """Replace the defaults' description, which is of `reference` and untrue of this file."""
    return {"name": path.stem, "target_workload": "", "defining_feature": ""}


def _settings(values: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Yield `values` as dotted keys, with array.shape spelt out."""
    # A newer file may have keys unknown here, so its format is the first thing to report.
    for key, value in values.items():
        if str(key).lower() == "format" and isinstance(value, int) and value > FORMAT:
            raise SystolaError(
                f"format = {quote(value)} is newer than this systola, which reads format {FORMAT}; "
                "upgrade systola"
            )
    for key, value in flatten(values, _KEYS):
        if key != "array.shape":
            yield key, value
        elif isinstance(value, str) and (shape := re.fullmatch(SHAPE, value)):
            yield from zip(("array.rows", "array.cols"), shape.groups(), strict=True)
        else:
            raise SystolaError(f"array.shape = {quote(value)}: must be ROWSxCOLS, such as 32x32")
