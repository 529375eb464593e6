"""The integer arithmetic of the drain, stated once, for single values and for arrays alike.

A real value is scale × (q − zero point). A real factor is a 31-bit multiplier and a right shift.
"""

from typing import Any, NamedTuple

import numpy as np

NO_LIMIT = 2**17 - 1
"""A clamp this far out leaves every value alone, a float too."""


class Finish(NamedTuple):
    """What follows the rescaling of a sum. The instruction has fields of the same names."""

    rounds_twice: int = 0
    first_low: int = -NO_LIMIT
    first_high: int = NO_LIMIT
    combines: int = 0
    multiplies: int = 0
    second_zero: int = 0
    first_multiplier: int = 0
    first_shift: int = 0
    second_multiplier: int = 0
    second_shift: int = 0
    last_multiplier: int = 0
    last_shift: int = 0
    last_rounds_twice: int = 0
    zero: int = 0
    low: int = -NO_LIMIT
    high: int = NO_LIMIT
    negates_first: int = 0
    negates_second: int = 0


def split_factors(factors: Any) -> tuple[Any, Any]:
    """Return the multipliers, rounded to nearest, and the shifts. The factors are below 2³⁰."""
    fractions, exponents = np.frexp(np.asarray(factors, np.float64))
    multipliers = (fractions * 2**31 + 0.5).astype(np.int64)
    carries = multipliers >> 31
    shifts = 31 - exponents - carries
    counts = (multipliers > 0) & (shifts <= 62)
    return (multipliers >> carries) * counts, shifts * counts


def split_factor(factor: float) -> tuple[int, int]:
    multiplier, shift = split_factors(factor)
    return int(multiplier), int(shift)


def reciprocal(count: int) -> tuple[int, int]:
    """Return a factor just over 1 ÷ count, with which a tie rounds away from zero."""
    shift = 29 + count.bit_length()
    return (1 << shift) // count + 1, shift


def sum_shift(activation_bits: int) -> int:
    """Return the left shift that gives the two terms of a sum room for their fractions."""
    return 20 if activation_bits <= 8 else 14


def rescale(x: Any, multiplier: Any, shift: Any, rounds_twice: int) -> Any:
    """Return x × multiplier ÷ 2^shift, with halves rounded up. x has at most 32 bits, in 64."""
    shift = np.minimum(shift, 63)
    half = 2**62 >> 63 - shift
    return x * multiplier + half + _nudge(x, shift, rounds_twice) >> shift


def rescale_wide(x: Any, multiplier: Any, shift: Any, rounds_twice: int) -> Any:
    """The same for any x of 64 bits, up to results of 2²⁹, past which they only stay large."""
    low = (x & 2**31 - 1) * multiplier + _nudge(x, shift, rounds_twice)
    high = (x >> 31) * multiplier + (low >> 31) >> np.minimum(np.maximum(shift - 32, 0), 63)
    high = clamp(high, -(2**30), 2**30) << np.maximum(32 - shift, 0)
    return high + ((low & 2**31 - 1) << 1 >> np.minimum(shift, 32)) + 1 >> 1


def _nudge(x: Any, shift: Any, rounds_twice: int) -> Any:
    """TensorFlow Lite first rounds off 31 bits, and then the rest, away from zero."""
    first_half = 2**30 * rounds_twice * (shift > 31)
    return first_half - (x >> 63 & 2 * first_half)


def clamp(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def _term(x: Any, multiplier: Any, shift: Any, rounds_twice: int) -> Any:
    """Rescale between registers of 32 bits: what enters wraps, and what leaves saturates."""
    entered = (x + 2**31 & 2**32 - 1) - 2**31
    return clamp(rescale(entered, multiplier, shift, rounds_twice), -(2**31), 2**31 - 1)


def finish(scaled: Any, second: Any, stage: Any, left_shift: int) -> Any:
    """Return the result for a rescaled sum, before any look-up. `stage` has `Finish`'s fields."""
    value = clamp(scaled, stage.first_low, stage.first_high)
    if stage.combines:
        other, twice = second - stage.second_zero, stage.last_rounds_twice
        first = value * other if stage.multiplies else value << left_shift
        first = _term(first, stage.first_multiplier, stage.first_shift, twice)
        other = _term(other << left_shift, stage.second_multiplier, stage.second_shift, twice)
        total = (-first if stage.negates_first else first) + (
            -other if stage.negates_second else other
        )
        value = _term(total, stage.last_multiplier, stage.last_shift, twice)
    return clamp(value + stage.zero, stage.low, stage.high)
