"""The operators that run on the vector unit, and the layers that each becomes."""

from collections.abc import Iterable
from functools import partial
from math import prod

from systola.workload.layers import WEIGHTS, Layer, Operand, VectorLayer
from systola.workload.onnx.graph import Call, Handler
from systola.workload.vector import OPERATIONS_PER_ELEMENT

_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
    Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid
    HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or Pow
    PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum
    Swish Tan Tanh ThresholdedRelu Trilu Where Xor
"""
_REDUCTIONS = """
    ArgMax ArgMin CumSum ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
    ReduceMin ReduceProd ReduceSum ReduceSumSquare
"""
ELEMENTWISE = frozenset(_ELEMENTWISE.split())
POOLS = {"MaxPool": "maxpool", "AveragePool": "avgpool", "LpPool": "lppool"}
NORMS = {
    "Softmax": "softmax",
    "LogSoftmax": "softmax",
    "BatchNormalization": "batchnorm",
    "LayerNormalization": "layernorm",
    "InstanceNormalization": "layernorm",
    "GroupNormalization": "layernorm",
    "MeanVarianceNormalization": "layernorm",
    "RMSNormalization": "rmsnorm",
    "LpNormalization": "rmsnorm",
}


def merge(operands: Iterable[Operand]) -> Operand:
    """Return the activation that is made of all of `operands`."""
    sources = dict.fromkeys(source for operand in operands for source in operand.sources)
    return Operand(sources=tuple(sources))


def _unary(call: Call, kind: str, operations: int, weights: int = 0) -> list[Layer]:
    sizes = (operations, call.results, call.elements(0), weights)
    return [VectorLayer(call.node.name, kind, *sizes, call.operand(0))]


def _elementwise(call: Call) -> list[Layer]:
    """The first activation is A. B is the other activations, or else the constants."""
    tensors = [tensor for tensor in dict.fromkeys(call.node.inputs) if tensor]
    first, *others = (tensor for tensor in tensors if call.operands[tensor].role != "weight")
    b = merge(call.operands[tensor] for tensor in others) if others else WEIGHTS
    a_elements = prod(call.shape_of(first))
    b_elements = sum(prod(call.shape_of(tensor)) for tensor in others or set(tensors) - {first})
    kind = "add" if call.node.op == "Sum" else call.node.op.lower()
    sizes = (call.results * max(1, len(others)), call.results, a_elements, b_elements)
    return [VectorLayer(call.node.name, kind, *sizes, call.operands[first], b)]


def _pool(call: Call, kind: str) -> list[Layer]:
    return _unary(call, kind, call.results * prod(call.integers("kernel_shape")))


def _scan(call: Call, kind: str, operations_per_element: int = 1) -> list[Layer]:
    return _unary(call, kind, call.elements(0) * operations_per_element)


def _norm(call: Call, kind: str) -> list[Layer]:
    weights = call.elements(1) + call.elements(2)
    return _unary(call, kind, call.results * OPERATIONS_PER_ELEMENT[kind], weights)


def _local_response_norm(call: Call) -> list[Layer]:
    # A square, a sum over the window, a scale, a power and a division.
    return _scan(call, "lrn", call.integer("size") + 4)


def _resize(call: Call) -> list[Layer]:
    taps_per_axis = {"linear": 2, "bilinear": 2, "cubic": 4}.get(call.text("mode"), 1)
    sizes = zip(call.shape(0), call.result_shape, strict=True)
    taps = prod(taps_per_axis for before, after in sizes if before != after)
    return _unary(call, "resize", call.results * taps)


def _gather(call: Call) -> list[Layer]:
    """Only the rows picked are read. They depend on the input, so they grow with the batch."""
    table, size = call.operand(0), call.results
    kind = "embedding" if table.role == "weight" else "gather"
    sizes = (size, size, size, call.elements(1))
    return [VectorLayer(call.node.name, kind, *sizes, merge([table]), call.operand(1))]


def copy(call: Call) -> list[Layer]:
    size, parts = call.results, (call.operands[tensor] for tensor in call.node.inputs if tensor)
    return [VectorLayer(call.node.name, "copy", size, size, size, a=merge(parts))]


VECTOR_HANDLERS = {
    **{op: Handler(_elementwise) for op in ELEMENTWISE},
    **{op: Handler(partial(_scan, kind=op.lower()), ()) for op in _REDUCTIONS.split()},
    **{op: Handler(partial(_pool, kind=kind)) for op, kind in POOLS.items()},
    **{f"Global{op}": Handler(partial(_scan, kind=kind)) for op, kind in POOLS.items()},
    **{op: Handler(partial(_norm, kind=kind)) for op, kind in NORMS.items()},
    **{op: Handler(_resize, ()) for op in ("Resize", "Upsample")},
    **{op: Handler(_gather, (0,)) for op in ("Gather", "GatherElements", "GatherND")},
    "LRN": Handler(_local_response_norm),
    # The least and the greatest element, then the scaling.
    "DynamicQuantizeLinear": Handler(partial(_scan, kind="quantise", operations_per_element=3)),
}
