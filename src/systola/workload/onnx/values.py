"""The values of small tensors that follow from constants and shapes, found when asked for."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from systola.workload.onnx.graph import Node, Tensor
from systola.workload.onnx.reference import evaluator_of

Value = NDArray[np.generic]

MAX_ELEMENTS = 65_536
_ARITHMETIC = """
    Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Concat Constant ConstantOfShape CumSum
    DequantizeLinear Div Equal Exp Expand Flatten Floor Gather GatherElements GatherND Greater
    GreaterOrEqual Identity Less LessOrEqual Log Max Min Mod Mul Neg NonZero Not Or Pad Pow
    QuantizeLinear Range Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum Relu Reshape Round
    ScatterElements ScatterND Sign Slice Split Sqrt Squeeze Sub Sum Tile Transpose Trilu Unsqueeze
    Where Xor
"""
ARITHMETIC = frozenset(_ARITHMETIC.split())
"""What a size, a condition or a trip count may be computed with. ONNX's own code does the work."""


class Values:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.sources: dict[str, Value | TensorProto | Node | None] = {}
        """A value takes the place of its source once it is found, and None if that fails."""
        self.results: dict[object, Sequence[Value]] = {}
        """Alike blocks of a network repeat their arithmetic."""

    def __contains__(self, tensor: str) -> bool:
        return self.sources.get(tensor) is not None

    def put(self, tensor: str, value: Value) -> None:
        self.sources[tensor] = value

    def store(self, tensor: str, proto: TensorProto) -> None:
        if not proto.data_location and prod(proto.dims) <= MAX_ELEMENTS:
            self.sources[tensor] = proto

    def can_compute(self, node: Node) -> bool:
        return node.op in ARITHMETIC and all(tensor in self for tensor in node.inputs if tensor)

    def offer(self, node: Node, results: Sequence[Tensor]) -> None:
        """Remember how to compute the node's results, if that is possible and they are small."""
        shapes = [result.shape for result in results]
        if self.can_compute(node) and all(
            x is not None and prod(x) <= MAX_ELEMENTS for x in shapes
        ):
            self.sources.update(dict.fromkeys(filter(None, node.outputs), node))

    def get(self, tensor: str) -> Value | None:
        pending = [tensor]  # a stack, since an unrolled loop's counter has a long history
        while pending:
            source = self.sources.get(pending[-1])
            if isinstance(source, Node):
                if waiting := [name for name in source.inputs if self._is_pending(name)]:
                    pending += waiting
                    continue
                results = self.compute(source, [self.get(name) for name in source.inputs])
                self.sources.update(dict.fromkeys(source.outputs))
                self.sources.update(x for x in zip(source.outputs, results, strict=False) if x[0])
            elif isinstance(source, TensorProto):
                self.sources[pending[-1]] = _decode(source)
            pending.pop()
        value = self.sources.get(tensor)
        return value if isinstance(value, np.ndarray) else None

    def _is_pending(self, tensor: str) -> bool:
        return isinstance(self.sources.get(tensor), Node | TensorProto)

    def compute(self, node: Node, inputs: Sequence[Value | None]) -> Sequence[Value]:
        """Return the node's results, or nothing if they cannot be computed."""
        if any(name and value is None for name, value in zip(node.inputs, inputs, strict=True)):
            return ()
        contents = (x if x is None else (x.dtype, x.shape, x.tobytes()) for x in inputs)
        key = (node.signature, len(node.outputs), *contents)
        if key not in self.results:
            self.results[key] = self._evaluate(node, inputs)
        return self.results[key]

    def _evaluate(self, node: Node, inputs: Sequence[Value | None]) -> Sequence[Value]:

        if any(attribute.t.data_location for attribute in node.attributes.values()):
            return ()
        try:
            return evaluator_of(node, self.opset)(*inputs)
        except Exception:  # it has no one error for wrong inputs; the value just stays unknown
            return ()


def _decode(proto: TensorProto) -> Value | None:
    try:
        value = numpy_helper.to_array(proto)
    except (ValueError, TypeError, KeyError):
        return None
    return None if value.dtype == object else value
