"""Compiled loops that read memory in just the order written."""

import numpy as np
from numpy.typing import NDArray

from systola.kernels.caching import jit


@jit
def chase(links: NDArray[np.uint32], at: NDArray[np.uint32], loads: int) -> None:
    """Each load gives the next one's address. `at` keeps the place from call to call."""
    place = at[0]
    for _ in range(loads):
        place = links[place]
    at[0] = place


@jit
def row_sums(matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    """Given a transposed view, this strides down the columns."""
    sums = np.empty(matrix.shape[0])
    for row in range(matrix.shape[0]):
        total = 0.0
        for column in range(matrix.shape[1]):
            total += matrix[row, column]
        sums[row] = total
    return sums
