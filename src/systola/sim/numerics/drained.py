"""From a block of a layer's sums to its results."""

import numpy as np

from systola.config import NPUConfig
from systola.dtypes import BITS, is_integer
from systola.kernels import Kernel
from systola.program.arithmetic import Finish, finish, rescale, rescale_wide, sum_shift
from systola.program.elements import Matrix, in_range
from systola.program.values import LayerValues, cell_count_indices
from systola.sim.numerics.adder import adder_of
from systola.sim.numerics.floats import finish_float
from systola.sim.numerics.order import spans
from systola.workload.layers import Computed, Product, WindowLayer

NUMPY_S_PER_RESULT = 8e-9
NUMPY_RESULTS = 3 * 2**12
"""Larger temporary arrays come fresh from the system each time, at four times the cost."""


def _finish_rows(
    sums: Matrix, records: Matrix, second: Matrix, stage: Finish, left_shift: int, results: Matrix
) -> None:
    bias, multiplier, shift = records[0], records[1], records[2]
    for row in range(len(sums)):
        own, other, out = sums[row], second[row], results[row]
        for at in range(len(own)):
            scaled = rescale(own[at] + bias[at], multiplier[at], shift[at], stage.rounds_twice)
            out[at] = finish(scaled, other[at], stage, left_shift)


_FINISH_ROWS = Kernel(_finish_rows, allocates=False)


class Drain:
    def __init__(
        self, config: NPUConfig, layer: Computed, values: LayerValues, second: Matrix | None
    ) -> None:
        self._config, self._values, self._second = config, values, second
        self._stage, self._bits = Finish(*map(int, values.finish)), BITS[config.activation_dtype]
        self._keeps_sums = isinstance(layer, Product) and layer.full_width
        narrow = np.int8 if self._bits <= 8 and is_integer(config.activation_dtype) else np.int16
        self.results = np.empty((layer.m, layer.channels), np.int64 if self._keeps_sums else narrow)
        self.overflow = False
        self._counts, entries = None, layer.channels
        if isinstance(layer, WindowLayer) and len(layer.cell_counts) > 1:
            self._counts = np.tile(cell_count_indices(layer), layer.images)[:, None]
            entries = len(layer.cell_counts)
        self._records = np.empty((3, entries), np.int64)
        self._records[0], self._records[1] = values.bias, values.multiplier
        self._records[2] = values.shift
        if layer.second and second is not None:
            times, is_by_image = layer.m // len(second), layer.second.rows == "image"
            self._second = (
                np.repeat(second, times, 0) if is_by_image else np.tile(second, (times, 1))
            )

    def take(self, rows: slice, sums: Matrix, *, may_overflow: bool) -> None:
        results, table = self.results[rows], self._values.table
        second = results if self._second is None else self._second[rows]
        is_common = self._counts is None and not may_overflow and sums.dtype == np.int32
        is_common &= results.dtype == second.dtype == np.int8 and BITS[self._config.acc_dtype] <= 32
        if is_common and _FINISH_ROWS.pays_to_compile(sums.size * NUMPY_S_PER_RESULT):
            stage, left_shift = self._stage, sum_shift(self._bits)
            _FINISH_ROWS.compiled()(sums, self._records, second, stage, left_shift, results)
        else:
            counts = None if self._counts is None else self._counts[rows]
            for part in spans(len(sums), max(1, NUMPY_RESULTS // sums.shape[1])):
                records = self._records if counts is None else self._records[:, counts[part]]
                results[part] = self._finished(sums[part], records, second[part], may_overflow)
        if table is not None:
            results[:] = table.take(results)

    def _finished(
        self, sums: Matrix, records: Matrix, second: Matrix, may_overflow: bool
    ) -> Matrix:
        config, stage = self._config, self._stage
        bias, multiplier, shift = records
        sums, other = sums + bias, second.astype(np.int64) if stage.combines else 0
        if may_overflow:
            saturate = config.array.overflow == "saturate"
            sums, overflows = in_range(sums, config.acc_dtype, saturate=saturate)
            self.overflow |= overflows
        if self._keeps_sums:
            return np.maximum(sums, 0) if stage.first_low == 0 else sums
        if not is_integer(dtype := config.activation_dtype):
            scaled = sums * (multiplier * 2.0**-shift)
            return np.asarray(finish_float(scaled, other, stage, adder_of(dtype)))
        scale = rescale if BITS[config.acc_dtype] <= 32 else rescale_wide
        scaled = scale(sums, multiplier, shift, stage.rounds_twice)
        return np.asarray(finish(scaled, other, stage, sum_shift(self._bits)))
