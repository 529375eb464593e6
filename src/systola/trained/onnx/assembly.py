"""From a quantised model to a trained network."""

from dataclasses import replace
from math import prod

import numpy as np
from onnx import ModelProto, helper

from systola.errors import SystolaError, quote
from systola.program.elements import Matrix
from systola.program.values import LayerValues
from systola.trained.network import SECOND, Place, Port, TensorCoding, Trained
from systola.trained.onnx.boundary import Collect, Crossing, Feed
from systola.trained.onnx.checks import check_layers, check_nodes, node_of
from systola.trained.onnx.host import Host
from systola.trained.onnx.layers import layer_values
from systola.trained.onnx.refusals import UnsupportedError
from systola.trained.onnx.ties import tie_notes
from systola.workload.layers import HOST, Computed, ModelFile
from systola.workload.onnx import lower_model
from systola.workload.onnx.dims import bind_dims
from systola.workload.onnx.file.model import model_of
from systola.workload.onnx.graph import Code, Model, file_name
from systola.workload.onnx.order import by_axes, with_last
from systola.workload.onnx.origins import Lowered, Stored
from systola.workload.onnx.quantised.signatures import DEQUANTISERS
from systola.workload.onnx.refusals import NODE_ERRORS, damaged


def input_ports(file: ModelFile, proto: ModelProto) -> tuple[Port, ...]:
    return _ports(file, model_of(file.path, proto))


def _ports(file: ModelFile, model: Model) -> tuple[Port, ...]:
    ports = []
    for name, tensor in bind_dims(model, None, dict(file.dims)).inputs.items():
        if not tensor.shape or tensor.type not in helper.get_all_tensor_dtypes():
            raise SystolaError(
                f"{file.path}: input {quote(name)} is no array of samples; export the model "
                "with only arrays as its inputs"
            )
        ports.append(Port(name, tensor.shape, helper.tensor_dtype_to_np_dtype(tensor.type)))
    return tuple(ports)


def assembled(file: ModelFile, proto: ModelProto) -> Trained:
    model = model_of(file.path, proto)
    split, lowered = lower_model(model, None, dict(file.dims))
    host = Host(split, model.body.stored)
    try:
        check_nodes(host, lowered)
        check_layers(host, lowered)
        return _Assembly(host, lowered).trained(file, _ports(file, model), model.body.outputs)
    except UnsupportedError as refusal:
        refusal.upstream = host.upstream(refusal.node)
        raise


