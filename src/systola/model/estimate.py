"""A workload on a design, at any of the levels that need no simulation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from systola.config import NPUConfig
from systola.errors import SystolaError, check_count, suggest
from systola.model import roofline, textbook
from systola.model.analytical import analytical_costs, bus_notes
from systola.model.cost import Cost, layer_result, totals_of, with_dispatch
from systola.model.language import footprint, language_figures, language_notes
from systola.model.machine import dispatch_cycles
from systola.model.prices import prices
from systola.model.results import Level, Objective, Report, Totals
from systola.workload.layers import OpCount, VectorLayer, Workload


def check_request(workload: Workload, level: str, objective: str) -> None:
    for what, given, known in (("level", level, Level), ("objective", objective, Objective)):
        if given not in get_args(known):
            raise SystolaError(f"unknown {what} {given!r}; {suggest(str(given), get_args(known))}")
    if not isinstance(workload, Workload):
        raise SystolaError(f"{workload!r:.60} is not a workload; pass it to load_workload first")
    if not workload.layers:
        raise SystolaError(
            f"{workload.name} has no layer that systola models; `systola inspect` shows what it has"
        )
    check_count(workload.macs, workload.name, "MACs")


def estimate(config: NPUConfig, workload: Workload, level: Level, objective: Objective) -> Report:
    costs = _costs(config, workload, level, objective)
    if level == "textbook":
        ignored = Counter(layer.kind for layer in workload.layers if isinstance(layer, VectorLayer))
        unmodelled = (*workload.unmodelled, *(OpCount(*entry) for entry in ignored.items()))
        workload, notes = replace(workload, unmodelled=unmodelled), textbook.textbook_notes(config)
    else:
        notes = [roofline.NOTE] if level == "roofline" else bus_notes(config, costs)
        notes += language_notes(config, workload)
    return report_of(config, workload, level, objective, costs, notes)


def estimate_totals(
    config: NPUConfig, workload: Workload, level: Level, objective: Objective
) -> Totals:
    costs = _costs(config, workload, level, objective)
    return totals_of(config, workload, _dispatched(config, level, costs))


def _costs(config: NPUConfig, workload: Workload, level: Level, objective: Objective) -> list[Cost]:
    if level == "textbook":
        return textbook.textbook_costs(config, workload)
    if level == "roofline":
        return roofline.roofline_costs(config, workload)
    return analytical_costs(config, workload, objective)


def _dispatched(config: NPUConfig, level: Level, costs: Sequence[Cost]) -> Sequence[Cost]:
    if level == "textbook":  # which has a dispatch of its own
        return costs
    first = with_dispatch(costs[0], dispatch_cycles(config), prices(config).static_pj_per_cycle)
    return [first, *costs[1:]]


def report_of(
    config: NPUConfig,
    workload: Workload,
    level: Level,
    objective: Objective,
    costs: Sequence[Cost],
    notes: Sequence[str],
) -> Report:
    costs = _dispatched(config, level, costs)
    pairs = zip(workload.layers, costs, strict=True)
    layers = tuple(layer_result(config, layer, cost) for layer, cost in pairs)
    return Report(
        workload=workload.name,
        batch=workload.batch,
        npu=config,
        level=level,
        objective=objective,
        totals=totals_of(config, workload, costs),
        layers=layers,
        unmodelled=workload.unmodelled,
        notes=(*workload.notes, *config.notes, *notes),
        memory=footprint(config, workload),
        language=language_figures(config, workload, layers),
    )
