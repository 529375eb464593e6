"""What a sweep is asked, and its answer with all that a reader must know to trust it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import polars as pl

from systola.config import NPUConfig
from systola.config.technology import load_technology, portable
from systola.errors import SystolaError, quote
from systola.model.estimate import Caveats, caveats_of, subject_of
from systola.model.levels.analytical import bus_notes
from systola.model.results import Level, Objective
from systola.outputs import digest_of
from systola.studies.sweep.evaluate import BATCH, Study
from systola.studies.sweep.front import dtype_keys
from systola.studies.sweep.goals import Goals
from systola.studies.sweep.space import MAX_DESIGNS, NODE, Space
from systola.workload.layers import OpCount, Workload
from systola.workload.sizes import check_size

if TYPE_CHECKING:
    from systola.studies.sweep.accuracy import Scorer

Workloads = Workload | Mapping[Workload, float] | Iterable[Workload | tuple[Workload, float]]

MAX_WEIGHT = 1e12


class Trial(NamedTuple):
    """What accuracy is measured on, as `NPU.infer` takes it."""

    inputs: object = None
    labels: object = None
    until: str | None = None

    def scorer(self, workloads: tuple[Workload, ...]) -> "Scorer | None":
        if all(x is None for x in self):
            return None
        if self.inputs is None or self.labels is None or len(workloads) > 1:
            raise SystolaError(
                "a sweep measures accuracy on one trained model; give it both --input and --labels"
            )
        from systola.studies.sweep.accuracy import Scorer

        return Scorer(workloads[0], *self)


NO_TRIAL = Trial()


NOTED_KEYS = ("array.sparsity", "array.weight_group", "array.load_rows", "array.dataflow")
NOTED_KINDS = 256


@dataclass(frozen=True)
class Question:
    study: Study
    space: Space
    goals: Goals
    search: dict[str, int] | None = None
    """The budget and the seed, if only some of the designs are tried."""
    scorer: "Scorer | None" = None

    @classmethod
    def of(
        cls,
        given: Workloads,
        config: NPUConfig,
        space: Space,
        goals: Goals,
        level: Level,
        objective: Objective,
        budget: int | None = None,
        seed: int = 0,
        trial: Trial = NO_TRIAL,
    ) -> Self:
        workloads, weights = _weighted(given)
        if scorer := trial.scorer(workloads):
            workloads = (scorer.workload,)
        if BATCH in space.keys and (fixed := [w for w in workloads if w.batch > 1]):
            raise SystolaError(
                f"{fixed[0].name} has a batch of {fixed[0].batch}, and this sweep varies the "
                "batch; leave one out"
            )
        goals = goals.for_workloads(workloads, weights, is_scored=scorer is not None)
        study = Study(workloads, weights, config, level, objective, goals.rate)
        return cls(study, space, goals, _search(space, budget, seed), scorer)

    @property
    def designs(self) -> int:
        return self.search["budget"] if self.search else self.space.size

    @property
    def name(self) -> str:
        return " + ".join(workload.name for workload in self.study.workloads)

    @cached_property
    def vary(self) -> dict[str, tuple[Any, ...]]:
        return dict(zip(self.space.keys, self.space.values, strict=True))

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.vary.get(NODE, (self.study.config.technology.node,))

    @property
    def subject(self) -> object:
        """The workloads and the designs. Other goals are only another view of the same rows."""
        study, tables = self.study, [load_technology(node) for node in self.nodes]
        about = subject_of(study.workloads, [study.config])
        return about, study.weights, self.vary, tables, self.search, *self._trial.values()

    @property
    def inputs(self) -> dict[str, Any]:
        """For the result file. Digests stand for what a file held, since it may change."""
        study = self.study
        return {
            "workloads": [
                {"name": x.name, "weight": weight, "batch": x.batch, "sha256": digest_of(x)}
                for x, weight in zip(study.workloads, study.weights, strict=True)
            ],
            "npu": study.config.given(),
            "technology": {portable(node): digest_of(load_technology(node)) for node in self.nodes},
            "vary": self.vary | {NODE: [*map(portable, self.nodes)]}
            if NODE in self.vary
            else self.vary,
            "level": study.level,
            "objective": study.objective,
            "goals": self.goals.as_dict(),
            "search": self.search,
            **self._trial,
        }

    @property
    def _trial(self) -> dict[str, object]:
        return {"accuracy": self.scorer.about} if self.scorer else {}

    def scored(self, piece: pl.DataFrame) -> pl.DataFrame:
        if not self.scorer:
            return piece
        return self.scorer.scored(piece, self.space.keys, self.study.config, self.study.objective)

    def answered(self, table: pl.DataFrame) -> "Answer":
        # An eager filter would first copy the whole table into one piece.
        fronts = table.lazy().filter(pl.any_horizontal(pl.selectors.ends_with("pareto")))
        caveats = self._caveats(fronts.collect(engine="streaming"))
        if NODE in self.vary:
            table = table.with_columns(pl.col(NODE).replace({x: portable(x) for x in self.nodes}))
        if caveats.unmodelled:
            missing = ", ".join(f"{entry.count} × {entry.op}" for entry in caveats.unmodelled)
            table = table.with_columns(unmodelled=pl.lit(missing))
        return Answer(self, table, caveats)

    def _caveats(self, table: pl.DataFrame) -> Caveats:
        """Some notes depend on the number formats, so each kind on a front is asked."""
        study, designs, dtypes = self.study, [], dtype_keys(self.space.keys)
        if keys := [*dtypes, *(key for key in self.space.keys if key in NOTED_KEYS)]:
            front = table.filter("dtype_pareto" if dtypes else "pareto")
            for kind in front[keys].unique(maintain_order=True).head(NOTED_KINDS).to_dicts():
                with suppress(SystolaError):
                    designs.append(study.config.replace(kind))
        unmodelled: Counter[str] = Counter()
        notes = dict.fromkeys(study.config.notes)
        for workload in study.workloads:
            found = [caveats_of(x, workload, study.level) for x in designs or [study.config]]
            unmodelled.update({entry.op: entry.count for entry in found[0].unmodelled})
            whose = f"{workload.name}: " * (len(study.workloads) > 1)
            notes |= {
                whose + note if note in workload.notes else note: None
                for each in found
                for note in each.notes
            }
        with suppress(SystolaError):
            notes |= dict.fromkeys(self._bus_notes(table))
        return Caveats(tuple(OpCount(*entry) for entry in unmodelled.items()), tuple(notes))

    def _bus_notes(self, table: pl.DataFrame) -> list[str]:
        fastest = table.filter("pareto").bottom_k(1, by="latency_s").to_dicts()
        if not fastest or self.study.level in ("roofline", "textbook"):
            return []
        [row] = fastest
        point = self.space.point(row["design"])
        design = self.study.config.replace({x: point[x] for x in point if x != BATCH})
        moving_s = (row["dram_read_bytes"] + row["dram_write_bytes"]) / design.bus_gb_s / 1e9
        moving_s /= design.system.chips
        notes = bus_notes(design, moving_s / row["latency_s"])
        return [f"Design {row['design']}, the fastest: {note}" for note in notes]


@dataclass(frozen=True)
class Answer:
    question: Question
    table: pl.DataFrame
    """With its front marked."""
    caveats: Caveats


def _search(space: Space, budget: int | None, seed: int) -> dict[str, int] | None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise SystolaError(f"the seed is {quote(seed)}; give a whole number from 0 to 2^32 − 1")
    if budget is None:
        space.check_listable()
        return None
    designs = min(check_size(budget, "the budget"), space.size)
    if designs > MAX_DESIGNS:
        raise SystolaError(f"the budget is {budget:,}; give --budget at most {MAX_DESIGNS:,}")
    return {"budget": designs, "seed": int(seed)} if designs < space.size else None


def _weighted(given: Workloads) -> tuple[tuple[Workload, ...], tuple[float, ...]]:
    entries: Any = given.items() if isinstance(given, Mapping) else given
    entries = entries if isinstance(entries, Iterable) else [entries]
    pairs = [each if isinstance(each, tuple | list) else (each, 1) for each in entries]
    if not pairs or not all(len(pair) == 2 and isinstance(pair[0], Workload) for pair in pairs):
        raise SystolaError(
            "a sweep needs a workload from load_workload, or (workload, weight) pairs"
        )
    for workload, weight in pairs:
        if not isinstance(weight, Real) or not 1 / MAX_WEIGHT <= float(weight) <= MAX_WEIGHT:
            raise SystolaError(
                f"the weight of {workload.name} is {quote(weight)}; give a number from "
                f"{1 / MAX_WEIGHT:g} to {MAX_WEIGHT:g}"
            )
    return tuple(pair[0] for pair in pairs), tuple(float(pair[1]) for pair in pairs)
