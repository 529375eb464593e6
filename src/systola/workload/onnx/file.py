"""From a file to a model that has no weights and no local functions."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import ModelProto, NodeProto, TensorProto, helper

from systola.errors import SystolaError
from systola.files import read_bytes
from systola.workload.sizes import printable

MAX_FILE_BYTES = 2**31  # the most that protobuf can hold
MAX_NODES = 1_000_000
MAX_CALL_DEPTH = 64
MAX_SHAPE_ELEMENTS = 1024
"""A constant up to this size may decide a shape, so its values are kept."""


def damaged(path: Path, cause: object) -> SystolaError:
    first_line = printable(str(cause).strip().partition("\n")[0])
    return SystolaError(f"{path}: not a valid ONNX model ({first_line[:300]}); export it again")


def read_model(path: Path) -> tuple[ModelProto, frozenset[str]]:
    """Return the model, with weights as inputs that have no values, and its stored tensors."""
    try:
        model = ModelProto.FromString(read_bytes(path, MAX_FILE_BYTES))
    except DecodeError:
        raise damaged(path, "it is cut short, damaged or another kind of file") from None
    if not model.graph.node or not model.graph.output or not model.opset_import:
        raise damaged(path, "it is empty or cut short")
    if not all(isinstance(name, str) for name in _names(model)):
        raise damaged(path, "a name is not UTF-8 text")
    stored = drop_weights(model)
    if _count_inlined_nodes(model, path) > MAX_NODES:
        raise SystolaError(f"{path}: more than {MAX_NODES:,} nodes; export a part of the model")
    if model.functions:
        from onnx.inliner import inline_local_functions

        try:
            model = inline_local_functions(model, convert_version=True)
        except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
            raise damaged(path, error) from None
    return model, stored


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yield each node, then those of the branches or loop body that it holds."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from walk(attribute.g.node)


def _names(model: ModelProto) -> Iterator[str | bytes]:
    """Yield the names that the reader uses. Protobuf gives bytes for any that is not text."""
    graph = model.graph
    yield from (sparse.values.name for sparse in graph.sparse_initializer)
    for values in (graph.input, graph.output, graph.initializer):
        yield from (value.name for value in values)
    for value in graph.input:
        yield from (dim.dim_param for dim in value.type.tensor_type.shape.dim)
    for nodes in (graph.node, *(function.node for function in model.functions)):
        for node in walk(nodes):
            yield from (node.name, node.op_type, node.domain, *node.input, *node.output)


def drop_weights(model: ModelProto) -> frozenset[str]:
    """Make weights inputs that have no values. Return the names of all stored tensors."""
    graph = model.graph
    declared = {value.name: value for value in graph.input}
    stored = {tensor.name for tensor in graph.initializer}

    def is_weight(tensor: TensorProto) -> bool:
        is_external = tensor.data_location == TensorProto.EXTERNAL
        return is_external or prod(tensor.dims) > MAX_SHAPE_ELEMENTS

    def declare(name: str, tensor: TensorProto, dims: Iterable[int]) -> None:
        value = declared.get(name) or graph.input.add(name=name)
        value.type.CopyFrom(helper.make_tensor_type_proto(tensor.data_type, list(dims)))
        stored.add(name)

    for sparse in graph.sparse_initializer:
        declare(sparse.values.name, sparse.values, sparse.dims)
    graph.ClearField("sparse_initializer")
    for tensor in graph.initializer:
        # Before IR version 4, inference sees only the initializers that are inputs too.
        if is_weight(tensor) or model.ir_version < 4:
            declare(tensor.name, tensor, tensor.dims)
    kept = [tensor for tensor in graph.initializer if not is_weight(tensor)]
    graph.ClearField("initializer")
    graph.initializer.extend(kept)
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and is_weight(node.attribute[0].t):
            tensor = node.attribute[0].t
            tensor.CopyFrom(
                TensorProto(
                    dims=tensor.dims, data_type=tensor.data_type, data_location=TensorProto.EXTERNAL
                )
            )
    return frozenset(stored)


def _count_inlined_nodes(model: ModelProto, path: Path) -> int:
    """Count without inlining, since functions that call each other can grow exponentially."""
    Key = tuple[str, str, str]

    def calls(nodes: Iterable[NodeProto]) -> list[Key]:
        return [(node.domain, node.op_type, node.overload) for node in walk(nodes)]

    bodies = {(f.domain, f.name, f.overload): calls(f.node) for f in model.functions}
    sizes: dict[Key, int] = {}
    depths: dict[Key, int] = {}
    try:
        for key in TopologicalSorter(bodies).static_order():
            body = bodies.get(key, [])
            sizes[key] = sum(sizes[call] for call in body) or 1
            depths[key] = 1 + max((depths[call] for call in body), default=0)
            if depths[key] > MAX_CALL_DEPTH:
                raise damaged(path, f"functions are nested more than {MAX_CALL_DEPTH} deep")
    except CycleError:
        raise damaged(path, "a function calls itself") from None
    return sum(sizes.get(call, 1) for call in calls(model.graph.node))
