"""From a model's real scales to a layer's integers, whichever format they came from."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from systola.errors import SystolaError
from systola.program import arithmetic
from systola.program.arithmetic import NO_LIMIT, Finish, sum_shift
from systola.program.elements import Matrix
from systola.program.values import LayerValues
from systola.trained.network import TensorCoding

LOW, HIGH = -128, 127
CODES = np.arange(256, dtype=np.uint8).view(np.int8)
"""Every int8 value, in the order of a look-up table's entries."""
LARGEST_FACTOR = 2.0**29


def split_factors(factors: ArrayLike) -> tuple[Matrix, Matrix]:
    """Return the multipliers and the shifts of factors that come from a file."""
    real = np.array(factors, np.float64)
    if (wrong := real[~((real >= 0) & (real <= LARGEST_FACTOR))]).size:
        raise SystolaError(f"its scales give a factor of {wrong[0]:g}; quantise the model again")
    return arithmetic.split_factors(real)


def product_values(
    weights: Matrix, bias: Matrix, factors: Matrix, input_zero: int, finish: Finish
) -> LayerValues:
    """The input's zero point goes into the bias, and so the padding must be filled with it."""
    folded = bias.astype(np.int64) - input_zero * weights.sum(axis=1, dtype=np.int64).ravel()
    return LayerValues(weights, folded, *split_factors(factors), input_zero, finish)


def passing_values(zero: int, padding: int = 0) -> LayerValues:
    """Return those of a window that changes no value, such as a copy or a maximum."""
    finish = Finish(zero=zero, low=LOW, high=HIGH)
    return LayerValues(None, np.array([-zero]), np.array([1]), np.array([0]), padding, finish)


def pair_finish(
    kind: str,
    first: TensorCoding,
    second: TensorCoding,
    result: TensorCoding,
    *,
    rounds_twice: bool,
) -> Finish:
    """Return the drain's fields for a sum or a product. Its terms go to a common scale first."""
    common = 2 * max(first.scale, second.scale)
    lifted = result.scale * 2 ** sum_shift(8)
    factors = [first.scale / common, second.scale / common, common / lifted]
    if kind == "mul":
        factors = [1.0, 0.0, first.scale * second.scale / result.scale]
    (one, two, last), (one_shift, two_shift, last_shift) = (
        x.tolist() for x in split_factors(factors)
    )
    return Finish(
        combines=1,
        multiplies=kind == "mul",
        second_zero=second.zero_point,
        first_multiplier=one,
        first_shift=one_shift,
        second_multiplier=two,
        second_shift=two_shift,
        last_multiplier=last,
        last_shift=last_shift,
        last_rounds_twice=rounds_twice,
        zero=result.zero_point,
        low=LOW,
        high=HIGH,
    )


def followed_by_pair(values: LayerValues, pair: Finish) -> LayerValues:
    """Put a sum or a product after a layer's own clamp. The layer has no table."""
    own = values.finish
    low, high = max(own.low - own.zero, -NO_LIMIT), min(own.high - own.zero, NO_LIMIT)
    return replace(
        values, finish=pair._replace(rounds_twice=own.rounds_twice, first_low=low, first_high=high)
    )


def followed_by_function(values: LayerValues, table: Matrix, *, is_clamp: bool) -> LayerValues:
    """Put a function of one value last. `table` is its result for each of the CODES."""
    if not is_clamp:
        return replace(values, table=table)
    low, high = (int(table[limit]) for limit in (values.finish.low, values.finish.high))
    return replace(values, finish=values.finish._replace(low=low, high=high))
