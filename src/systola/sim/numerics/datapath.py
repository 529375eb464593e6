"""The NumPy types in which a design's products and sums are simulated."""

import math
from typing import Any, NamedTuple

import numpy as np

from systola.config import NPUConfig
from systola.dtypes import BITS, Dtype, is_integer
from systola.sim.numerics.adder import FLOAT32, Adder, adder_of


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


def design_datapath(config: NPUConfig, largest_sum: float = math.inf) -> Datapath:
    return datapath_of(
        config.activation_dtype,
        config.weight_dtype,
        config.acc_dtype,
        saturate=config.array.overflow == "saturate",
        largest_sum=largest_sum,
    )
