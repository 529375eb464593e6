"""Listing each node as free, fused, costed, unmodelled or the host's."""

from collections.abc import Container, Iterable, Sequence
from typing import Literal

from systola.workload.layers import OpCount, op_counts
from systola.workload.onnx.functions import POINTWISE
from systola.workload.onnx.graph import Node
from systola.workload.onnx.operators.activations import RECODE

Verdict = Literal["free", "fused", "costed", "unmodelled", "host"]


def tally(
    verdicts: Iterable[tuple[Node, Verdict]],
    written_out: Iterable[str],
    makers: Sequence[Node],
    gone: Container[int],
) -> dict[Verdict, tuple[OpCount, ...]]:
    """The layers have the last word: a view may have got one, and a sum's may have `gone`."""
    kept = {id(node) for index, node in enumerate(makers) if index not in gone}
    labels: dict[Verdict, list[str]] = {"fused": [], "costed": [], "unmodelled": [], "host": []}
    labels["free"] = list(written_out)
    for node, verdict in verdicts:
        if not node.label and (verdict in ("free", "host") or node.op == RECODE):
            continue
        if id(node) in kept:
            verdict = "costed"
        elif verdict == "costed":
            verdict = "fused"
        labels[verdict] += node.labels if node.bodies else [node.label or node.op]
        if node.parts:  # The last that computes stands for the function, and the rest join that.
            labels["fused"] += [x.label for x in node.parts if x.op in POINTWISE and x.label][:-1]
            labels["free"] += [x.label for x in node.parts if x.op not in POINTWISE and x.label]
    return {verdict: op_counts(ops) for verdict, ops in labels.items()}
