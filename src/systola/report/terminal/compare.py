"""A comparison of designs in the terminal."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Group

from systola.report.terminal import parts
from systola.report.terminal.grid import Grid, shorten
from systola.report.view.compare import Sheet, View
from systola.report.view.facts import Column

LABEL_CELLS = 24


def compare_page(view: View, *, all_layers: bool = False) -> Group:
    largest = view.differences._replace(note=f"{view.differences.note}; --all lists each")
    return parts.page(
        parts.statement(view.title, *view.details),
        parts.facts(view.findings),
        _table(view.totals, view.labels),
        _table(view.layers if all_layers else largest, view.labels),
        _table(view.keys, view.labels),
        parts.notes(view.notes),
    )


def _table(sheet: Sheet, labels: Sequence[str]) -> Group | None:
    """A design's fields make one column, so that they move below together if they do not fit."""
    if not sheet.lines:
        return None
    name, *others = sheet.lead
    columns = [
        Column(name, shrinks_to=24),
        *(Column(title, style="dim", shrinks_to=9) for title in others),
        *(
            Column(shorten(label, LABEL_CELLS), right="bound" not in sheet.fields, spare=at)
            for at, label in enumerate(labels)
        ),
    ]
    designs = zip(*(line.designs for line in sheet.lines), strict=True)
    cells = zip(*(_aligned(rows, sheet.fields) for rows in designs), strict=True)
    rows = [[*line.lead, *own] for line, own in zip(sheet.lines, cells, strict=True)]
    return Group(parts.statement(sheet.title, sheet.note), Grid(columns, rows, repeated=1))


def _aligned(rows: Sequence[Sequence[str]], fields: Sequence[str]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = (
        " ".join(
            cell if field == "bound" else " " * (width - cell_len(cell)) + cell
            for cell, field, width in zip(row, fields, widths, strict=True)
            if width
        )
        for row in rows
    )
    return [line.rstrip() if "bound" in fields else line for line in lines]
