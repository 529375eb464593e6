"""The ONNX reader. It needs the shapes of weights, and never their values."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from systola.workload.batch import with_batch
from systola.workload.layers import Workload
from systola.workload.onnx.control import unroll
from systola.workload.onnx.dims import bind_dims
from systola.workload.onnx.file import read_model
from systola.workload.onnx.graph import Graph, read_nodes
from systola.workload.onnx.lowering import lower
from systola.workload.onnx.shapes import infer_shapes


def read_onnx(path: Path, batch: int | None, dims: Mapping[str, int]) -> Workload:
    model, stored = read_model(path)
    inputs = [value for value in model.graph.input if value.name not in stored]
    binding = bind_dims(model.graph, inputs, batch, dims, path)
    stored |= unroll(model, path)
    # The nodes are taken first, since inference puts stand-ins in the model.
    nodes = read_nodes(model.graph, path)
    graph = Graph(
        path,
        nodes,
        inputs=tuple(value.name for value in inputs),
        outputs=tuple(value.name for value in model.graph.output),
        stored=stored,
        shapes=infer_shapes(model, nodes, path),
    )
    workload = lower(graph)
    workload = replace(workload, batch=binding.batch, notes=binding.notes + workload.notes)
    return with_batch(workload, binding.factor)
