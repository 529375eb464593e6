"""What every level answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

from systola.config import NPUConfig
from systola.model.cost.area import Area
from systola.workload.layers import OpCount, Workload

Level = Literal["roofline", "textbook", "analytical", "cycle", "rtl"]
Objective = Literal["latency", "energy", "edp"]
Bound = Literal[
    "compute",
    "array shape",
    "extra passes",
    "weight loading",
    "SRAM port",
    "DRAM bandwidth",
    "DRAM latency",
    "vector unit",
    "dispatch",
    "link",
    "software",
]
BOUNDS: tuple[Bound, ...] = get_args(Bound)
Phase = Literal["prefill", "decode"]
Progress = Callable[[str, float], None]
"""Told what is going on, and the fraction that is done."""
Buffering = Literal["streamed", "panel", "whole", "resident", "ring"]


@dataclass(frozen=True, slots=True)
class Energy:
    """Energy by component. The parts add up to `energy_pj`."""

    mac_pj: float = 0.0
    register_pj: float = 0.0
    accumulator_pj: float = 0.0
    sram_pj: float = 0.0
    dram_pj: float = 0.0
    vector_pj: float = 0.0
    static_pj: float = 0.0
    link_pj: float = 0.0


@dataclass(frozen=True, slots=True)
class Causes:
    """Cycles by what they went to, in the order of `Bound`. They add up to `cycles`."""

    compute_cycles: int = 0
    array_shape_cycles: int = 0
    extra_passes_cycles: int = 0
    weight_loading_cycles: int = 0
    sram_port_cycles: int = 0
    dram_bandwidth_cycles: int = 0
    dram_latency_cycles: int = 0
    vector_unit_cycles: int = 0
    dispatch_cycles: int = 0
    link_cycles: int = 0
    software_cycles: int = 0

    @classmethod
    def of(cls, cycles: dict[Bound, int]) -> "Causes":
        return cls(*(cycles.get(bound, 0) for bound in BOUNDS))

    def by_bound(self) -> dict[Bound, int]:
        return {
            bound: getattr(self, name) for bound, name in zip(BOUNDS, self.__slots__, strict=True)
        }

    @property
    def largest(self) -> Bound:
        """A layer that takes no time is one for the vector unit, at a level that has none."""
        cycles = self.by_bound()
        return max(cycles, key=cycles.__getitem__) if any(cycles.values()) else "vector unit"


@dataclass(frozen=True, slots=True)
class Stalls:
    """The cycles in which no vector entered the array, by what it waited for."""

    weight_loading_cycles: int = 0
    fill_and_drain_cycles: int = 0
    sram_port_cycles: int = 0
    vector_unit_cycles: int = 0
    dram_latency_cycles: int = 0
    dram_bandwidth_cycles: int = 0
    barrier_cycles: int = 0


@dataclass(frozen=True, slots=True)
class Mapping:
    """How a product is cut into steps, and where its operands wait between them."""

    tile_m: int
    tile_k: int
    tile_n: int
    tile_count: int
    order: Literal["mnk", "nmk"]
    """The tile loops, outermost first."""
    a: Buffering
    b: Buffering
    c: Buffering
    steps: int
    buffer_bytes: int
    """The SRAM that its buffers take, in whole banks if there are several."""
    unit: Literal["array", "vector unit"]
    """What multiplies. A depthwise layer runs on whichever is quicker."""


@dataclass(frozen=True, slots=True)
class VectorMapping:
    """A vector layer is cut into equal steps."""

    a: Buffering
    b: Buffering
    c: Buffering
    steps: int
    buffer_bytes: int


@dataclass(frozen=True, slots=True)
class Placement:
    """With whom a layer runs, and what the SRAM holds meanwhile, in whole banks if several."""

    group: int | None
    """Counted from 1, if it runs in stripes together with other layers."""
    pieces: int
    """The stripes, or the parts of the batch, in which it runs."""
    tensor_bytes: int
    weight_bytes: int
    buffer_bytes: int
    image_bytes: int
    """What would otherwise lie in DRAM, on a design that has none or cannot write it."""

    @property
    def sram_bytes(self) -> int:
        return self.tensor_bytes + self.weight_bytes + self.buffer_bytes + self.image_bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """The fields that a layer and a whole run have in common."""

    macs: int
    executed_macs: int
    cycles: int
    latency_s: float
    ideal_cycles: int
    energy_pj: float
    dram_read_bytes: int
    dram_write_bytes: int
    link_bytes: int
    """Sent from chip to chip, counted at every hop."""
    pe_utilization: float
    peak_fraction: float
    dispatch_cycles: int
    """The part of `cycles` that the host takes to start the work."""
    energy: Energy
    causes: Causes
    stalls: Stalls | None
    """None at the levels that clock nothing."""
    analytical_cycles: int | None
    """At the `rtl` level, the model's cycles for the same products."""

    @property
    def chip_cycles(self) -> int:
        """Those that a chip would count: all but the dispatch and what software adds."""
        return self.cycles - self.dispatch_cycles - self.causes.software_cycles


