"""A comparison of designs as a page."""

from collections.abc import Sequence
from itertools import accumulate

import altair as alt

from systola.report import text
from systola.report.html import charts
from systola.report.html.charts import stacked_bars
from systola.report.html.page import Page, Section, Table
from systola.report.text import ENERGIES, TIMES
from systola.report.view.compare import Sheet, Times, View
from systola.report.view.facts import headed

NS_PER_S = 1e9
MOST_POINTS = 400
"""Of each design's line. Beyond that, the page only grows."""


def compare_page(view: View) -> Page:
    labels = view.labels
    sections = [
        _section(view.totals, labels, 6 if view.keys.lines else 12),
        *([_section(view.keys, labels, 6)] if view.keys.lines else []),
        Section("Time by bound", [stacked_bars(view.time_by_bound_ns, TIMES)], span=6),
        Section("Energy by part", [stacked_bars(view.energy_by_part_pj, ENERGIES)], span=6),
        Section("The largest gaps", [_gaps(labels, view.largest)], "time of each layer", 6),
        Section("Time so far", [_progress(labels, view.in_order)], "after each layer", 6),
        _section(view.differences, labels),
        _section(view.layers, labels),
        *([Section("Notes", view.notes)] if view.notes else []),
    ]
    return Page(view.title, view.details, view.findings, sections)


def _section(sheet: Sheet, labels: Sequence[str], span: int = 12) -> Section:
    suffixes = ["", *(f" {field}" for field in sheet.fields[1:])]
    titles = [*sheet.lead, *(label + suffix for label in labels for suffix in suffixes)]
    rows = [[*line.lead, *(x for own in line.designs for x in own)] for line in sheet.lines]
    table = Table(headed(*titles, words=len(sheet.lead)), rows)
    return Section(sheet.title, [table], sheet.note, span)


def _gaps(labels: Sequence[str], layers: Sequence[Times]) -> alt.Chart:
    size, unit = charts.unit_of(NS_PER_S * max(x or 0 for y in layers for x in y.latency_s), TIMES)
    rows = [
        # The rank keeps apart two layers of one name.
        {"layer": f"{rank}. {layer.name}", "group": label, "value": x * NS_PER_S / size}
        | {
            "hover": {
                "Layer": layer.name,
                "Design": label,
                "Time": text.duration(x),
                "Bound": bound,
            }
        }
        for rank, layer in enumerate(layers, start=1)
        for label, x, bound in zip(labels, layer.latency_s, layer.bounds, strict=True)
        if x is not None
    ]
    chart: alt.Chart = (
        charts.chart_of(rows)
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=unit),
            y=alt.Y("layer:N", sort=None, title=None),
            yOffset=alt.YOffset("group:N").scale(domain=list(labels)),
            color=charts.colours(charts.palette_of(labels)),
            tooltip="hover:N",
        )
        .properties(height=_height(labels))
    )
    return chart


def _progress(labels: Sequence[str], layers: Sequence[Times]) -> alt.Chart:
    names = ["the start", *(layer.name for layer in layers)]
    ends_s = {
        label: list(accumulate((x.latency_s[at] or 0 for x in layers), initial=0.0))
        for at, label in enumerate(labels)
    }
    size, unit = charts.unit_of(NS_PER_S * max(own[-1] for own in ends_s.values()), TIMES)
    shown = [*range(0, len(layers), -(-len(layers) // MOST_POINTS)), len(layers)]
    rows = [
        {"layer": at, "group": label, "value": own[at] * NS_PER_S / size}
        | {"hover": {"After": names[at], "Design": label, "Time": text.duration(own[at])}}
        for label, own in ends_s.items()
        for at in shown
    ]
    chart: alt.Chart = (
        charts.chart_of(rows)
        .mark_line(point={"size": 14})
        .encode(
            x=alt.X("layer:Q", title="Layer").scale(nice=False).axis(tickMinStep=1, format=",d"),
            y=alt.Y("value:Q", title=unit),
            color=charts.colours(charts.palette_of(labels)),
            tooltip="hover:N",
        )
        .properties(height=_height(labels))
    )
    return chart


def _height(labels: Sequence[str]) -> int:
    return 100 + 70 * len(labels)
