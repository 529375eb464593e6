"""Moving the sum or product of two tensors into the drain of the layer that makes one of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from systola.workload.layers import (
    CLAMPS,
    HOST,
    Computed,
    Layer,
    Operand,
    Product,
    WindowLayer,
    Workload,
    reader_counts,
)

AnyLayer = TypeVar("AnyLayer", bound=Layer)


def fuse_pairs(workload: Workload) -> tuple[Workload, dict[int, int]]:
    """Return the shorter workload, and for each layer that has gone, the one that does its work."""
    layers = list(workload.layers)
    readers = reader_counts(layers)
    readers.update(workload.outputs)
    moved: dict[int, int] = {}
    for index, layer in enumerate(layers):
        if any(source in moved for operand in layer.operands for source in operand.sources):
            layers[index] = layer = rewired(layer, lambda source: moved.get(source, source))
        if (fusion := _fusion(layers, layer, readers)) is not None:
            host, layers[host] = fusion
            moved[index], readers[host] = host, readers[index]
    kept = [index for index in range(len(layers)) if index not in moved]
    places = {old: new for new, old in enumerate(kept)} | {HOST: HOST}
    language = workload.language
    if language:
        language = replace(language, prefill_layers=sum(x < language.prefill_layers for x in kept))
    shorter = replace(
        workload,
        layers=tuple(rewired(layers[index], places.__getitem__) for index in kept),
        outputs=frozenset(places[moved.get(index, index)] for index in workload.outputs),
        language=language,
        repeats=tuple(x for index, x in enumerate(workload.repeats) if index not in moved),
    )
    return shorter, moved


def followed_by(layer: AnyLayer, functions: tuple[str, ...]) -> AnyLayer:
    """Return `layer` with more functions of one value at the end of its drain."""
    if isinstance(layer, Computed) and layer.second:
        return replace(layer, second=replace(layer.second, fused=layer.second.fused + functions))
    return replace(layer, fused=layer.fused + functions)


def rewired(layer: Layer, renumber: Callable[[int], int]) -> Layer:
    operands = [Operand(x.role, tuple(map(renumber, x.sources)), x.skipped) for x in layer.operands]
    return with_operands(layer, operands)


def with_operands(layer: Layer, operands: Sequence[Operand]) -> Layer:
    if tuple(operands) == layer.operands:
        return layer
    a, b, *rest = operands
    changes: dict[str, Any] = {"a": a} if isinstance(layer, WindowLayer) else {"a": a, "b": b}
    if isinstance(layer, Computed) and layer.second:
        changes["second"] = replace(layer.second, operand=rest[0])
    return replace(layer, **changes)


def _fusion(
    layers: Sequence[Layer], pair: Layer, readers: Counter[int]
) -> tuple[int, Layer] | None:
    """Only the later of the two producers can do it, since the other's tensor must be there."""
    if not isinstance(pair, WindowLayer) or not (second := pair.second):
        return None
    if pair.axes or pair.fused or pair.per_channel:
        return None
    own, other = pair.a, second.operand
    if max(other.sources) > max(own.sources) and second.rows == "all":
        own, other = other, own
    index, *more = own.sources
    if more or own.skipped or index <= max(other.sources) or readers[index] > 1:
        return None
    host = layers[index]
    if not isinstance(host, Product) or (host.m, host.channels) != (pair.m, pair.channels):
        return None
    if host.second or host.full_width or host.caches or not CLAMPS.issuperset(host.fused):
        return None
    if host.b.role != "weight" or (host.axes and second.rows != "all"):
        return None
    return index, replace(host, second=replace(second, operand=other), caches=pair.caches)
