"""Compiled kernels compute what Python does, with all that stands in for Numba's own."""

from itertools import product

from systola.config.machine import ceil_div
from systola.kernels import Kernel


def arithmetic(a, b):
    return a // b, a % b, ceil_div(a, b), min(a, b, 3), max(a, 0.5), sorted([b, a, 0, a])


def test_division_extremes_and_sorting_are_pythons():
    compiled = Kernel(arithmetic, allocates=True).compiled()
    numbers = [-(2**52), -7, -6, -1, 1, 2, 6, 7, 2**52 + 1]
    for a, b in product([0, *numbers], numbers):
        assert compiled(a, b) == arithmetic(a, b)


def test_a_kernel_can_be_called_with_other_types():
    compiled = Kernel(arithmetic, allocates=True).compiled("mixed")
    assert compiled(7, 2) == arithmetic(7, 2)
    assert compiled(7.5, 2)[:2] == (3.0, 1.5)