class _Assembly:
    def __init__(self, host: Host, lowered: Lowered) -> None:
        self.host, self.graph, (self.workload, self.origins) = host, host.graph, lowered
        self.layers = [layer for layer in self.workload.layers if isinstance(layer, Computed)]
        self.nodes = [node_of(host, origin) for origin in self.origins]

    def trained(
        self, file: ModelFile, inputs: tuple[Port, ...], outputs: tuple[str, ...]
    ) -> Trained:
        values = [self._values(index) for index in range(len(self.layers))]
        given, constants = self._from_the_host()
        names = [port.name for port in inputs]
        routine = self.host.routine([x.tensor for x in given.values()], names, self.nodes[0])
        feed, collect = Feed(names, routine, given), self._collect(names, outputs)
        workload = replace(
            self.workload,
            outputs=self.workload.outputs.union(*collect.taken),
            notes=(*self.workload.notes, *tie_notes(self.layers, values)),
            batch=inputs[0].batched_shape[0],
            file=file,
        )
        return Trained(
            workload,
            values,
            constants,
            inputs,
            self._try_out(feed, collect, inputs),
            {place: TensorCoding(file_name(x.tensor), *x.code.grid) for place, x in given.items()},
            [self._result(index) for index in range(len(self.layers))],
            feed,
            collect,
        )

    def _values(self, index: int) -> LayerValues:
        node, path = self.nodes[index], self.graph.path
        try:
            return layer_values(self.host, self.layers[index], self.origins[index])
        except NODE_ERRORS as error:
            if not isinstance(error, SystolaError):
                raise damaged(path, f"the constants of {node.name} do not fit it") from None
            if str(error).startswith(str(path)):
                raise
            raise SystolaError(f"{path}: {node.label} {quote(node.name)}: {error}") from None

    def _result(self, index: int) -> TensorCoding:
        origin = self.origins[index]
        tensor = origin.nodes[-1].outputs[0] if origin.nodes else origin.result.tensor
        return TensorCoding(file_name(origin.result.tensor), *self._code(index, tensor).grid)

    def _code(self, index: int, tensor: str) -> Code:
        if tensor not in self.graph.codes:
            why = "a tensor of its is not quantised to 8 bits with one scale"
            raise UnsupportedError(self.nodes[index], why)
        return self.graph.codes[tensor]

    def _crossing(self, index: int, stored: Stored | None, channels: int) -> Crossing:
        assert stored
        assert stored.order is not None
        shape, code = self.graph.shapes[stored.tensor], self._code(index, stored.tensor)
        return Crossing(stored.tensor, shape, code, stored.order, channels)

    def _from_the_host(self) -> tuple[dict[Place, Crossing], dict[Place, Matrix]]:
        """Return the operands that it gives for each batch, and the rows of the constant ones."""
        given, constants = {}, {}
        for index, (layer, origin) in enumerate(zip(self.layers, self.origins, strict=True)):
            if HOST in layer.a.sources:
                given[index, 0] = self._crossing(index, origin.a, layer.input_channels)
            if layer.second and HOST in layer.second.operand.sources:
                second = self._crossing(index, origin.second, layer.channels)
                if second.tensor in self.host.varying:
                    given[index, SECOND] = second
                else:
                    values = self.host.constant(second.tensor, self.nodes[index])
                    constants[index, SECOND] = second.rows(values)
        return {place: self._still_quantised(x) for place, x in given.items()}, constants

    def _still_quantised(self, given: Crossing) -> Crossing:
        """It spares the host a round trip through floats."""
        node = self.host.writers.get(given.tensor)
        if not node or node.op not in DEQUANTISERS:
            return given
        code = given.code._replace(type=self.graph.codes[node.inputs[0]].type)
        return given._replace(tensor=node.inputs[0], code=code)

    def _collect(self, inputs: list[str], outputs: tuple[str, ...]) -> Collect:
        """A tensor and its copy have one name, and the one that is stored anyway is taken."""
        by_claim = sorted(range(len(self.layers)), key=lambda x: (x in self.workload.outputs, -x))
        writers = {self.origins[index].result.tensor: index for index in by_claim}
        routine = self.host.routine(outputs, {*inputs, *writers}, self.nodes[-1])
        read = {*outputs, *(tensor for node, _ in routine.steps for tensor in node.inputs)}
        taken = dict(self._taken(x) for tensor, x in writers.items() if tensor in read - {*inputs})
        return Collect(inputs, taken, routine, outputs)

    def _taken(self, index: int) -> tuple[tuple[int, ...], Crossing]:
        """Return the layer's result. A ConvTranspose's is in a copy for each row of its kernel."""
        whole = self._crossing(index, self.origins[index].result, self.layers[index].channels)
        if (part := self.layers[index].results) == prod(whole.shape):
            return (index,), whole
        copies = (
            at
            for at, (layer, origin) in enumerate(zip(self.layers, self.origins, strict=True))
            if (origin.result.tensor, layer.kind, layer.results) == (whole.tensor, "copy", part)
        )
        order = by_axes(whole.shape, with_last(len(whole.shape), 1))
        return tuple(copies), whole._replace(order=order)

    def _try_out(self, feed: Feed, collect: Collect, inputs: tuple[Port, ...]) -> list[Port]:
        """Run the host's parts once, so that any refusal comes now. Return the outputs."""
        batch = [np.zeros(port.shape, port.dtype) for port in inputs]
        feed(batch)
        rows = {x: np.zeros(self.layers[x].results, np.int8) for xs in collect.taken for x in xs}
        results = zip(collect.outputs, collect(batch, rows), strict=True)
        return [Port(name, values.shape, values.dtype) for name, values in results]
