"""The sections of an NPU file, as written: None stands for a default derived from other keys."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from systola.config.coding import LONGEST_BLOCK
from systola.config.dram import DramKind
from systola.config.records import AnyCase, NotBool, Record
from systola.config.sources import NODES, blame, bundled, locate
from systola.config.technology import load_technology
from systola.dtypes import Dtype, OperandDtype, WeightDtype

Dataflow = Literal["ws", "os", "is"]
Overflow = Literal["saturate", "wrap"]
Parallelism = Literal["auto", "tensor", "pipeline", "expert"]
MAX_CHIPS = 4096


def _unset_if_auto(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() in ("auto", "none") else value


def _ratio(value: object) -> str | None:
    if value is None or str(value).strip().lower() == "dense":
        return None
    match = re.fullmatch(r"\s*(\d{1,3})\s*:\s*(\d{1,3})\s*", str(value))
    kept, block = map(int, match.groups()) if match else (0, 0)
    if not 0 < kept <= block <= LONGEST_BLOCK:
        raise ValueError(
            f'must be "N:M", as in "2:4": N weights kept of every M, with M up to {LONGEST_BLOCK}'
        )
    return f"{kept}:{block}" if kept < block else None


def tidy(number: float) -> float:
    """Return a whole number as an int, so that it is written as people write it."""
    return int(number) if number == int(number) else number


Derivable = BeforeValidator(_unset_if_auto)
Tidy = AfterValidator(tidy)
Side = Annotated[int, Field(ge=1, le=4096), NotBool]
Rate = Annotated[float, Field(ge=0.001, le=1e9), NotBool]
Operand = Annotated[OperandDtype, AnyCase]


class Array(Record):
    rows: Side = 16
    cols: Side = 16
    dataflow: Annotated[Dataflow, AnyCase] = "ws"
    dtype: Operand = "int8"
    weight_dtype: Annotated[WeightDtype | None, AnyCase, Derivable] = None
    weight_group: Annotated[Annotated[int, Field(ge=2, le=2**16), NotBool] | None, Derivable] = None
    sparsity: Annotated[str | None, BeforeValidator(_ratio), Derivable] = None
    kv_dtype: Annotated[Operand | None, Derivable] = None
    acc_dtype: Annotated[Dtype | None, AnyCase, Derivable] = None
    count: Annotated[int, Field(ge=1, le=1024), NotBool] = 1
    multiplier_bits: Annotated[Annotated[int, Field(ge=4, le=32), NotBool] | None, Derivable] = None
    load_rows: Side = 1
    overlap: Annotated[bool, AnyCase] = True
    overflow: Annotated[Overflow, AnyCase] = "saturate"


class Sram(Record):
    size_kib: Annotated[float, Field(ge=2**-10, le=2**24), NotBool, Tidy] = 16384
    banks: Annotated[int, Field(ge=1, le=4096), NotBool] = 16
    latency_cycles: Annotated[int, Field(ge=1, le=1000), NotBool] = 3

    @field_validator("banks")
    @classmethod
    def _one_or_three(cls, banks: int) -> int:
        if banks == 2:
            raise ValueError(
                "inputs, weights and results share one bank or each get their own; "
                "use 1, or 3 and more"
            )
        return banks


class Accumulator(Record):
    # The limit is the size derived for the largest array.
    size_kib: Annotated[
        Annotated[float, Field(gt=0, le=2**31), NotBool, Tidy] | None, Derivable
    ] = None


class Vector(Record):
    lanes: Annotated[Annotated[int, Field(ge=1, le=2**20), NotBool] | None, Derivable] = None
    taps: Annotated[int, Field(ge=1, le=256), NotBool] = 1


class Dram(Record):
    bandwidth_gb_s: Annotated[Rate | None, Derivable] = 16.0
    efficiency: Annotated[Annotated[float, Field(ge=0.01, le=1), NotBool] | None, Derivable] = None
    latency_ns: Annotated[float, Field(ge=0, le=1e6), NotBool] = 100.0
    size_gib: Annotated[float, Field(gt=0, le=2**20), NotBool] = 16.0
    kind: Annotated[DramKind, AnyCase] = "ddr4"
    clock_mhz: Annotated[Annotated[float, Field(ge=1, le=1e5), NotBool] | None, Derivable] = None
    bus_bits: Annotated[Annotated[int, Field(ge=8, le=2**27), NotBool] | None, Derivable] = None

    @field_validator("bus_bits")
    @classmethod
    def _power_of_two(cls, bits: int | None) -> int | None:
        if bits and bits & (bits - 1):
            raise ValueError("an AXI bus is a power of two wide, such as 64 or 128")
        return bits


class Schedule(Record):
    fusion: bool = True
    keep_weights: bool = False


class Software(Record):
    layer_us: Annotated[float, Field(ge=0, le=1e7), NotBool] = 0.0
    result_ns: Annotated[float, Field(ge=0, le=1e6), NotBool] = 0.0
    language_result_ns: Annotated[float, Field(ge=0, le=1e6), NotBool] = 0.0
    efficiency: Annotated[float, Field(ge=0.01, le=1), NotBool] = 1.0
    kv_reread_gb_s: Annotated[Rate | None, Derivable] = None

    @property
    def is_free(self) -> bool:
        times = self.layer_us or self.result_ns or self.language_result_ns
        return not (times or self.kv_reread_gb_s or self.efficiency < 1)


class System(Record):
    chips: Annotated[int, Field(ge=1, le=MAX_CHIPS), NotBool] = 1
    link_gb_s: Rate = 50.0
    link_latency_us: Annotated[float, Field(ge=0, le=1e6), NotBool] = 2.0
    parallelism: Annotated[Parallelism, AnyCase] = "auto"


class Process(Record):
    node: Annotated[str, Field(coerce_numbers_to_str=True)] = "45nm"

    @field_validator("node")
    @classmethod
    def _has_table(cls, node: str) -> str:
        if node in bundled(NODES):
            return node
        with blame("technology.node"):
            path = locate(node, NODES, "node").absolute()
            node = path.stem if path.parent == NODES else str(path)
            load_technology(node)
        return node
