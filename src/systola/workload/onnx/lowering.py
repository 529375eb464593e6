"""From nodes to layers, in one pass that finds every node free, fused, costed or unmodelled."""

from collections import Counter
from dataclasses import replace
from math import prod

from systola.errors import SystolaError
from systola.workload.layers import (
    HOST,
    WEIGHTS,
    Layer,
    OpCount,
    Operand,
    Product,
    VectorLayer,
    Workload,
)
from systola.workload.onnx.attention import ATTENTION_HANDLERS
from systola.workload.onnx.file import damaged
from systola.workload.onnx.graph import Call, Graph, Handler, Node, UnknownShapeError
from systola.workload.onnx.products import PRODUCT_HANDLERS
from systola.workload.onnx.vectors import ELEMENTWISE, VECTOR_HANDLERS, copy, kind_of, merge
from systola.workload.sizes import printable

# These two limits keep the records of a long chain from growing with its length.
MAX_SOURCES = 256
MAX_FUSED = 16

CONTROL_NOTE = (
    "the operators inside {op} are listed as unmodelled and their MACs are left out: "
    "its course is known only at run time, or is too long to write out"
)

SHAPE_READERS = frozenset({"Shape", "Size"})
_VIEWS = """
    Cast CastLike DepthToSpace DequantizeLinear Dropout Expand Flatten Identity Pad QuantizeLinear
    Reshape Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze
    com.microsoft.DequantizeLinear com.microsoft.QuantizeLinear
"""
VIEWS = frozenset(_VIEWS.split())
"""They show their first input another way. The design, not the file, sets number types."""
HANDLERS = {
    **PRODUCT_HANDLERS,
    **ATTENTION_HANDLERS,
    **VECTOR_HANDLERS,
    "Concat": Handler(copy, ()),
}


def lower(graph: Graph) -> Workload:
    lowering = _Lowering(graph)
    for node in graph.nodes:
        try:
            lowering.add(node)
        except SystolaError as error:
            raise SystolaError(
                f"{graph.path}: {node.op} {node.name}: {error}; give the model a larger input"
            ) from None
        except (ValueError, IndexError, ZeroDivisionError) as error:
            raise damaged(graph.path, f"{node.op} {node.name}: {error}") from None
    return lowering.finish()


