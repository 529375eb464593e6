"""`sweep`: a table of many designs, with their Pareto front."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import polars as pl

from systola.config import NPUConfig
from systola.config.records import quote
from systola.config.technology import load_technology
from systola.errors import SystolaError
from systola.explore.evaluate import Study, pays_to_compile
from systola.explore.front import mark_front
from systola.explore.goals import Goals, default_objectives
from systola.explore.runner import Runner, open_runner
from systola.explore.space import DESIGN, MAX_DESIGNS, Space
from systola.explore.store import Folder, Memory
from systola.model.results import Level, Objective
from systola.workload.layers import Workload
from systola.workload.sizes import check_size

Workloads = Workload | Mapping[Workload, float] | Iterable[Workload | tuple[Workload, float]]
Progress = Callable[[str, float], None]

PIECES = 128
"""How many a sweep is cut into, within the sizes below: enough to share out and to resume from."""
MIN_INTERPRETED_PIECE = 8
MIN_COMPILED_PIECE = 256
MAX_PIECE = 4096
MAX_WEIGHT = 1e12


def sweep(
    workload: Workloads,
    config: NPUConfig,
    vary: Mapping[str, object],
    *,
    level: Level = "analytical",
    objective: Objective = "latency",
    objectives: str | Sequence[str] | None = None,
    constraints: str | Sequence[str] | Mapping[str, object] | None = None,
    budget: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> pl.DataFrame:
    """Return a row for each combination of `vary`'s values on `config`, or for `budget` of them.

    `objective` is what each design's mappings minimise; the front is taken over `objectives`,
    among the designs that meet `constraints`. With `out`, the same call resumes if interrupted.
    """
    if not isinstance(config, NPUConfig) or not isinstance(vary, Mapping):
        raise SystolaError("sweep takes a workload, an NPUConfig, and a dict of keys and values")
    space = Space.of(vary)
    goals = Goals.of(
        default_objectives(space.keys) if objectives is None else objectives, constraints
    )
    study = Study(*_weighted(workload), config, level, objective)
    if "batch" in space.keys and (fixed := [w for w in study.workloads if w.batch > 1]):
        raise SystolaError(
            f"{fixed[0].name} has a batch of {fixed[0].batch}, and this sweep varies the batch; "
            "leave one out"
        )
    goals.check(study.workloads)
    designs = _designs(space, budget)
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise SystolaError(f"the seed is {quote(seed)}; give a whole number from 0 to 2^32 − 1")
    if workers is not None:
        workers = check_size(workers, "the number of workers")
        if scheduler is not None:
            raise SystolaError("--workers is for this computer, not --scheduler; leave one out")
    searching, compiled = designs < space.size, pays_to_compile(study, designs)
    store: Folder | Memory = Memory()
    if out is not None:
        plan = {"budget": designs, "seed": int(seed)} if searching else None
        inputs = _inputs(study, space) | {"goals": goals.as_dict(), "search": plan}
        store = Folder(Path(out), inputs, overwrite=overwrite)
    report = progress or (lambda doing, done: None)

    report("compiling" if compiled else "starting", 0)
    with open_runner(
        study, designs, compiled=compiled, workers=workers, scheduler=scheduler
    ) as runner:
        least = MIN_COMPILED_PIECE if compiled else MIN_INTERPRETED_PIECE
        pieces = _Pieces(space, store, runner, least, designs, report)
        if searching:
            from systola.explore.search import search

            search(space, goals, designs, int(seed), lambda at: pieces.evaluate(at).collect())
            rows = store.scan(range(pieces.count)).sort(DESIGN)
        else:
            rows = pieces.evaluate(range(designs))
    report("finding the front", 1)
    table = mark_front(rows, goals, space.keys).collect(engine="streaming")
    store.finish(table)
    return table


class _Pieces:
    """Numbers pieces in the order asked for, which the inputs alone decide, so a rerun agrees."""

    def __init__(
        self,
        space: Space,
        store: Folder | Memory,
        runner: Runner,
        least: int,
        designs: int,
        progress: Progress,
    ) -> None:
        self._space, self._store, self._runner, self._least = space, store, runner, least
        self._designs, self._progress = designs, progress
        self.count = self._done = 0

    def evaluate(self, indices: Sequence[int]) -> pl.LazyFrame:
        size = min(max(len(indices) // PIECES, self._least), MAX_PIECE)
        starts = range(0, len(indices), size)
        numbers = range(self.count, self.count + len(starts))
        self.count = numbers.stop
        awaited: deque[int] = deque()

        def missing() -> Iterator[pl.DataFrame]:
            for number, start in zip(numbers, starts, strict=True):
                piece = self._space.frame(indices[start : start + size])
                if self._store.has(number, piece[DESIGN]):
                    self._advance(len(piece))
                else:
                    awaited.append(number)
                    yield piece

        for piece in self._runner(missing()):
            self._store.add(awaited.popleft(), piece)
            self._advance(len(piece))
        return self._store.scan(numbers)

    def _advance(self, designs: int) -> None:
        self._done += designs
        self._progress(f"{self._done:,} of {self._designs:,}", self._done / self._designs)


def _designs(space: Space, budget: int | None) -> int:
    if budget is None:
        space.check_listable()
        return space.size
    designs = min(check_size(budget, "the budget"), space.size)
    if designs > MAX_DESIGNS:
        raise SystolaError(f"the budget is {budget:,}; give --budget at most {MAX_DESIGNS:,}")
    return designs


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


def _inputs(study: Study, space: Space) -> dict[str, Any]:
    """Digests stand for what a file held, since it may change under the same name."""

    def digest(content: object) -> str:
        return sha256(repr(content).encode()).hexdigest()

    vary = dict(zip(space.keys, space.values, strict=True))
    nodes = vary.get("technology.node", [study.config.technology.node])
    return {
        "workloads": [
            {"name": each.name, "weight": weight, "batch": each.batch, "sha256": digest(each)}
            for each, weight in zip(study.workloads, study.weights, strict=True)
        ],
        "npu": study.config.model_dump(),
        "technology": {node: digest(load_technology(node)) for node in nodes},
        "vary": vary,
        "level": study.level,
        "objective": study.objective,
    }
