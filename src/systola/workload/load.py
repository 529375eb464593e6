"""From what a user types to a workload."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from systola.errors import SystolaError, suggest
from systola.workload.batch import with_batch
from systola.workload.hub import fetch, is_on_hub
from systola.workload.layers import Workload
from systola.workload.networks import NETWORKS
from systola.workload.products import PRODUCTS, product
from systola.workload.sizes import check_size, parse_size, quote
from systola.workload.topology import read_topology

TOPOLOGY_SUFFIXES = (".csv", ".tsv")
FORMS = "a workload is MxKxN, a built-in name, an .onnx file or a SCALE-Sim topology .csv"


def load_workload(
    source: str | Path, *, batch: int | None = None, dims: Mapping[str, int] | None = None
) -> Workload:
    """Return the workload that `source` names: `MxKxN`, a built-in name, or a model file.

    `dims` gives sizes to the symbolic dimensions of an ONNX model.
    """
    batch = None if batch is None else check_size(batch, "the batch")
    dims = {name: check_size(size, f"--dim {name}") for name, size in (dims or {}).items()}
    path, name = fetch(str(source)) if is_on_hub(source) else (Path(source), None)
    if path.suffix.lower() == ".onnx":
        from systola.workload.onnx import read_onnx

        workload = read_onnx(path, batch, dims)
        return replace(workload, name=name or workload.name)
    if path.suffix.lower() in TOPOLOGY_SUFFIXES:
        workload = read_topology(path)
    else:
        workload = _built_in(str(source).strip(), path)
    if dims:
        raise SystolaError(
            f"{workload.name} has no symbolic dimensions; leave out --dim {next(iter(dims))}"
        )
    return with_batch(workload, batch or 1)


def _built_in(text: str, path: Path) -> Workload:
    name = text.lower()
    if name in NETWORKS:
        return NETWORKS[name]()
    if name in PRODUCTS:
        return replace(product(*PRODUCTS[name]), name=name)
    sizes = [size.strip() for size in re.split("[x×]", name)]
    if len(sizes) > 1 and any(re.fullmatch(r"-?\d[\d.,]*", size) for size in sizes):
        if len(sizes) != 3:
            raise SystolaError(
                f"{quote(text)} has {len(sizes)} sizes; give three, as in 256x4096x4096"
            )
        m, k, n = (
            parse_size(size, f"{quote(text)}: {axis}")
            for axis, size in zip("MKN", sizes, strict=True)
        )
        return product(m, k, n)
    if path.suffix or len(path.parts) > 1:
        raise SystolaError(f"{quote(path.name)}: not a kind of file that systola reads; {FORMS}")
    raise SystolaError(
        f"unknown workload {quote(text)}: {FORMS}; {suggest(name, [*NETWORKS, *PRODUCTS])}"
    )
