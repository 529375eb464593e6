"""One node, computed by the onnx package's own implementation of its operator."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ValueInfoProto, helper

from systola.workload.onnx.graph import Node


def evaluator_of(node: Node, opset: int) -> Callable[..., list[NDArray[Any]]]:
    """Return a function from the node's inputs, with None for those left out, to its outputs."""
    from onnx.reference import ReferenceEvaluator

    names = [tensor and f"x{place}" for place, tensor in enumerate(node.inputs)]
    proto = helper.make_node(node.op, names, [f"y{place}" for place in range(len(node.outputs))])
    proto.attribute.extend(node.attributes.values())
    # An operator that ONNX defines by a function needs the types of its inputs.
    evaluators: dict[tuple[int, ...], ReferenceEvaluator] = {}

    def run(*given: Any) -> list[NDArray[Any]]:
        feeds = {name: x for name, x in zip(names, given, strict=True) if name}
        kinds = tuple(helper.np_dtype_to_tensor_dtype(x.dtype) for x in feeds.values())
        if kinds not in evaluators:
            # Given a node alone, the evaluator would ignore the opset.
            graph = GraphProto(
                node=[proto],
                input=map(partial(helper.make_tensor_value_info, shape=None), feeds, kinds),
                output=[ValueInfoProto(name=name) for name in proto.output],
            )
            evaluators[kinds] = ReferenceEvaluator(graph, opsets={"": opset})
        with warnings.catch_warnings(action="ignore"):
            return [np.asarray(x) for x in evaluators[kinds].run(None, feeds)]

    return run
