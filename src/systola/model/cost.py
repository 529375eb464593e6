"""A level's answer for one layer, and the report that such answers add up to."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields, replace
from math import fsum
from typing import Any

from systola.config import NPUConfig
from systola.errors import check_count
from systola.model.area import area
from systola.model.energy import Events, dynamic_parts_pj
from systola.model.prices import Prices
from systola.model.results import (
    Bound,
    Energy,
    LayerResult,
    Mapping,
    Stalls,
    Totals,
    VectorMapping,
)
from systola.workload.layers import Layer, Product, Workload

_ENERGY_PARTS = [field.name for field in fields(Energy)]


@dataclass(frozen=True, slots=True)
class Cost:
    cycles: int
    ideal_cycles: int
    energy: Energy
    dram_read_bytes: int
    dram_write_bytes: int
    mac_slots: int
    bound: Bound
    mapping: Mapping | VectorMapping | None = None
    dispatch_cycles: int = 0
    stalls: Stalls | None = None
    analytical_cycles: int | None = None


def priced(prices: Prices, events: Events, cycles: int) -> Energy:
    return Energy(*dynamic_parts_pj(prices, events), prices.static_pj_per_cycle * cycles)


def with_dispatch(cost: Cost, cycles: int, static_pj_per_cycle: float) -> Cost:
    """Charge the host's start to a layer, so that the layers still add up to the total."""
    static_pj = cost.energy.static_pj + cycles * static_pj_per_cycle
    return replace(
        cost,
        cycles=cost.cycles + cycles,
        dispatch_cycles=cycles,
        analytical_cycles=cost.analytical_cycles and cost.analytical_cycles + cycles,
        energy=replace(cost.energy, static_pj=static_pj),
        bound="dispatch" if cycles > cost.cycles else cost.bound,
    )


def layer_result(config: NPUConfig, layer: Layer, cost: Cost) -> LayerResult:
    m, k, n, count = (
        (layer.m, layer.k, layer.n, layer.count) if isinstance(layer, Product) else (0, 0, 0, 1)
    )
    return LayerResult(
        name=layer.name,
        kind=layer.kind,
        m=m,
        k=k,
        n=n,
        count=count,
        bound=cost.bound,
        mapping=cost.mapping,
        **_figures(config, layer.macs, cost),
    )


def totals_of(config: NPUConfig, workload: Workload, costs: Sequence[Cost]) -> Totals:
    def total(field: str) -> int:
        count: int = sum(getattr(cost, field) for cost in costs)
        if field != "mac_slots":
            check_count(count, f"{workload.name} on {config.name}", field.replace("_", " "))
        return count

    stalls = [astuple(cost.stalls) for cost in costs if cost.stalls]
    whole = Cost(
        cycles=total("cycles"),
        ideal_cycles=total("ideal_cycles"),
        energy=Energy(
            *(fsum(getattr(cost.energy, part) for cost in costs) for part in _ENERGY_PARTS)
        ),
        dram_read_bytes=total("dram_read_bytes"),
        dram_write_bytes=total("dram_write_bytes"),
        mac_slots=total("mac_slots"),
        bound="compute",
        dispatch_cycles=total("dispatch_cycles"),
        stalls=Stalls(*map(sum, zip(*stalls, strict=True))) if stalls else None,
        analytical_cycles=costs[0].analytical_cycles and total("analytical_cycles"),
    )
    silicon = area(config)
    return Totals(
        area_mm2=silicon.total_mm2, area=silicon, **_figures(config, workload.macs, whole)
    )


def _figures(config: NPUConfig, macs: int, cost: Cost) -> dict[str, Any]:
    return {
        "macs": macs,
        "executed_macs": macs,
        "cycles": cost.cycles,
        "latency_s": cost.cycles / (config.clock_ghz * 1e9),
        "ideal_cycles": cost.ideal_cycles,
        "energy_pj": fsum(getattr(cost.energy, part) for part in _ENERGY_PARTS),
        "dram_read_bytes": cost.dram_read_bytes,
        "dram_write_bytes": cost.dram_write_bytes,
        "pe_utilization": macs / cost.mac_slots if macs else 0.0,
        "peak_fraction": macs / (cost.cycles * config.pes) if macs else 0.0,
        "dispatch_cycles": cost.dispatch_cycles,
        "energy": cost.energy,
        "stalls": cost.stalls,
        "analytical_cycles": cost.analytical_cycles,
    }
