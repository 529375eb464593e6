"""Naming a function of one value that is spelt out in several nodes, by what it computes."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from systola.workload.onnx.graph import Node
from systola.workload.onnx.operators.views import keeps_places
from systola.workload.onnx.values import Values

Samples = NDArray[np.float64]

SAMPLES = np.linspace(-7.3, 7.9, 39)
TOLERANCE = 5e-3
"""It covers GELU's tanh form and constants in half precision, and keeps the known ones apart."""


def _sigmoid(x: Samples) -> Samples:
    return np.asarray(1 / (1 + np.exp(-x)))


def _softplus(x: Samples) -> Samples:
    return np.log1p(np.exp(x))


_erf = np.vectorize(math.erf)

KNOWN: dict[str, Callable[[Samples], Samples]] = {
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "quickgelu": lambda x: x * _sigmoid(1.702 * x),
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "mish": lambda x: x * np.tanh(_softplus(x)),
}
UNNAMED = "function"
PREFIX = "fused."
FUNCTIONS = tuple(f"{PREFIX}{name}" for name in (*KNOWN, UNNAMED))
"""The operators of the nodes that stand for such functions."""
RECODE = f"{PREFIX}recode"
"""A QuantizeLinear of what is quantised already, with another scale or zero point."""

_PLAIN: dict[str, Callable[..., Samples]] = {
    "Add": np.add,
    "Div": np.divide,
    "Erf": _erf,
    "Exp": np.exp,
    "Log": np.log,
    "Max": lambda *operands: reduce(np.maximum, operands),
    "Min": lambda *operands: reduce(np.minimum, operands),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": _sigmoid,
    "Softplus": _softplus,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "com.microsoft.QLinearSigmoid": lambda x, *_: _sigmoid(x),
    "com.microsoft.QLinearMul": lambda a, _scale, _zero, b, *_: a * b,
}


def name_function(nodes: Sequence[Node], value: str, values: Values) -> str:
    """Return the name of what `nodes` make of the tensor `value`, rounding aside."""
    samples: dict[str, Samples | None] = {value: SAMPLES, "": None}
    with np.errstate(all="ignore"):
        for node in nodes:
            inputs = node.inputs[:1] if keeps_places(node) else node.inputs
            for name in (name for name in inputs if name not in samples):
                if (constant := values.get(name)) is None or constant.size != 1:
                    return UNNAMED
                samples[name] = constant.astype(np.float64).reshape(())
            try:
                result = samples[node.outputs[0]] = _apply(node, [samples[x] for x in inputs])
            except (KeyError, TypeError, ValueError):
                return UNNAMED
    matches = (name for name, f in KNOWN.items() if np.allclose(result, f(SAMPLES), 0, TOLERANCE))
    return next(matches, UNNAMED)


def _apply(node: Node, inputs: Sequence[Samples | None]) -> Samples:

    x = np.asarray(inputs[0], np.float64)
    if keeps_places(node):
        return x
    if node.op == "HardSigmoid":
        return np.clip(node.number("alpha", 0.2) * x + node.number("beta", 0.5), 0, 1)
    if node.op == "Clip":  # its bounds were attributes before opset 11
        low, high, *_ = *inputs[1:], None, None
        return np.clip(
            np.clip(x, low, high), node.number("min", -np.inf), node.number("max", np.inf)
        )
    return _PLAIN[node.op](*inputs)
