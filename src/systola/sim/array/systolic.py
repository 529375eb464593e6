"""A bare array of PEs that its user feeds and clocks."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from systola.config import NPUConfig
from systola.config.sections import Dataflow, Overflow
from systola.dtypes import BITS, Dtype, OperandDtype, is_integer
from systola.errors import SystolaError
from systola.kernels import Kernel
from systola.program.elements import Matrix, standard_type
from systola.sim.array.float_types import fits_int8, float_type_of
from systola.sim.array.grid import INPUTS, OVERFLOWED, SUMS, WEIGHTS, Grid, new_grid, stream, window
from systola.sim.numerics.datapath import design_datapath
from systola.sim.numerics.mac import add_rows
from systola.sim.numerics.operands import MAX_ELEMENTS, as_operand, as_operands, as_row
from systola.sim.numerics.order import peak, spans

INTERPRETED_S_PER_PE = 1e-6
INTERPRETED_S_PER_STEP = 1e-5
BURST_STEPS = 2**14
"""Clocks between two looks at how near the sums of `os` are to the end of their range."""

_STREAM = Kernel(stream, allocates=False)


class SystolicArray:
    """The arguments are the keys of an NPU file's [array], with the same defaults.

    `is` is `ws` on the transposed product: the PEs hold A, and B enters from the left.
    Given no type at all, it is int8 until it meets floats, and then takes their type.
    """

    def __init__(
        self,
        rows: int = 16,
        cols: int | None = None,
        dataflow: Dataflow = "ws",
        dtype: OperandDtype | None = None,
        *,
        weight_dtype: OperandDtype | None = None,
        acc_dtype: Dtype | None = None,
        overflow: Overflow = "saturate",
    ) -> None:
        self._untyped = dtype is None and weight_dtype is None and acc_dtype is None
        self._keys = {
            "rows": rows,
            "cols": rows if cols is None else cols,
            "dataflow": dataflow,
            "weight_dtype": weight_dtype,
            "acc_dtype": acc_dtype,
            "overflow": overflow,
        }
        self._configure("int8" if dtype is None else dtype)
        self.reset()

    def _configure(self, dtype: Dtype) -> None:
        self.config = config = NPUConfig.load({"array": self._keys | {"dtype": dtype}})
        array, dtypes = config.array, (config.activation_dtype, config.weight_dtype)
        self.rows, self.cols, self.dataflow = array.rows, array.cols, array.dataflow
        self._left_dtype: Dtype
        self._top_dtype: Dtype
        self._left_dtype, self._top_dtype = dtypes[::-1] if self.dataflow == "is" else dtypes
        self._largest_product = 1 << sum(BITS[operand] - 1 for operand in dtypes)

    def _adopt(self, *operands: ArrayLike | None) -> None:
        """Turn to a float type that holds these operands too, and keep what the registers hold."""
        now = self.config.activation_dtype
        # A flush with np.zeros must not cost integer sums their exactness.
        if not self._untyped or now == "fp32" or (now == "int8" and all(map(fits_int8, operands))):
            return
        kept = {which: self._registers(which) for which in (INPUTS, WEIGHTS, SUMS)}
        dtype = float_type_of(operands, now if any(x.any() for x in kept.values()) else None)
        if dtype and dtype != now:
            self._overflow = self.overflow
            self._configure(dtype)
            self._clear_registers()
            for which, values in kept.items():
                self._registers(which)[:] = values

    def reset(self) -> None:
        """Clear every register, the weights included, and the flag and the step count."""
        self.steps = 0
        self._overflow = False
        self._clear_registers()

    @property
    def overflow(self) -> bool:
        """Whether any sum since the last reset left the accumulator's range."""
        flagged = self._overflow or bool(self._grid.marks[0, OVERFLOWED])
        return flagged or not np.isfinite(self._registers(SUMS)).all()

    @property
    def weights(self) -> Matrix:
        """Each PE's element of B, as a read-only copy."""
        which = INPUTS if self.dataflow == "is" else WEIGHTS
        return self._snapshot(which, self.config.weight_dtype)

    @property
    def activations(self) -> Matrix:
        """Each PE's element of A, as a read-only copy."""
        which = WEIGHTS if self.dataflow == "is" else INPUTS
        return self._snapshot(which, self.config.activation_dtype)

    @property
    def sums(self) -> Matrix:
        """Each PE's sum, as a read-only copy."""
        return self._snapshot(SUMS, self.config.acc_dtype)

    def load_weights(self, weights: ArrayLike) -> None:
        """Put element [r, c] into PE (r, c), and 0 into the others. For `is`, pass A transposed."""
        if self.dataflow == "os":
            raise SystolaError("an os array holds no weights; feed them with step(left, top)")
        self._adopt(weights)
        held = as_operand(weights, "weights", self._top_dtype)
        rows, cols = held.shape
        if rows > self.rows or cols > self.cols:
            raise SystolaError(
                f"weights is {rows}×{cols}, larger than the {self.rows}×{self.cols} array; "
                "load one tile at a time, or let run(A, B) fold the product"
            )
        self._registers(WEIGHTS)[:] = 0
        self._registers(WEIGHTS)[:rows, :cols] = held

    def step(self, left: ArrayLike, top: ArrayLike | None = None) -> Matrix:
        """Clock once and return the bottom row of sums. `os` also takes its weights, as `top`."""
        self._adopt(left, top)
        lefts = as_row(left, "left", self._left_dtype)
        tops = None if top is None else as_row(top, "top", self._top_dtype)
        bottom: Matrix = self._feed(lefts, tops)[0]
        return bottom

    def stream(self, lefts: ArrayLike, tops: ArrayLike | None = None) -> Matrix:
        """Do one `step` for each row of `lefts` (and `tops`), and return their results as rows."""
        self._adopt(lefts, tops)
        return self._feed(
            as_operand(lefts, "lefts", self._left_dtype),
            None if tops is None else as_operand(tops, "tops", self._top_dtype),
        )

    def run(self, A: ArrayLike, B: ArrayLike) -> Matrix:
        """Reset the array and return A·B, fold by fold. A fold of m×k×n takes m + k + n steps."""
        if self._untyped and (dtype := float_type_of((A, B)) or "int8") != self.config.array.dtype:
            self._configure(dtype)
            self.reset()
        a, b = as_operands(A, B, self.config.activation_dtype, self.config.weight_dtype)
        self.reset()
        if self.dataflow == "os":
            c = self._run_with_sums_held(a, b)
        elif self.dataflow == "ws":
            c = self._run_with_b_held(a, b)
        else:
            c = self._run_with_b_held(b.T, a.T).T
        return np.ascontiguousarray(c, standard_type(self.config.acc_dtype))

    def _run_with_sums_held(self, a: Matrix, b: Matrix) -> Matrix:
        c = np.empty((len(a), b.shape[1]), standard_type(self.config.acc_dtype))
        for ms, ns in product(spans(len(a), self.rows), spans(b.shape[1], self.cols)):
            m, n = c[ms, ns].shape
            steps = m + len(b) + n
            self._start_fold()
            self._clock(_skew(a[ms].T, steps, self.rows), _skew(b[:, ns], steps, self.cols))
            c[ms, ns] = self._registers(SUMS)[:m, :n]
        return c

    def _run_with_b_held(self, a: Matrix, b: Matrix) -> Matrix:
        m, datapath = len(a), design_datapath(self.config)
        strips = []
        for ns in spans(b.shape[1], self.cols):
            strip = np.zeros((m, ns.stop - ns.start), datapath.sum_type)
            for ks in spans(len(b), self.rows):
                k, n = b[ks, ns].shape
                self._start_fold()
                # In the bottom rows, a short fold's sums leave without crossing idle PEs.
                self._registers(WEIGHTS)[-k:, :n] = b[ks, ns]
                bottoms = self._clock(_skew(a[:, ks], m + k + n, self.rows, self.rows - k), None)
                piece = np.take_along_axis(bottoms[:, :n], _diagonals(m, n) + k, axis=0)
                terms = piece.astype(strip.dtype).reshape(1, -1)
                self._overflow |= add_rows(strip.reshape(-1), terms, datapath.adder)
            strips.append(strip)
        return np.hstack(strips)

    def _start_fold(self) -> None:
        self._overflow = self.overflow
        self._clear_registers()

    def _clear_registers(self) -> None:
        self._datapath = design_datapath(self.config, self.rows * self._largest_product)
        self._grid = self._new_grid()

    def _new_grid(self) -> Grid:
        return new_grid(self.rows, self.cols, self._datapath, sums_stay=self.dataflow == "os")

    def _registers(self, which: int) -> Matrix:
        grid = self._grid
        buffer = {INPUTS: grid.inputs, WEIGHTS: grid.weights, SUMS: grid.sums}[which]
        return buffer[0, window(grid, 0, which)].reshape(self.rows, self.cols)

    def _snapshot(self, which: int, dtype: Dtype) -> Matrix:
        values = self._registers(which).astype(standard_type(dtype))
        values.flags.writeable = False
        return values

    def _feed(self, lefts: Matrix, tops: Matrix | None) -> Matrix:
        if tops is None and self.dataflow == "os":
            raise SystolaError("an os array takes weights at every step; pass top as well as left")
        if tops is not None and self.dataflow != "os":
            raise SystolaError(f"{self.dataflow} takes nothing from the top; use load_weights")
        _check_width(lefts, "left", self.rows, "row")
        if tops is not None:
            _check_width(tops, "top", self.cols, "column")
            if len(tops) != len(lefts):
                raise SystolaError(
                    f"lefts and tops have {len(lefts)} and {len(tops)} steps; "
                    "pad the shorter with zeros"
                )
        return self._clock(lefts, tops)

    def _clock(self, lefts: Matrix, tops: Matrix | None) -> Matrix:
        _check_steps(len(lefts), self.cols)
        bottoms = np.empty((len(lefts), self.cols), standard_type(self.config.acc_dtype))
        step_s = INTERPRETED_S_PER_STEP + self.rows * self.cols * INTERPRETED_S_PER_PE
        compiled = _STREAM.pays_to_compile(len(lefts) * step_s)
        for burst in spans(len(lefts), BURST_STEPS):
            self._widen_for(burst.stop - burst.start)
            datapath = self._datapath
            left = np.require(lefts[burst], datapath.operand_type, ["C", "W"])
            top = left if tops is None else np.require(tops[burst], left.dtype, ["C", "W"])
            kernel = _STREAM.compiled(datapath.variant) if compiled else stream
            direct = bottoms.dtype == datapath.sum_type
            sums = bottoms[burst] if direct else np.empty_like(bottoms[burst], datapath.sum_type)
            with np.errstate(all="ignore"):  # overflow is a result here, and the flag reports it
                kernel(self._grid, left, top, sums)
            if not direct:
                bottoms[burst] = sums
            if not is_integer(self.config.acc_dtype):
                self._overflow |= not np.isfinite(sums).all()
        self.steps += len(lefts)
        return bottoms

    def _widen_for(self, steps: int) -> None:
        """Turn to slower, checked adds once a sum that stays could leave its range."""
        if self.dataflow != "os" or self._datapath.checked or not is_integer(self.config.acc_dtype):
            return
        largest_sum = peak(self._registers(SUMS)) + steps * self._largest_product
        datapath = design_datapath(self.config, largest_sum)
        if datapath != self._datapath:
            kept = {which: self._registers(which) for which in (INPUTS, WEIGHTS, SUMS)}
            self._datapath = datapath
            self._grid = self._new_grid()
            for which, values in kept.items():
                self._registers(which)[:] = values


def _diagonals(vectors: int, lanes: int) -> Matrix:
    """Return the step at which each element of each vector passes an edge."""
    return np.add.outer(np.arange(vectors), np.arange(lanes))


def _skew(vectors: Matrix, steps: int, lanes: int, first_lane: int = 0) -> Matrix:
    """Return the feed of an edge, in which element i of each vector comes i steps late."""
    _check_steps(steps, lanes)
    feed = np.zeros((steps, lanes), vectors.dtype)
    used = feed[:, first_lane : first_lane + vectors.shape[1]]
    np.put_along_axis(used, _diagonals(*vectors.shape), vectors, axis=0)
    return feed


def _check_width(feed: Matrix, name: str, lanes: int, lane: str) -> None:
    if feed.shape[1] != lanes:
        raise SystolaError(
            f"{name} has a length of {feed.shape[1]}, not {lanes}; "
            f"give one value for each {lane}, and 0 for an idle one"
        )


def _check_steps(steps: int, lanes: int) -> None:
    if steps * lanes > MAX_ELEMENTS:
        raise SystolaError(
            f"{steps:,} steps of {lanes} values are more than the {MAX_ELEMENTS:,} elements that a "
            "matrix may have; split the work, or use NPU.run"
        )
