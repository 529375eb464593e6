"""A run as a page: the design, where the time and energy go, and what to change."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import get_args

import altair as alt

from systola.model.doublings import Advice
from systola.model.results import Bound, Computation, Doubling, LayerResult, Phase, Report
from systola.report import text
from systola.report.html import charts
from systola.report.html.page import Block, Page, Partial, Section, Table
from systola.report.view.advice import CHANGE_COLUMNS, change_rows, verdict
from systola.report.view.breakdowns import components, time_by_cause
from systola.report.view.design import blocks
from systola.report.view.facts import shape
from systola.report.view.layers import Stretch, stretches
from systola.report.view.totals import PHASE_TITLES, title_and_details, total_facts

BOUND_COLOURS = charts.palette_of(get_args(Bound))
HELD = ("program", "weights", "tensors", "buffers")
MOST_BARS = 200
"""With more layers a bar would be too thin to point at, so each takes several."""

Parts = Callable[[LayerResult], Mapping[str, float]]
Join = Callable[[list[float]], float]
"""Makes one figure of those of a bar's layers."""


def run_page(report: Report, advice: Advice, found: Computation | None = None) -> Page:
    energy, area = components(report.totals.energy), components(report.totals.area)
    clock_hz = report.npu.clock_ghz * 1e9
    times = time_by_cause(report)
    span = 6 if len(times) > 1 else 4
    phases = [phase for phase in advice if phase or len(advice) == 1]
    sections = [
        Section(
            "The design",
            [Partial("diagram.html", blocks(report.npu))],
            span=6 if len(phases) == 1 else 12,
        ),
        *(
            Section(
                _titled(phase, "What would help"),
                _changes(advice[phase]),
                "each change was evaluated",
                6,
            )
            for phase in phases
        ),
        *(
            Section(
                title, _shares(x, lambda c: text.duration(c / clock_hz), BOUND_COLOURS), span=span
            )
            for title, x in times.items()
        ),
        Section(
            "Energy by part", _shares(energy, text.energy, charts.palette_of(energy)), span=span
        ),
        Section(
            "Area by part",
            _shares(area, text.area, dict.fromkeys(area, charts.ACCENT)),
            span=span,
        ),
        *(section for stretch in stretches(report) for section in _layer_sections(stretch, report)),
        Section("Notes", report.notes),
    ]
    shown = [section for section in sections if section.blocks]
    return Page(*title_and_details(report), total_facts(report, found), shown)


def _titled(phase: Phase | None, title: str) -> str:
    if not phase:
        return title
    return f"{PHASE_TITLES[phase]}: {title[0].lower() + title[1:] if title[1].islower() else title}"


