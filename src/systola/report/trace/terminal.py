"""The four axes of a trace, for the terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.text import plural
from systola.report.trace import pictures, summary
from systola.report.trace.pictures import COLOURS, PHASE_COLOURS, number
from systola.report.trace.summary import listed
from systola.report.view.facts import Column, headed
from systola.sim.trace.analysis import Analysis, tile_kinds
from systola.sim.trace.events import Events, events_of
from systola.sim.trace.paths import Element, Path, follow

MAX_EVENT_ROWS = 20
MAX_GLIMPSED_SIDE = 6
MAX_SIDE = 32
MAX_GLIMPSED_MACS = 8
MAX_CHAINED_PHASES = 6


def trace_page(analysis: Analysis, cycle: int | None, elements: Sequence[Element]) -> Group:
    """Show all four axes or, if a cycle or elements are asked for, only those."""
    folding = analysis.folding
    heading = parts.statement(summary.title(folding), *summary.details(folding))
    findings = parts.facts(summary.findings(analysis))
    if cycle is None and not elements:
        return parts.page(heading, findings, *overview(analysis))
    sections: list[RenderableType] = []
    if cycle is not None:
        around = events_of(analysis)[max(cycle - 2, 0) : cycle + 3]
        sections += [
            titled("Time", event_grid(analysis, around)),
            *space(analysis, cycle, MAX_SIDE),
        ]
    if elements:
        sections += data([follow(analysis, element) for element in elements], None)
    return parts.page(heading, findings, *sections)


def overview(analysis: Analysis) -> list[RenderableType]:
    folding = analysis.folding
    paths = [follow(analysis, Element(name, 0, 0)) for name in (folding.operands[0], "C")]
    hint = "Look closer with --cycle N, --follow 'C[0,0]' or --html trace.html."
    if folding.used != (folding.rows, folding.cols):
        hint += "\nThis product fills a smaller array: --set array.shape={}x{}".format(
            *folding.used
        )
    return [
        titled("Time", pictures.timing_diagram(analysis)),
        event_grid(analysis, highlights(events_of(analysis))),
        *space(analysis, analysis.busiest_cycle, MAX_GLIMPSED_SIDE),
        *edge_tiles(analysis),
        *data(paths, MAX_GLIMPSED_MACS),
        titled("Phases", phases(analysis)),
        Text(hint, "dim"),
    ]


def titled(title: str, content: RenderableType) -> Group:
    return Group(Rule(Text(title, "bold"), align="left", style="dim"), content)


def gap(columns: int) -> list[str]:
    return ["⋮", *[""] * (columns - 1)]


def abridged(rows: list[list[str]], limit: int | None) -> list[list[str]]:
    if limit is None or len(rows) <= limit:
        return rows
    tail = limit // 3
    return [*rows[: limit - tail - 1], gap(len(rows[0])), *rows[-tail:]]


def event_grid(analysis: Analysis, events: Sequence[Events]) -> Grid:
    moving, staying = analysis.folding.operands
    in_parts = not analysis.folding.sums_stay and analysis.folding.row_folds > 1
    columns = (
        Column("Cycle", right=True),
        Column("Phase"),
        Column("Loads", style=COLOURS[staying]),
        Column("Enters", style=COLOURS[moving]),
        Column("Busy PEs", right=True),
        Column("Leaves (a part of)" if in_parts else "Leaves", style=COLOURS["C"], shrinks_to=18),
    )
    rows = []
    for before, e in zip([None, *events], events, strict=False):
        if before and e.cycle > before.cycle + 1:
            rows.append(gap(len(columns)))
        rows.append([str(e.cycle), e.phase, e.loads, e.enters, str(e.busy_pes), listed(e.leaves)])
    return Grid(columns, rows)


def highlights(events: list[Events]) -> list[Events]:
    """Of a long trace, keep the start, the first and last results, and the end."""
    if len(events) <= MAX_EVENT_ROWS:
        return events
    results = [e for e in events if e.leaves]
    kept = {e.cycle: e for e in (*events[:5], *results[:3], *results[-3:], *events[-2:])}
    return sorted(kept.values())


def space(analysis: Analysis, cycle: int, max_side: int) -> list[RenderableType]:
    folding = analysis.folding
    busy = f"{analysis.busy_pes[cycle]:,} of {plural(folding.rows * folding.cols, 'PE')} busy"
    lead = parts.statement(f"Cycle {cycle}", busy, "a product shows in its PE's sum a cycle later")
    if folding.watched != (folding.rows, folding.cols):
        lead.append("\nThe maps show the top left {}×{} PEs; no other works.".format(*folding.used))
    return [
        titled("Space", lead),
        *pictures.flow(pictures.registers(analysis, cycle, max_side)),
        *pictures.flow(pictures.heat_maps(analysis, cycle)),
    ]


def edge_tiles(analysis: Analysis) -> list[RenderableType]:
    kinds = tile_kinds(analysis.folding)
    if not any(kind.idle_pes for kind in kinds):
        return []
    columns = headed("Tile", "Folds", "Busy PEs", "Idle PEs", words=0)
    rows = [[f"{kind.rows}×{kind.cols}", *(f"{n:,}" for n in kind[2:])] for kind in kinds]
    return [Group(Grid(columns, rows), Text("An edge tile takes as long as a full one.", "dim"))]


def data(paths: Sequence[Path], limit: int | None) -> list[RenderableType]:
    first, *rest = (path_table(path, limit) for path in paths)
    return [titled("Data", first), *rest]


def path_table(path: Path, limit: int | None) -> Group:
    element, macs = path.element, path.macs
    is_result, folds = element.matrix == "C", len({mac.fold for mac in macs})
    pes = len({(mac.row, mac.col) for mac in macs})
    lead = parts.statement(
        f"{element} = {number(path.value)}",
        f"{'built by' if is_result else 'used in'} {plural(len(macs), 'MAC')} "
        f"on {plural(pes, 'PE')} in {plural(folds, 'fold')}",
        style=f"bold {COLOURS[element.matrix]}",
    )
    rows = []
    for mac in macs:
        outcome = f"for {Element('C', mac.m, mac.n)}"
        if is_result:
            outcome = f"leaves in cycle {mac.exit.cycle}" if mac.exit else ""
            if mac.exit and folds > 1:
                outcome += f", making {number(mac.exit.total)}"
        rows.append(
            [
                str(mac.cycle),
                str(mac.fold) if folds > 1 else "",
                f"({mac.row},{mac.col})",
                f"{Element('A', mac.m, mac.k)} × {Element('B', mac.k, mac.n)}",
                f"{number(mac.a)} × {number(mac.b)}",
                number(mac.sum),
                outcome,
            ]
        )
    columns = (
        Column("Cycle", right=True),
        Column("Fold", right=True),
        Column("PE"),
        Column("Product", spare=1),
        Column("Values", right=True),
        Column("Sum", right=True, style=COLOURS["C"]),
        Column(""),
    )
    return Group(lead, Grid(columns, abridged(rows, limit)))


def phases(analysis: Analysis) -> RenderableType:
    spans = analysis.phase_spans()
    links = [
        Text.assemble(
            (phase, PHASE_COLOURS[phase]), f" {first}" + (f"–{last}" if last > first else "")
        )
        for phase, first, last in spans
    ]
    if len(links) <= MAX_CHAINED_PHASES:
        return Text(" → ").join(links)
    totals = " · ".join(f"{phase} {n:,}" for phase, n in Counter(analysis.phases).items())
    chain = Text(" → ").join([*links[:4], Text("…"), *links[-2:]])
    return Group(chain, Text(f"Cycles in all: {totals}"))
