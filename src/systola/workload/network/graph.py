"""The layers of a network so far, and where each of its tensors lies among their results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import prod
from typing import Literal, NamedTuple

from systola.errors import SystolaError
from systola.workload.layers import HOST, Layer, Operand, Second, WindowLayer
from systola.workload.network.arguments import Shape, check_name, functions
from systola.workload.rows import Piece, Rows


@dataclass(frozen=True, eq=False)
class Tensor:
    """What a layer makes of one input. Its `shape` is the channels and then the axes."""

    shape: Shape
    operand: Operand = field(repr=False)
    graph: "Graph" = field(repr=False)

    @property
    def channels(self) -> int:
        return self.shape[0]

    @property
    def sides(self) -> Shape:
        return self.shape[1:]

    @property
    def positions(self) -> int:
        return prod(self.sides)

    @property
    def elements(self) -> int:
        return prod(self.shape)

    def __add__(self, other: "Tensor") -> "Tensor":
        return self.graph.pair("add", self, other)

    def __mul__(self, other: "Tensor") -> "Tensor":
        return self.graph.pair("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__


class Site(NamedTuple):
    """A layer that is about to be added."""

    name: str
    where: str
    """How a message about it starts."""


class Graph:
    """Callers check everything first, so that a mistake leaves the network as it was."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.layers: list[Layer] = []
        self.parameters = 0
        self.outputs: list[Tensor] = []
        self._unread: set[Tensor] = set()
        self._names: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._rows = Rows(self.layers)

    def site(self, kind: str, name: object, *tensors: object) -> Site:
        """Name a layer, after its kind if need be, and check the tensors that it is to read."""
        if name is None:
            while (text := f"{kind}{self._numbers[kind] + 1}") in self._names:
                self._numbers[kind] += 1
        elif (text := check_name(name, f"{self.name}: the name of a {kind} layer")) in self._names:
            raise SystolaError(f"{self.name} has a layer named {text} already; choose another name")
        site = Site(text, f"{self.name}, layer {text}")
        self.check(site.where, *tensors)
        return site

    def check(self, where: str, *tensors: object) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise SystolaError(
                    f"{where}: {tensor!r:.60} is not a tensor; pass the network's `input`, or what "
                    "one of its layers returned"
                )
            if tensor.graph is not self:
                raise SystolaError(
                    f"{where}: the tensor belongs to another Network, named {tensor.graph.name}; "
                    "start from this one's `input`"
                )

    def read(self, tensor: Tensor) -> Operand:
        self._unread.discard(tensor)
        return tensor.operand

    def view(self, shape: Shape, operand: Operand) -> Tensor:
        self._unread.add(tensor := Tensor(shape, operand, self))
        return tensor

    def append(self, layer: Layer, shape: Shape, parameters: int = 0) -> Tensor:
        name = layer.name
        while name in self._names:  # Only the name of a helping layer, such as a copy, can be.
            name += "'"
        self._names.add(name)
        self.layers.append(replace(layer, name=name))
        self.parameters += parameters
        return self.view(shape, Operand(sources=(len(self.layers) - 1,)))

    def output_layers(self) -> frozenset[int]:
        """Return those that the host reads although a layer reads them too."""
        wanted = {x for tensor in (*self.outputs, *self._unread) for x in tensor.operand.sources}
        read = {x for layer in self.layers for operand in layer.operands for x in operand.sources}
        return frozenset(wanted & read) - {HOST}

    def pair(
        self,
        kind: Literal["add", "mul"],
        x: Tensor,
        y: Tensor,
        activation: str | None = None,
        name: str | None = None,
    ) -> Tensor:
        name, where = self.site(kind, name, x, y)
        fused, shapes = functions(activation, where), f"{x.shape} and {y.shape}"
        if (x.positions, len(x.shape)) < (y.positions, len(y.shape)):
            x, y = y, x
        if x.shape != y.shape and (x.channels, 1) != (y.channels, y.positions):
            raise SystolaError(
                f"{where}: the shapes {shapes} do not match; give equal shapes, or one tensor that "
                "has a single value for each channel of the other"
            )
        second = Second(self.read(y), kind, fused)
        if x.positions > y.positions:
            second = replace(second, rows="image", image_positions=x.positions)
        layer = WindowLayer(name, kind, x.positions, x.channels, self.read(x), second=second)
        return self.append(layer, x.shape)

    def reshaped(self, x: Tensor, shape: Shape, name: str) -> Tensor:
        """Rows can be cut anew only where nothing else lies between them."""
        is_recut = shape[0] != x.channels and self._has_rows(x)
        if is_recut and not self._rows.close(self._piece(x)):
            x = self._copy(x, f"{name}.copy")
            self._rows.close(self._piece(x))
        return self.view(shape, self.read(x))

    def joined(self, parts: Sequence[Tensor], name: str) -> Tensor:
        """Have the parts written side by side, and copy those that cannot be."""
        self._names.add(name)

        def copy(at: int) -> Piece:
            return self._piece(self._copy(parts[at], f"{name}.copy{at}"))

        pieces = [self._piece(x) if self._has_rows(x) else copy(at) for at, x in enumerate(parts)]
        shape = sum(x.channels for x in parts), *parts[0].sides
        return self.view(shape, self._rows.side_by_side(pieces, copy))

    def sliced(self, x: Tensor, widths: Sequence[int], name: str) -> tuple[Tensor, ...]:
        self._names.add(name)
        if x.operand.sources == (HOST,):
            return tuple(self.view((width, *x.sides), self.read(x)) for width in widths)
        whole = self.read(x if self._has_rows(x) else self._copy(x, f"{name}.copy"))
        starts = accumulate(widths, initial=whole.skipped)
        return tuple(
            self.view(
                (width, *x.sides), self._rows.piece(replace(whole, skipped=at), width).operand
            )
            for at, width in zip(starts, widths, strict=False)
        )

    def _has_rows(self, x: Tensor) -> bool:
        return self._rows.has_rows(x.operand, x.positions)

    def _piece(self, x: Tensor) -> Piece:
        return self._rows.piece(self.read(x), x.channels)

    def _copy(self, x: Tensor, name: str) -> Tensor:
        layer = WindowLayer(name, "copy", x.positions, x.channels, self.read(x))
        return self.append(layer, x.shape)
