"""The designs of a sweep, packed for the script that filters, ranks and picks them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from systola.report.html.measures import KINDS, Key, Measure
from systola.report.html.templates import compressed
from systola.report.view.commands import Sources, base_commands, key_option
from systola.studies.sweep.front import dtype_keys, pick_rules
from systola.studies.sweep.question import Question

MOST_HELD = 200_000
"""A page holds every design up to this many, so that any filter finds its best."""
MOST_EXACT = 20_000
"""Of more designs, a page keeps seven digits of each figure."""
SAMPLED_DESIGNS = 4000
"""Of those on no front, after filtering. More would only darken the cloud and slow the charts."""
ALWAYS_SHOWN = ("latency", "energy", "area", "power", "accuracy")


def held_designs(
    working: pl.DataFrame, measures: Sequence[Measure], keys: Sequence[Key]
) -> pl.DataFrame:
    """Of too many, keep the fronts, each result's best for each pair of bands, and a sample."""
    if len(working) <= MOST_HELD:
        return working
    allowed = working.filter(pl.col("kind") < KINDS.index("over a limit"))
    allowed = allowed.with_columns(key.band().alias(key.name) for key in keys)
    bests = [
        pl.col("design")
        .get((pl.col(x.column) * (-1 if x.metric.maximise else 1)).arg_min())
        .alias(x.column)
        for x in measures
    ]
    kept = working["design"].sample(MOST_HELD // 2, seed=0)
    for pair in {frozenset((a.name, b.name)) for a in keys for b in keys}:
        found = allowed.group_by(pair).agg(bests).drop(pair)
        kept = pl.concat([kept, *found])
    return working.filter((pl.col("kind") <= 1) | pl.col("design").is_in(kept.to_list()))


def packed(
    held: pl.DataFrame,
    measures: Sequence[Measure],
    keys: Sequence[Key],
    question: Question,
    sources: Sources | None,
) -> dict[str, Any]:
    """Pack by columns: as JSON rows, the designs would take ten times the room."""
    goals, names = question.goals, question.space.keys
    precision = pl.Float64 if len(held) <= MOST_EXACT else pl.Float32
    columns = held.select(
        pl.col("design").cast(pl.Float64),
        pl.col("kind").cast(pl.Int8),
        *(key.codes().cast(pl.Int32).alias(f"key{i}") for i, key in enumerate(keys)),
        *((pl.col(x.column) * x.factor).cast(precision) for x in measures),
    )
    return {
        "kinds": KINDS,
        "sampled": SAMPLED_DESIGNS,
        "objectives": [metric.column for metric in goals.objectives],
        "results": [
            {
                "column": x.column,
                "title": x.title,
                "sign": -1 if x.metric.maximise else 1,
                "isSpeed": x.metric.is_speed,
                "isShown": x.metric in goals.metrics or x.metric.name in ALWAYS_SHOWN,
            }
            for x in measures
        ],
        "keys": [
            {
                "name": key.name,
                "labels": key.labels,
                "bandOf": key.band_of,
                "bands": key.bands,
                "isDtype": key.name in dtype_keys(names),
                "options": [key_option(key.name, value) for value in key.values],
            }
            for key in keys
        ],
        "rules": {
            case: [asdict(rule) for rule in pick_rules(goals, names, limits_speed=limits_speed)]
            for case, limits_speed in (("asked", goals.limits_speed), ("speedLimited", True))
        },
        "commands": base_commands(question, sources) if sources else [],
        "columns": {
            x.name: {"type": f"{x.dtype}Array", "bytes": compressed(x.to_numpy().tobytes())}
            for x in columns
        },
    }
