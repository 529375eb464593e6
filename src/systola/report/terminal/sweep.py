"""A sweep in the terminal: what to build, the front, and what each key does."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.text import Text

from systola.errors import printable
from systola.report import text
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.view.commands import Sources
from systola.report.view.facts import ALARM, WARNING, Column, Fact, fact, unmodelled_facts
from systola.report.view.sweep import limit_text, premises, quantity, title_of
from systola.studies.sweep.front import Pick, dtype_keys, picks
from systola.studies.sweep.goals import METRICS, Goals, Metric
from systola.studies.sweep.question import Answer
from systola.studies.sweep.summary import count_designs, dtype_fronts, front_of

FRONT_ROWS = 12
DTYPE_ROWS = 24
DTYPE_FRONT_ROWS = 3

Row = dict[str, Any]

UNIT_ENDINGS = {"_kib": "KiB", "_gib": "GiB", "_gb_s": "GB/s", "_ghz": "GHz", "_mhz": "MHz"}
PLAIN_QUANTITIES = ("size", "bandwidth", "clock")
"""Their units say what they are."""


def sweep_page(answer: Answer, sources: Sources | None = None) -> Group:
    question, rows = answer.question, answer.table.lazy()
    goals, keys, counts = question.goals, question.space.keys, count_designs(rows)
    heading = parts.statement(
        f"{question.name}: {text.plural(counts['designs'], 'design')}",
        f"front over {', '.join(metric.name for metric in goals.objectives)}",
        *map(limit_text, goals.constraints),
    )
    summary = parts.facts(
        [
            *premises(question, sources),
            *count_facts(rows, counts, goals),
            *unmodelled_facts(answer.caveats.unmodelled),
        ]
    )
    notes = parts.notes(answer.caveats.notes)
    if not counts["feasible"]:
        return parts.page(heading, summary, way_out(rows, counts, goals), notes)
    chosen = picks(rows, goals, keys)
    front = front_of(rows, goals)
    return parts.page(
        heading,
        summary,
        pick_section([pick for pick in chosen if pick.group is None], goals, keys),
        front_section(front, goals, keys),
        dtype_section(rows, chosen, goals, keys),
        effect_section(rows, goals, keys),
        notes,
    )


def count_facts(rows: pl.LazyFrame, counts: dict[str, int], goals: Goals) -> list[Fact]:
    on_front = f"{counts['front']:,} on the front" if counts["front"] else ""
    facts = [fact("Feasible", f"{counts['feasible']:,}", on_front)]
    if outside := counts["outside_constraints"]:
        allowed = rows.filter("fits_dram")
        misses = [
            f"{missed:,} miss {limit_text(limit)}"
            for limit in goals.constraints
            if (missed := one(allowed, (~limit.holds(pl.col(limit.metric.column))).sum()))
        ]
        facts.append(fact("Outside limits", f"{outside:,}", *misses))
    if too_large := counts["too_large_for_dram"]:
        fix = "the model does not fit; raise dram.size_gib, or without DRAM sram.size_kib"
        facts.append(fact("Out of DRAM", f"{too_large:,}", fix, style=WARNING))
    if failed := counts["failed"]:
        reasons = rows.select("error").drop_nulls().group_by("error").len()
        commonest = reasons.sort("len", "error", descending=[True, False]).head(1)
        reason, times = commonest.collect(engine="streaming").row(0)
        detail = reason if times == failed else f"{times:,} of them: {reason}"
        facts.append(fact("Cannot work", f"{failed:,}", detail, style=WARNING))
    return facts


def way_out(rows: pl.LazyFrame, counts: dict[str, int], goals: Goals) -> RenderableType:
    """Say how far each limit would have to move, with the other limits kept if that is enough."""
    lines = [Text("No design is feasible.", ALARM)]
    if not counts["outside_constraints"]:
        lines[0].append(" Remove the cause above, or vary other values.", "not bold default")
    for limit in goals.constraints:
        column, allowed = pl.col(limit.metric.column), rows.filter("fits_dram")
        others = [c.holds(pl.col(c.metric.column)) for c in goals.constraints if c != limit]
        nearest = column.min() if limit.relation.startswith("<") else column.max()
        among = "designs within the other limits"
        if not others or (value := one(allowed.filter(others), nearest)) is None:
            among, value = "the designs", one(allowed, nearest)
        if value is not None and not limit.holds(value):
            reach = quantity(limit.metric, value)
            lines.append(Text(f"Relax {limit_text(limit)}: {among} come no nearer than {reach}."))
    return Group(*lines)


def pick_section(chosen: Sequence[Pick], goals: Goals, keys: Sequence[str]) -> Group:
    rows = [([name], row) for name, row in named_rows(chosen)]
    grid = design_grid([Column("Pick", style="bold green")], rows, pick_metrics(goals, keys), keys)
    reasons = f"Chosen for {'; '.join(pick.why for pick in chosen)}"
    return Group(grid, Text(reasons, "dim"))


def named_rows(chosen: Sequence[Pick]) -> list[tuple[str, Row]]:
    if all(pick.row == chosen[0].row for pick in chosen):
        return [("every pick", chosen[0].row)]
    return [(pick.name, pick.row) for pick in chosen]


def front_section(front: pl.DataFrame, goals: Goals, keys: Sequence[str]) -> Group:
    shown = spread(front.height, FRONT_ROWS)
    part = f"{len(shown)} of {front.height:,}, from end to end; --out writes all"
    title = parts.statement("The front", part if len(shown) < front.height else "")
    rows = [((), row) for row in front[shown].to_dicts()]
    return Group(title, design_grid([], rows, goals.metrics, keys))


def dtype_section(
    rows: pl.LazyFrame, chosen: Sequence[Pick], goals: Goals, keys: Sequence[str]
) -> Group | None:
    """Give each dtype's picks, and what they leave out of the ends and middle of its front."""
    if not dtype_keys(keys):
        return None
    fronts = dtype_fronts(rows, goals, keys)
    lines: list[tuple[list[str], Row]] = []
    details = []
    for label, own in groupby(chosen, lambda pick: pick.group):
        if label is None:
            continue
        if len(lines) >= DTYPE_ROWS:
            details.append("--json has the other dtypes")
            break
        front, named = fronts[label], named_rows(list(own))
        picked = {row["design"] for _, row in named}
        ends = front[spread(front.height, DTYPE_FRONT_ROWS)].to_dicts()
        named += [("(front)", row) for row in ends if row["design"] not in picked]
        lines += [(["" if at else label, name], row) for at, (name, row) in enumerate(named)]
        details.append(f"{label} has {front.height:,} on its front")
    lead = [Column("Dtype", style="bold"), Column("Pick", style="green")]
    others = [key for key in keys if key not in dtype_keys(keys)]
    return Group(
        parts.statement(
            "Each dtype by itself", "" if goals.is_scored else "accuracy is not modelled"
        ),
        design_grid(lead, lines, pick_metrics(goals, keys), others),
        Text(printable(" · ".join(details)), "dim"),
    )


