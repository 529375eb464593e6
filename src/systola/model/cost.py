"""A level's answer for one layer, and the report that such answers add up to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from math import fsum
from operator import add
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
from systola.workload.layers import Layer, VectorLayer, Workload

_ENERGY_PARTS = [field.name for field in fields(Energy)]
_STALL_PARTS = [field.name for field in fields(Stalls)]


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
    masked_macs: int = 0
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


def combined(costs: Sequence[Cost], times: Sequence[int]) -> Cost:
    """Return the cost of running each so many times. Its bound is the one with the most time."""
    runs = list(zip(costs, times, strict=True))

    def total(field: str) -> int:
        return sum(count * (getattr(cost, field) or 0) for cost, count in runs)

    def totals(record: str, parts: list[str]) -> list[Any]:
        # Not `sum`, which rounds floats otherwise than a compiled sweep does.
        records = [(getattr(cost, record), count) for cost, count in runs]
        return [reduce(add, [n * getattr(entry, part) for entry, n in records]) for part in parts]

    by_bound: Counter[Bound] = Counter()
    for cost, count in runs:
        by_bound[cost.bound] += count * cost.cycles
    return Cost(
        cycles=total("cycles"),
        ideal_cycles=total("ideal_cycles"),
        energy=Energy(*totals("energy", _ENERGY_PARTS)),
        dram_read_bytes=total("dram_read_bytes"),
        dram_write_bytes=total("dram_write_bytes"),
        mac_slots=total("mac_slots"),
        bound=by_bound.most_common(1)[0][0],
        mapping=costs[0].mapping,
        masked_macs=total("masked_macs"),
        dispatch_cycles=total("dispatch_cycles"),
        stalls=costs[0].stalls and Stalls(*totals("stalls", _STALL_PARTS)),
        analytical_cycles=costs[0].analytical_cycles and total("analytical_cycles"),
    )


def layer_result(config: NPUConfig, layer: Layer, cost: Cost) -> LayerResult:
    m, k, n, count = (
        (0, 0, 0, 1) if isinstance(layer, VectorLayer) else (layer.m, layer.k, layer.n, layer.count)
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
        **figures_of(config, layer.macs, cost),
    )


def totals_of(config: NPUConfig, workload: Workload, costs: Sequence[Cost]) -> Totals:
    whole = combined(costs, [1] * len(costs))
    for field in ("cycles", "ideal_cycles", "dram_read_bytes", "dram_write_bytes"):
        where = f"{workload.name} on {config.name}"
        check_count(getattr(whole, field), where, field.replace("_", " "))
    silicon = area(config)
    return Totals(
        area_mm2=silicon.total_mm2, area=silicon, **figures_of(config, workload.macs, whole)
    )


def figures_of(config: NPUConfig, macs: int, cost: Cost) -> dict[str, Any]:
    executed = macs - cost.masked_macs
    return {
        "macs": macs,
        "executed_macs": executed,
        "cycles": cost.cycles,
        "latency_s": cost.cycles / (config.clock_ghz * 1e9),
        "ideal_cycles": cost.ideal_cycles,
        "energy_pj": fsum(getattr(cost.energy, part) for part in _ENERGY_PARTS),
        "dram_read_bytes": cost.dram_read_bytes,
        "dram_write_bytes": cost.dram_write_bytes,
        "pe_utilization": executed / cost.mac_slots if macs else 0.0,
        "peak_fraction": executed / (cost.cycles * config.pes) if macs else 0.0,
        "dispatch_cycles": cost.dispatch_cycles,
        "energy": cost.energy,
        "stalls": cost.stalls,
        "analytical_cycles": cost.analytical_cycles,
    }
