"""From what a user types to a workload."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path

from systola.errors import SystolaError, quote, suggest
from systola.foreign_formats import refuse_foreign
from systola.workload.batch import at_batch_size, with_batch
from systola.workload.hub import fetch, is_on_hub
from systola.workload.layers import ModelFile, Workload
from systola.workload.products import PRODUCTS, product
from systola.workload.sizes import check_size, parse_size

TOPOLOGY_SUFFIXES = (".csv", ".tsv")
FORMS = (
    "a workload is MxKxN, a built-in name, an .onnx or .tflite file, a config.json, hf:OWNER/NAME"
    " or a SCALE-Sim topology .csv"
)


def load_workload(
    source: str | os.PathLike[str],
    *,
    batch: int | None = None,
    dims: Mapping[str, int] | None = None,
    prefill: int | None = None,
    decode: int | None = None,
    generate: int | None = None,
    draft: int | None = None,
) -> Workload:
    """Return what `source` names: `MxKxN`, a built-in name, a model file, or `hf:OWNER/NAME`.

    `dims` gives sizes to the symbolic dimensions of an ONNX model. A transformer runs a prompt of
    `prefill` tokens, one new token that attends to `decode` positions, or both. With `draft`, that
    step checks so many tokens at once. With `generate`, so many steps follow the prompt.
    """
    text, dims = _text_of(source), _checked_dims(dims)
    batch = None if batch is None else check_size(batch, "the batch")
    path, name = fetch(text) if is_on_hub(source) else (Path(source), None)
    tokens = {"prefill": prefill, "decode": decode, "generate": generate, "draft": draft}
    suffix = path.suffix.lower()
    if suffix in (".onnx", ".tflite"):
        _refuse_tokens(name or path.name, tokens)
        workload = _read_model(path, batch, dims)
        file = ModelFile(path.absolute(), tuple(dims.items()))
        return replace(workload, name=name or workload.name, file=file)
    if suffix != ".json" and (fixed := _fixed_layers(text, path)):
        _refuse_tokens(fixed.name, tokens)
        workload = with_batch(fixed, batch or 1)
    else:
        workload = _transformer(text, path, name, batch or 1, tokens)
    _refuse_dims(workload.name, dims)
    return workload


def _read_model(path: Path, batch: int | None, dims: Mapping[str, int]) -> Workload:
    if path.suffix.lower() == ".onnx":
        from systola.workload.onnx import read_onnx

        return read_onnx(path, batch, dims)
    from systola.workload.tflite import read_tflite

    _refuse_dims(path.name, dims)
    return at_batch_size(read_tflite(path.absolute()).workload, batch)


def _refuse_dims(name: str, dims: Mapping[str, int]) -> None:
    if dims:
        raise SystolaError(f"{name} has no symbolic dimensions; leave out --dim {next(iter(dims))}")


def _text_of(source: object) -> str:
    text = os.fspath(source) if isinstance(source, os.PathLike) else source
    if isinstance(text, str) and "\0" not in text:
        return text.strip()
    fix = f"give a str or a path; {FORMS}"
    if isinstance(source, Workload):
        fix = "it is loaded already, so use it as it is"
    elif callable(getattr(source, "workload", None)):
        fix = "call its workload(), and use the result as it is"
    elif isinstance(source, Mapping) or hasattr(source, "model_type"):
        fix = "save a transformer's config as config.json, and give that path"
    elif hasattr(source, "state_dict"):
        fix = "export the model with torch.onnx.export, and give the path of the .onnx file"
    elif hasattr(source, "ir_version"):
        fix = "save the model with onnx.save, and give the path of the .onnx file"
    given = quote(text) if isinstance(text, str) else f"a value of type {type(source).__name__}"
    raise SystolaError(f"load_workload cannot read {given}: {fix}")


def _checked_dims(dims: object) -> dict[str, int]:
    if dims is None:
        return {}
    if not isinstance(dims, Mapping) or not all(isinstance(name, str) for name in dims):
        raise SystolaError(
            f'dims is {quote(str(dims))}; give sizes by name, as in dims={{"sequence": 128}}'
        )
    for name, size in dims.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or size < 0:
            raise SystolaError(
                f"--dim {name} is {quote(str(size))}; give a whole number of 0 or more"
            )
    return {name: check_size(size, f"--dim {name}") if size else 0 for name, size in dims.items()}


def _refuse_tokens(name: str, tokens: Mapping[str, int | None]) -> None:
    for option, count in tokens.items():
        if count is not None:
            raise SystolaError(
                f"--{option} is for a transformer's config or built-in name, which {name} is not;"
                f" leave out --{option}"
            )


def _fixed_layers(text: str, path: Path) -> Workload | None:
    """Return a topology, a product or a built-in network. Each reader is imported when needed."""
    name = text.lower()
    if path.suffix.lower() in TOPOLOGY_SUFFIXES:
        from systola.workload.topology import read_topology

        return read_topology(path)
    if name in PRODUCTS:
        return replace(product(*PRODUCTS[name]), name=name)
    refuse_foreign(path, "workload")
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
    from systola.workload.networks import NETWORKS

    return NETWORKS[name]() if name in NETWORKS else None


def _transformer(
    text: str, path: Path, name: str | None, batch: int, tokens: dict[str, int | None]
) -> Workload:
    from systola.workload.transformer import TRANSFORMERS, read_config, tokens_of, transformer

    is_file = path.suffix.lower() == ".json"
    if config := read_config(path, name) if is_file else TRANSFORMERS.get(text.lower()):
        return transformer(config, batch, tokens_of(tokens))
    from systola.workload.networks import NETWORKS

    names = [*NETWORKS, *TRANSFORMERS, *PRODUCTS]
    if os.path.isdir(path):  # noqa: PTH112 (Path's own raises for too long a name)
        raise SystolaError(f"{quote(text)} is a folder; give the config.json or .onnx file in it")
    if path.suffix or len(path.parts) > 1:
        raise SystolaError(f"{quote(path.name)}: not a kind of file that systola reads; {FORMS}")
    raise SystolaError(f"unknown workload {quote(text)}: {FORMS}; {suggest(text, names)}")
