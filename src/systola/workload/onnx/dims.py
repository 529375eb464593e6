"""Giving sizes to a model's symbolic dimensions."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx import GraphProto, ValueInfoProto

from systola.errors import SystolaError, suggest
from systola.workload.sizes import printable, quote

NOT_A_BATCH = re.compile("seq|len|time|token|frame|step|height|width", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Binding:
    batch: int
    """The batch that the bound model has."""
    factor: int
    """What it is still to be multiplied by."""
    notes: tuple[str, ...]


def bind_dims(
    graph: GraphProto,
    inputs: Sequence[ValueInfoProto],
    batch: int | None,
    dims: Mapping[str, int],
    path: Path,
) -> Binding:
    """Write a size for every symbolic dimension of `inputs` into `graph`."""
    symbols = _name_symbols(inputs, path)
    for name in dims:
        if name not in symbols:
            fix = printable(suggest(name, symbols)) if symbols else "leave it out: there are none"
            raise SystolaError(f"{path}: --dim {quote(name)} is no symbolic dimension; {fix}")
    batches = [name for name in symbols if "batch" in name.lower()] or _leading_symbols(inputs)
    if missing := [name for name in symbols if name not in dims and name not in batches]:
        options = " ".join(f"--dim {shlex.quote(printable(name) + '=N')}" for name in missing)
        raise SystolaError(f"{path}: its inputs have dimensions of no fixed size; add {options}")
    given = next((name for name in batches if name in dims), None)
    bound_batch = dims[given] if given else 1
    if given and batch not in (None, bound_batch):
        raise SystolaError(
            f"{path}: --batch {batch} contradicts --dim {given}={bound_batch}; give one of them"
        )
    sizes = {**dict.fromkeys(batches, bound_batch), **dims}
    factor = 1 if given else batch or 1
    notes = [
        f"dimension {quote(name)} is taken as the batch"
        for name in batches
        if name not in dims and "batch" not in name.lower()
    ]
    if not batches and factor > 1:
        notes.append(f"the file fixes its inputs' sizes, so the batch is {factor} times those")
    for value in (*inputs, *graph.value_info, *graph.output):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in sizes:
                dim.dim_value = sizes[dim.dim_param]
    return Binding(bound_batch, factor, tuple(notes))


def _name_symbols(inputs: Sequence[ValueInfoProto], path: Path) -> dict[str, None]:
    """Return the inputs' symbols in order, after naming each nameless one `input:axis`."""
    symbols: dict[str, None] = {}
    for value in inputs:
        tensor = value.type.tensor_type
        if value.type.HasField("tensor_type") and not tensor.HasField("shape"):
            raise SystolaError(
                f"{path}: input {quote(value.name)} has no shape; export the model with one"
            )
        for axis, dim in enumerate(tensor.shape.dim):
            if dim.dim_value < 0 or not dim.HasField("dim_value"):
                if dim.dim_param in ("", "?", "None"):
                    dim.dim_param = f"{value.name}:{axis}"
                symbols[dim.dim_param] = None
    return symbols


def _leading_symbols(inputs: Sequence[ValueInfoProto]) -> list[str]:
    """Return the first input's leading symbol, and those that an exporter made up for others."""
    leading = [
        (value.name, dims[0].dim_param)
        for value in inputs
        if len(dims := value.type.tensor_type.shape.dim) > 1 and dims[0].dim_param
    ]
    symbols = (
        symbol
        for index, (name, symbol) in enumerate(leading)
        if symbol == f"{name}:0"
        or symbol.startswith("unk__")
        or (index == 0 and not NOT_A_BATCH.search(symbol))
    )
    return list(dict.fromkeys(symbols))
