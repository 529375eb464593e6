"""The two operators that TensorFlow Lite computes in fixed point, to the bit."""

from functools import cache
from math import exp
from typing import Any

import numpy as np

from systola.program.arithmetic import rescale, split_factor
from systola.program.elements import Matrix
from systola.trained.network import TensorCoding

ONE = 2**31
DIFFERENCE_BITS = 26
"""The fraction bits of a logit's distance from the greatest."""
SUM_HEADROOM_BITS = 12


def _times(a: Any, b: Any, fraction_bits: int = 31) -> Any:
    return a * b + (1 << fraction_bits - 1) >> fraction_bits


def _divided(x: Any, bits: Any) -> Any:
    """Return x ÷ 2^bits, with ties away from zero."""
    return np.sign(x) * (np.abs(x) + (1 << bits >> 1) >> bits)


@cache
def _exponentials(scale: float) -> Matrix:
    """Return exp(−scale × d), as a fraction of ONE, for each distance d from 0 to 255."""
    multiplier, shift = split_factor(min(scale * 2**DIFFERENCE_BITS, ONE - 1))
    distances = np.arange(256)
    is_near = distances <= 31 << DIFFERENCE_BITS >> 31 - shift
    x, quarter = rescale(-distances * is_near, multiplier, shift, 0), 1 << DIFFERENCE_BITS - 2
    # A series around −1/8 covers what x has beyond whole quarters, and each bit of those a factor.
    rest = x % quarter - quarter
    t = (rest << 31 - DIFFERENCE_BITS) + ONE // 8
    square = _times(t, t)
    series = _times(_divided(_times(square, square), 2) + _times(square, t), round(ONE / 3))
    centre = round(exp(-1 / 8) * ONE)
    result = centre + _times(centre, t + _divided(series + square, 1))
    for bit in range(7):
        factor = round(exp(-(2**bit) / 4) * ONE)
        result = np.where(rest - x & quarter << bit, _times(result, factor), result)
    return np.where(x == 0, ONE - 1, result) * is_near


def softmax(codes: Matrix, scale: float) -> Matrix:
    """Return 256ths along the last axis, not yet clamped."""
    wide = codes.astype(np.int64)
    terms = _exponentials(scale)[wide.max(axis=-1, keepdims=True) - wide]
    total = (terms + (1 << SUM_HEADROOM_BITS - 1) >> SUM_HEADROOM_BITS).sum(axis=-1, keepdims=True)
    bits = np.frexp(total)[1].astype(np.int64)
    half = (total << 32 - bits) // 2
    # Three of Newton's steps towards the reciprocal, which has 29 fraction bits.
    inverse = round(48 / 17 * 2**29) + _times(half, round(-32 / 17 * 2**29))
    for _ in range(3):
        inverse += 4 * _times(inverse, 2**29 - _times(half, inverse))
    shares: Matrix = _divided(_times(np.minimum(2 * inverse, ONE - 1), terms), bits + 3)
    return shares


def hard_swish(codes: Matrix, old: TensorCoding, new: TensorCoding) -> Matrix:
    """Return the results in 16-bit arithmetic, without their zero point and not yet clamped."""

    def split(factor: np.float32) -> tuple[int, int]:
        multiplier, shift = split_factor(float(factor))
        return min(multiplier + 2**15 >> 16, 2**15 - 1), 31 - shift

    def lifted(x: Matrix, bits: int) -> Matrix:
        return (x << bits).clip(-(2**15), 2**15 - 1)

    fine_scale = np.float32(old.scale) / np.float32(128)
    to_output, output_bits = split(fine_scale / np.float32(new.scale))
    to_gate, gate_bits = split(fine_scale / np.float32(3 / 32768))
    fine = (codes.astype(np.int64) - old.zero_point) * 128
    gate = _times(lifted(fine, max(gate_bits - 1, 0)), to_gate, 15)
    gate = lifted(gate, 1) if gate_bits > 0 else _divided(gate, -gate_bits)
    gated = (gate + 2**15 >> 1) * _times(fine, to_output, 15)
    results: Matrix = _divided(np.sign(gated) * (np.abs(gated) >> 15), max(0, -output_bits))
    return results