@dataclass(frozen=True, slots=True, kw_only=True)
class LayerResult(Figures):
    """One layer's figures. A vector layer has m = k = n = 0."""

    name: str
    kind: str
    m: int
    k: int
    n: int
    count: int
    repeats: int
    """The runs of that size which the figures cover: in like blocks, steps and chips."""
    repeats_in_turn: int
    """Those of them that follow one another, and so make up `cycles`."""
    bound: Bound
    mapping: Mapping | VectorMapping | None
    placement: Placement | None
    """Both are None at the levels that search no mapping."""

    @property
    def likeness(self) -> tuple[object, ...]:
        """Equal for layers that can share a row."""
        # A vector layer has no shape, so its time stands for its size.
        size = (self.m, self.k, self.n, self.count) if self.macs else self.cycles
        return self.kind, size, self.bound


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals(Figures):
    power_w: float
    """The average at the rate that was asked for, or else with one run straight after another."""
    area_mm2: float
    area: Area


@dataclass(frozen=True, slots=True)
class LanguageFigures:
    """A figure of a phase that was not run is None."""

    prefill_tokens: int
    decode_positions: int
    time_to_first_token_s: float | None
    tokens_per_s: float | None
    """Of all the batch's sequences together, while they decode."""
    energy_per_token_pj: float | None
    tokens_per_s_per_user: float | None
    tokens_per_s_per_chip: float | None
    generated_tokens: int
    """0 for a single step."""
    draft_tokens: int
    """Those of a sequence in each step. All count as accepted."""


@dataclass(frozen=True, slots=True)
class SystemFigures:
    """How several chips share the work. The four ways multiply to `chips`."""

    tensor: int
    pipeline: int
    expert: int
    data: int
    chips: int
    micro_batches: int


@dataclass(frozen=True, slots=True)
class Footprint:
    """What the fullest chip keeps in DRAM throughout, and at the levels that map it, in SRAM."""

    weight_bytes: int
    kv_cache_bytes: int
    """For the whole batch, at the longer of the two contexts."""
    fits: bool
    """Whether both fit `dram.size_gib`."""
    peak_sram_bytes: int | None = None
    least_sram_bytes: int | None = None
    """The smallest SRAM in which no tensor between two layers must leave the chip."""


@dataclass(frozen=True, slots=True)
class Report:
    """A workload on a design."""

    workload: str
    batch: int
    npu: NPUConfig
    level: Level
    objective: Objective
    totals: Totals
    layers: tuple[LayerResult, ...]
    unmodelled: tuple[OpCount, ...]
    host: tuple[OpCount, ...]
    """The operators that the host runs before the chip and after it, which are not costed."""
    notes: tuple[str, ...]
    """The assumptions of the reader and of the level that a user should know."""
    memory: Footprint
    language: LanguageFigures | None
    phases: dict[Phase, Totals] = field(hash=False)
    """Of a language model that runs both, each as if the host started it by itself."""
    source: Workload = field(repr=False, compare=False)
    rate: float | None = None
    """The inputs a second at which `totals.power_w` is taken."""
    system: SystemFigures | None = None


@dataclass(frozen=True, slots=True)
class Accuracy:
    top1: float
    """The share of the samples whose highest score is that of their label."""
    samples: int


@dataclass(frozen=True, slots=True)
class Computation:
    """What a run on real numbers has found, besides the results themselves."""

    overflow: bool
    samples: int | None = None
    """None for a product of two matrices."""
    accuracy: Accuracy | None = None


@dataclass(frozen=True, slots=True)
class Doubling:
    """What one change would bring, found by evaluating it. Ratios are new against old."""

    what: str
    """The part that changes, such as `array`, `SRAM`, `bandwidth`, `batch` or `lanes`."""
    action: str
    """In words, such as `Doubling the array`."""
    change: str
    """The options that try it, such as `--set sram.size_kib=512`."""
    speedup: float
    """In work done a second, so that a larger batch compares fairly."""
    energy_ratio: float
    """For the same work."""
    area_ratio: float
