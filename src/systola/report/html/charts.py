"""Charts that several reports draw. Each is plain Altair, so a notebook shows it too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import log
from typing import Any

import altair as alt

from systola.report import text

PALETTE = (
    "#3b7ddd",
    "#e08a1e",
    "#1a9e6f",
    "#d6455d",
    "#8467ee",
    "#1fa7bd",
    "#c765b4",
    "#8a94a6",
    "#8a6d3b",
    "#7fa82b",
    "#1d3f8f",
    "#f29bb0",
)
ACCENT, GREY = PALETTE[4], PALETTE[7]
ROOFLINE_MARGIN = 2
"""The factor between the outermost point and the edge of the chart."""
LETTER_PX, LANE_PX = 6.5, 14
NARROW_PX = 560
"""Labels keep apart on any plot that is at least this wide."""


@dataclass(frozen=True, slots=True)
class Roof:
    name: str
    peak_tops: float
    bandwidth_gb_s: float

    @property
    def ridge_ops_per_byte(self) -> float:
        return 1000 * self.peak_tops / self.bandwidth_gb_s

    def tops_at(self, ops_per_byte: float) -> float:
        return min(self.peak_tops, ops_per_byte * self.bandwidth_gb_s / 1000)


@dataclass(frozen=True, slots=True)
class RooflinePoint:
    name: str
    ops_per_byte: float
    tops: float
    group: str = ""
    """Points of a group share a colour, which is also that of a roof of this name."""
    weight: float = 1
    """From 0 to 1; the heavier point is the larger."""
    details: Mapping[str, str] = field(default_factory=dict)


def chart_of(rows: Iterable[Mapping[str, Any]]) -> alt.Chart:
    return alt.Chart({"values": list(rows)})


def colours(palette: Mapping[str, str], **legend: Any) -> alt.Color:
    """Colour by the field `group`."""
    scale = alt.Scale(domain=list(palette), range=list(palette.values()))
    return alt.Color(
        "group:N", scale=scale, legend={"title": None, "columns": 4, "labelLimit": 240} | legend
    )


def palette_of(names: Iterable[str]) -> dict[str, str]:
    return {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(dict.fromkeys(names))}


def lanes(labels: Sequence[tuple[float, str]]) -> list[int]:
    """Put each label, which starts at that many pixels, a line above those that it would meet."""
    ends = [start + LETTER_PX * (len(label) + 2) for start, label in labels]
    found: dict[int, int] = {}
    for at in sorted(range(len(labels)), key=ends.__getitem__):
        met = (lane for other, lane in found.items() if ends[other] > labels[at][0])
        found[at] = max(met, default=-1) + 1
    return [found[at] for at in range(len(labels))]


def unit_of(typical: float, units: Sequence[str]) -> tuple[float, str]:
    """Return the size and name of the unit that suits a value given in the first of `units`."""
    unit = text.scaled(typical, units).partition(" ")[2]
    return 1000.0 ** units.index(unit), unit


def roofline_chart(
    roofs: Sequence[Roof],
    points: Sequence[RooflinePoint] = (),
    palette: Mapping[str, str] | None = None,
    height: int = 300,
    named: Sequence[RooflinePoint] = (),
) -> alt.LayerChart:
    """Draw on logarithmic axes, which have no place for a point at zero. `named` get labels."""
    points = [point for point in points if point.ops_per_byte > 0 and point.tops > 0]
    across = [roof.ridge_ops_per_byte * factor for roof in roofs for factor in (0.25, 4)]
    across += [point.ops_per_byte for point in points]
    left, right = min(across) / ROOFLINE_MARGIN, max(across) * ROOFLINE_MARGIN
    corners: list[dict[str, Any]] = [
        {
            "group": roof.name,
            "x": x,
            "y": roof.tops_at(x),
            "hover": {
                "Roof": roof.name,
                "Peak": f"{text.figure(roof.peak_tops)} TOPS",
                "Bandwidth": f"{text.figure(roof.bandwidth_gb_s)} GB/s",
            },
        }
        for roof in roofs
        for x in (left, roof.ridge_ops_per_byte, right)
    ]
    dots: list[dict[str, Any]] = [
        {
            "group": point.group or point.name,
            "x": point.ops_per_byte,
            "y": point.tops,
            "size": 35 + 200 * point.weight,
            "hover": {
                "Name": point.name,
                "Operations a byte": text.figure(point.ops_per_byte),
                "TOPS": text.figure(point.tops),
                **point.details,
            },
        }
        for point in sorted(points, key=lambda point: -point.weight)
    ]
    heights = [row["y"] for row in corners + dots]
    own = palette_of(row["group"] for row in corners + dots)
    axis = alt.Axis(format=",~r", tickCount=5, labelOverlap="greedy", labelSeparation=6)
    legend = {"orient": "bottom"} if named else {"columns": 3}
    shared: dict[str, Any] = {
        "x": alt.X("x:Q", title="Operations per DRAM byte", axis=axis).scale(
            type="log", domain=[left, right], nice=False
        ),
        "y": alt.Y("y:Q", title="TOPS", axis=axis).scale(
            type="log", domain=[min(heights) / 1.3, max(heights) * ROOFLINE_MARGIN], nice=False
        ),
        "color": colours({name: (palette or {}).get(name, own[name]) for name in own}, **legend),
        "tooltip": "hover:N",
    }
    lines = chart_of(corners).mark_line(strokeWidth=2).encode(**shared)
    circles = chart_of(dots).mark_circle(opacity=0.75)
    sized = circles.encode(size=alt.Size("size:Q", scale=None), **shared)
    flags = _flags(named, left, right)
    return alt.LayerChart(layer=[*flags, lines, sized], height=height)


def _flags(points: Sequence[RooflinePoint], left: float, right: float) -> list[alt.Chart]:
    """Name the points above the plot, where no roof or dot lies, each with a line down to it."""
    if not points:
        return []
    starts = [NARROW_PX * log(x.ops_per_byte / left) / log(right / left) for x in points]
    labels = [
        (start - LETTER_PX * len(x.name), x.name) for start, x in zip(starts, points, strict=True)
    ]
    flags = chart_of(
        {"x": point.ops_per_byte, "y": point.tops, "name": point.name, "top": -6 - LANE_PX * lane}
        for point, lane in zip(points, lanes(labels), strict=True)
    ).encode(x="x:Q")
    top = alt.value(alt.expr("datum.top"))
    return [
        flags.mark_rule(color=GREY, strokeDash=[2, 3]).encode(y="y:Q", y2=top),
        flags.mark_text(align="right", dx=-3).encode(y=top, text="name:N"),
    ]


def share_chart(
    parts: Mapping[str, float], labels: Mapping[str, str], palette: Mapping[str, str]
) -> alt.LayerChart:
    """A bar for each part of a whole, the largest first, with its label and share."""
    total = sum(parts.values())
    rows = [
        {"name": name, "share": value / total, "colour": palette[name]}
        | {"label": f"{text.percent(value / total)} · {labels[name]}"}
        for name, value in sorted(parts.items(), key=lambda part: -part[1])
        if value
    ]
    room_for_labels = 1.7 * max((value / total for value in parts.values() if value), default=1)
    base = chart_of(rows).encode(
        x=alt.X("share:Q", axis=None).scale(domain=[0, room_for_labels]),
        y=alt.Y("name:N", sort=None, title=None).axis(ticks=False, domain=False, labelPadding=6),
    )
    bars = base.mark_bar(cornerRadius=2, height=13).encode(color=alt.Color("colour:N", scale=None))
    captions = base.mark_text(align="left", dx=5).encode(text="label:N")
    return alt.LayerChart(layer=[bars, captions], height=20 * max(len(rows), 1))


def stacked_bars(bars: Mapping[str, Mapping[str, float]], units: Sequence[str]) -> alt.Chart:
    """A bar for each name, stacked from its parts, which are given in the first of `units`."""
    size, unit = unit_of(max(sum(parts.values()) for parts in bars.values()), units)
    rows = [
        {"name": name, "group": part, "value": x / size}
        | {"hover": {"Name": name, part: text.scaled(x, units)}}
        for name, parts in bars.items()
        for part, x in parts.items()
        if x
    ]
    palette = palette_of(part for parts in bars.values() for part in parts)
    used = {part: palette[part] for part in palette if any(x.get(part) for x in bars.values())}
    chart: alt.Chart = (
        chart_of(rows)
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=unit or None),
            y=alt.Y("name:N", sort=None, title=None),
            color=colours(used or palette),
            tooltip="hover:N",
        )
        .properties(height=30 * len(bars))
    )
    return chart
