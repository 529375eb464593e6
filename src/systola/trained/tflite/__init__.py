"""An int8 TFLite file with its own numbers. The results are those of the reference kernels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from systola.errors import SystolaError, quote
from systola.program.elements import Matrix
from systola.program.values import LayerValues
from systola.trained.network import SECOND, Place, Port, Trained, not_on_chip
from systola.trained.tflite.codings import UnsupportedError, coding_of
from systola.trained.tflite.host import Recipe
from systola.trained.tflite.layers import layer_values, with_pair
from systola.workload.layers import HOST, Computed
from systola.workload.tflite import damage_reported, read_tflite
from systola.workload.tflite.file import Operator
from systola.workload.tflite.lowering import Lowered
from systola.workload.wiring import wire

MAX_ELEMENTS = 2**28
OTHER_TYPES = {
    "uint8": "it has the old uint8 scheme, whose weights have zero points, which the chip lacks",
    "float32": "it computes in float32, and the chip runs a trained network on int8",
    "int16": "it has 16-bit activations, and the chip runs a trained network on int8",
}


def trained_tflite(path: Path, until: str | None) -> Trained:
    lowered = read_tflite(path, until)
    for dtype in lowered.roles.dtypes.intersection(OTHER_TYPES):
        if "int8" not in lowered.roles.dtypes:
            raise SystolaError(
                f"{path}: {OTHER_TYPES[dtype]}; convert it again with full int8 quantisation"
            )
    largest = max(
        (lowered.roles.graph.tensors[x] for x in lowered.roles.varying),
        key=lambda x: x.size,
        default=None,
    )
    if largest and largest.size > MAX_ELEMENTS:
        raise SystolaError(
            f"{path}: {quote(largest.name)} has {largest.size:,} elements, and values are computed "
            f"for up to {MAX_ELEMENTS:,}; leave out --input for an estimate"
        )
    with damage_reported(path):
        return _Split(lowered).trained()


class _Split:
    def __init__(self, lowered: Lowered) -> None:
        self.lowered, self.roles, self.graph = lowered, lowered.roles, lowered.roles.graph
        self.tensors = self.graph.tensors
        kept = [index for index in range(len(lowered.layers)) if index not in lowered.moved]
        self.places = {old: new for new, old in enumerate(kept)}
        self.places |= {old: self.places[host] for old, host in lowered.moved.items()}
        self.on_chip = {x for x, operand in lowered.operands.items() if HOST not in operand.sources}
        self._links = wire(lowered.workload).links
        self.layers: list[LayerValues] = []
        self.results: list[int] = []
        self.reads: dict[Place, int] = {}

    def trained(self) -> Trained:
        graph, workload, tensors = self.graph, self.lowered.workload, self.tensors
        self._find_values()
        from_host = {
            (index, place): self.reads[index, place]
            for index, layer in enumerate(workload.layers)
            for place, operand in enumerate(layer.operands)
            if operand.sources == (HOST,) and (index, place) in self.reads
        }
        self.given = {place: x for place, x in from_host.items() if x in self.roles.varying}
        self.before = Recipe(graph, self.given.values(), graph.inputs)
        self.after = Recipe(graph, graph.outputs, self.on_chip.union(graph.inputs))
        self._try_the_host()
        return Trained(
            workload,
            self.layers,
            {place: self._constant(*place) for place in from_host if place not in self.given},
            [self._port(x) for x in graph.inputs],
            [self._port(x) for x in graph.outputs],
            {place: coding_of(tensors[x]) for place, x in self.given.items()},
            [coding_of(tensors[x]) for x in self.results],
            self._feed,
            self._collect,
        )

    @contextmanager
    def _blaming(self, operator: Operator | None) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            why, culprit, *_ = *error.args, operator
            read = [x for x in culprit.inputs if x in self.roles.varying]
            reached = [x for x in read if x in self.on_chip or x in self.roles.roots]
            if culprit in self.roles.after:
                reached = read
            before = self.tensors[reached[0]].name if reached else None
            raise not_on_chip(self.graph.path, culprit.op, why, before) from None
        except SystolaError as error:
            raise SystolaError(f"{self.graph.path}: {error}") from None

    def _find_values(self) -> None:
        """The first operator that fails is named, so that `--until` reaches its input."""
        lowered, graph = self.lowered, self.graph
        lacking = min(lowered.unmodelled, key=self.roles.places.__getitem__, default=None)
        for old, (layer, origin) in enumerate(zip(lowered.layers, lowered.origins, strict=True)):
            if lacking and self.roles.places.get(origin.operator, 0) > self.roles.places[lacking]:
                break
            index, reads = self.places[old], origin.reads
            with self._blaming(origin.operator or next(iter(origin.steps), lacking)):
                values = layer_values(graph, layer, origin)
                if old in lowered.moved:
                    first, second = reads if self._made_by(reads[0]) == [index] else reads[::-1]
                    self.layers[index] = with_pair(graph, self.layers[index], layer, origin, first)
                    self.results[index], self.reads[index, SECOND] = origin.result, second
                    continue
            self.layers.append(values)
            self.results.append(origin.result)
            self.reads |= {(index, place): x for place, x in zip((0, SECOND), reads, strict=False)}
        with self._blaming(lacking):
            if lacking:
                raise UnsupportedError("")
        for old, origin in enumerate(lowered.origins):
            with self._blaming(origin.operator or next(iter(origin.steps), None)):
                if not all(view.is_exact for view in self._links[self.places[old]]):
                    raise UnsupportedError(" on that view of its input")

    def _made_by(self, tensor: int) -> list[int]:
        sources = self.lowered.operands[tensor].sources if tensor in self.on_chip else ()
        return [self.places[source] for source in sources]

    def _try_the_host(self) -> None:
        """Refuse now whatever it would refuse later."""
        for recipe, wanted in (
            (self.before, self.given.values()),
            (self.after, self.graph.outputs),
        ):
            with self._blaming(None):
                values = recipe.follow({x: np.zeros(*self._port(x)[1:]) for x in recipe.sources})
            if any((values[x].shape, values[x].dtype) != self._port(x)[1:] for x in wanted):
                raise ValueError

    def _port(self, index: int) -> Port:
        tensor = self.tensors[index]
        return Port(tensor.name, tensor.shape, np.dtype(tensor.dtype))

    def _constant(self, index: int, place: int) -> Matrix:
        layer, result = self.lowered.workload.layers[index], self.tensors[self.results[index]]
        assert isinstance(layer, Computed)
        stored = self.tensors[self.reads[index, place]].values()
        rows = np.broadcast_to(stored, result.shape).reshape(layer.m, -1)
        return rows[:: layer.m // layer.second_positions]

    def _feed(self, inputs: Sequence[Matrix]) -> dict[Place, Matrix]:
        values = self.before.follow(dict(zip(self.graph.inputs, inputs, strict=True)))
        return {place: values[x] for place, x in self.given.items()}

    def _collect(self, inputs: Sequence[Matrix], results: Mapping[int, Matrix]) -> list[Matrix]:
        known = dict(zip(self.graph.inputs, inputs, strict=True))
        for at in self.on_chip.intersection(self.after.sources):
            tensor, skipped = self.tensors[at], self.lowered.operands[at].skipped
            rows = np.hstack([results[index] for index in self._made_by(at)])
            rows = rows.reshape(tensor.positions, -1)
            known[at] = rows[:, skipped : skipped + tensor.channels].reshape(tensor.shape)
        values = self.after.follow(known)
        return [values[x] for x in self.graph.outputs]