def _layer_sections(stretch: Stretch, report: Report) -> list[Section]:
    per_bar = -(-len(stretch.layers) // MOST_BARS)
    order = "in running order" + (f", {per_bar} layers a bar" if per_bar > 1 else "")
    clock_ghz = report.npu.clock_ghz

    def by_layer(
        title: str, split: Parts, units: Sequence[str], span: int, join: Join = sum
    ) -> Section:
        chart = _layer_chart(stretch, per_bar, split, units, join)
        return Section(_titled(stretch.phase, f"{title} by layer"), [chart], order, span)

    def time_ns(layer: LayerResult) -> dict[str, float]:
        return {bound: cycles / clock_ghz for bound, cycles in layer.causes.by_bound().items()}

    def traffic(layer: LayerResult) -> dict[str, float]:
        return {"read": layer.dram_read_bytes, "written": layer.dram_write_bytes}

    is_placed = any(layer.placement for layer in stretch.layers)
    table = Table(stretch.columns, [row.cells for row in stretch.main_rows()])
    return [
        by_layer("Time", time_ns, text.TIMES, 7),
        Section(
            _titled(stretch.phase, "Roofline"),
            [_roofline(stretch, report)],
            "layers with MACs and traffic",
            5,
        ),
        by_layer("Energy", lambda x: components(x.energy), text.ENERGIES, 6),
        by_layer("DRAM traffic", traffic, text.SIZES, 6),
        *([by_layer("SRAM", _held, text.SIZES, 12, fmean)] if is_placed else []),
        Section(
            _titled(stretch.phase, "The layers that matter"), [table], "like layers share a row"
        ),
    ]


def _shares(
    values: Mapping[str, float], label: Callable[[float], str], palette: Mapping[str, str]
) -> list[Block]:
    return [charts.share_chart(values, {name: label(x) for name, x in values.items()}, palette)]


def _held(layer: LayerResult) -> dict[str, float]:
    if not (x := layer.placement):
        return dict.fromkeys(HELD, 0)
    sizes = x.image_bytes, x.weight_bytes, x.tensor_bytes, x.buffer_bytes
    return dict(zip(HELD, sizes, strict=True))


def _layer_chart(
    stretch: Stretch,
    per_bar: int,
    split: Parts,
    units: Sequence[str],
    join: Join,
) -> alt.Chart:
    """Stack the parts that `split` gives, in the first of `units`, for each bar's layers."""
    layers, bars = stretch.layers, []
    palette = charts.palette_of(split(layers[0]))
    for start in range(0, len(layers), per_bar):
        members = layers[start : start + per_bar]
        splits = [*map(split, members)]
        sums = {part: float(join([x[part] for x in splits])) for part in palette}
        bars.append((start, members, {part: value for part, value in sums.items() if value}))
    size, unit = charts.unit_of(max(sum(sums.values(), 0.0) for *_, sums in bars), units)
    rows = []
    for start, members, sums in bars:
        hover = {"Layer": stretch.name_of(members[0])}
        hover |= {"to": stretch.name_of(members[-1])} if members[1:] else _facts(members[0])
        hover |= {part: text.scaled(value, units) for part, value in sums.items()}
        bottom = 0.0
        for part, value in sums.items():
            sides = {"x": start + 0.5, "x2": start + 0.5 + 0.85 * len(members)}
            ends = {"y": bottom, "y2": bottom + value / size}
            rows.append({"group": part, "hover": hover, **sides, **ends})
            bottom = ends["y2"]
    present = {part for *_, sums in bars for part in sums}
    chart: alt.Chart = (
        charts.chart_of(rows)
        .mark_rect()
        .encode(
            x=alt.X("x:Q", title="Layer")
            .scale(domain=[0.4, len(layers) + 0.5], nice=False, zero=False)
            .axis(grid=False, tickMinStep=1, format=",d"),
            x2="x2:Q",
            y=alt.Y("y:Q", title=unit),
            y2="y2:Q",
            color=charts.colours({part: palette[part] for part in palette if part in present}),
            tooltip="hover:N",
        )
        .properties(height=240)
    )
    return chart


def _facts(layer: LayerResult) -> dict[str, str]:
    sizes = shape(layer.m, layer.k, layer.n, layer.count)
    return {"Kind": layer.kind} | ({"M×K×N": sizes} if sizes else {})


def _roofline(stretch: Stretch, report: Report) -> Block:
    """Layers that fall on one spot are one point. Those without MACs or traffic have no spot."""
    spots: dict[tuple[float, float, str], list[LayerResult]] = {}
    for layer in stretch.layers:
        ops, traffic_bytes = 2 * layer.executed_macs, layer.dram_read_bytes + layer.dram_write_bytes
        if ops and traffic_bytes:
            spot = ops / traffic_bytes, ops / layer.latency_s / 1e12, layer.bound
            spots.setdefault(spot, []).append(layer)
    times_s = {spot: sum(layer.latency_s for layer in alike) for spot, alike in spots.items()}
    longest_s = max(times_s.values(), default=0)
    points = [
        charts.RooflinePoint(
            stretch.name_of(first) + (f" and {len(more):,} alike" if more else ""),
            *spot,
            weight=times_s[spot] / longest_s,
            details=_facts(first) | {"Time": text.duration(times_s[spot]), "Bound": first.bound},
        )
        for spot, (first, *more) in spots.items()
    ]
    config = report.npu
    chips = config.system.chips
    roofs = [charts.Roof("roof", chips * config.peak_tops, chips * config.dram_bandwidth_gb_s)]
    if config.bus_gb_s < config.dram_bandwidth_gb_s:
        roofs.append(
            charts.Roof("roof of the bus", chips * config.peak_tops, chips * config.bus_gb_s)
        )
    palette = BOUND_COLOURS | {"roof": "#667085", "roof of the bus": "#b8bfcc"}
    return charts.roofline_chart(roofs, points, palette, height=240)


def _changes(doublings: Sequence[Doubling]) -> list[Block]:
    said = verdict(doublings, None)
    tables = [Table(CHANGE_COLUMNS, change_rows(doublings))] if doublings else []
    return [said.headline + said.rest, *tables]
