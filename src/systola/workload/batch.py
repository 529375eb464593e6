"""Running a workload on several inputs at once."""

from dataclasses import replace
from functools import partial
from typing import Any

from systola.errors import SystolaError
from systola.workload.layers import Attention, Layer, Operand, VectorLayer, WindowLayer, Workload
from systola.workload.sizes import check_counts, check_size


def with_batch(workload: Workload, factor: int) -> Workload:
    """Return `workload` for `factor` times as many inputs, which share its weights."""
    factor = check_size(factor, "the batch")
    if factor == 1:
        return check_counts(workload)
    if workload.at_batch:
        return workload.at_batch(check_size(workload.batch * factor, "the batch"))
    layers = tuple(_batched(layer, factor) for layer in workload.layers)
    batch, at_batch = workload.batch * factor, partial(at_batch_size, workload)
    return check_counts(replace(workload, layers=layers, batch=batch, at_batch=at_batch))


def at_batch_size(workload: Workload, batch: int | None) -> Workload:
    factor, rest = divmod(batch or workload.batch, workload.batch)
    if rest:
        raise SystolaError(
            f"{workload.name} has a fixed batch of {workload.batch}; give --batch a multiple"
        )
    return with_batch(workload, factor)


def _batched(layer: Layer, factor: int) -> Layer:
    def growth(operand: Operand) -> int:
        return 1 if operand.role == "weight" else factor

    if isinstance(layer, VectorLayer):
        return replace(
            layer,
            operations=layer.operations * factor,
            results=layer.results * factor,
            a_elements=layer.a_elements * growth(layer.a),
            b_elements=layer.b_elements * growth(layer.b),
        )
    if isinstance(layer, Attention):
        return replace(layer, count=layer.count * factor)
    if isinstance(layer, WindowLayer) or layer.b.role == "weight":
        return replace(layer, m=layer.m * factor)
    if layer.a.role == "weight":
        return replace(layer, n=layer.n * factor)
    return replace(layer, count=layer.count * factor)


def halved(workload: Workload, *, is_narrow: bool) -> Workload | None:
    """Return what makes the first half of every tensor, if the second half needs only the same.

    Where elements are narrow, so that two share a byte, no half may end inside one.
    """
    if workload.batch % 2:
        return None
    halves = tuple(filter(None, (_half(layer, 4 if is_narrow else 2) for layer in workload.layers)))
    if len(halves) < len(workload.layers):
        return None
    return replace(workload, layers=halves, batch=workload.batch // 2, at_batch=None)


def _half(layer: Layer, unit: int) -> Layer | None:
    if isinstance(layer, Attention):
        return None if layer.count % 2 else replace(layer, count=layer.count // 2)
    if isinstance(layer, VectorLayer):
        sizes = {"results": layer.results}
        sizes |= {"a_elements": layer.a_elements} if layer.a.role != "weight" else {}
        sizes |= {"b_elements": layer.b_elements} if layer.b.role != "weight" else {}
        if layer.operations % 2 or any(size % unit for size in sizes.values()):
            return None
        halves: dict[str, Any] = {name: size // 2 for name, size in sizes.items()}
        return replace(layer, operations=layer.operations // 2, **halves)
    each = (layer.second and layer.second.image_positions) or 1
    if layer.images % 2 or layer.m % (2 * each) or layer.b.role != "weight":
        return None
    return replace(layer, m=layer.m // 2)
