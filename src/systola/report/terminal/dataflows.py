"""The comparison of dataflows in the terminal."""

from rich.console import Group

from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.view import dataflows as view
from systola.report.view import row_stationary as rs
from systola.studies.dataflows import Comparison

LISTED_LAYERS = 10


def dataflows_page(comparison: Comparison) -> Group:
    return parts.page(
        parts.statement(*view.heading(comparison)),
        *(
            Group(title, Grid(view.ACCESS_COLUMNS, view.access_rows(accesses)))
            for title, accesses in view.access_tables(comparison).items()
        ),
        _row_stationary(comparison),
        view.LOOPS,
        Grid(view.LOOP_COLUMNS, view.loop_rows()),
        Grid(view.FIGURE_COLUMNS, view.figure_rows(comparison)),
        parts.facts(view.verdicts(comparison)),
        parts.notes(view.notes(comparison)),
    )


def _row_stationary(comparison: Comparison) -> Group | None:
    if not comparison.row_stationary:
        return None
    layers = comparison.row_stationary.layers
    rest = [f"{more:,} more (--json or --html)"] if (more := len(layers[LISTED_LAYERS:])) else []
    return Group(rs.MAPPING, Grid(rs.LAYER_COLUMNS, rs.layer_rows(layers[:LISTED_LAYERS])), *rest)
