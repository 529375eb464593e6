"""The ONNX reader. It needs the shapes of weights, and no file but the model's own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from systola.errors import SystolaError, quote
from systola.workload.layers import Workload
from systola.workload.onnx.dims import Binding, bind_dims
from systola.workload.onnx.file.model import read_model
from systola.workload.onnx.graph import Model
from systola.workload.onnx.lowering import lower
from systola.workload.onnx.operators.handlers import ARRAY_HANDLERS
from systola.workload.onnx.origins import Lowered
from systola.workload.onnx.quantised.host import Split, split_off_host
from systola.workload.onnx.quantised.recoding import with_codes
from systola.workload.onnx.refusals import NODE_ERRORS, damaged, spell_dims
from systola.workload.onnx.resolved import Graph
from systola.workload.onnx.shapes.resolve import resolve
from systola.workload.onnx.shared import shared_inputs
from systola.workload.sizes import check_counts


def read_onnx(path: Path, batch: int | None, dims: Mapping[str, int]) -> Workload:
    return lower_model(read_model(path), batch, dims)[1].workload


def lower_model(model: Model, batch: int | None, dims: Mapping[str, int]) -> tuple[Split, Lowered]:
    binding = bind_dims(model, batch, dims)
    graph = resolve(model, binding, dims)
    _refuse_emptiness(graph)
    shared, notes = shared_inputs(graph, binding), binding.notes
    if shared:
        notes += (
            "inputs with no batch axis are taken as weights, which the batch shares: "
            f"{len(shared)}, from {quote(shared[0])} on",
        )
    try:
        split = split_off_host(with_codes(graph), set(graph.inputs).difference(shared))
    except NODE_ERRORS:
        raise damaged(model.path, "a quantised operator lacks an input") from None
    return split, _lowered(split, replace(binding, notes=notes), binding.batch * binding.factor)


def _at_batch(split: Split, binding: Binding, batch: int) -> Workload:
    return _lowered(split, binding, batch).workload


def _lowered(split: Split, binding: Binding, batch: int) -> Lowered:
    workload, origins = lower(split, batch // binding.batch)
    workload = check_counts(replace(workload, batch=batch, notes=binding.notes + workload.notes))
    handlers = (ARRAY_HANDLERS[node.op] for node in split.chip.nodes if node.op in ARRAY_HANDLERS)
    if any(handler.is_batched for handler in handlers):
        workload = replace(workload, at_batch=partial(_at_batch, split, binding))
    return Lowered(workload, origins)


def _refuse_emptiness(graph: Graph) -> None:
    """A cache may be empty, but not what the model works on."""

    def is_empty(tensor: str) -> bool:
        return 0 in graph.shapes.get(tensor, ())

    zeros = {name: size for name, size in graph.dims.items() if size == 0}
    products = [node for node in graph.nodes if node.op in ARRAY_HANDLERS]
    is_idle = products and all(any(map(is_empty, node.inputs[:2])) for node in products)
    if zeros and (is_idle or is_empty(graph.outputs[0])):
        raise SystolaError(
            f"{graph.path}: {spell_dims(zeros)} leaves the model nothing to work on; "
            "give 0 only for the length of a cache, and 1 or more for other sizes"
        )
