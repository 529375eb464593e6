"""A roofline comparison in the terminal."""

from rich.console import Group

from systola.errors import printable
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.view.roofline import (
    CASE_COLUMNS,
    DEVICE_COLUMNS,
    assumption,
    case_rows,
    device_row,
    notes,
    verdict,
)
from systola.studies.roofline import Contest


def roofline_report(result: Contest) -> Group:
    return parts.page(
        parts.statement("Roofline", assumption(result.traffic), "~ marks an estimate"),
        Grid(DEVICE_COLUMNS, [device_row(x) for x in result.contenders]),
        *(
            Group(
                parts.statement(case.workload.name, *verdict(case)),
                Grid(CASE_COLUMNS, case_rows(case)),
            )
            for case in result.cases
        ),
        parts.notes(notes(result)),
    )


def roofline_text(result: Contest) -> str:
    lines = [f"{case.workload.name}: {' · '.join(verdict(case))}" for case in result.cases]
    return "\n".join(map(printable, [assumption(result.traffic), *lines, *notes(result)]))
