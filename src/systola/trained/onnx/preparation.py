"""Getting a float model ready for the quantiser, so that the chip can run what comes out."""

from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from systola.workload.onnx.quantised.signatures import AVERAGES, MAXIMA, PRODUCTS

PER_CHANNEL_OPSET = 13
POOLS = frozenset(op for op in AVERAGES | MAXIMA if "Pool" in op)


def prepared(model: ModelProto, folder: Path) -> ModelProto:
    """Return a copy with its constants folded, its batch norms in weights, and each node named."""
    import onnxruntime  # type: ignore[import-untyped]

    if any(x.version < PER_CHANNEL_OPSET for x in model.opset_import if not x.domain):
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "folded.onnx")
    onnxruntime.InferenceSession(_fixed_weights(model), options, ["CPUExecutionProvider"])
    folded = onnx.shape_inference.infer_shapes(onnx.load(folder / "folded.onnx"))
    used = {"", *(node.domain for node in folded.graph.node)}
    imports = [x for x in folded.opset_import if x.domain in used]
    del folded.opset_import[:]
    folded.opset_import.extend(imports)
    names = set()
    for node in folded.graph.node:
        if not node.name or node.name in names:
            node.name = node.output[0]
        names.add(node.name)
    for node in _between_products(folded.graph):
        if node.op_type == "BatchNormalization":
            _make_depthwise(node, folded.graph)
        elif node.op_type == "Sum" and len(node.input) == 2:
            node.op_type = "Add"
    return folded


def _fixed_weights(model: ModelProto) -> bytes:
    """Old exporters list the weights among the inputs, which keeps them from being folded."""
    copy, stored = ModelProto(), {tensor.name for tensor in model.graph.initializer}
    copy.CopyFrom(model)
    del copy.graph.input[:]
    copy.graph.input.extend(x for x in model.graph.input if x.name not in stored)
    # The onnx package stamps its own version, which may be newer than the runtime knows.
    copy.ir_version = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    content: bytes = copy.SerializeToString()
    return content


def _make_depthwise(norm: NodeProto, graph: GraphProto) -> None:
    """The drain adds a bias in whole steps of its input, which is too coarse for a batch norm."""
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.name in norm.input}
    shapes = (x.type.tensor_type.shape for x in graph.value_info if x.name == norm.input[0])
    rank = next((len(shape.dim) for shape in shapes), 0)
    if rank < 3 or len(norm.output) > 1 or not all(name in stored for name in norm.input[1:]):
        return
    gain, bias, mean, variance = (numpy_helper.to_array(stored[x]) for x in norm.input[1:])
    gain = gain / np.sqrt(
        variance + next((x.f for x in norm.attribute if x.name == "epsilon"), 1e-5)
    )
    names = [f"{norm.output[0]}_{part}" for part in ("gain", "bias")]
    constants = gain.reshape(-1, *[1] * (rank - 1)), bias - mean * gain
    graph.initializer.extend(map(numpy_helper.from_array, constants, names))
    inputs = [norm.input[0], *names]
    norm.CopyFrom(helper.make_node("Conv", inputs, norm.output, norm.name, group=len(gain)))


def nodes_for_the_chip(model: ModelProto) -> list[str]:
    """Name those between its products, and those that a drain can do next. Others stay float."""
    graph = model.graph
    chosen = {node.name: node for node in _between_products(graph)}
    on_chip = {x for node in chosen.values() for x in (*node.input, *node.output)}
    on_chip.update(("", *(tensor.name for tensor in graph.initializer)))
    for node in graph.node:
        follows = node.op_type in ("Add", "Sub", "Mul", "Relu", "Clip", "LeakyRelu", "Sigmoid")
        if follows and on_chip.issuperset(node.input):
            chosen[node.name] = node
            on_chip.update(node.output)
    return list(chosen)


def _between_products(graph: GraphProto) -> list[NodeProto]:
    later, reached = [], set[str]()
    for node in graph.node:
        if node.op_type in PRODUCTS | POOLS or not reached.isdisjoint(node.input):
            later.append(node)
            reached.update(filter(None, node.output))
    between, needed = [], set[str]()
    for node in reversed(later):
        if node.op_type in PRODUCTS | POOLS or not needed.isdisjoint(node.output):
            between.append(node)
            needed.update(filter(None, node.input))
    return between[::-1]
