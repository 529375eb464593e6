"""`sweep`: a table of many designs, with their Pareto front."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from systola.config import NPUConfig
from systola.errors import SystolaError, as_path, expect
from systola.model.results import Level, Objective, Progress
from systola.outputs import Outputs, check_place, exclusive
from systola.studies.sweep.evaluate import is_worth_compiling
from systola.studies.sweep.front import mark_front
from systola.studies.sweep.goals import Goals, default_objectives
from systola.studies.sweep.question import Answer, Question, Trial, Workloads
from systola.studies.sweep.runner import Runner, open_runner
from systola.studies.sweep.space import DESIGN, Space
from systola.studies.sweep.store import Folder, Memory, sidecar_of
from systola.table_files import SUFFIXES
from systola.workload.sizes import check_size

PIECES = 128
"""How many a sweep is cut into, within the sizes below: enough to share out and to resume from."""
MIN_INTERPRETED_PIECE = 8
MIN_COMPILED_PIECE = 256
MAX_PIECE = 4096


def sweep(
    workload: Workloads,
    config: NPUConfig,
    vary: Mapping[str, object],
    *,
    level: Level = "analytical",
    objective: Objective = "latency",
    objectives: str | Sequence[str] | None = None,
    constraints: str | Sequence[str] | Mapping[str, object] | None = None,
    rate: float | None = None,
    inputs: object = None,
    labels: object = None,
    until: str | None = None,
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
    among the designs that meet `constraints` and keep up with `rate`, in inputs a second. With
    `out`, the same call resumes if interrupted. `inputs` and `labels`, as `NPU.infer` takes them,
    add each design's `accuracy`.
    """
    if not isinstance(config, NPUConfig) or not isinstance(vary, Mapping):
        raise SystolaError("sweep takes a workload, an NPUConfig, and a dict of keys and values")
    space = Space.of(vary)
    usual = default_objectives(space.keys, is_scored=labels is not None)
    goals = Goals.of(usual if objectives is None else objectives, constraints, rate)
    trial = Trial(inputs, labels, until)
    return answer(
        Question.of(workload, config, space, goals, level, objective, budget, seed, trial),
        out=None if out is None else as_path(out, "out"),
        scheduler=scheduler,
        workers=workers,
        progress=progress,
        overwrite=overwrite,
    ).table


def answer(
    question: Question,
    *,
    out: Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
) -> Answer:
    study, space, goals = question.study, question.space, question.goals
    designs, compiled = question.designs, is_worth_compiling(study, question.designs)
    expect(scheduler or "", str, "an address", "give the scheduler as in tcp://host:8786")
    if workers is not None:
        workers = check_size(workers, "the number of workers")
        if scheduler is not None:
            raise SystolaError("--workers is for this computer, not --scheduler; leave one out")
    expect(progress or print, Callable, "a function", "progress is told what is going on")
    report = progress or (lambda doing, done: None)
    with ExitStack() as stack:
        store: Folder | Memory = Memory()
        if out is not None:
            check_place("--out", out, SUFFIXES, question.nodes)
            stack.enter_context(exclusive(out))
            outputs = Outputs(question.subject, [out, sidecar_of(out)], force=overwrite)
            store = Folder(out, question.inputs, outputs, force=overwrite)
        report("compiling" if compiled else "starting", 0)
        with open_runner(
            study, designs, question.nodes, compiled=compiled, workers=workers, scheduler=scheduler
        ) as runner:
            least = MIN_COMPILED_PIECE if compiled else MIN_INTERPRETED_PIECE
            pieces = _Pieces(
                space, store, lambda x: map(question.scored, runner(x)), least, designs, report
            )
            if question.search:
                from systola.studies.sweep.search import search

                seed = question.search["seed"]
                search(
                    space,
                    goals,
                    designs,
                    seed,
                    lambda at: store.scan(pieces.evaluate(at)).collect(),
                )
            else:
                pieces.evaluate(space.listed(pieces.size_for(designs)))
        report("finding the front", 1)
        rows = mark_front(store.scan(range(pieces.count)), goals, space.keys)
        found = question.answered(_by_design(rows.collect(engine="streaming")))
        store.finish(found.table, found.caveats)
    return found


def _by_design(table: pl.DataFrame) -> pl.DataFrame:
    """Sort a column at a time, so that there are never two copies of the table."""
    if table[DESIGN].is_sorted():
        return table
    order = table[DESIGN].arg_sort()
    return pl.DataFrame([table.drop_in_place(name).gather(order) for name in table.columns])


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

    def size_for(self, designs: int) -> int:
        return min(max(designs // PIECES, self._least), MAX_PIECE)

    def evaluate(self, indices: Sequence[int] | pl.Series) -> range:
        """Return the numbers of the pieces in which the store now has these designs."""
        size = self.size_for(len(indices))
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
        return numbers

    def _advance(self, designs: int) -> None:
        self._done += designs
        self._progress(f"{self._done:,} of {self._designs:,}", self._done / self._designs)
