"""The shape of every tensor, found without running the model."""

import logging
from collections.abc import Sequence
from math import prod
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto

from systola.workload.onnx.file import MAX_SHAPE_ELEMENTS, damaged
from systola.workload.onnx.graph import Node, Shape, fixed_shape
from systola.workload.onnx.stand_ins import put_stand_ins

MAX_FOLDED_ELEMENTS = 64 * MAX_SHAPE_ELEMENTS

# With no handler, their remarks on nodes that they cannot fold would go to the user's terminal.
for _library in ("onnxscript", "onnx_ir"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def infer_shapes(model: ModelProto, nodes: Sequence[Node], path: Path) -> dict[str, Shape]:
    """Return the shapes that can be known. This uses `model` up."""
    declared = _known_shapes(model.graph)
    try:
        put_stand_ins(model)
        _forget_declared_shapes(model.graph)
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        raise damaged(path, str(error).removeprefix("[ShapeInferenceError] ")) from None
    shapes = _known_shapes(model.graph)
    read = {tensor for node in nodes for tensor in node.inputs if tensor}
    if not read.union(node.outputs[0] for node in nodes if node.outputs[0]) <= shapes.keys():
        shapes = _fold_shape_arithmetic(model, path) | shapes
    return declared | shapes


def _known_shapes(graph: GraphProto) -> dict[str, Shape]:
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        if (shape := fixed_shape(value.type.tensor_type)) is not None:
            shapes[value.name] = shape
    return {name: shape for name, shape in shapes.items() if min(shape, default=0) >= 0}


def _forget_declared_shapes(graph: GraphProto) -> None:
    """Keep a declared shape only where inference has no rule: others go stale after edits."""
    inferred = {
        tensor
        for node in graph.node
        if onnx.defs.has(node.op_type, node.domain) and node.op_type not in ("If", "Loop", "Scan")
        for tensor in node.output
    }
    for value in (*graph.value_info, *graph.output):
        if value.name in inferred and value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")


def _fold_shape_arithmetic(model: ModelProto, path: Path) -> dict[str, Shape]:
    """Find the shapes that the model computes from other shapes."""
    from onnxscript import ir, optimizer

    def is_small(node: ir.Node) -> bool:
        shapes = [value.shape for value in node.outputs]
        return all(
            shape is not None and shape.is_static() and prod(shape.numpy()) <= MAX_FOLDED_ELEMENTS
            for shape in shapes
        )

    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    # An initializer that is also an input could be overridden, and would not be folded.
    model.graph.ClearField("input")
    model.graph.input.extend(inputs)
    # Inference names each size that it cannot find, which would hide the one found here.
    for value in (*model.graph.value_info, *model.graph.output):
        for dim in value.type.tensor_type.shape.dim:
            dim.ClearField("dim_param")
    try:
        folded = ir.serde.deserialize_model(model)
        # Folding removes and renames values, so they are held by their first names.
        values = {value.name: value for node in folded.graph for value in node.outputs}
        optimizer.fold_constants(folded, onnx_shape_inference=True, should_fold=is_small)
    except (RuntimeError, ValueError, TypeError, AssertionError) as error:
        raise damaged(path, error) from None
    return {
        name: value.shape.numpy()
        for name, value in values.items()
        if name and value.shape is not None and value.shape.is_static()
        if min(value.shape.numpy(), default=0) >= 0
    }
