"""Predictions against measured times, in words and rows."""

from systola.report import text
from systola.report.view.facts import Column
from systola.studies.validation.comparison import Validation

LABELS = {
    "fitted": "analytical, fitted",
    "analytical": "analytical",
    "roofline_fitted": "roofline, fitted",
    "roofline": "roofline",
}
ERROR_COLUMNS = (
    Column("Model"),
    *(Column(x, right=True) for x in ("Mean error", "Worst error", "Rank correlation")),
    Column("Mean, none left out", right=True, spare=1),
)
PARAMETER_COLUMNS = (
    Column("Parameter"),
    Column("Given", right=True),
    Column("Fitted", right=True),
    Column("Remark", spare=1),
)
SHAPE_COLUMNS = (
    Column("Workload", shrinks_to=16),
    Column("Type", spare=1),
    *(Column(x, right=True) for x in ("Measured", "Predicted", "Error")),
)


def headline(result: Validation) -> list[str]:
    found = result.measurements
    workloads = text.plural(len(found.rows), "workload")
    runs = sum(row.repeats for row in found.rows)
    return [
        f"{result.chip.name} against {found.name}",
        found.heading,
        workloads + f", medians of {runs:,} rows" * (runs > len(found.rows)),
        "each left out of its fit" if result.fitted else "as given",
    ]


def error_rows(result: Validation) -> list[list[str]]:
    known = result.errors_on_fitted_rows
    return [
        [
            *(LABELS[model], f"{x.mean_error:.1%}", f"{x.worst_error:.1%}"),
            "none" if x.rank_correlation is None else f"{x.rank_correlation:.3f}",
            f"{known[model].mean_error:.1%}" if model in known else "",
        ]
        for model, x in result.errors.items()
    ]


def parameter_rows(result: Validation) -> list[list[str]]:
    def shown(value: float | None) -> str:
        return "unset" if value is None else f"{value:g}"

    return [
        [x.key, shown(x.given), shown(x.fitted), "at the end of its range" * x.at_limit]
        for x in result.parameters
    ]


def shape_rows(result: Validation) -> list[list[str]]:
    """The furthest off first, in the table's own unit."""

    def shown(time_s: float) -> str:
        clock = result.clock_ghz
        return f"{time_s * clock * 1e9:,.0f} cycles" if clock else text.duration(time_s)

    return [
        [
            x["shape"] + f", {x['chips']} chips" * (x["chips"] > 1),
            *(x["dtype"], shown(x["measured_s"]), shown(x[f"{result.model}_s"])),
            f"{x['error']:+.1%}",
        ]
        for x in sorted(result.rows, key=lambda x: -abs(x["error"]))
    ]