class _Lowering:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.layers: list[Layer] = []
        self.operands = dict.fromkeys(graph.inputs, Operand()) | dict.fromkeys(
            graph.stored, WEIGHTS
        )
        self.readers = Counter(graph.outputs)
        for node in graph.nodes:
            if node.op not in SHAPE_READERS:
                self.readers.update(set(node.inputs))
        # For a tensor that is all of a layer's result and the only way to it: that layer.
        self.owners: dict[str, int] = {}
        self.host_reads: set[int] = set()
        self.parameters: set[str] = set()
        self.unknown_shapes: list[str] = []
        self.notes: dict[str, None] = {}
        self.free: Counter[str] = Counter()
        self.fused: Counter[str] = Counter()
        self.costed: Counter[str] = Counter()
        self.unmodelled: Counter[str] = Counter()

    def add(self, node: Node) -> None:
        activations = [tensor for tensor in dict.fromkeys(node.inputs) if self._varies(tensor)]
        call = Call(node, self.graph.shapes, self.operands, len(self.layers))
        if (result := self._pass_on(call, activations)) is not None:
            tally = self.free
        elif (result := self._fuse(call, activations)) is not None:
            tally = self.fused
        elif (result := self._cost(call, activations)) is not None:
            tally = self.costed
        else:
            tally, result = self.unmodelled, Operand()
            self.host_reads.update(merge(self.operands[tensor] for tensor in activations).sources)
            self.parameters.update(t for t in node.inputs if len(call.shapes.get(t, ())) > 1)
        tally.update((node.op, *node.nested_ops))
        self.operands.update(dict.fromkeys(node.outputs, result))
        if tally is self.costed and (side_result := HANDLERS[node.op].side_result):
            self.operands.update(dict.fromkeys(node.outputs[1:], side_result(call)))
        if tally is self.unmodelled and node.nested_ops:
            self.notes[CONTROL_NOTE.format(op=node.op)] = None

    def _varies(self, tensor: str) -> bool:
        return bool(tensor) and self.operands[tensor].role != "weight"

    def _pass_on(self, call: Call, activations: list[str]) -> Operand | None:
        """Return the result of a node that costs nothing at run time."""
        node = call.node
        is_empty = 0 in call.shapes.get(node.outputs[0], ()) and node.op not in PRODUCT_HANDLERS
        if not activations or node.op in SHAPE_READERS or is_empty:
            return WEIGHTS
        if node.op == "Concat":
            self.parameters.update(node.inputs)
            joined = merge(self.operands[tensor] for tensor in node.inputs if tensor)
            return joined if len(joined.sources) <= MAX_SOURCES else None
        if node.op in VIEWS or (node.op == "Gather" and not self._varies(node.inputs[1])):
            if node.op != "CastLike":
                self._read_on_host(activations, but=call.operand(0))
            self._hand_over(node, node.inputs[0])
            return call.operand(0)
        return None

    def _read_on_host(self, activations: list[str], but: Operand) -> None:
        """Side inputs, such as a slice's bounds, have no place in a layer's two operands."""
        sources = merge(self.operands[tensor] for tensor in activations).sources
        self.host_reads.update(set(sources).difference(but.sources))

    def _sole_owner(self, node: Node, tensor: str) -> int | None:
        """Return the layer whose result, `tensor`, goes to `node` alone and keeps its size."""
        before, after = self.graph.shapes.get(tensor), self.graph.shapes.get(node.outputs[0])
        if before is None or after is None or prod(before) != prod(after):
            return None
        return self.owners.get(tensor) if self.readers[tensor] == 1 else None

    def _hand_over(self, node: Node, tensor: str) -> None:
        if (owner := self._sole_owner(node, tensor)) is not None:
            self.owners[node.outputs[0]] = owner

    def _fuse(self, call: Call, activations: list[str]) -> Operand | None:
        """Have the layer that produced an element-wise node's input do the node's work."""
        node, (tensor, *others) = call.node, activations
        if others or not (node.op in ELEMENTWISE or node.op == "BatchNormalization"):
            return None
        owner = self._sole_owner(node, tensor)
        if owner is None or len(self.layers[owner].fused) >= MAX_FUSED:
            return None
        shapes = [call.shapes.get(name) for name in node.inputs if name and name != tensor]
        sizes = [prod(s) for s in shapes if s is not None and prod(s) == max(s, default=1)]
        if len(sizes) < len(shapes):  # a constant is neither a scalar nor one for each channel
            return None
        self.layers[owner] = _absorb(self.layers[owner], node.op, sizes)
        self._hand_over(node, tensor)
        self._use_parameters(node)
        return self.operands[tensor]

    def _cost(self, call: Call, activations: list[str]) -> Operand | None:
        node = call.node
        if node.op not in HANDLERS:
            return None
        try:
            layers = HANDLERS[node.op].layers(call)
        except UnknownShapeError:
            self.unknown_shapes.append(node.name)
            return None
        if not layers:
            return None
        if any((x.operations if isinstance(x, VectorLayer) else x.macs) < 1 for x in layers):
            raise ValueError("it has a size of 0")
        self.layers += layers
        self._read_on_host(
            activations, but=merge(x for layer in layers for x in (layer.a, layer.b))
        )
        self._use_parameters(node)
        self.notes[HANDLERS[node.op].note] = None
        if not any(self.readers[tensor] for tensor in node.outputs[1:] if tensor):
            self.owners[node.outputs[0]] = len(self.layers) - 1
        return Operand(sources=(len(self.layers) - 1,))

    def _use_parameters(self, node: Node) -> None:
        positions = HANDLERS[node.op].parameters
        self.parameters.update(t for index, t in enumerate(node.inputs) if index in positions)

    def _count_parameters(self) -> int:
        """Trace the constants in use back to what the file stores, so that each counts once."""
        graph = self.graph
        used = {tensor for tensor in self.parameters if not self._varies(tensor)}
        stored = {*graph.stored, *(n.outputs[0] for n in graph.nodes if n.op == "Constant")}
        filled = set()
        for node in reversed(graph.nodes):
            if node.op in SHAPE_READERS or used.isdisjoint(filter(None, node.outputs)):
                continue
            if node.op == "ConstantOfShape":
                if stored.issuperset(node.inputs):
                    filled.add(node.outputs[0])
            else:
                used.update(node.inputs[:1] if node.op in {*VIEWS, "Gather"} else node.inputs)
        return sum(prod(graph.shapes.get(t) or (0,)) for t in (used & stored) | filled)

    def finish(self) -> Workload:
        graph, notes = self.graph, [note for note in self.notes if note]
        if self.unknown_shapes:
            notes.append(
                f"nodes whose shapes are known only at run time are unmodelled: "
                f"{len(self.unknown_shapes)}, from {self.unknown_shapes[0]} on"
            )
        if not self.layers:
            ops = ", ".join(op for op, _ in (self.unmodelled or self.free).most_common(5))
            raise SystolaError(
                f"{graph.path}: nothing to run, as no operator ({ops}) is one that systola costs "
                "on known shapes; export the model with standard operators and fixed sizes"
            )
        self.host_reads.update(merge(self.operands[name] for name in graph.outputs if name).sources)
        return Workload(
            printable(graph.path.stem),
            tuple(self.layers),
            frozenset(self.host_reads - {HOST}),
            self._count_parameters(),
            unmodelled=_listed(self.unmodelled),
            free=_listed(self.free),
            costed=_listed(self.costed),
            fused=_listed(self.fused),
            notes=tuple(notes),
        )


def _absorb(layer: Layer, op: str, constant_sizes: list[int]) -> Layer:
    """Return `layer` with `op` done on its results: in its bias or weights, where it can be."""
    if isinstance(layer, Product) and not layer.fused:
        is_per_column = set(constant_sizes) == {layer.n * layer.count}
        has_weights = layer.b.role == "weight"
        if is_per_column and (op == "Add" or (op == "BatchNormalization" and has_weights)):
            return replace(layer, bias=True)
        if is_per_column and op == "Mul" and has_weights:
            return layer
    name = "batchnorm" if op == "BatchNormalization" else kind_of(op)
    return replace(layer, fused=(*layer.fused, name))


def _listed(tally: Counter[str]) -> tuple[OpCount, ...]:
    return tuple(OpCount(op, count) for op, count in tally.most_common())
