"""The kinds of quantised operator, and where each has its operands, scales and zero points."""

from typing import NamedTuple

from systola.workload.onnx.graph import Node
from systola.workload.onnx.operators.activations import RECODE
from systola.workload.onnx.operators.spellings import RUNTIME

QUANTISERS = frozenset({"QuantizeLinear", f"{RUNTIME}QuantizeLinear", RECODE})
DEQUANTISERS = frozenset({"DequantizeLinear", f"{RUNTIME}DequantizeLinear"})
PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
PAIRS = frozenset({"Add", "Sub", "Mul"})
AVERAGES = frozenset({"AveragePool", "GlobalAveragePool", "ReduceMean"})
MAXIMA = frozenset({"MaxPool", "GlobalMaxPool", "ReduceMax"})
ENLARGEMENTS = frozenset({"Resize", "Upsample"})


class Signature(NamedTuple):
    """A scale follows each operand, and a zero point follows each scale."""

    op: str
    """The operator on real values that it stands for."""
    operands: slice
    result_scale: int
    bias: int | None = None


_ONE, _TWO = slice(1), slice(0, 4, 3)
_OF_ONE = "AveragePool GlobalAveragePool LeakyRelu ReduceMean Sigmoid Softmax"
SIGNATURES = {
    "QLinearConv": Signature("Conv", _TWO, 6, bias=8),
    "QLinearMatMul": Signature("MatMul", _TWO, 6),
    f"{RUNTIME}QGemm": Signature("Gemm", _TWO, 7, bias=6),
    f"{RUNTIME}QLinearConcat": Signature("Concat", slice(2, None, 3), 0),
    **{f"{RUNTIME}QLinear{op}": Signature(op, _TWO, 6) for op in ("Add", "Mul")},
    **{f"{RUNTIME}QLinear{op}": Signature(op, _ONE, 3) for op in _OF_ONE.split()},
}


def real_op(node: Node) -> str:
    return SIGNATURES[node.op].op if node.op in SIGNATURES else node.op


def operand_positions(node: Node) -> range:
    """Leave out a quantised operator's scales, zero points and bias."""
    positions = range(len(node.inputs))
    return positions[SIGNATURES[node.op].operands] if node.op in SIGNATURES else positions


def input_at(node: Node, position: int) -> str:
    """Return an empty name for an input that is left out."""
    return "".join(node.inputs[position : position + 1])
