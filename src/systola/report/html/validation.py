"""Predictions against measured times, as a chart and a page."""

from typing import Any

import altair as alt

from systola.report import text
from systola.report.html import charts
from systola.report.html.page import Page, Section, Table
from systola.report.view import validation as view
from systola.report.view.facts import fact
from systola.report.view.validation import LABELS
from systola.studies.validation.comparison import Validation

MARGIN = 1.5
"""The factor between the outermost point and the edge of the chart."""


def agreement_chart(result: Validation) -> alt.LayerChart:
    """A perfect prediction lies on the diagonal."""
    palette = {LABELS["roofline"]: charts.GREY, LABELS[result.model]: charts.ACCENT}
    dots: list[dict[str, Any]] = [
        {"group": LABELS[model], "x": row["measured_s"] * 1e6, "y": row[f"{model}_s"] * 1e6}
        | {
            "hover": {
                "Workload": row["shape"],
                "Measured": text.duration(row["measured_s"]),
                "Predicted": text.duration(row[f"{model}_s"]),
            }
        }
        for model in dict.fromkeys(("roofline", result.model))
        for row in result.rows
    ]
    times_us = [dot[side] for dot in dots for side in "xy"]
    ends = [min(times_us) / MARGIN, max(times_us) * MARGIN]
    scale = alt.Scale(type="log", domain=ends, nice=False)
    axis = alt.Axis(format=",~r", tickCount=5)
    x = alt.X("x:Q", title="Measured, µs", scale=scale, axis=axis)
    y = alt.Y("y:Q", title="Predicted, µs", scale=scale, axis=axis)
    diagonal = charts.chart_of({"x": end, "y": end} for end in ends)
    line = diagonal.mark_line(color=charts.GREY, strokeDash=[4, 4], strokeWidth=1).encode(x=x, y=y)
    circles = charts.chart_of(dots).mark_circle(size=55, opacity=0.8)
    coloured = circles.encode(x=x, y=y, color=charts.colours(palette), tooltip="hover:N")
    return alt.LayerChart(layer=[line, coloured], height=400)


def validation_page(result: Validation) -> Page:
    title, *details = view.headline(result)
    errors = view.error_rows(result)
    tables = [Table(view.ERROR_COLUMNS, errors)]
    if result.fitted:
        tables.append(Table(view.PARAMETER_COLUMNS, view.parameter_rows(result)))
    shapes = Table(view.SHAPE_COLUMNS, view.shape_rows(result))
    sections = [
        Section("Predicted against measured", [agreement_chart(result)], span=6),
        Section("Errors", [*tables, *result.notes], span=6),
        Section("Workloads", [shapes], "the furthest off first"),
    ]
    figures = [fact(row[0], row[1], "mean error", f"worst {row[2]}") for row in errors]
    return Page(title, details, figures, sections)
