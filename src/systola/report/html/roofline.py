"""A roofline comparison as a chart, a page and a notebook's cell."""

from html import escape

import altair as alt

from systola.errors import printable
from systola.report import text
from systola.report.html import charts
from systola.report.html.page import Page, Section, Table
from systola.report.view import roofline as view
from systola.report.view.facts import fact, headed
from systola.studies.roofline import Contest


def comparison_chart(result: Contest) -> alt.LayerChart:
    """A dot lies under its roof by what the launch costs."""
    roofs = [
        charts.Roof(_label(x.device.name, x.dtype), x.peak_tops, x.device.bandwidth_gb_s)
        for x in result.contenders
        if x.peak_tops
    ]
    points = [
        charts.RooflinePoint(
            printable(case.workload.name),
            x.intensity_ops_per_byte,
            x.tops,
            group=_label(x.device, x.dtype),
            weight=0.6 if x in case.winners else 0.1,
            details={
                "Device": _label(x.device, x.dtype),
                "Time": text.duration(x.time_s),
                "Largest term": x.largest_term,
            },
        )
        for case in result.cases
        for x in case.timings
    ]
    fastest = [
        charts.RooflinePoint(printable(case.workload.name), x.intensity_ops_per_byte, x.tops)
        for case in result.cases
        if (x := case.timings[0]).tops
    ]
    return charts.roofline_chart(roofs, points, height=380, named=fastest)


def roofline_page(result: Contest) -> Page:
    devices = Table(view.DEVICE_COLUMNS, [view.device_row(x) for x in result.contenders])
    sources = [
        [x.device.name, figure, source]
        for x in result.contenders
        for figure, source in view.sources(x).items()
        if figure in (x.dtype, "bandwidth_gb_s", "launch_us")
    ]
    sections = [
        Section("Roofline", [comparison_chart(result)], "a large dot is a winner"),
        Section("Devices", [devices, *view.notes(result)], "~ marks an estimate"),
        *(
            Section(case.workload.name, [Table(view.CASE_COLUMNS, view.case_rows(case))], span=6)
            for case in result.cases
        ),
        Section("Sources", [Table(headed("Device", "Figure", "Source", words=3), sources)]),
    ]
    winners = [fact(case.workload.name, *view.verdict(case)) for case in result.cases]
    return Page("Roofline", [view.assumption(result.traffic)], winners, sections)


def notebook_chart(result: Contest) -> alt.LayerChart:
    title = view.assumption(result.traffic)
    return comparison_chart(result).properties(width=640, title=title)


def notebook_html(result: Contest) -> str:
    """The chart is an SVG, which needs neither a network nor a front end's extension."""
    import vl_convert

    rows = "".join(
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"
        for cells in ((case.workload.name, *view.verdict(case)) for case in result.cases)
    )
    notes = "".join(f"<p>{escape(note)}</p>" for note in view.notes(result))
    picture = vl_convert.vegalite_to_svg(notebook_chart(result).to_dict())
    return f"{picture}<table>{rows}</table>{notes}"


def _label(name: str, dtype: str) -> str:
    return f"{name} · {dtype}"
