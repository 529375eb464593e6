"""The layers that enlarge an image: those that the ONNX reader makes of the same operators."""

from dataclasses import replace
from math import prod

from systola.workload.layers import (
    MAX_KERNEL_ROWS,
    Product,
    VectorLayer,
    WindowLayer,
    repeating_axes,
)
from systola.workload.network.arguments import Shape
from systola.workload.network.graph import Graph, Tensor


def grown(sides: Shape, factors: Shape) -> Shape:
    return tuple(side * factor for side, factor in zip(sides, factors, strict=True))


def repeated(graph: Graph, x: Tensor, factors: Shape, name: str) -> Tensor:
    *_, depth, down, across = 1, 1, *factors
    sides = grown(x.sides, (1, down, across)[-len(factors) :])
    steps = [(repeating_axes(x.sides[-1], down, across), sides)]
    if depth > 1:  # A window has at most three axes.
        steps.append((repeating_axes(prod(sides[1:]), depth, 1), grown(x.sides, factors)))
    names = (f"{name}.planes", name)[-len(steps) :]
    for own, (axes, result) in zip(names, steps, strict=True):
        layer = WindowLayer(own, "resize", prod(result), x.channels, graph.read(x), axes)
        x = graph.append(layer, (x.channels, *result))
    return x


def transposed(graph: Graph, patches: Product, kernel: Shape, sides: Shape, shape: Shape) -> Tensor:
    """Make an image of `shape` from `patches`, which has a row for each position of `sides`.

    The caller gives no `kernel` for patches that overlap or leave gaps.
    """
    name = patches.name
    if len(kernel) == 1 or (len(kernel) == 2 and kernel[0] == 1):
        return graph.reshaped(graph.append(patches, (patches.n, *sides)), shape, name)
    if len(kernel) == 2 and kernel[0] <= MAX_KERNEL_ROWS:
        # A kernel row makes whole rows of the image, which copies then put in turn.
        width, rows = patches.n // kernel[0], []
        for row in range(kernel[0]):
            product = replace(patches, name=f"{name}.row{row}", n=width)
            a = graph.read(graph.append(product, (width, *sides)))
            copy = WindowLayer(f"{product.name}.copy", "copy", sides[0], sides[1] * width, a)
            rows.append(graph.append(copy, (copy.channels, copy.m)))
        return graph.reshaped(graph.joined(rows, name), shape, name)
    a = graph.read(graph.append(replace(patches, bias=False, fused=()), (patches.n, *sides)))
    results, biases = prod(shape), shape[0] * patches.bias
    sizes = max(patches.results, results), results, patches.results, biases
    total = VectorLayer(f"{name}.sum", "overlap-add", *sizes, a, fused=patches.fused)
    return graph.append(total, shape)
