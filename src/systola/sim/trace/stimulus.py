"""What is offered to the array's edges in each cycle. The array does the skewing."""

from dataclasses import dataclass

import numpy as np

from systola.dtypes import is_integer
from systola.program.elements import Matrix
from systola.sim.array.edges import NO_ROW
from systola.sim.trace.folding import Folding

SEED = 0
READABLE = (-3, -2, -1, 1, 2, 3, 4, 5)
"""Every type holds these. A zero among the operands is then always padding."""


@dataclass(frozen=True, slots=True, eq=False)
class Stimulus:
    """From `valid` on, each array has one line a cycle, named as in `sim.array.edges`."""

    folding: Folding
    a: Matrix
    b: Matrix
    first_tile: Matrix
    """The R × C weights that go into the shadow registers at LOAD_CYCLE. Zeros for `os`."""
    valid: Matrix
    """Whether `lefts` (and for `os`, `tops`) carries a vector."""
    lefts: Matrix
    tops: Matrix
    shadow_rows: Matrix
    swaps: Matrix


def readable_operands(folding: Folding) -> tuple[Matrix, Matrix]:
    """Return an A and a B that a person can multiply in their head, the same every time."""
    generator = np.random.default_rng(SEED)
    a = generator.choice(READABLE, (folding.m, folding.k))
    return a, generator.choice(READABLE, (folding.k, folding.n))


def stimulus_of(folding: Folding, a: Matrix, b: Matrix) -> Stimulus:
    """Expects operands from `as_operands`, of the folding's shape."""
    rows, cols, cycles, vectors = folding.rows, folding.cols, folding.cycles, folding.vectors
    number = np.int16 if is_integer(folding.config.activation_dtype) else np.float32
    left, top = {"ws": (a, b), "is": (b.T, a.T), "os": (a.T, b)}[folding.config.array.dataflow]
    first_tile = np.zeros((rows, cols), number)
    lefts, tops = np.zeros((cycles, rows), number), np.zeros((cycles, cols), number)
    valid, swaps = np.zeros(cycles, np.bool_), np.zeros(cycles, np.bool_)
    shadow_rows = np.full(cycles, NO_ROW)

    for index, (start, down, across) in enumerate(folding.folds()):
        end = start + vectors
        valid[start:end] = True
        lefts[start:end, : len(down)] = left[:, down]
        swaps[end - 1 if folding.sums_stay else start] = True
        if folding.sums_stay:
            tops[start:end, : len(across)] = top[:, across]
            shadow_rows[end : end + rows] = range(rows)
            continue
        tile = first_tile
        if index:
            tile = tops[start - rows : start]
            shadow_rows[start - rows : start] = range(rows)
        tile[: len(down), : len(across)] = top[np.ix_(down, across)]
    return Stimulus(folding, a, b, first_tile, valid, lefts, tops, shadow_rows, swaps)
