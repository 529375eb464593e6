"""A run in the terminal: totals, breakdowns, the layers that matter, and what to change."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from systola.errors import printable
from systola.model.doublings import Advice
from systola.model.results import Computation, Doubling, Phase, Report, Totals
from systola.report import text
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.terminal.shares import Breakdown, SideBySide, bar
from systola.report.view.advice import verdict
from systola.report.view.breakdowns import components, time_by_cause
from systola.report.view.facts import Column
from systola.report.view.layers import SHOWN_ROWS, Stretch, stretches
from systola.report.view.totals import title_and_details, total_facts

SHARE_CELLS = 5
STALL_COLUMNS = (
    Column("The array is"),
    Column("Cycles", right=True),
    Column("Share", right=True),
    Column("", style="yellow", spare=1),
)


def run_page(
    report: Report,
    advice: Advice,
    *,
    all_layers: bool = False,
    found: Computation | None = None,
) -> Group:
    return parts.page(
        heading(report),
        parts.facts(total_facts(report, found)),
        breakdowns(report),
        stall_grid(report.totals),
        *(layer_grid(stretch, all_layers) for stretch in stretches(report)),
        parts.notes(report.notes),
        *(advice_lines(advice[phase], phase) for phase in report.phases or [None]),
    )


def heading(report: Report) -> Text:
    title, details = title_and_details(report)
    return parts.statement(title, *details)


def breakdowns(report: Report) -> SideBySide:
    return SideBySide(
        (
            *(Breakdown(title, cycles, "cyan") for title, cycles in time_by_cause(report).items()),
            Breakdown("Energy", components(report.totals.energy), "magenta"),
            Breakdown("Area", components(report.totals.area), "green"),
        )
    )


def stall_grid(totals: Totals) -> Grid | None:
    """Account for every cycle: a vector entered the array, or there was a cause why none did."""
    if totals.stalls is None:
        return None
    stalls = components(totals.stalls) | {
        "dispatch": totals.dispatch_cycles,
        "software": totals.causes.software_cycles,
    }
    longest_first = sorted(stalls.items(), key=lambda stall: -stall[1])
    states = {"taking a vector": totals.cycles - sum(stalls.values())} | {
        f"stalled: {cause}": cycles for cause, cycles in longest_first if cycles
    }
    rows = [
        [state, f"{cycles:,}", text.percent(cycles / totals.cycles), bar(cycles / totals.cycles)]
        for state, cycles in states.items()
    ]
    return Grid(STALL_COLUMNS, rows)


def layer_grid(stretch: Stretch, all_layers: bool) -> Grid:
    """List a short network in running order, and of a long one the layers that matter."""
    in_order = all_layers or len(stretch.layers) <= SHOWN_ROWS + 2
    rows = stretch.every_row() if in_order else stretch.main_rows(rest=" (--all)")
    columns = stretch.columns
    after = [column.title for column in columns].index("Share") + 1
    return Grid(
        [*columns[:after], Column("", style="cyan", spare=5), *columns[after:]],
        [[*x.cells[:after], bar(x.share, SHARE_CELLS), *x.cells[after:]] for x in rows],
    )


def advice_lines(doublings: Sequence[Doubling], phase: Phase | None) -> RenderableType:
    said = verdict(doublings, phase)
    if not doublings:
        return Text(said.headline)
    best, *others = doublings
    first = Text.assemble((said.headline, "bold green" if said.helps else "bold"), said.rest)
    if not said.helps:
        return Group(first, Text(f"Tried: {speedups(doublings)}", "dim"))
    second = Text.assemble("Try ", (printable(best.change), "cyan"))
    if others:
        second.append(f"  (the others: {speedups(others)})", "dim")
    return Group(first, second)


def speedups(doublings: Sequence[Doubling]) -> str:
    return ", ".join(f"{doubling.what} {doubling.speedup:.2f}×" for doubling in doublings)
