"""The host's probes in the terminal."""

from collections.abc import Sequence
from math import log

from rich.console import Group, RenderableType

from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.terminal.shares import bar
from systola.report.view.facts import Column
from systola.report.view.probe import (
    PLATEAU_COLUMNS,
    READING_COLUMNS,
    binary_size,
    cautions,
    details,
    finding,
    plateau_rows,
    reading_rows,
)
from systola.studies.probe.probes import Measurements
from systola.studies.probe.timing import Reading

BAR_CELLS = 24


def _grid(columns: Sequence[Column], rows: Sequence[Sequence[str]], bars: Sequence[str]) -> Grid:
    barred = [[*row, each] for row, each in zip(rows, bars, strict=True)]
    return Grid([*columns, Column("", style="cyan", spare=1)], barred)


def _staircase(curve: Sequence[Reading]) -> Grid:
    """A line for each doubling of the size, on a logarithmic scale."""
    shown = [x for x in curve if x.size_bytes.bit_count() == 1]
    left = min(x.best for x in shown) / 1.5
    width = log(max(x.best for x in shown) / left)
    rows = [[binary_size(x.size_bytes), *reading_rows([x])[0][1:]] for x in shown]
    bars = [bar(log(x.best / left) / width, BAR_CELLS) for x in shown]
    return _grid((Column("Size"), *READING_COLUMNS[1:]), rows, bars)


def _section(found: Measurements, name: str) -> RenderableType:
    readings, heading = found.readings[name], parts.facts([finding(found, name)])
    if name == "cache":
        return Group(heading, _staircase(readings), "", Grid(PLATEAU_COLUMNS, plateau_rows(found)))
    most = max(x.best for x in readings)
    bars = [bar(x.best / most, BAR_CELLS) for x in readings]
    return Group(heading, _grid(READING_COLUMNS, reading_rows(readings), bars))


def probe_page(found: Measurements) -> Group:
    heading = parts.statement(found.host.name, *details(found))
    sections = (_section(found, name) for name in found.readings)
    return parts.page(heading, *sections, parts.notes(list(cautions(found))))
