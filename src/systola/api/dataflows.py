"""`systola.dataflows`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from systola.api.display import Display
from systola.config import NPUConfig
from systola.errors import expect
from systola.npu import NPU
from systola.report.files.dataflows import layer_record
from systola.report.html.dataflows import dataflows_page
from systola.studies.dataflows import Comparison, compare
from systola.workload import load_workload
from systola.workload.layers import Workload


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataflows(Display):
    """Both frames are empty for a workload without convolutions."""

    convolutions: pl.DataFrame
    """The reads and writes of the convolutions alone, with a row for each of ws, os, is and rs."""
    row_stationary: pl.DataFrame
    """A row for each convolution: its mapping, busy PEs, reads and writes."""


def dataflows(workload: Workload | str | Path, config: NPUConfig | None = None) -> Dataflows:
    """Compare ws, os and is on a workload, or on what `load_workload` reads, such as `64x32x16`.

    The result shows in a notebook, and has a `table` with a row for each dataflow and a `chart`.
    Convolutions are also run row-stationary: see `convolutions` and `row_stationary`.
    """
    if isinstance(workload, str | Path):
        workload = load_workload(workload)
    expect(workload, Workload, "a workload", "give text such as '64x32x16'")
    comparison = compare(workload, NPU(config).config)
    rows = comparison.row_stationary
    accesses, layers = (rows.accesses, rows.layers) if rows else ({}, [])
    return Dataflows(
        dataflows_page(comparison),
        _table(comparison),
        convolutions=pl.DataFrame({"dataflow": name} | x._asdict() for name, x in accesses.items()),
        row_stationary=pl.DataFrame(layer_record(layer) for layer in layers),
    )


def _table(comparison: Comparison) -> pl.DataFrame:
    return pl.DataFrame(
        {"dataflow": name, "cycles": flow.report.totals.cycles}
        | {"energy_pj": flow.report.totals.energy_pj}
        | {
            f"{operand.lower()}.{field}": count
            for operand, traffic in flow.operands.items()
            for field, count in asdict(traffic).items()
        }
        | flow.accesses._asdict()
        for name, flow in comparison.flows.items()
    )
