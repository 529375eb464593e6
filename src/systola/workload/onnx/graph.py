"""A model as plain records, and the view of one node that a handler is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

from onnx import AttributeProto, GraphProto, NodeProto, TypeProto

from systola.workload.layers import WEIGHTS, Layer, Operand
from systola.workload.onnx.file import damaged, walk
from systola.workload.sizes import printable, quote

Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Node:
    op: str
    """With its domain in front, unless it is a standard operator."""
    name: str
    inputs: tuple[str, ...]
    """An optional input that is left out is an empty name."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, AttributeProto]
    nested_ops: tuple[str, ...]
    """The operators in its branches or loop body. What they read is among `inputs`."""


@dataclass(frozen=True, slots=True)
class Graph:
    path: Path
    nodes: Sequence[Node]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    stored: frozenset[str]
    shapes: Mapping[str, Shape]
    """Only the shapes that are known in full."""


class UnknownShapeError(Exception):
    """A handler needs a shape that only running the model would tell."""


@dataclass(frozen=True, slots=True)
class Call:
    """A node with what is known of its inputs."""

    node: Node
    shapes: Mapping[str, Shape]
    operands: Mapping[str, Operand]
    index: int
    """The place in the workload that the node's first layer will have."""

    def has(self, position: int | None) -> bool:
        return position is not None and any(self.node.inputs[position : position + 1])

    def operand(self, position: int) -> Operand:
        return self.operands[self.node.inputs[position]] if self.has(position) else WEIGHTS

    def shape_of(self, tensor: str) -> Shape:
        if tensor not in self.shapes:
            raise UnknownShapeError
        return self.shapes[tensor]

    def shape(self, position: int) -> Shape:
        return self.shape_of(self.node.inputs[position])

    def elements(self, position: int) -> int:
        return prod(self.shape(position)) if self.has(position) else 0

    @property
    def result_shape(self) -> Shape:
        return self.shape_of(self.node.outputs[0])

    @property
    def results(self) -> int:
        return prod(self.result_shape)

    @property
    def first_result(self) -> Operand:
        """The result of the node's first layer."""
        return Operand(sources=(self.index,))

    def integer(self, name: str, default: int = 0) -> int:
        return self.node.attributes[name].i if name in self.node.attributes else default

    def integers(self, name: str, default: Shape = ()) -> Shape:
        return tuple(self.node.attributes[name].ints) if name in self.node.attributes else default

    def text(self, name: str) -> str:
        return self.node.attributes.get(name, AttributeProto()).s.decode()


@dataclass(frozen=True, slots=True)
class Handler:
    layers: Callable[[Call], Sequence[Layer]]
    """It returns nothing for a form that is not modelled, and raises ValueError for a wrong one."""
    parameters: tuple[int, ...] = (0, 1, 2)
    """The positions of the inputs that are parameters where they are constant."""
    note: str = ""
    side_result: Callable[[Call], Operand] | None = None
    """Where the outputs after the first come from, if not from the last layer."""


def fixed_shape(tensor: TypeProto.Tensor) -> Shape | None:
    dims = tensor.shape.dim
    if tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in dims):
        return tuple(dim.dim_value for dim in dims)
    return None


def read_nodes(graph: GraphProto, path: Path) -> list[Node]:
    """Return the graph's nodes, having checked that each tensor is written once, then read."""
    written = {"", *(value.name for value in graph.input), *(t.name for t in graph.initializer)}
    nodes = []
    for proto in graph.node:
        op, outputs = op_name(proto), tuple(proto.output)
        name = printable(proto.name or next(filter(None, outputs), op))
        _, *nested = walk([proto])
        captured = [tensor for inner in nested for tensor in inner.input if tensor in written]
        if unwritten := [tensor for tensor in proto.input if tensor not in written]:
            raise damaged(path, f"{name} reads {quote(unwritten[0])} before it is written")
        if not any(outputs) or written.intersection(filter(None, outputs)):
            raise damaged(path, f"{name} has no result of its own")
        written.update(outputs)
        attributes = {attribute.name: attribute for attribute in proto.attribute}
        inputs = (*proto.input, *captured)
        nodes.append(Node(op, name, inputs, outputs, attributes, tuple(map(op_name, nested))))
    if unwritten := [value.name for value in graph.output if value.name not in written]:
        raise damaged(path, f"nothing writes its output {quote(unwritten[0])}")
    return nodes


def op_name(node: NodeProto) -> str:
    domain = "" if node.domain in ("", "ai.onnx") else f"{node.domain}."
    return printable(f"{domain}{node.op_type}")
