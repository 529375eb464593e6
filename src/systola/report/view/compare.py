"""What a comparison of designs says, in a form that the terminal and the page both show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from systola.errors import in_words, printable
from systola.report import text
from systola.report.view.breakdowns import components
from systola.report.view.design import main_memory
from systola.report.view.facts import WARNING, Fact, fact, host_facts, unmodelled_facts
from systola.report.view.totals import method, split_name
from systola.studies.compare import Comparison, Row, Values, added

SHOWN_ROWS = 10
ABSENT = "—"
TOTALS: dict[str, tuple[str, Callable[[float], str]]] = {
    "latency_s": ("Latency", text.duration),
    "time_to_first_token_s": ("First token", text.duration),
    "tokens_per_s": ("Tokens a second", text.figure),
    "energy_per_token_pj": ("Energy a token", text.energy),
    "energy_pj": ("Energy", text.energy),
    "power_w": ("Average power", text.power),
    "area_mm2": ("Area", text.area),
    "cycles": ("Cycles", lambda x: f"{x:,}"),
    "peak_tops": ("Peak", lambda x: f"{text.figure(x)} TOPS"),
    "peak_fraction": ("Of peak", text.percent),
    "dram_bytes": ("DRAM traffic", text.size),
    "link_bytes": ("Link traffic", text.size),
}
WINNERS = {"latency_s": "Fastest", "energy_pj": "Least energy", "area_mm2": "Smallest"}
MATCHING_NOTE = (
    "These designs list different layers, which are matched by name. A * adds up all the blocks, "
    f"and a {ABSENT} marks a layer that a design lacks."
)


class Line(NamedTuple):
    lead: Sequence[str]
    designs: Sequence[Sequence[str]]
    """For each design, a cell for each of the sheet's `fields`."""


class Sheet(NamedTuple):
    """A table with some leading columns, and then the same `fields` for each design."""

    title: str
    note: str
    lead: Sequence[str]
    fields: Sequence[str]
    lines: Sequence[Line]


class Times(NamedTuple):
    name: str
    latency_s: Sequence[float | None]
    bounds: Sequence[str | None]


@dataclass(frozen=True, slots=True)
class View:
    title: str
    details: Sequence[str]
    labels: Sequence[str]
    findings: Sequence[Fact]
    totals: Sheet
    differences: Sheet
    layers: Sheet
    keys: Sheet
    notes: Sequence[str]
    time_by_bound_ns: Mapping[str, Mapping[str, float]]
    energy_by_part_pj: Mapping[str, Mapping[str, float]]
    largest: Sequence[Times]
    """The rows of `differences`."""
    in_order: Sequence[Times]


def view_of(comparison: Comparison) -> View:
    labels = [printable(label) for label in comparison.labels]
    reports, first = dict(zip(labels, comparison.reports, strict=True)), comparison.reports[0]
    rate = [f"{first.rate:g} inputs a second"] if first.rate else []
    largest, rest = comparison.differences[:SHOWN_ROWS], comparison.differences[SHOWN_ROWS:]
    return View(
        title=f"{printable(first.workload)} on {in_words(labels)}",
        details=[*method(first), *rate],
        labels=labels,
        findings=[
            *_findings(comparison, labels),
            *unmodelled_facts(first.unmodelled),
            *host_facts(first.host),
        ],
        totals=_totals(comparison, labels[0]),
        differences=_layers(
            "Where they differ most", "+N adds that many like layers", largest, rest
        ),
        layers=_layers("Every layer", "in running order", comparison.rows),
        keys=_keys(comparison),
        notes=[*_notes(comparison, labels)],
        time_by_bound_ns={
            label: {bound: n / x.npu.clock_ghz for bound, n in x.totals.causes.by_bound().items()}
            for label, x in reports.items()
        },
        energy_by_part_pj={label: components(x.totals.energy) for label, x in reports.items()},
        largest=[_times(row) for row in largest],
        in_order=[_times(row) for row in comparison.rows],
    )


def ratio(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}×" if 0.1 <= value < 10 else f"{text.figure(value)}×"


