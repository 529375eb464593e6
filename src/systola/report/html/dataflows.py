"""The comparison of dataflows as a page."""

from collections.abc import Mapping, Sequence

import altair as alt

from systola.report import text
from systola.report.html import charts
from systola.report.html.page import Page, Section, Table
from systola.report.view import dataflows as view
from systola.report.view import row_stationary as rs
from systola.report.view.breakdowns import components
from systola.studies.dataflows import Comparison

COUNTS = ("", "thousands", "millions", "billions", "trillions")


def dataflows_page(comparison: Comparison) -> Page:
    title, details = view.heading(comparison)
    totals = comparison.totals

    def by_operand(*fields: str) -> dict[str, dict[str, float]]:
        return {
            name: {key: sum(getattr(x, f) for f in fields) for key, x in flow.operands.items()}
            for name, flow in comparison.flows.items()
        }

    energy = {name: components(x.energy) for name, x in totals.items()}
    bars = {
        "Cycles": _bars({name: {"cycles": x.cycles} for name, x in totals.items()}, COUNTS),
        "Energy": _bars(energy, text.ENERGIES),
        "Hops between PEs": _bars(by_operand("hops"), COUNTS),
        "SRAM traffic": _bars(by_operand("sram_bytes"), text.SIZES),
        "DRAM traffic": _bars(by_operand("dram_bytes"), text.SIZES),
    }
    loops = Table(view.LOOP_COLUMNS, view.loop_rows())
    sections = [
        *_access_sections(comparison),
        Section("Six loop orders, three dataflows", [view.LOOPS, loops]),
        Section("Side by side", [Table(view.FIGURE_COLUMNS, view.figure_rows(comparison))]),
        *(Section(name, [chart], span=6) for name, chart in bars.items()),
        Section("Notes", view.notes(comparison)),
    ]
    return Page(title, [details], view.verdicts(comparison), sections)


def _access_sections(comparison: Comparison) -> list[Section]:
    sections = []
    kinds = [column.title.lower() for column in view.ACCESS_COLUMNS[1:-1]]
    for title, accesses in view.access_tables(comparison).items():
        table = Table(view.ACCESS_COLUMNS, view.access_rows(accesses))
        split = {name: dict(zip(kinds, x, strict=True)) for name, x in accesses.items()}
        sections.append(Section(title, [table, _bars(split, COUNTS)]))
    if comparison.row_stationary:
        table = Table(rs.LAYER_COLUMNS, rs.layer_rows(comparison.row_stationary.layers))
        sections.append(Section("Row-stationary, layer by layer", [rs.MAPPING, table]))
    return sections


def _bars(values: Mapping[str, Mapping[str, float]], units: Sequence[str]) -> alt.Chart:
    return charts.stacked_bars({view.NAMES[name]: parts for name, parts in values.items()}, units)
