"""A sweep as a page: filter the designs, see the best of them, and copy the command for one."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

from systola.errors import printable
from systola.report import text
from systola.report.html.designs import held_designs, packed
from systola.report.html.measures import RESULTS, UNITS, Measure, key_of, kind_of, measure_of
from systola.report.html.page import Block, Page, Partial, Section, Table
from systola.report.html.sweep_charts import effect_charts, front_chart
from systola.report.view.commands import Sources
from systola.report.view.facts import Fact, fact, headed, unmodelled_facts
from systola.report.view.sweep import limit_text, premises
from systola.studies.sweep.evaluate import BATCH
from systola.studies.sweep.question import Answer, Question

MOST_REASONS = 16


def sweep_page(answer: Answer, sources: Sources | None = None) -> Page:
    """Without `sources`, the page has no commands to copy."""
    question, table = answer.question, answer.table
    goals = question.goals
    results = [x for x in RESULTS if x.column in table and table[x.column].count()]
    if BATCH not in question.space.keys and all(x.batch == 1 for x in question.study.workloads):
        results = [x for x in results if x.name != "energy_per_input" or x in goals.metrics]
    metrics = list(dict.fromkeys((*goals.objectives, *results)))
    working = (
        table.lazy()
        .filter(pl.col("error").is_null())
        .select("design", *question.space.keys, *(x.column for x in metrics), kind=kind_of(table))
        .drop_nulls([x.column for x in goals.objectives])
        .collect()
    )
    measures = [measure_of(metric, working) for metric in metrics]
    aims = measures[: len(goals.objectives)]
    limits = fact("Limits", ", ".join(map(limit_text, goals.constraints)) or "none")
    asked = [f"{x.label}: {x.plain}" for x in (*premises(question, sources), limits)]
    sections = [
        Section("What was asked", asked),
        *(_exploration(working, measures, question, sources) if len(working) else ()),
        Section("Designs that cannot work", _failures(table)),
        Section("Notes", answer.caveats.notes),
    ]
    return Page(
        printable(f"Sweep of {question.name} on {question.study.config.name}"),
        [f"the front is taken over {', '.join(x.name for x in goals.objectives)}"],
        _figures(table, working, aims) + unmodelled_facts(answer.caveats.unmodelled),
        [section for section in sections if section.blocks],
    )


def _exploration(
    working: pl.DataFrame, measures: Sequence[Measure], question: Question, sources: Sources | None
) -> list[Section]:
    aims = measures[: len(question.goals.objectives)]
    keys = [key_of(working[key]) for key in question.space.keys]
    held = held_designs(working, measures, keys)
    first, *others = (front_chart(held, pair, aims) for pair in combinations(aims, 2))
    designs = packed(held, measures, keys, question, sources)
    filters: list[Block] = [Partial("filters.html", designs)]
    if len(held) < len(working):
        filters.append(
            f"This page holds {len(held):,} of the {len(working):,} designs: the fronts, the best "
            "in each result for any choice of two keys, and a sample. --out writes all."
        )
    ranking: list[Block] = [Partial("ranking.html", designs)]
    if sources and question.study.weights != (1,):
        ranking.append(
            "A command runs each workload once. The time and energy here are the sums of theirs, "
            "each times its weight."
        )
    clicking = "; click it to copy its command" if sources else ""
    return [
        Section(
            "The front",
            [first.properties(height=440)],
            f"point at a design for its figures{clicking}",
            8,
        ),
        Section("Filters", filters, span=4),
        Section("Picks", [Partial("picks.html", None)], "among the designs that pass the filters"),
        Section("Ranking", ranking),
        Section("The front from the other sides", others),
        Section(
            "The effect of each key",
            effect_charts(working, keys, aims),
            "the geometric mean of the working designs with each value, against that of all",
        ),
    ]


def _failures(table: pl.DataFrame) -> list[Block]:
    reasons = table["error"].drop_nulls().value_counts().sort("count", "error", descending=True)
    rows = [[reason, f"{count:,}"] for reason, count in reasons.head(MOST_REASONS).rows()]
    if rest := reasons["count"][MOST_REASONS:].sum():
        rows.append(["other reasons", f"{rest:,}"])
    return [Table(headed("Reason", "Designs"), rows)] if rows else []


def _figures(table: pl.DataFrame, working: pl.DataFrame, aims: Sequence[Measure]) -> list[Fact]:
    front, failed = working.filter(kind=0), table["error"].count()
    outside = len(working.filter(kind=3))
    figures = [
        fact(
            "Designs",
            f"{len(table):,}",
            f"{failed:,} cannot work" if failed else "",
            f"{outside:,} are over a limit or their DRAM" if outside else "",
        ),
        fact("On the front", f"{len(front):,}", "no other design beats these"),
    ]
    for aim in aims if len(front) else ():
        values = front[aim.column].sort(descending=aim.metric.maximise)
        factor, units = UNITS.get(aim.metric.unit, (1, (aim.unit,)))
        best, worst = (text.scaled(values[end] * factor, units) for end in (0, -1))
        figures.append(fact(f"Best {aim.name.lower()}", best, f"the front reaches to {worst}"))
    return figures
