"""Refusing a lowered model unless each node on the chip is one whose values the chip gets right."""

from systola.trained.onnx.host import Host
from systola.trained.onnx.refusals import UnroundedError, UnsupportedError
from systola.workload.layers import Computed, Layer
from systola.workload.onnx.graph import Node
from systola.workload.onnx.operators.vectors import ELEMENTWISE
from systola.workload.onnx.operators.views import is_view
from systola.workload.onnx.origins import Lowered, Origin
from systola.workload.onnx.quantised.grids import MOVING, result_code
from systola.workload.onnx.quantised.signatures import DEQUANTISERS, QUANTISERS, real_op
from systola.workload.wiring import Links, wire

REARRANGED = "it needs its input rearranged in a way that the chip cannot do"


def check_nodes(host: Host, lowered: Lowered) -> None:
    """What is in no layer must leave the codes as they are."""
    in_layers = {id(node) for origin in lowered.origins for node in origin.nodes}
    for node in (node for node in host.graph.nodes if node.outputs[0] in host.varying):
        if node.op in QUANTISERS or node.op in DEQUANTISERS:
            if node.label and result_code(host.graph, node) is None:
                raise UnroundedError(node)
        elif is_view(node, host.varying):
            if node.op not in MOVING:
                raise UnsupportedError(node)
        elif id(node) not in in_layers and real_op(node) != "Concat":
            raise UnsupportedError(node)


def check_layers(host: Host, lowered: Lowered) -> None:
    workload, origins = lowered
    for layer, links, origin in zip(workload.layers, wire(workload).links, origins, strict=True):
        if (why := _fault(layer, links, origin)) is not None:
            raise UnsupportedError(node_of(host, origin), why)


def _fault(layer: Layer, links: Links, origin: Origin) -> str | None:
    if not isinstance(layer, Computed):
        # A function of one value is only counted where its input is scattered.
        is_function = any(x.op in ELEMENTWISE and len(x.inputs) == 1 for x in origin.nodes[:1])
        return REARRANGED if is_function or layer.kind in ("copy", "transpose", "recode") else ""
    if layer.b.role != "weight":
        return "its second operand is not stored weights"
    if layer.kind == "deconv" and origin.result.order is None:
        return "its kernel is not the same as its stride"
    tensors = filter(None, (origin.a, origin.second, origin.result))
    is_exact = all(view.is_exact for view in links) and all(x.order is not None for x in tensors)
    return None if is_exact else REARRANGED


def node_of(host: Host, origin: Origin) -> Node:
    """A mere copy stands for no node, and takes the name of one next to it."""
    if origin.nodes:
        return origin.nodes[0]
    readers = (node for node in host.graph.nodes if origin.result.tensor in node.inputs)
    return next(readers, None) or host.writers[origin.result.tensor]
