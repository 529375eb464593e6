"""What each operator of a TFLite graph is to the chip."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from systola.workload.tflite.file import ABSENT, Graph, Operator

PRODUCTS = frozenset(
    {"CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL"}
)
UNMODELLED_PRODUCTS = ("LSTM", "RNN", "SVDF", "CONV", "WHILE", "IF", "STABLEHLO", "CALL")
WINDOWS = frozenset(
    {"AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "REDUCE_MAX", "RESIZE_NEAREST_NEIGHBOR", "TILE"}
)
PAIRS: dict[str, Literal["add", "mul"]] = {"ADD": "add", "SUB": "add", "MUL": "mul"}
PADS = frozenset({"PAD", "PADV2"})
VIEWS = frozenset({"RESHAPE", "SQUEEZE", "EXPAND_DIMS"})
SLICES = frozenset({"SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V"})
FUNCTIONS = frozenset(
    {"RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU"}
    | {"ELU", "GELU", "QUANTIZE", "ABS", "NEG", "EXP", "LOG", "SQRT", "RSQRT", "SQUARE"}
    | {"DEQUANTIZE"}
)
WITH_A_NUMBER = frozenset({*PAIRS, "DIV", "MAXIMUM", "MINIMUM", "POW", "SQUARED_DIFFERENCE"})
ON_HOST = frozenset(
    {*VIEWS, *PAIRS, *SLICES, *FUNCTIONS, "DIV", "CAST", "TRANSPOSE", "CONCATENATION"}
    | {"SOFTMAX", "ARG_MAX", "ARG_MIN"}
)
"""What the host can do, before the first operator that the chip does or after the last."""


class Roles:
    def __init__(self, graph: Graph) -> None:
        self.graph, tensors = graph, graph.tensors
        self.varying = set(graph.inputs)
        self.operators = []
        """Those that work at run time. The others work on constants and shapes."""
        self.readers: dict[int, list[Operator]] = defaultdict(list)
        for operator in graph.operators:
            if operator.op not in ("SHAPE", "RANK") and (read := self.read_by(operator)):
                self.operators.append(operator)
                self.varying.update(operator.outputs)
                for tensor in read:
                    self.readers[tensor].append(operator)
        products = [x for x in self.operators if x.op in PRODUCTS]
        self.dtypes = {tensors[x.outputs[0]].dtype for x in products or self.operators[:1]}
        """Of the tensors on the chip."""
        before = self._clear_of_the_chip(self.operators, forwards=True)
        self.after = self._clear_of_the_chip(reversed(self.operators), forwards=False) - before
        self.on_host = before | self.after
        self.roots: dict[int, int] = {}
        """For a function of one other tensor's value at the same place: that tensor."""
        self.functions = {x.outputs[0]: x for x in self.operators if self._joins_a_family(x)}
        self.needed: dict[int, set[int]] = defaultdict(set)
        """By root: those of its family, itself included, that anything outside the family reads."""
        for tensor in self.varying:
            is_read = any(x.outputs[0] not in self.functions for x in self.readers[tensor])
            if is_read or tensor in graph.outputs:
                self.needed[self.roots.get(tensor, tensor)].add(tensor)

    def read_by(self, operator: Operator) -> list[int]:
        return [tensor for tensor in operator.inputs if tensor in self.varying]

    def _is_on_chip(self, operator: Operator) -> bool:
        if operator.op not in ON_HOST:
            return True
        dtypes = {self.graph.tensors[x].dtype for x in (*self.read_by(operator), *operator.outputs)}
        is_arithmetic = operator.op in PAIRS or operator.op in FUNCTIONS - {"DEQUANTIZE"}
        return is_arithmetic and dtypes <= self.dtypes

    def _clear_of_the_chip(self, operators: Iterable[Operator], *, forwards: bool) -> set[Operator]:
        clear, reached = set(), set[int]()
        for operator in operators:
            near, far = self.read_by(operator), list(operator.outputs)
            near, far = (near, far) if forwards else (far, near)
            if self._is_on_chip(operator) or not reached.isdisjoint(near):
                reached.update(far)
            else:
                clear.add(operator)
        return clear

    def _joins_a_family(self, operator: Operator) -> bool:
        if operator in self.on_host or not (
            operator.op in FUNCTIONS or operator.op in WITH_A_NUMBER
        ):
            return False
        tensors, read = self.graph.tensors, self.read_by(operator)
        roots = {self.roots.get(tensor, tensor) for tensor in read}
        numbers = (tensors[x] for x in operator.inputs if x != ABSENT and x not in read)
        if len(roots) > 1 or any(number.size != 1 for number in numbers):
            return False
        self.roots[operator.outputs[0]] = roots.pop()
        return True

    def steps_to(self, tensor: int) -> list[Operator]:
        """Return the operators that lead from a tensor's root to it, in their order."""
        found, waiting = set(), [tensor]
        while waiting:
            if (step := self.functions.get(waiting.pop())) and step not in found:
                found.add(step)
                waiting += step.inputs
        return sorted(found, key=self.places.__getitem__) if len(found) > 1 else list(found)

    @cached_property
    def places(self) -> dict[Operator | None, int]:
        return {operator: place for place, operator in enumerate(self.operators)}
