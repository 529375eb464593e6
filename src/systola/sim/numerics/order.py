"""Adding products one at a time, in the hardware's order, for many outputs at once."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from systola.program.elements import Matrix

Add = Callable[[Matrix, Matrix], None]
"""Adds its second argument to its first, in place."""

WALK_OUTPUTS = 2**15
"""Outputs summed together: enough to hide the cost of a NumPy call, few enough to stay in cache."""


def spans(length: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def blocks(m: int, n: int, outputs: int) -> Iterator[tuple[slice, slice]]:
    """Cut an m × n result into blocks of at most `outputs` elements."""
    rows = min(m, max(outputs // n, 64))
    return product(spans(m, rows), spans(n, outputs // rows))


def peak(matrix: Matrix) -> Any:
    """Return the largest magnitude as a Python number, which cannot overflow."""
    return max(-matrix.min().item(), matrix.max().item())


def ordered_sum(term: Callable[[int], Matrix], count: int, chain: int, add: Add) -> Matrix:
    """Sum term(0) to term(count − 1) in pieces of `chain`, and then sum the pieces."""
    total = np.zeros_like(term(0))
    for span in spans(count, chain):
        piece = np.zeros_like(total)
        for k in range(span.start, span.stop):
            add(piece, term(k))
        add(total, piece)
    return total


def ordered_product(a: Matrix, b: Matrix, chain: int, add: Add, work_type: type[Any]) -> Matrix:
    """Return A·B in order. Products are formed in `work_type`."""
    columns, rows = a.T.astype(work_type, order="C"), b.astype(work_type, order="C")
    return ordered_sum(lambda k: columns[k, :, None] * rows[k], len(rows), chain, add)
