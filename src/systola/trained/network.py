"""A trained network, split between the host and the chip."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from systola.errors import SystolaError
from systola.program.elements import Matrix
from systola.program.values import LayerValues
from systola.workload.layers import Workload

Place = tuple[int, int]
"""A layer, and the place of an operand in its `operands`."""
SECOND = 2
"""The place of a second tensor."""


class Port(NamedTuple):
    """An input or an output as the file declares it, for the workload's batch."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def batched_shape(self) -> tuple[int, ...]:
        """A port of one axis has no batch, and is one sample."""
        return self.shape if len(self.shape) > 1 else (1, *self.shape)


class TensorCoding(NamedTuple):
    """A tensor of the file as the chip holds it: real value = scale × (int8 code − zero point)."""

    name: str
    scale: float
    zero_point: int


@dataclass(frozen=True, slots=True, eq=False)
class Trained:
    """On the chip a tensor is int8 rows: positions by channels, with the images outermost."""

    workload: Workload
    """Only layers that the chip computes, all with exact links, at the smallest batch."""
    layers: Sequence[LayerValues]
    """For int8 weights and 32-bit sums. A product's `padding` is its input's zero point."""
    constants: Mapping[Place, Matrix]
    """Second tensors that are stored in the file. Their rows repeat as often as is needed."""
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    given: Mapping[Place, TensorCoding]
    results: Sequence[TensorCoding]
    feed: Callable[[Sequence[Matrix]], Mapping[Place, Matrix]]
    """The host's work before the chip: from one batch of `inputs` to the rows of all `given`."""
    collect: Callable[[Sequence[Matrix], Mapping[int, Matrix]], Sequence[Matrix]]
    """Its work after: from those inputs and the rows of the workload's `outputs`, to `outputs`."""


def not_on_chip(file: object, op: str, why: str, before: str | None) -> SystolaError:
    """Refuse an operator, given the tensor that it reads, if the chip computes that."""
    fix = f"run up to it with --until {before!r}" if before else "leave out --input"
    return SystolaError(f"{file}: the chip cannot compute {op}{why}; {fix}")
