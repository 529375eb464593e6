"""Products with a float accumulator."""

from functools import cache

import numpy as np

from systola.dtypes import Dtype
from systola.sim.operands import Matrix, float_format
from systola.sim.order import WALK_OUTPUTS, blocks, ordered_product, peak

FLOAT64_EXPONENT = np.int64(0x7FF << 52)


def multiply_floats(a: Matrix, b: Matrix, acc_dtype: Dtype, chain: int) -> tuple[Matrix, bool]:
    a, b = a.astype(np.float32, copy=False), b.astype(np.float32, copy=False)
    # A rounded add moves a sum by at most twice its term, and there are two levels of adds.
    if acc_dtype == "fp32" and 4 * len(b) * peak(a) * peak(b) < _limits(acc_dtype)[1]:
        return a @ b, False

    def add(total: Matrix, term: Matrix) -> None:
        total += term
        round_in_place(total, acc_dtype)

    c = np.empty((len(a), b.shape[1]), np.float32)
    with np.errstate(invalid="ignore"):  # pieces of +inf and −inf meet
        for rows, columns in blocks(len(a), b.shape[1], WALK_OUTPUTS):
            c[rows, columns] = ordered_product(a[rows], b[:, columns], chain, add, np.float64)
    return c, not np.isfinite(c).all()


def round_in_place(values: Matrix, dtype: Dtype) -> None:
    """Round float64 values to the nearest of `dtype`, ties to even, or past its range to ±inf.

    A cast will not do: ml_dtypes rounds twice, by way of float32, and fp8 has no infinity.
    """
    smallest_normal, largest, lift = _limits(dtype)
    # Adding a number whose last bit is worth one step of `dtype` makes float64 do the rounding.
    offset = (values.view(np.int64) & FLOAT64_EXPONENT).view(np.float64)
    offset.clip(smallest_normal, 2.0**512, out=offset)
    offset *= lift
    values += offset
    values -= offset
    if not -largest <= values.min() <= values.max() <= largest:
        np.multiply(values, np.inf, out=values, where=np.abs(values) > largest)


@cache
def _limits(dtype: Dtype) -> tuple[float, float, float]:
    info = float_format(dtype)
    return float(info.smallest_normal), float(info.max), 1.5 * 2.0 ** (52 - info.nmant)
