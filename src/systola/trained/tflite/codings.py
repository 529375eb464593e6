"""What a TFLite operator's scales come to, with the roundings of the reference kernels."""

from math import inf
from typing import Any

import numpy as np

from systola.errors import SystolaError, quote
from systola.program.arithmetic import Finish
from systola.trained.arithmetic import HIGH, LOW, pair_finish, split_factors
from systola.trained.network import TensorCoding
from systola.workload.tflite.file import Graph, Operator, Tensor
from systola.workload.tflite.roles import PAIRS

CLAMPS = {"RELU": (0, inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6), "RELU_0_TO_1": (0, 1)}
FUSED_CLAMPS = {0: (-inf, inf), 1: CLAMPS["RELU"], 2: CLAMPS["RELU_N1_TO_1"], 3: CLAMPS["RELU6"]}


class UnsupportedError(Exception):
    """An operator has a form that is not computed. The message follows its name."""


def coding_of(tensor: Tensor) -> TensorCoding:
    scales, zeros = tensor.scales.tolist(), tensor.zero_points.tolist()
    if len(scales) != 1 or len(zeros) != 1 or not 0 < scales[0] < inf or abs(zeros[0]) > 255:
        raise SystolaError(f"{quote(tensor.name)} has no single scale; quantise the model again")
    return TensorCoding(tensor.name, scales[0], zeros[0])


def nearest(x: Any) -> Any:
    """Round with ties away from zero, as C does."""
    return np.trunc(np.float64(x) + np.copysign(0.5, x))


def limits_of(real: tuple[float, float], coding: TensorCoding) -> tuple[int, int]:
    codes = nearest(np.array(real, np.float32) / np.float32(coding.scale)) + coding.zero_point
    low, high = codes.clip(LOW, HIGH).astype(int).tolist()
    return low, high


def output_finish(graph: Graph, operator: Operator, stage: Finish) -> Finish:
    """Add the output's zero point and the operator's own activation."""
    result = coding_of(graph.tensors[operator.outputs[0]])
    if (fused := operator.options.get("FusedActivationFunction", 0)) not in FUSED_CLAMPS:
        raise UnsupportedError(" with that activation")
    low, high = limits_of(FUSED_CLAMPS[fused], result)
    return stage._replace(zero=result.zero_point, low=low, high=high)


def finish_of_pair(graph: Graph, operator: Operator, *, is_swapped: bool) -> Finish:
    """The drain's first term is the operator's first input, or its second if `is_swapped`."""
    one, other, result = (coding_of(graph.tensors[x]) for x in operator.inputs + operator.outputs)
    first, second = (other, one) if is_swapped else (one, other)
    stage = pair_finish(PAIRS[operator.op], first, second, result, rounds_twice=True)
    if operator.op == "MUL":
        factor = np.float32(one.scale) * np.float32(other.scale) / np.float32(result.scale)
        multiplier, shift = (x.item() for x in split_factors([float(factor)]))
        stage = stage._replace(last_multiplier=multiplier, last_shift=shift)
    if operator.op == "SUB":
        stage = stage._replace(negates_first=is_swapped, negates_second=not is_swapped)
    return output_finish(graph, operator, stage)
