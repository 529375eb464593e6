"""A workload's convolutions on a row-stationary array, and a stepped check of one of them."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from systola.errors import CheckFailedError
from systola.program.elements import Matrix
from systola.sim.array.row_mapping import (
    Convolution,
    RowCounts,
    RowMapping,
    row_counts,
    row_mapping,
)
from systola.sim.array.row_stationary import RowStationaryArray
from systola.workload.layers import Axis, Layer, Product, Workload

CROPS = (32, 16, 12, 8, 6, 4, 3, 2, 1)
CHECK_PATIENCE_S = 0.3
"""About the longest that a check may take in the interpreter."""
INTERPRETED_S_PER_STEP = 1e-5
INTERPRETED_S_PER_PE_OUTPUT = 1e-5
CHECK_INPUTS = 2**20


@dataclass(frozen=True, slots=True)
class RowLayer:
    name: str
    convolution: Convolution
    mapping: RowMapping
    counts: RowCounts


@dataclass(frozen=True, slots=True)
class RowCheck:
    """The piece of a layer that gave NumPy's outputs, and the formula's counts, when stepped."""

    layer: str
    piece: Convolution
    cropped: bool


def convolution_of(layer: Layer) -> Convolution | None:
    """Return None unless it is a convolution along one axis or two."""
    if not isinstance(layer, Product) or len(layer.axes) not in (1, 2):
        return None
    down, across = (Axis(1, 1), *layer.axes)[-2:]
    return Convolution(layer.images, layer.count, layer.k // layer.taps, layer.n, down, across)


def row_layers(workload: Workload, rows: int, cols: int) -> dict[int, RowLayer]:
    """Map each convolution. The keys are their indices in the workload."""
    layers = {}
    for index, layer in enumerate(workload.layers):
        if conv := convolution_of(layer):
            mapping = row_mapping(conv, rows, cols)
            layers[index] = RowLayer(layer.name, conv, mapping, row_counts(conv, mapping))
    return layers


def check_stepped(layer: RowLayer) -> RowCheck:
    """Step the largest crop that is quick, and raise CheckFailedError if it is off."""
    whole = layer.convolution
    for piece in (whole, *(_cropped(whole, most) for most in CROPS)):
        mapping = row_mapping(piece, layer.mapping.rows, layer.mapping.cols)
        expected = row_counts(piece, mapping)
        shape = piece.images, piece.groups, piece.channels, piece.down.inputs, piece.across.inputs
        if _interpreted_s(piece, expected) <= CHECK_PATIENCE_S and prod(shape) <= CHECK_INPUTS:
            break
    taps = piece.down.kernel, piece.across.kernel
    random = np.random.default_rng(0)
    inputs = random.integers(-128, 128, shape)
    weights = random.integers(-128, 128, (piece.groups, piece.filters, piece.channels, *taps))
    outputs, counts = RowStationaryArray(piece, mapping).run(inputs, weights)
    if not np.array_equal(outputs, _convolved(piece, inputs, weights)):
        raise CheckFailedError(f"row-stationary outputs of {layer.name} differ from NumPy's")
    if counts != expected:
        raise CheckFailedError(f"{layer.name} stepped as {counts}, not as {expected}")
    return RowCheck(layer.name, piece, piece != whole)


def _interpreted_s(conv: Convolution, counts: RowCounts) -> float:
    # At worst a PE holds one row of weights, and so has its sums collected after each.
    collections = counts.steps // conv.across.kernel * counts.busy_pes
    return counts.steps * INTERPRETED_S_PER_STEP + collections * INTERPRETED_S_PER_PE_OUTPUT


def _cropped(conv: Convolution, most: int) -> Convolution:
    def cut(axis: Axis, most_outputs: int) -> Axis:
        axis = replace(axis, outputs=min(axis.outputs, most_outputs), kernel=min(axis.kernel, most))
        return replace(axis, inputs=max(1, min(axis.inputs, axis.reach - axis.padding)))

    # The rows are what is laid on the array, so they are kept at the cost of the other sizes.
    few = max(most // 2, 1)
    sizes = min(conv.groups, few), min(conv.channels, few), min(conv.filters, few)
    return Convolution(1, *sizes, cut(conv.down, most), cut(conv.across, few))


def _convolved(conv: Convolution, inputs: Matrix, weights: Matrix) -> Matrix:
    for place, axis in ((3, conv.down), (5, conv.across)):
        taps = np.arange(axis.kernel) * axis.dilation - axis.padding
        read = np.add.outer(np.arange(axis.outputs) * axis.stride, taps)
        inside = (read >= 0) & (read < axis.inputs)
        inputs = inputs.take(read, axis=place, mode="clip")
        inputs = inputs * inside.reshape(inside.shape + (1,) * (inputs.ndim - place - 2))
    outputs: Matrix = np.einsum("ngcyrxs,gfcrs->ngfyx", inputs, weights)
    return outputs
