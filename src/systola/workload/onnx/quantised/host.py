"""The operators of a quantised model that the host does, before the chip and after it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from systola.workload.onnx.graph import Node
from systola.workload.onnx.operators.vectors import ELEMENTWISE
from systola.workload.onnx.operators.views import (
    CONVERSIONS,
    find_varying,
    is_view,
    read_inputs,
)
from systola.workload.onnx.quantised.grids import only_picks
from systola.workload.onnx.quantised.signatures import (
    AVERAGES,
    DEQUANTISERS,
    ENLARGEMENTS,
    MAXIMA,
    PAIRS,
    QUANTISERS,
    SIGNATURES,
    operand_positions,
    real_op,
)
from systola.workload.onnx.resolved import Graph

_HOSTS_OWN = """
    ArgMax ArgMin BatchNormalization Concat LogSoftmax LpNormalization ReduceL2 ReduceMin ReduceSum
    Softmax TopK
"""
HOSTS_OWN = frozenset(_HOSTS_OWN.split())


class Split(NamedTuple):
    chip: Graph
    """Its outputs are the tensors that the host takes."""
    given: frozenset[str]
    """The tensors that vary, of those that no node of `chip` writes."""
    host: Sequence[Node] = ()


def split_off_host(graph: Graph, batched: Iterable[str]) -> Split:
    """A model with no quantised activations is all the chip's."""
    inputs = frozenset(batched)
    if not graph.codes:
        return Split(graph, inputs)
    roles = _Roles(graph, inputs)
    if roles.varying.isdisjoint(graph.codes) or not (on_chip := roles.on_chip()):
        return Split(graph, inputs)
    host = [node for node in roles.running if id(node) not in on_chip]
    on_host = set(map(id, host))
    written = {tensor for node in host for tensor in node.outputs if tensor}
    taken = dict.fromkeys([*graph.outputs, *(x for node in host for x in roles.read_by(node))])
    nodes = [node for node in graph.nodes if id(node) not in on_host]
    outputs = tuple(tensor for tensor in taken if tensor not in written)
    return Split(replace(graph, nodes=nodes, outputs=outputs), inputs | written, host)


class _Roles:
    def __init__(self, graph: Graph, inputs: frozenset[str]) -> None:
        self.graph, self.inputs = graph, inputs
        self.varying = find_varying(graph.nodes, inputs, graph.shapes)
        self.running = [x for x in graph.nodes if not self.varying.isdisjoint(x.outputs)]

    def read_by(self, node: Node) -> list[str]:
        return [tensor for tensor in read_inputs(node) if tensor in self.varying]

    def on_chip(self) -> set[int]:
        """Return the `id` of each node from the chip's first work to its last rounding."""
        work = {id(node) for node in self.running if not self._suits_host(node)} or {
            id(node) for node in self.running if self._is_coded(node) and self._suits_drain(node)
        }
        early = set(self.inputs)
        for node in self.running:
            if id(node) not in work and early.issuperset(self.read_by(node)):
                early.update(node.outputs)
        core, reached = self._leading_to(work, early), set(early)
        for node in self.running:
            is_next = node.outputs[0] not in early and reached.issuperset(self.read_by(node))
            follows = is_next and (node.op in CONVERSIONS or self._suits_drain(node))
            if id(node) in core or (follows and "Cast" not in node.op):
                reached.update(node.outputs)
                rounds = node.op in QUANTISERS or node.op in SIGNATURES
                if rounds and node.label and node.outputs[0] in self.graph.codes:
                    work.add(id(node))
        return self._leading_to(work, early)

    def _leading_to(self, work: set[int], early: set[str]) -> set[int]:
        """The chip reads the codes themselves, so the host need not dequantise them for it."""
        found, needed = set(), set[str]()
        for node in reversed(self.running):
            is_early = node.outputs[0] in early and node.op not in DEQUANTISERS
            if id(node) in work or not (is_early or needed.isdisjoint(node.outputs)):
                found.add(id(node))
                needed.update(self.read_by(node))
        return found

    def _is_coded(self, node: Node) -> bool:
        return all(tensor in self.graph.codes for tensor in (*self.read_by(node), node.outputs[0]))

    def _suits_host(self, node: Node) -> bool:
        op = real_op(node)
        if op in ENLARGEMENTS:
            return not (self._is_coded(node) and only_picks(self.graph, node))
        if op in AVERAGES or op in MAXIMA:
            return not self._is_coded(node)
        return op in HOSTS_OWN or op in ELEMENTWISE or is_view(node, self.varying)

    def _suits_drain(self, node: Node) -> bool:
        op, graph = real_op(node), self.graph
        operands = {node.inputs[position] for position in operand_positions(node)} - {""}
        tensors = [x for x in operands if x in self.varying or prod(graph.shapes.get(x, ())) > 1]
        if op in PAIRS and all(tensor in graph.codes for tensor in tensors):
            return True
        return op in ELEMENTWISE and len(tensors) == 1