def _findings(comparison: Comparison, labels: Sequence[str]) -> Iterator[Fact]:
    for field, title in WINNERS.items():
        totals, show = comparison.totals[field], TOTALS[field][1]
        best, *others = totals.ranking
        behind = [at for at in others if totals.values[at] != totals.values[best]]
        detail = show(totals.values[best] or 0)
        if behind:
            saving = text.percent(totals.saving(best, against=behind[0]))
            detail += f", {saving} less than {labels[behind[0]]}"
        winners = [label for at, label in enumerate(labels) if at not in behind]
        yield fact(title, " = ".join(winners), detail)
    row = comparison.differences[0]
    if (times := row.latency_s).spread:
        ends = (
            f"{text.duration(x)} on {labels[at]} ({row.bounds[at]})"
            if (x := times.values[at]) is not None
            else f"absent on {labels[at]}"
            for at in (times.ranking[-1], times.ranking[0])
        )
        yield fact("Largest gap", _name(row), " against ".join(ends))
    for label, report in zip(labels, comparison.reports, strict=True):
        if not (memory := report.memory).fits:
            size = text.size(memory.weight_bytes + memory.kv_cache_bytes)
            room, remedy = main_memory(report.npu)
            fix = f"its figures assume that they do; {remedy}"
            yield fact("Warning", f"{size} do not fit the {room} of {label}", fix, style=WARNING)


def _cells(values: Values, show: Callable[[float], str]) -> list[tuple[str, str]]:
    return [
        (ABSENT if x is None else show(x), ratio(times) if at else "")
        for at, (x, times) in enumerate(zip(values.values, values.ratios, strict=True))
    ]


def _totals(comparison: Comparison, first: str) -> Sheet:
    lines = [
        Line([title], _cells(comparison.totals[field], show))
        for field, (title, show) in TOTALS.items()
        if any(comparison.totals[field].values)
    ]
    lines.append(Line(["Bound"], [(x.totals.causes.largest, "") for x in comparison.reports]))
    if any(report.system for report in comparison.reports):
        splits = [split_name(x.system) if x.system else "one chip" for x in comparison.reports]
        lines.append(Line(["Split"], [(split, "") for split in splits]))
    return Sheet("Totals", f"ratios are to {first}", ["Figure"], ["value", "ratio"], lines)


def _name(row: Row) -> str:
    return printable(row.name) + f" +{row.alike:,}" * (row.alike > 0)


def _times(row: Row) -> Times:
    return Times(_name(row), row.latency_s.values, row.bounds)


def _layers(title: str, note: str, rows: Sequence[Row], rest: Sequence[Row] = ()) -> Sheet:
    def line(row: Row, name: str, kind: str, bounds: Sequence[str | None]) -> Line:
        pairs = zip(_cells(row.latency_s, text.duration), bounds, strict=True)
        return Line([name, kind], [(*cells, bound or "") for cells, bound in pairs])

    lines = [line(row, _name(row), row.kind, row.bounds) for row in rows]
    if rest:
        others = added(rest)
        lines.append(line(others, f"{others.alike + 1:,} more", "", [None] * len(others.layers)))
    return Sheet(title, note, ["Layer", "Kind"], ["time", "ratio", "bound"], lines)


def _keys(comparison: Comparison) -> Sheet:
    def shown(value: object) -> str:
        return "unset" if value is None else printable(text.typed(value))

    lines = [Line([key], [[shown(x)] for x in each]) for key, each in comparison.keys.items()]
    return Sheet("Keys that differ", "derived ones included", ["Key"], ["value"], lines)


def _notes(comparison: Comparison, labels: Sequence[str]) -> Iterator[str]:
    if not comparison.keys:
        yield "These designs differ in no key that changes a figure."
    if not comparison.has_same_layers:
        yield MATCHING_NOTE
    reports = dict(zip(labels, comparison.reports, strict=True))
    for note in dict.fromkeys(note for report in comparison.reports for note in report.notes):
        whose = [label for label, report in reports.items() if note in report.notes]
        yield f"On {in_words(whose)}: " * (len(whose) < len(labels)) + printable(note)
