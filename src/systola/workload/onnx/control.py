"""Writing out the branches and loops whose course is known without running the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from systola.workload.onnx.file import damaged, drop_weights, walk
from systola.workload.onnx.graph import Shape, op_name, read_nodes
from systola.workload.onnx.shapes import infer_shapes

CONTROL = frozenset({"If", "Loop", "Scan"})
MAX_UNROLLED_NODES = 100_000
MAX_ROUNDS = 16
"""A round settles one level of nesting, or one link of a chain of shapes."""
MAX_EXPRESSION_DEPTH = 32
_ARITHMETIC = """
    Add And Cast Constant Div Equal Gather Greater GreaterOrEqual Identity Less LessOrEqual Mul Not
    Or Reshape Shape Size Slice Squeeze Sub Unsqueeze
"""
ARITHMETIC = frozenset(_ARITHMETIC.split())
"""What a condition or a trip count may be computed with."""
MAX_VALUE_ELEMENTS = 64

Value = NDArray[np.generic]


def unroll(model: ModelProto, path: Path) -> frozenset[str]:
    """Replace each If, Loop and Scan that can be by the nodes it runs. Return its weights."""
    stored, serials = frozenset[str](), count()
    limit = len(model.graph.node) + MAX_UNROLLED_NODES
    for _ in range(MAX_ROUNDS):
        if not any(node.op_type in CONTROL for node in model.graph.node):
            break
        read_nodes(model.graph, path)
        try:
            if not _Round(model, path, serials, limit).run():
                break
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(path, f"a branch or loop is wrong: {error}") from None
        stored |= drop_weights(model)
    return stored


class _Round:
    def __init__(self, model: ModelProto, path: Path, serials: Iterator[int], limit: int) -> None:
        self.model, self.path, self.serials = model, path, serials
        self.room = limit - len(model.graph.node)
        self.opset = max(x.version for x in model.opset_import if x.domain in ("", "ai.onnx"))
        self.writers = {name: node for node in model.graph.node for name in node.output}
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.values: dict[str, Value | None] = {}
        self.nodes: list[NodeProto] = []
        self.hoisted: list[TensorProto] = []

    def run(self) -> bool:
        """Return whether anything was written out."""
        graph, changed = self.model.graph, False
        expanders = {"If": self._branch, "Loop": self._loop, "Scan": self._scan}
        for node in graph.node:
            expand = expanders.get(op_name(node))
            if expand is None or (results := expand(node)) is None:
                self.nodes.append(deepcopy(node))
                continue
            changed = True
            for result, name in zip(results, node.output, strict=True):
                if name:
                    self.nodes.append(helper.make_node("Identity", [result], [name]))
        graph.ClearField("node")
        graph.node.extend(self.nodes)
        graph.initializer.extend(self.hoisted)
        return changed

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        return infer_shapes(
            deepcopy(self.model), read_nodes(self.model.graph, self.path), self.path
        )

    def _value(self, name: str, depth: int = 0) -> Value | None:
        """Return a small tensor that follows from constants and shapes alone."""
        if name not in self.values:
            value = self._evaluate(name, depth) if depth < MAX_EXPRESSION_DEPTH else None
            is_small = value is not None and value.size <= MAX_VALUE_ELEMENTS
            self.values[name] = value if is_small else None
        return self.values[name]

    def _evaluate(self, name: str, depth: int) -> Value | None:
        from onnx.reference import ReferenceEvaluator

        if name in self.constants:
            return numpy_helper.to_array(self.constants[name])
        node = self.writers.get(name)
        if node is None or op_name(node) not in ARITHMETIC:
            return None
        if any(x.t.data_location == TensorProto.EXTERNAL for x in node.attribute):
            return None
        inputs: dict[str, Value | None] = {}
        for tensor in filter(None, node.input):
            if node.op_type not in ("Shape", "Size"):
                inputs[tensor] = self._value(tensor, depth + 1)
            else:
                shape = self.shapes.get(tensor)
                inputs[tensor] = None if shape is None else np.broadcast_to(False, shape)
        if any(value is None for value in inputs.values()):
            return None
        value, *_ = ReferenceEvaluator(node, opsets={"": self.opset}).run(None, inputs)
        return np.asarray(value)

    def _branch(self, node: NodeProto) -> list[str] | None:
        if (condition := self._value(node.input[0])) is None:
            return None
        body = helper.get_node_attr_value(node, "then_branch" if condition else "else_branch")
        return self._write(body, self._hoist(body), [])

    def _loop(self, node: NodeProto) -> list[str] | None:
        body, (limit, condition, *state) = helper.get_node_attr_value(node, "body"), node.input
        trips = self._value(limit)
        if trips is None or (condition and not self._stays_true(condition, body)):
            return None
        if not self._reserve(body, steps := int(trips.item())):
            return None
        shared, true, rows = self._hoist(body), self._constant(True), []
        for step in range(steps):
            _, *results = self._write(body, shared, [self._constant(step), true, *state])
            rows.append(results[len(state) :])
            state = results[: len(state)]
        return [*state, *(self._stack(column, 0) for column in zip(*rows, strict=True))]

    def _stays_true(self, condition: str, body: GraphProto) -> bool:
        """Return whether the body only passes its condition on, or sets it to true."""
        name = body.output[0].name
        for node in reversed(body.node):
            if name in node.output and node.op_type == "Identity":
                name = node.input[0]
            elif name in node.output:
                value = node.attribute[0].t if node.op_type == "Constant" else None
                is_true = value and not value.data_location and numpy_helper.to_array(value).all()
                return bool(is_true and self._value(condition))
        return bool(self._value(condition) and (name == body.input[1].name or self._value(name)))

    def _scan(self, node: NodeProto) -> list[str] | None:
        options = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        body, scans = options["body"], options["num_scan_inputs"]
        state, scanned = node.input[:-scans], node.input[-scans:]
        axes = options.get("scan_input_axes", [0] * scans)
        # Before opset 9, Scan has a batch axis and lengths that are given at run time.
        if self.opset < 9 or (shape := self.shapes.get(scanned[0])) is None:
            return None
        if not self._reserve(body, steps := shape[axes[0]]):
            return None
        shared, rows = self._hoist(body), []
        for index in map(self._constant, range(steps)):  # the direction changes no cost
            slices = [
                self._add("Gather", [tensor, index], axis=axis)
                for tensor, axis in zip(scanned, axes, strict=True)
            ]
            results = self._write(body, shared, [*state, *slices])
            rows.append(results[len(state) :])
            state = results[: len(state)]
        axes = options.get("scan_output_axes", [0] * len(rows[0]))
        columns = zip(zip(*rows, strict=True), axes, strict=True)
        return [*state, *(self._stack(column, axis) for column, axis in columns)]

    def _reserve(self, body: GraphProto, steps: int) -> bool:
        nodes = steps * (sum(1 for _ in walk(body.node)) + len(body.input) + len(body.output))
        if not 0 < nodes <= self.room:
            return False
        self.room -= nodes
        return True

    def _fresh(self, name: str) -> str:
        return f"{name}#{next(self.serials)}"

    def _constant(self, value: int | list[int]) -> str:
        self.hoisted.append(numpy_helper.from_array(np.array(value), self._fresh("constant")))
        return self.hoisted[-1].name

    def _add(self, op: str, inputs: Sequence[str], **attributes: int | list[int]) -> str:
        node = helper.make_node(op, inputs, [self._fresh(op)])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def _stack(self, tensors: Iterable[str], axis: int) -> str:
        if self.opset < 13:
            rows = [self._add("Unsqueeze", [tensor], axes=[axis]) for tensor in tensors]
        else:
            axes = self._constant([axis])
            rows = [self._add("Unsqueeze", [tensor, axes]) for tensor in tensors]
        return self._add("Concat", rows, axis=axis)

    def _hoist(self, body: GraphProto) -> dict[str, str]:
        """Move the body's constants out, so that all steps share them. Return their new names."""
        names = {}
        for tensor in map(deepcopy, body.initializer):
            names[tensor.name] = tensor.name = self._fresh(tensor.name)
            self.hoisted.append(tensor)
        for node in body.node:
            if node.op_type == "Constant":
                names[node.output[0]] = self._fresh(node.output[0])
                self.nodes.append(_renamed(node, names))
        return names

    def _write(self, body: GraphProto, shared: Mapping[str, str], inputs: list[str]) -> list[str]:
        """Add one pass through `body`, and return the names of its results."""
        names = {**shared, **dict(zip((x.name for x in body.input), inputs, strict=True))}
        for node in body.node:
            if node.op_type != "Constant":
                names.update((name, self._fresh(name)) for name in node.output if name)
                self.nodes.append(_renamed(node, names))
                self.nodes[-1].name = node.name and self._fresh(node.name)
        return [names.get(value.name, value.name) for value in body.output]


def _renamed(node: NodeProto, names: Mapping[str, str]) -> NodeProto:
    node = deepcopy(node)
    for inner in walk([node]):
        inner.input[:] = [names.get(name, name) for name in inner.input]
        inner.output[:] = [names.get(name, name) for name in inner.output]
        for graph in (attribute.g for attribute in inner.attribute):
            for values in (graph.input, graph.output, graph.initializer):
                for value in values:
                    value.name = names.get(value.name, value.name)
    return node
