"""A model as plain records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from onnx import AttributeProto, TensorProto

SCOPE = "\0"
"""In the name of a body's tensor, it comes before what tells the body and the step apart."""

Shape = tuple[int, ...]
Dims = tuple[int | None, ...]
"""A shape of which some sizes may be unknown."""
Options = tuple[str, ...]
"""Names that `--dim` takes."""


class Tensor(NamedTuple):
    """What is known of a tensor without running the model."""

    type: int = TensorProto.FLOAT
    dims: Dims | None = None
    """None if not even the rank is known."""
    parts: tuple["Tensor", ...] | None = None
    """The tensors of a sequence, which has no dims of its own."""

    @property
    def shape(self) -> Shape | None:
        return None if self.dims is None or None in self.dims else cast(Shape, self.dims)

    @property
    def is_known(self) -> bool:
        return self.parts is not None or (self.dims is not None and None not in self.dims)


class Grid(NamedTuple):
    """Real value = scale × (int8 code − zero)."""

    scale: float
    zero: int


class Code(NamedTuple):
    """How the chip holds a quantised tensor, whose type in the file is 8 bits or else float."""

    grid: Grid
    type: int


class Declared(NamedTuple):
    """What the file says of a tensor. A size may be the name of a symbol."""

    type: int = TensorProto.UNDEFINED
    dims: tuple[int | str | None, ...] | None = None


@dataclass(frozen=True, slots=True)
class Node:
    op: str
    """The operator that it is read as, with its domain in front unless it is a standard one."""
    label: str
    """The operator that the file names, under which it is listed. Empty if the reader made it."""
    name: str
    inputs: tuple[str, ...]
    """An optional input that is left out is an empty name. What its bodies read comes last."""
    outputs: tuple[str, ...]
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)
    bodies: Mapping[str, "Body"] = field(default_factory=dict)
    """Its branches or loop body, by attribute."""
    plain_shapes: Mapping[int, Shape] = field(default_factory=dict)
    """For an input that is stored packed, padded or channels last: the shape that it stands for."""
    parts: tuple["Node", ...] = ()
    """The file's nodes, if this one stands for several."""

    def integer(self, name: str, default: int = 0) -> int:
        return self.attributes[name].i if name in self.attributes else default

    def number(self, name: str, default: float = 0.0) -> float:
        return self.attributes[name].f if name in self.attributes else default

    def integers(self, name: str, default: Shape = ()) -> Shape:
        return tuple(self.attributes[name].ints) if name in self.attributes else default

    def text(self, name: str) -> str:
        return self.attributes[name].s.decode(errors="replace") if name in self.attributes else ""

    @property
    def signature(self) -> tuple[str | bytes, ...]:
        """It is equal for nodes that do the same to their inputs."""
        return self.op, *(x.SerializeToString() for x in self.attributes.values())

    @property
    def labels(self) -> list[str]:
        """Its own operator, then all those in its bodies."""
        inner = (node for body in self.bodies.values() for node in body.nodes)
        return [self.label, *(label for node in inner for label in node.labels)]


@dataclass(frozen=True, slots=True)
class Body:
    """A model's graph, a branch or a loop's body, under the names that the file gives."""

    number: int
    """It tells the bodies of one file apart. The outermost is 0."""
    nodes: Sequence[Node]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    captured: tuple[str, ...]
    """What it reads from the bodies around it."""
    stored: Mapping[str, TensorProto]
    declared: Mapping[str, Declared]


@dataclass(frozen=True, slots=True)
class Model:
    path: Path
    body: Body
    opset: int
    """The version of the standard operators."""


def file_name(tensor: str) -> str:
    """Return the name that the file gives a tensor. It is empty for one that the reader made."""
    return tensor.partition(SCOPE)[0]
