"""The figures of many designs, through the same search as one `run`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from math import gcd
from typing import Any

import polars as pl

from systola.config import NPUConfig
from systola.config.machine import dispatch_cycles, machine_of, multipliers
from systola.errors import SystolaError, check_count
from systola.model.cost.area import Area, area
from systola.model.cost.prices import Prices, prices
from systola.model.estimate import best_sums, check_request, divided_sums, estimate
from systola.model.language import footprint, language_figures, memory_key
from systola.model.levels.figures import average_power_w, combined, figures_of, system_area
from systola.model.results import Energy, LanguageFigures, Level, Objective
from systola.model.search.network import network_of
from systola.model.search.running import SHAPE_S, pays_to_compile
from systola.model.system.search import is_divided
from systola.model.system.timing import Setting
from systola.workload import with_batch
from systola.workload.layers import Workload
from systola.workload.sizes import check_size

Point = Mapping[str, object]
"""One design: changes to the study's keys, and perhaps `batch`, which multiplies the workloads'."""
Model = Callable[[NPUConfig, Area], dict[str, Any]]

BATCH = "batch"
LEVELS = ("roofline", "textbook", "analytical")
ALWAYS_COMPILED_DESIGNS = 2048
"""A sweep of more is seldom the last, and leaves its kernel in the cache for the next."""

_COUNTS = ("macs", "executed_macs", "cycles", "ideal_cycles", "dispatch_cycles")
_BYTES = ("dram_read_bytes", "dram_write_bytes", "link_bytes")
_RATES = ("tokens_per_s", "tokens_per_s_per_user", "tokens_per_s_per_chip")
_FIRST_TOKEN = "time_to_first_token_s"
_ENERGY = {f"energy.{field.name}": field.name for field in fields(Energy)}
_AREA = {f"area.{field.name}": field.name for field in fields(Area)}
_SUMMED = (*_COUNTS, *_BYTES, "latency_s", "energy_pj", *_ENERGY)

COLUMNS: dict[str, type] = {
    "latency_s": float,
    "energy_pj": float,
    "area_mm2": float,
    "power_w": float,
    "inputs_per_s": float,
    "energy_per_input_pj": float,
    **dict.fromkeys((*_RATES, _FIRST_TOKEN), float),
    **dict.fromkeys((*_COUNTS, *_BYTES), int),
    "pe_utilization": float,
    "peak_fraction": float,
    **dict.fromkeys((*_ENERGY, *_AREA), float),
    "fits_dram": bool,
    "split": str,
    "error": str,
}
"""A design that cannot work has its reason in `error`, and nothing else."""


@dataclass(frozen=True)
class Study:
    """What all the designs of a sweep share. Each workload counts as run `weight` times."""

    workloads: tuple[Workload, ...]
    weights: tuple[float, ...]
    config: NPUConfig
    level: Level = "analytical"
    objective: Objective = "latency"
    rate: float | None = None

    def __post_init__(self) -> None:
        for workload in self.workloads:
            check_request(workload, self.level, self.objective)
        if self.level not in LEVELS:
            raise SystolaError(
                f"a sweep cannot use the {self.level} level; analytical gives the same cycles"
            )


def is_worth_compiling(study: Study, designs: int) -> bool:
    if study.level != "analytical":
        return False
    shapes = sum(len(network_of(workload).shapes) for workload in study.workloads)
    return designs > ALWAYS_COMPILED_DESIGNS or pays_to_compile(designs * shapes * SHAPE_S)


def warm_up(study: Study) -> None:
    """Compile the kernel, or load it, so that other processes find it in the cache."""
    evaluate(Study(study.workloads[:1], (1,), NPUConfig.load()), [{}], compiled=True)


def evaluate(study: Study, points: Sequence[Point], *, compiled: bool) -> pl.DataFrame:
    """Return a row of COLUMNS for each point. Compiled or not, the figures are the same."""

    @cache
    def whole_model(number: int, batch: int) -> Model:
        return _model(study, with_batch(study.workloads[number], batch), compiled)

    rows = []
    for point in points:
        changes = dict(point)
        try:
            batch = check_size(changes.pop(BATCH, 1), "the batch")
            design = study.config.replace(changes)
            silicon = area(design)
            runs = [
                _divided(study, each, batch, compiled, design, silicon)
                if is_divided(design, each)
                else whole_model(number, batch)(design, silicon)
                for number, each in enumerate(study.workloads)
            ]
            rows.append(_row(study, system_area(design, silicon), batch, runs))
        except SystolaError as error:
            rows.append({"error": str(error)})
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in COLUMNS}, COLUMNS)


def _row(study: Study, silicon: Area, batch: int, runs: list[dict[str, Any]]) -> dict[str, Any]:
    row = runs[0] if study.weights == (1,) else _weighted(study.weights, runs)
    # An input takes the row's whole work, unless every workload has a batch of several.
    inputs = batch * gcd(*(workload.batch for workload in study.workloads))
    latency_s, runs_per_s = row["latency_s"], study.rate and study.rate / inputs
    row.update({column: getattr(silicon, part) for column, part in _AREA.items()})
    row["area_mm2"] = silicon.total_mm2
    row["power_w"] = average_power_w(
        row["energy_pj"], row["energy.static_pj"], latency_s, runs_per_s
    )
    row["inputs_per_s"] = inputs / latency_s if latency_s else 0.0
    row["energy_per_input_pj"] = row["energy_pj"] / inputs
    return row


def _weighted(weights: Sequence[float], runs: list[dict[str, Any]]) -> dict[str, Any]:
    pairs = list(zip(weights, runs, strict=True))
    row: dict[str, Any] = {name: sum(w * run[name] for w, run in pairs) for name in _SUMMED}
    slots = sum(w * run["executed_macs"] / run["pe_utilization"] for w, run in pairs if run["macs"])
    row["pe_utilization"] = row["executed_macs"] / slots if slots else 0.0
    row["peak_fraction"] = (
        row["executed_macs"] / (row["cycles"] * runs[0]["peak"]) if slots else 0.0
    )
    for name in (*_COUNTS, *_BYTES):
        row[name] = round(row[name])
        check_count(row[name], "the weighted workloads", name.replace("_", " "))
    for name, worst in (*((rate, min) for rate in _RATES), (_FIRST_TOKEN, max)):
        row[name] = worst(filter(None, (run[name] for run in runs)), default=None)
    row["split"] = ", ".join(filter(None, (run.get("split") for run in runs))) or None
    row["fits_dram"] = all(run["fits_dram"] for run in runs)
    return row


def _model(study: Study, workload: Workload, compiled: bool) -> Model:
    """Return the function that gives a design's figures on one workload."""
    macs, language = workload.macs, workload.language
    split = language.prefill_layers if language else len(workload.layers)
    memories: dict[object, bool] = {}

    def figures(design: NPUConfig, silicon: Area) -> dict[str, Any]:
        if study.level == "analytical" and design.writes_dram:
            row = searched(design, prices(design, silicon))
        else:
            report = estimate(design, workload, study.level, study.objective)
            row = {
                field.name: getattr(report.totals, field.name) for field in fields(report.totals)
            }
            row |= _language_cells(report.language)
            row["peak"] = multipliers(machine_of(design))
        row.update({column: getattr(row["energy"], part) for column, part in _ENERGY.items()})
        memory = memory_key(design)
        if memory not in memories:
            memories[memory] = footprint(design, workload).fits
        row["fits_dram"] = memories[memory]
        return row

    def searched(design: NPUConfig, price: Prices) -> dict[str, Any]:
        machine, dispatch = machine_of(design), dispatch_cycles(design)
        whole, early, late = best_sums(
            design, machine, price, workload, study.objective, split, compiled
        )
        check_count(max(whole[:6]), workload.name, "cycles or bytes")
        cycles = early.cycles, late.cycles
        speeds = (
            language_figures(design, language, workload.batch, *cycles, 0) if language else None
        )
        return figures_of(design, peak := multipliers(machine), macs, whole) | {
            **_language_cells(speeds),
            "dispatch_cycles": dispatch,
            "peak": peak,
        }

    return figures


def _divided(
    study: Study, workload: Workload, batch: int, compiled: bool, design: NPUConfig, silicon: Area
) -> dict[str, Any]:
    machine = machine_of(design)
    setting = Setting(design, machine, prices(design, silicon), study.level, study.objective)
    found = divided_sums(
        setting, workload, check_size(workload.batch * batch, "the batch"), compiled
    )
    divided, totals = found
    whole = combined(totals) if totals[1:] else totals[0]
    macs, peak = sum(x.macs for x in divided.passes), design.system.chips * multipliers(machine)
    check_count(
        max(macs, *whole.sums[:6], whole.link_bytes), workload.name, "MACs, cycles or bytes"
    )
    row = figures_of(design, peak, macs, whole.sums, whole.link_bytes)
    return row | {
        **{column: getattr(row["energy"], part) for column, part in _ENERGY.items()},
        **_language_cells(found.language_figures(design)),
        "dispatch_cycles": whole.causes.dispatch_cycles,
        "peak": peak,
        "fits_dram": divided.memory(design).fits,
        "split": divided.division.name or None,
    }


def _language_cells(figures: LanguageFigures | None) -> dict[str, float | None]:
    return {name: getattr(figures, name, None) for name in (*_RATES, _FIRST_TOKEN)}
