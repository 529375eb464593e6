"""`systola.compare`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from systola.api.display import Display
from systola.config import NPUConfig
from systola.errors import SystolaError, expect
from systola.model.results import Level, Objective, Report
from systola.report.files.compare import layers_table, totals_table
from systola.report.html.compare import compare_page
from systola.report.view.compare import view_of
from systola.studies import compare as study
from systola.workload import load_workload
from systola.workload.layers import Workload

Design = NPUConfig | str | Path


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult(Display):
    """Its `table` has the totals, with a row for each design."""

    layers: pl.DataFrame
    """What `compare --out` writes."""
    reports: dict[str, Report]


def compare(
    workload: Workload | str | Path,
    npus: Iterable[Design] | Mapping[str, Design],
    level: Level = "analytical",
    *,
    objective: Objective = "latency",
    rate: float | None = None,
) -> CompareResult:
    """Set designs, presets or design files side by side. The keys of a dict name them.

    The result shows in a notebook, and has a `table`, a `chart`, `layers` and `reports`.
    """
    if isinstance(workload, str | Path):
        workload = load_workload(workload)
    expect(workload, Workload, "a workload", "give text such as 'resnet18', or net.workload()")
    if isinstance(npus, Mapping):
        given = list(npus.values())
    else:
        given = [] if isinstance(npus, Design) or not isinstance(npus, Iterable) else list(npus)
    if len(given) < 2:
        raise SystolaError("compare needs two designs or more, as in ['edge', 'reference']")
    designs = [x if isinstance(x, NPUConfig) else NPUConfig.load(x) for x in given]
    if isinstance(npus, Mapping):
        labels = study.labels_of([str(name) for name in npus])
    else:
        sources = [str(x) if isinstance(x, str | Path) else None for x in given]
        labels = study.labels_of([x.name for x in designs], sources)
    named = dict(zip(labels, designs, strict=True))
    found = study.compare(workload, named, level, objective=objective, rate=rate)
    reports = dict(zip(labels, found.reports, strict=True))
    page = compare_page(view_of(found))
    return CompareResult(page, totals_table(found), layers_table(found), reports)
