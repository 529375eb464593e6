"""Nodes that give shape inference the rules that it lacks for ONNX Runtime's operators."""

import atexit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, TypeProto, helper
from onnx.defs import OpSchema
from onnx.shape_inference import InferenceContext

from systola.workload.onnx import attention
from systola.workload.onnx.graph import Call, Node, Shape, UnknownShapeError, fixed_shape, op_name
from systola.workload.onnx.products import transposed_shapes
from systola.workload.onnx.vectors import ACTIVATIONS, QUANTISED_BINARY

DOMAIN, OP = "systola", "StandIn"


@dataclass(frozen=True, slots=True)
class Rule:
    shapes: Callable[[Call], Sequence[Shape]]
    """One for each output, as far as they are known."""
    typed_as: int = 0
    """The input whose type the results have. They are floats if it is left out."""


def _same(call: Call) -> list[Shape]:
    return [call.shape(0)]


def _norm(call: Call) -> list[Shape]:
    """The result, two statistics of each row, and the sum that went in."""
    statistic = (*call.shape(0)[:-1], 1)
    return [call.shape(0), statistic, statistic, call.shape(0)]


def _embedding(call: Call) -> list[Shape]:
    rows = (*call.shape(0), call.shape(2)[1])
    return [rows, rows[:1], rows]


def _product(call: Call, b_position: int = 1) -> list[Shape]:
    a, b = transposed_shapes(call, b_position)
    columns = b[-1:] if len(b) > 1 else ()
    return [(*np.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *columns)]


def _projected_attention(call: Call, past: int) -> list[Shape]:
    result, keys, _ = attention.projected(call, past).shapes
    return [result, (2, *keys)]


_RUNTIME_RULES = {
    **dict.fromkeys(ACTIVATIONS, Rule(_same)),
    **dict.fromkeys(
        QUANTISED_BINARY, Rule(lambda call: [np.broadcast_shapes(call.shape(0), call.shape(3))])
    ),
    "QuantizeLinear": Rule(_same, 2),
    "DequantizeLinear": Rule(_same, 1),
    "QLinearSoftmax": Rule(_same),
    "RotaryEmbedding": Rule(_same),
    "SkipLayerNormalization": Rule(_norm),
    "SkipSimplifiedLayerNormalization": Rule(_norm),
    "EmbedLayerNormalization": Rule(_embedding, 2),
    "QEmbedLayerNormalization": Rule(_embedding, 8),
    "FusedMatMul": Rule(_product),
    "DynamicQuantizeMatMul": Rule(_product),
    "MatMulIntegerToFloat": Rule(_product, 2),
    "QGemm": Rule(partial(_product, b_position=3), 8),
    "Attention": Rule(partial(_projected_attention, past=4)),
    "QAttention": Rule(partial(_projected_attention, past=8), 2),
    "MultiHeadAttention": Rule(lambda call: attention.multi_head(call).shapes),
    "GroupQueryAttention": Rule(lambda call: attention.grouped(call).shapes),
}
RULES = {f"com.microsoft.{op}": rule for op, rule in _RUNTIME_RULES.items()}
RULES["SimplifiedLayerNormalization"] = Rule(_same, 1)

TWINS = {
    "com.microsoft.FusedConv": ("Conv", slice(2)),
    "com.microsoft.FusedGemm": ("Gemm", slice(3)),
    "com.microsoft.MatMulNBits": ("MatMul", slice(2)),
    "com.microsoft.QLinearConcat": ("Concat", slice(2, None, 3)),
    "com.microsoft.QLinearAveragePool": ("AveragePool", slice(1)),
    "com.microsoft.QLinearGlobalAveragePool": ("GlobalAveragePool", slice(1)),
}
"""The standard operator whose result has the same shape, and the inputs that it takes."""


def put_stand_ins(model: ModelProto) -> None:
    graph, ruled = model.graph, set[str]()
    _unpack_weights(graph)
    for node in graph.node:
        op = op_name(node)
        if op in RULES:
            original = helper.make_attribute("node", node.SerializeToString())
            node.domain, node.op_type = DOMAIN, OP
            node.ClearField("attribute")
            node.attribute.append(original)
            ruled.update(node.output)
        elif op in TWINS and not any(x.name == "channels_last" and x.i for x in node.attribute):
            twin, inputs = TWINS[op]
            known = onnx.defs.get_schema(twin).attributes
            stand_in = helper.make_node(twin, node.input[inputs], node.output, node.name)
            stand_in.attribute.extend(x for x in node.attribute if x.name in known)
            node.CopyFrom(stand_in)
    # A rule gives all its outputs one type, which need not be the declared one.
    for value in (*graph.value_info, *graph.output):
        if value.name in ruled:
            value.ClearField("type")
    model.opset_import.add(domain=DOMAIN, version=1)


def _unpack_weights(graph: onnx.GraphProto) -> None:
    """Give the packed weights of each MatMulNBits the shape of the matrix that they hold."""
    unpacked = {}
    for node in graph.node:
        if (node.domain, node.op_type) == ("com.microsoft", "MatMulNBits") and node.input[1:]:
            sizes = {attribute.name: attribute.i for attribute in node.attribute}
            unpacked[node.input[1]] = [sizes.get("K", 0), sizes.get("N", 0)]
    for values in (graph.initializer, graph.input, graph.value_info):
        for index in reversed(range(len(values))):
            if values[index].name in unpacked:
                del values[index]
    for name, shape in unpacked.items():
        graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))


def _infer(context: InferenceContext) -> None:
    proto = NodeProto.FromString(context.get_attribute("node").s)
    attributes = {attribute.name: attribute for attribute in proto.attribute}
    node = Node(op_name(proto), proto.name, tuple(proto.input), (), attributes, ())
    types = {
        name: (context.get_input_type(index) or TypeProto()).tensor_type
        for index, name in enumerate(node.inputs)
        if name
    }
    known = {name: shape for name, x in types.items() if (shape := fixed_shape(x)) is not None}
    rule, call = RULES[node.op], Call(node, known, {}, 0)
    try:
        shapes = rule.shapes(call)
    except UnknownShapeError:
        shapes = []
    except IndexError:
        raise ValueError(f"{node.op} {node.name}: an input or an axis is missing") from None
    except ValueError as error:
        raise ValueError(f"{node.op} {node.name}: {error}") from None
    like = call.has(rule.typed_as) and types[node.inputs[rule.typed_as]].elem_type
    for index in range(len(proto.output)):
        shape = shapes[index] if index < len(shapes) else None
        result = helper.make_tensor_type_proto(like or TensorProto.FLOAT, shape)
        context.set_output_type(index, result)


def _register() -> None:
    variadic = OpSchema.FormalParameterOption.Variadic
    tensors = [OpSchema.FormalParameter("x", "T", param_option=variadic, is_homogeneous=False)]
    types = onnx.defs.get_schema("Shape").type_constraints[0].allowed_type_strs
    schema = OpSchema(
        OP,
        DOMAIN,
        1,
        inputs=tensors,
        outputs=tensors,
        type_constraints=[("T", types, "")],
        attributes=[OpSchema.Attribute("node", OpSchema.AttrType.STRING, "The node replaced.")],
    )
    schema.set_type_and_shape_inference_function(_infer)
    onnx.defs.register_schema(schema)
    # The registry outlives the interpreter, and must not hold a Python function by then.
    atexit.register(onnx.defs.deregister_schema, OP, 1, DOMAIN)


_register()
