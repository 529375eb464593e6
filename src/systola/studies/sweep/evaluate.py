"""The figures of many designs, through the same search as one `run`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from math import gcd
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl

from systola.config import NPUConfig
from systola.config.machine import dispatch_cycles, machine_of, multipliers
from systola.errors import SystolaError, check_count
from systola.model.cost.area import Area, area
from systola.model.cost.prices import prices
from systola.model.cost.sums import Sums
from systola.model.estimate import NOTHING_FITS, best_sums, check_request, divided_sums, estimate
from systola.model.language import footprint, language_figures, memory_key
from systola.model.levels.figures import average_power_w, combined, figures_of, system_area
from systola.model.results import Energy, LanguageFigures, Level, Objective
from systola.model.search.network import network_of
from systola.model.search.running import SHAPE_S, Candidate, pays_to_compile
from systola.model.search.totals import WHOLE
from systola.model.system.search import is_divided
from systola.model.system.timing import Setting
from systola.workload import with_batch
from systola.workload.layers import Workload
from systola.workload.sizes import check_size

Point = Mapping[str, object]
"""One design: changes to the study's keys, and perhaps `batch`, which multiplies the workloads'."""
Row = dict[str, Any]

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
_ENERGY_PARTS, _AREA_PARTS = attrgetter(*_ENERGY.values()), attrgetter(*_AREA.values())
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


class _Design(NamedTuple):
    candidate: Candidate
    silicon: Area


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
    rows: dict[int, Row] = {}
    varied = study.config.varier()
    by_batch = defaultdict[int, dict[int, _Design]](dict)
    for at, point in enumerate(points):
        changes = dict(point)
        try:
            batch = check_size(changes.pop(BATCH, 1), "the batch")
            by_batch[batch][at] = _design(varied(changes))
        except SystolaError as error:
            rows[at] = {"error": str(error)}
    for batch, designs in by_batch.items():
        runs = [_Runs(study, each, batch, designs, compiled) for each in study.workloads]
        for at, design in designs.items():
            try:
                silicon = system_area(design.candidate.config, design.silicon)
                rows[at] = _row(study, silicon, batch, [each.row(at) for each in runs])
            except SystolaError as error:
                rows[at] = {"error": str(error)}
    return pl.from_dicts([rows[at] for at in range(len(points))], COLUMNS)


def _design(config: NPUConfig) -> _Design:
    machine, silicon = machine_of(config), area(config)
    return _Design(Candidate(config, machine, prices(config, silicon), machine.granules), silicon)


def _row(study: Study, silicon: Area, batch: int, runs: list[Row]) -> Row:
    row = runs[0] if study.weights == (1,) else _weighted(study.weights, runs)
    # An input takes the row's whole work, unless every workload has a batch of several.
    inputs = batch * gcd(*(workload.batch for workload in study.workloads))
    latency_s, runs_per_s = row["latency_s"], study.rate and study.rate / inputs
    row.update(zip(_AREA, _AREA_PARTS(silicon), strict=True))
    row["area_mm2"] = silicon.total_mm2
    row["power_w"] = average_power_w(
        row["energy_pj"], row["energy.static_pj"], latency_s, runs_per_s
    )
    row["inputs_per_s"] = inputs / latency_s if latency_s else 0.0
    row["energy_per_input_pj"] = row["energy_pj"] / inputs
    return row


def _weighted(weights: Sequence[float], runs: list[Row]) -> Row:
    pairs = list(zip(weights, runs, strict=True))
    row: Row = {name: sum(w * run[name] for w, run in pairs) for name in _SUMMED}
    slots = sum(w * run["executed_macs"] / run["pe_utilization"] for w, run in pairs if run["macs"])
    row["pe_utilization"] = row["executed_macs"] / slots if slots else 0.0
    row["peak_fraction"] = (
        row["executed_macs"] / (row["cycles"] * runs[0]["peak"]) if slots else 0.0
    )
    for name in (*_COUNTS, *_BYTES):
        row[name] = round(row[name])
        check_count(row[name], "the weighted workloads", name.replace("_", " "))
    for name, worst in (*((rate, min) for rate in _RATES), (_FIRST_TOKEN, max)):
        row[name] = worst(filter(None, (run.get(name) for run in runs)), default=None)
    row["split"] = ", ".join(filter(None, (run.get("split") for run in runs))) or None
    row["fits_dram"] = all(run["fits_dram"] for run in runs)
    return row


class _Runs:
    """One workload on many designs, of which those of one chip are searched together."""

    def __init__(
        self,
        study: Study,
        workload: Workload,
        batch: int,
        designs: dict[int, _Design],
        compiled: bool,
    ) -> None:
        self._study, self._given, self._batch = study, workload, batch
        self._designs, self._compiled = designs, compiled
        self._memories: dict[object, bool] = {}

    def row(self, at: int) -> Row:
        config, machine, price, _ = self._designs[at].candidate
        study = self._study
        if is_divided(config, self._given):
            row = self._divided(Setting(config, machine, price, study.level, study.objective))
        else:
            row = self._searched(at) if at in self._sums else self._reported(config)
            if (memory := memory_key(config)) not in self._memories:
                self._memories[memory] = footprint(config, self._workload).fits
            row["fits_dram"] = self._memories[memory]
        row["peak"] = config.system.chips * multipliers(machine)
        row.update(zip(_ENERGY, _ENERGY_PARTS(row["energy"]), strict=True))
        return row

    @cached_property
    def _workload(self) -> Workload:
        return with_batch(self._given, self._batch)

    @cached_property
    def _macs(self) -> int:
        return self._workload.macs

    @cached_property
    def _sums(self) -> dict[int, list[Sums]]:
        study, language = self._study, self._workload.language
        candidates = {
            at: x
            for at, (x, _) in self._designs.items()
            if study.level == "analytical"
            and x.config.writes_dram
            and not is_divided(x.config, self._given)
        }
        wanted = language.prefill_layers if language else WHOLE
        found = best_sums(
            [*candidates.values()], self._workload, study.objective, wanted, self._compiled
        )
        return dict(zip(candidates, found, strict=True))

    def _searched(self, at: int) -> Row:
        (config, machine, _, _), workload = self._designs[at].candidate, self._workload
        if not self._sums[at]:
            raise SystolaError(NOTHING_FITS)
        whole, *phases = self._sums[at]
        check_count(max(whole[:6]), workload.name, "cycles or bytes")
        row = figures_of(config, multipliers(machine), self._macs, whole)
        row["dispatch_cycles"] = dispatch_cycles(config)
        if language := workload.language:
            cycles = phases[0].cycles, phases[1].cycles
            row |= _language_cells(language_figures(config, language, workload.batch, *cycles, 0))
        return row

    def _reported(self, config: NPUConfig) -> Row:
        report = estimate(config, self._workload, self._study.level, self._study.objective)
        row = {field.name: getattr(report.totals, field.name) for field in fields(report.totals)}
        return row | _language_cells(report.language)

    def _divided(self, setting: Setting) -> Row:
        config, workload = setting.config, self._given
        batch = check_size(workload.batch * self._batch, "the batch")
        divided, totals = found = divided_sums(setting, workload, batch, self._compiled)
        whole, macs = (
            combined(totals) if totals[1:] else totals[0],
            sum(x.macs for x in divided.passes),
        )
        check_count(
            max(macs, *whole.sums[:6], whole.link_bytes), workload.name, "MACs, cycles or bytes"
        )
        peak = config.system.chips * multipliers(setting.machine)
        return figures_of(config, peak, macs, whole.sums, whole.link_bytes) | {
            **_language_cells(found.language_figures(config)),
            "dispatch_cycles": whole.causes.dispatch_cycles,
            "fits_dram": divided.memory(config).fits,
            "split": divided.division.name or None,
        }


def _language_cells(figures: LanguageFigures | None) -> dict[str, float | None]:
    return {name: getattr(figures, name, None) for name in (*_RATES, _FIRST_TOKEN)}
