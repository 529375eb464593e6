"""The PEs of one or more arrays, and one clock of them.

Nothing is shifted: values that move right or down stay where they are in a long buffer, and the
origin of the window that is the array moves the other way. A clock is then one flat loop.
"""

from typing import Any, NamedTuple

import numpy as np

from systola.dtypes import BITS, Dtype, is_integer
from systola.sim.adder import FLOAT32, NARROW_FLOAT, Adder, add_into, adder_of, rounded
from systola.sim.operands import Matrix

INPUTS, WEIGHTS, SUMS, OVERFLOWED = range(4)
"""The columns of `Grid.marks`: three windows' origins, and the sticky flag."""


class Datapath(NamedTuple):
    """The NumPy types that stand for a design's numbers."""

    operand_type: type[Any]
    sum_type: type[Any]
    adder: Adder
    checked: bool
    """Whether a PE's sum needs to be brought into range."""

    @property
    def variant(self) -> str:
        return f"{self.operand_type.__name__}_{self.sum_type.__name__}"


def datapath_of(
    a_dtype: Dtype, b_dtype: Dtype, acc_dtype: Dtype, *, saturate: bool, largest_sum: float
) -> Datapath:
    """Choose the narrowest types, given a bound on the size of every sum (which may be inf)."""
    adder = adder_of(acc_dtype, saturate=saturate)
    if not is_integer(acc_dtype):
        narrow = adder.kind != FLOAT32
        return Datapath(np.float32, np.float64 if narrow else np.float32, adder, narrow)
    checked = largest_sum > adder.high
    if not checked and largest_sum < 2**31 and max(BITS[a_dtype], BITS[b_dtype]) <= 8:
        return Datapath(np.int8, np.int32, adder, checked)
    return Datapath(np.int16, np.int64, adder, checked)


class Grid(NamedTuple):
    """Each buffer has a row for each array. In a window, PE (r, c) is at r·cols + c."""

    rows: int
    cols: int
    sums_stay: bool
    """For `os`, where weights move down. Otherwise weights stay and sums move down."""
    checked: bool
    adder: Adder
    inputs: Matrix
    weights: Matrix
    sums: Matrix
    shadows: Matrix
    marks: Matrix


def new_grid(rows: int, cols: int, datapath: Datapath, *, sums_stay: bool, arrays: int = 1) -> Grid:
    pes = rows * cols
    moving = 2 * pes + 16 * cols
    return Grid(
        rows,
        cols,
        sums_stay,
        datapath.checked,
        datapath.adder,
        inputs=np.zeros((arrays, 2 * pes + 256), datapath.operand_type),
        weights=np.zeros((arrays, moving if sums_stay else pes), datapath.operand_type),
        sums=np.zeros((arrays, pes if sums_stay else moving), datapath.sum_type),
        shadows=np.zeros((arrays, pes), datapath.sum_type),
        marks=np.zeros((arrays, 4), np.int64),
    )


def window(grid: Grid, unit: int, which: int) -> slice:
    origin = grid.marks[unit, which]
    return slice(origin, origin + grid.rows * grid.cols)


def _move(grid: Grid, buffer: Matrix, unit: int, which: int, places: int) -> None:
    """Move every value on by `places`. A window at the buffer's start is first copied to its end."""
    if grid.marks[unit, which] < places:
        old = buffer[unit, window(grid, unit, which)]
        grid.marks[unit, which] = buffer.shape[1] - len(old)
        new = buffer[unit, window(grid, unit, which)]
        for index in range(len(old)):
            new[index] = old[index]
    grid.marks[unit, which] -= places


def multiply_and_add(grid: Grid, unit: int) -> None:
    """The first half of a clock: each PE adds its product to its own sum, or to that from above."""
    if not grid.sums_stay:
        _move(grid, grid.sums, unit, SUMS, grid.cols)
    sums = grid.sums[unit, window(grid, unit, SUMS)]
    inputs = grid.inputs[unit, window(grid, unit, INPUTS)]
    weights = grid.weights[unit, window(grid, unit, WEIGHTS)]
    for column in range(0 if grid.sums_stay else grid.cols):
        sums[column] = 0
    wide, adder = sums.dtype.type, grid.adder
    if not grid.checked:
        for pe in range(len(sums)):
            sums[pe] += wide(inputs[pe]) * weights[pe]
    elif adder.kind == NARROW_FLOAT:
        for pe in range(len(sums)):
            sums[pe] = rounded(sums[pe] + wide(inputs[pe]) * weights[pe], adder)
    else:
        # Two loops, so that the usual one has no branch and vectorises.
        outside = False
        for pe in range(len(sums)):
            total = sums[pe] + wide(inputs[pe]) * weights[pe]
            outside |= (total < adder.low) | (total > adder.high)
            sums[pe] = total
        if outside:
            grid.marks[unit, OVERFLOWED] = 1
            for pe in range(len(sums)):
                add_into(sums, pe, wide(0), adder)


def latch(grid: Grid, unit: int, left: Matrix, top: Matrix) -> None:
    """The second half: inputs move right and `left` enters. For `os`, so do weights and `top`."""
    _move(grid, grid.inputs, unit, INPUTS, 1)
    inputs = grid.inputs[unit, window(grid, unit, INPUTS)]
    for row in range(grid.rows):
        inputs[np.uint64(row * grid.cols)] = left[row]
    if grid.sums_stay:
        _move(grid, grid.weights, unit, WEIGHTS, grid.cols)
        weights = grid.weights[unit, window(grid, unit, WEIGHTS)]
        for column in range(grid.cols):
            weights[column] = top[column]


def read_bottom_row(grid: Grid, unit: int, out: Matrix) -> None:
    row = grid.sums[unit, grid.marks[unit, SUMS] + (grid.rows - 1) * grid.cols :]
    for column in range(grid.cols):
        out[column] = row[column]


def swap_diagonal(grid: Grid, unit: int, diagonal: int) -> None:
    """Start a new fold in the PEs with r + c = diagonal, by way of their shadow registers."""
    for row in range(max(0, diagonal - grid.cols + 1), min(grid.rows, diagonal + 1)):
        pe = np.uint64(row * grid.cols + diagonal - row)
        if grid.sums_stay:
            grid.shadows[unit, pe] = grid.sums[unit, pe]
            grid.sums[unit, pe] = 0
        else:
            grid.weights[unit, pe] = grid.shadows[unit, pe]


def stream(grid: Grid, lefts: Matrix, tops: Matrix, bottoms: Matrix) -> None:
    """Clock the first array once for each row of `lefts`, and keep each bottom row of sums."""
    for step in range(len(lefts)):
        multiply_and_add(grid, 0)
        read_bottom_row(grid, 0, bottoms[step])
        latch(grid, 0, lefts[step], tops[step if grid.sums_stay else 0])