def effect_section(rows: pl.LazyFrame, goals: Goals, keys: Sequence[str]) -> Group | None:
    """For each value of a key, how near to the best of all its feasible designs come."""
    bests = [pl.max(m.column) if m.maximise else pl.min(m.column) for m in goals.objectives]
    lines = []
    for key in keys:
        grouped = rows.filter("feasible").group_by(key).agg(bests).sort(key, nulls_last=True)
        by_value = grouped.collect(engine="streaming")
        if by_value.height < 2:
            continue
        ends = [
            by_value.sort(metric.column, descending=metric.maximise, maintain_order=True)
            .select(key, metric.column)
            .rows()
            for metric in goals.objectives
        ]
        lines.append([key, *map(effect_cell, ends)])
    if not lines:
        return None
    columns = [Column(title_of(metric), shrinks_to=20) for metric in goals.objectives]
    return Group(
        parts.statement("Each key", "its best value, and the least that its worst value costs"),
        Grid([Column("Key", style="cyan"), *columns], lines),
    )


def effect_cell(best_first: Sequence[tuple[Any, float]]) -> str:
    (best, good), (worst, bad) = best_first[0], best_first[-1]
    low, high = sorted((good, bad))
    if high <= low * 1.005 or not low:
        return "–"
    return f"{text.typed(best)} ({high / low:,.2f}× at {text.typed(worst)})"


def design_grid(
    lead: Sequence[Column],
    rows: Sequence[tuple[Sequence[str], Row]],
    metrics: Sequence[Metric],
    keys: Sequence[str],
) -> Grid:
    """Where the page is too narrow, the last keys follow in a table of their own."""
    columns = [
        *lead,
        Column("#", right=True, style="dim"),
        *(Column(title_of(metric), right=True) for metric in metrics),
        *(
            Column(key_title(key), right=True, style="cyan", shrinks_to=12, spare=at + 1)
            for at, key in enumerate(keys)
        ),
    ]
    cells = [
        [
            *labels,
            str(row["design"]),
            *(quantity(metric, row[metric.column]) for metric in metrics),
            *(text.typed(row[key]) for key in keys),
        ]
        for labels, row in rows
    ]
    return Grid(columns, cells, repeated=len(lead) + 1)


def pick_metrics(goals: Goals, keys: Sequence[str]) -> list[Metric]:
    """The figures that the picks are chosen by, and any other objective."""
    names = ("throughput", "energy_per_input") if "batch" in keys else ("latency", "energy")
    basis = [METRICS[name] for name in (*names, "area")]
    extra = [metric for metric in goals.objectives if metric.name not in ("latency", "energy")]
    extra += [METRICS["accuracy"]] * goals.is_scored
    return list(dict.fromkeys(basis + extra + [METRICS["power"]] * bool(goals.rate)))


def key_title(key: str) -> str:
    """Shorten a key as far as it stays clear: `rows`, `sram KiB`, `kv_reread GB/s`."""
    section, _, name = key.rpartition(".")
    for ending, unit in UNIT_ENDINGS.items():
        if name.endswith(ending):
            stem = name.removesuffix(ending)
            return f"{section if stem in PLAIN_QUANTITIES else stem} {unit}".strip()
    return name if section == "array" else key


def spread(count: int, most: int) -> list[int]:
    """Return at most `most` evenly spaced rows, with the first and the last."""
    return sorted({round(at * (count - 1) / (most - 1)) for at in range(most)})


def one(rows: pl.LazyFrame, value: pl.Expr) -> Any:
    return rows.select(value).collect(engine="streaming").item()
