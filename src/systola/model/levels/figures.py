"""A level's answer for one layer, and the figures that such answers add up to."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import reduce
from math import fsum
from typing import Any, NamedTuple

from systola.config import NPUConfig
from systola.config.machine import machine_of, multipliers
from systola.errors import check_count
from systola.model.cost.area import Area, area
from systola.model.cost.sums import Sums, idle_sums, no_sums, plus
from systola.model.results import (
    Causes,
    Energy,
    LayerResult,
    Mapping,
    Placement,
    Stalls,
    Totals,
    VectorMapping,
)
from systola.workload.layers import Attention, Layer, Product


@dataclass(frozen=True, slots=True)
class Cost:
    sums: Sums
    causes: Causes
    mapping: Mapping | VectorMapping | None = None
    placement: Placement | None = None
    stalls: Stalls | None = None
    analytical_cycles: int | None = None
    link_bytes: int = 0

    @property
    def energy_pj(self) -> float:
        return fsum(energy_parts(self.sums, self.link_bytes))


class Entry(NamedTuple):
    """A line of a report: a layer, a transfer between chips, or a wait."""

    name: str
    kind: str
    sizes: dict[str, Any]
    macs: int
    cost: Cost
    repeats: int = 1
    repeats_in_turn: int = 1


LINK_PJ_PER_BYTE = 80.0
"""An estimate: 10 pJ a bit, for both ends of a serial link across a board."""
NO_SIZES = {"m": 0, "k": 0, "n": 0, "count": 1}


def delayed(cost: Cost, static_pj_per_cycle: float, dispatch: int = 0, software: int = 0) -> Cost:
    """Add cycles in which the chip waits for the host's start, or for its software."""
    if not (cycles := dispatch + software):
        return cost
    return replace(
        cost,
        sums=plus(cost.sums, idle_sums(cycles, static_pj_per_cycle), 1),
        causes=replace(
            cost.causes,
            dispatch_cycles=cost.causes.dispatch_cycles + dispatch,
            software_cycles=cost.causes.software_cycles + software,
        ),
        analytical_cycles=cost.analytical_cycles and cost.analytical_cycles + cycles,
    )


def energy_parts(sums: Sums, link_bytes: int) -> tuple[float, ...]:
    """Return them in the order of `Energy`."""
    return *sums.energy, LINK_PJ_PER_BYTE * link_bytes


def combined(costs: Sequence[Cost]) -> Cost:
    first = costs[0]
    causes = zip(*(cost.causes.by_bound().values() for cost in costs), strict=True)
    stalls = zip(*(astuple(cost.stalls) for cost in costs if cost.stalls), strict=True)
    return Cost(
        reduce(lambda total, cost: plus(total, cost.sums, 1), costs, no_sums()),
        Causes(*map(sum, causes)),
        first.mapping,
        first.placement,
        first.stalls and Stalls(*map(sum, stalls)),
        first.analytical_cycles and sum(cost.analytical_cycles or 0 for cost in costs),
        sum(cost.link_bytes for cost in costs),
    )


def layer_results(config: NPUConfig, entries: Sequence[Entry]) -> tuple[LayerResult, ...]:
    peak = system_peak(config)
    return tuple(
        LayerResult(
            name=name,
            kind=kind,
            **sizes,
            repeats=repeats,
            repeats_in_turn=in_turn,
            bound=cost.causes.largest,
            mapping=cost.mapping,
            placement=cost.placement,
            **_cost_figures(config, peak, macs, cost),
        )
        for name, kind, sizes, macs, cost, repeats, in_turn in entries
    )


def product_sizes(layer: Layer) -> dict[str, Any]:
    if isinstance(layer, Product | Attention):
        return {"m": layer.m, "k": layer.k, "n": layer.n, "count": layer.count}
    return NO_SIZES


def totals_of(config: NPUConfig, name: str, macs: int, whole: Cost) -> Totals:
    sums = whole.sums
    counts = {"cycles": sums.cycles, "ideal cycles": sums.ideal_cycles}
    counts |= {"dram read bytes": sums.read_bytes, "dram write bytes": sums.write_bytes}
    for unit, count in counts.items():
        check_count(count, f"{name} on {config.name}", unit)
    silicon = system_area(config, area(config))
    figures = _cost_figures(config, system_peak(config), macs, whole)
    power_w = average_power_w(figures["energy_pj"], sums.energy.static_pj, figures["latency_s"])
    return Totals(power_w=power_w, area_mm2=silicon.total_mm2, area=silicon, **figures)


def system_area(config: NPUConfig, chip: Area) -> Area:
    chips = config.system.chips
    return Area(*(chips * part for part in vars(chip).values())) if chips > 1 else chip


def system_peak(config: NPUConfig) -> int:
    return config.system.chips * multipliers(machine_of(config))


def average_power_w(
    energy_pj: float, static_pj: float, latency_s: float, runs_per_s: float | None = None
) -> float:
    """Between runs the chip still leaks. One that cannot keep up with the rate never rests."""
    if not latency_s:
        return 0.0
    busy = min(1.0, runs_per_s * latency_s) if runs_per_s else 1.0
    return (busy * energy_pj + (1 - busy) * static_pj) * 1e-12 / latency_s


def _cost_figures(config: NPUConfig, peak: int, macs: int, cost: Cost) -> dict[str, Any]:
    return figures_of(config, peak, macs, cost.sums, cost.link_bytes) | {
        "dispatch_cycles": cost.causes.dispatch_cycles,
        "causes": cost.causes,
        "stalls": cost.stalls,
        "analytical_cycles": cost.analytical_cycles,
    }


def figures_of(
    config: NPUConfig, peak: int, macs: int, sums: Sums, link_bytes: int = 0
) -> dict[str, Any]:
    """`peak` is the most MACs that the design does in a cycle."""
    executed = macs - sums.masked_macs
    near_bytes = 0 if config.writes_dram else sums.tensor_read_bytes
    return {
        "macs": macs,
        "executed_macs": executed,
        "cycles": sums.cycles,
        "latency_s": sums.cycles / (config.clock_ghz * 1e9),
        "ideal_cycles": sums.ideal_cycles,
        "energy_pj": fsum(parts := energy_parts(sums, link_bytes)),
        "energy": Energy(*parts),
        "link_bytes": link_bytes,
        "dram_read_bytes": (sums.read_bytes - near_bytes) * config.has_dram,
        "dram_write_bytes": sums.write_bytes * config.writes_dram,
        "pe_utilization": min(1.0, executed / sums.mac_slots) if macs else 0.0,
        "peak_fraction": executed / (sums.cycles * peak) if macs else 0.0,
    }
