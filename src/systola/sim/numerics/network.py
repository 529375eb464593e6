"""A network's values computed directly in NumPy, with none of the chip's tiles or addresses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from systola.config import NPUConfig
from systola.program.elements import Matrix
from systola.program.values import NetworkValues
from systola.sim.numerics.drained import Drain
from systola.sim.numerics.layer_sums import Order, block_sums, cells_of
from systola.sim.numerics.order import peak
from systola.sim.numerics.seeded import largest_whole
from systola.workload.layers import HOST, Computed, Product, VectorLayer, Workload, reader_counts
from systola.workload.wiring import NOWHERE, View, Wiring


@dataclass
class Evaluation:
    """Gives each layer's results, as positions by channels, or None where they are not known.

    They are not known after an operand that is not exact, or where sums may leave the
    accumulator's range in an unknown order.
    """

    config: NPUConfig
    workload: Workload
    wiring: Wiring
    values: NetworkValues
    orders: Mapping[int, Order] | None = None
    """Of every layer whose sums may leave it. Seeded weights are small enough to need none."""
    overflow: bool = False
    """Whether one has, in the layers so far."""

    def __iter__(self) -> Iterator[Matrix | None]:
        layers, results = self.workload.layers, dict[int, Matrix | None]()
        readers = reader_counts(layers)
        for index, (layer, links) in enumerate(zip(layers, self.wiring.links, strict=True)):
            operands = []
            for place, (operand, view) in enumerate(zip(layer.operands, links, strict=False)):
                given = self.values.given.get((index, place))
                parts = [given if x == HOST else results[x] for x in operand.sources]
                operands.append(_operand(parts, operand.skipped, view))
            for source in (x for operand in layer.operands for x in operand.sources):
                readers[source] -= 1
                if not readers[source]:
                    results.pop(source, None)
            results[index] = self._results(index, *operands)
            yield results[index]

    def _results(
        self, index: int, a: Matrix | None, b: Matrix | None, second: Matrix | None = None
    ) -> Matrix | None:
        config, layer, values = self.config, self.workload.layers[index], self.values.layers[index]
        links, order = self.wiring.links[index], (self.orders or {}).get(index)
        if not isinstance(layer, Computed) or values is None:
            # What the chip writes in place of results that it does not compute.
            is_copy = isinstance(layer, VectorLayer) and links.a.extent == links.c.extent
            return a if is_copy else np.zeros((1, layer.results), np.int8)
        if a is None or (layer.second and second is None) or links.c.extent.kind == "kv":
            return None
        weights, room = values.weights, largest_whole(config.acc_dtype) // 2
        is_sum = not isinstance(layer, Product) and not layer.takes_greatest and layer.taps > 1
        if is_sum and self.orders is None and layer.taps * peak(a) > room:
            return None
        if isinstance(layer, Product) and b is not None:
            if layer.k * peak(a) * peak(b) > room:
                return None
            weights = b.reshape(layer.count, -1, layer.n)
            if config.array.dataflow == "is":
                weights = b.reshape(layer.count, layer.n, -1).mT
        if isinstance(layer, Product) and weights is None:
            return None
        largest_term = _bound(a) * (1 if weights is None else _bound(weights))
        cells, drain = cells_of(layer, a, values.padding), Drain(config, layer, values, second)
        for rows, sums, overflows in block_sums(layer, cells, weights, largest_term, order):
            drain.take(rows, sums, may_overflow=order is not None)
            self.overflow |= overflows or drain.overflow
        return drain.results


def _bound(values: Matrix) -> int:
    return -int(np.iinfo(values.dtype).min)


def _operand(parts: list[Matrix | None], skipped: int, view: View) -> Matrix | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts) or not view.is_exact or view.tensor == NOWHERE:
        return None
    rows, (positions, channels, _) = known[0] if len(known) == 1 else np.hstack(known), view.extent
    return (
        rows[:, skipped : skipped + channels]
        if len(rows) == positions
        else rows.reshape(positions, -1)
    )
