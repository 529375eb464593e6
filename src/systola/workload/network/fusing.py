"""Moving an activation or a batch norm into the drain of the layer that makes its input."""

from dataclasses import replace

from systola.workload.layers import (
    HOST,
    Computed,
    Layer,
    Product,
    WindowLayer,
    Workload,
    reader_counts,
)
from systola.workload.pairs import followed_by, rewired


def fuse_functions(workload: Workload) -> Workload:
    readers = reader_counts(workload.layers)
    readers.update(workload.outputs)
    layers: list[Layer] = []
    places = {HOST: HOST}
    for index, layer in enumerate(workload.layers):
        source, *more = layer.a.sources
        is_only_reader = source != HOST and not more and readers[source] == 1
        if is_only_reader and (longer := _absorbed(layers[places[source]], layer)):
            places[index] = places[source]
            layers[places[source]] = longer
        else:
            places[index] = len(layers)
            layers.append(rewired(layer, places.__getitem__))
    outputs = frozenset(places[index] for index in workload.outputs)
    return replace(workload, layers=tuple(layers), outputs=outputs)


def _absorbed(maker: Layer, step: Layer) -> Layer | None:
    if not isinstance(step, WindowLayer) or step.axes or step.second or step.kind == "copy":
        return None
    if not isinstance(maker, Computed) or (maker.m, maker.channels) != (step.m, step.channels):
        return None
    if step.per_channel:  # The drain scales before it does anything else.
        if maker.drained:
            return None
        if isinstance(maker, Product):
            return replace(maker, bias=True, fused=step.fused)
        return replace(maker, per_channel=True, fused=step.fused)
    return followed_by(maker, step.fused)
