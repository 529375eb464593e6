"""What one row of a table of measurements ran: a layer by its sizes, or a workload by its name."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from systola.errors import SystolaError, quote
from systola.studies.validation.columns import (
    BY_INPUT,
    BY_OUTPUT,
    MATMUL,
    ORDERS,
    TILE,
    TOKENS,
    plain,
)
from systola.workload import PRODUCTS, load_workload
from systola.workload.hub import is_on_hub
from systola.workload.layers import (
    Attention,
    Axis,
    Forced,
    Layer,
    Operand,
    Product,
    VectorLayer,
    Workload,
)
from systola.workload.networks import NETWORKS
from systola.workload.sizes import check_counts
from systola.workload.topology import cell_size
from systola.workload.transformer import TRANSFORMERS
from systola.workload.vector import OPERATIONS_PER_ELEMENT

Texts = Mapping[str, str]
"""A row's cells, by field."""

LAYER_NAMES = {
    "gemm": MATMUL,
    "matmul": MATMUL,
    "conv": ("batch", "h", "w", "cin", "cout", "kernel", "stride", "padding"),
    "attention": ("heads", "tokens", "width"),
    **dict.fromkeys(("softmax", "layernorm", "rmsnorm"), ("rows", "width")),
}
"""The sizes that follow each of these in a name such as `softmax_512x512`."""
OF_LAYERS = ("groups", "dilation", "hdilation", "wdilation")
CHOICES = {"order": ("mnk", "nmk"), "buffering": ("streamed", "panel", "whole")}


def workload_of(
    sizes: Sequence[str], texts: Texts, folder: Path, *, symmetric_padding: bool
) -> tuple[str, Workload] | None:
    """Return it with a label, or None for a name that systola does not know.

    A lone layer's results are as wide as its operands.
    """
    if len(sizes) > 1:
        return _alone(_product(sizes, texts, symmetric_padding), texts)
    name = texts[sizes[0]]
    text = "x".join(map(str, PRODUCTS[name.lower()])) if name.lower() in PRODUCTS else name.lower()
    if match := re.fullmatch(rf"(?:({'|'.join(LAYER_NAMES)})[ _-]?)?(\d[\d\sx×]*)", text):
        kind, parts = match[1] or "gemm", [x.strip() for x in re.split("[x×]", match[2])]
        order = LAYER_NAMES[kind]
        if order == MATMUL and sizes[0] in ORDERS:
            order = tuple(sizes[0].split("x"))
        if len(parts) != len(order):
            raise SystolaError(f"{quote(name)} needs {len(order)} sizes: {' x '.join(order)}")
        return _alone(_named_layer(kind, {**texts, **dict(zip(order, parts, strict=True))}), texts)
    if source := name if is_on_hub(name) else _built_in(text, texts):
        return _whole(source, texts)
    # Path's own methods raise for an unknown user, and for too long a name.
    path = folder / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111
    if re.search(r"\.[a-z]+$", text) or (name and os.path.isdir(path)):  # noqa: PTH112
        return _whole(path, texts)
    if re.match(r"(?!(gemm|matmul|conv)[ _\d-])[^\W\d]", text):
        return None
    raise SystolaError(
        f"the workload is {quote(name)}; give a file, a built-in name, or MxKxN as in 8x64x32"
    )


def _built_in(name: str, texts: Texts) -> str | None:
    """With no length, a name such as `bert_base` may stand for any part of that transformer."""
    if name in TRANSFORMERS:
        return name
    known = (*NETWORKS, *TRANSFORMERS) if any(map(texts.get, TOKENS)) else NETWORKS
    return next((x for x in known if plain(x) == plain(name)), None)


def _size(texts: Texts, *fields: str) -> int:
    return next((cell_size(texts[x], x.upper()) for x in fields if x in texts), 1)


def given_size(texts: Texts, field: str) -> int | None:
    """Return None for a cell that is empty, as an option that is left out."""
    return cell_size(texts[field], field) if texts.get(field) else None


def _refuse(texts: Texts, fields: Sequence[str], what: str) -> None:
    if field := next((x for x in fields if texts.get(x)), None):
        raise SystolaError(f"{field} is only for {what}; leave that cell empty")


def _whole(source: str | Path, texts: Texts) -> tuple[str, Workload]:
    _refuse(texts, TILE, "a single product or convolution")
    _refuse({x: text for x, text in texts.items() if text != "1"}, OF_LAYERS, "a single layer")
    # A phase of no tokens is one that was not run.
    given = {x: given_size(texts, x) for x in TOKENS if texts.get(x) != "0"}
    given = {"batch": given_size(texts, "batch"), **given}
    workload = load_workload(source, dims=None, **given)
    settings = (f"{name} {size}" for name, size in given.items() if size)
    return ", ".join((workload.name, *settings)), workload


def _choice(texts: Texts, field: str, known: Sequence[str]) -> str | None:
    if (text := texts.get(field, "").lower()) and text not in known:
        raise SystolaError(f"the {field} is {quote(text)}; choose from {', '.join(known)}")
    return text or None


def _alone(layer: Layer, texts: Texts) -> tuple[str, Workload]:
    _refuse(texts, TOKENS, "a transformer")
    label = layer.name
    if not isinstance(layer, Product):
        _refuse(texts, TILE, "a single product or convolution")
    elif any(texts.get(field) for field in TILE):
        m, k, n = tile = [given_size(texts, field) for field in TILE[:3]]
        order, held = (_choice(texts, field, known) for field, known in CHOICES.items())
        layer = replace(layer, forced=Forced(m, k, n, order=order, a=held, b=held))
        words = "×".join(str(size or "any") for size in tile), order, held
        label += f", tile {' '.join(filter(None, words))}"
    return label, check_counts(Workload(layer.name, (layer,)))


def _named_layer(kind: str, texts: Texts) -> Layer:
    texts = {field: text for field, text in texts.items() if text or field in LAYER_NAMES[kind]}
    if kind in ("gemm", "matmul", "conv"):
        return _product(BY_INPUT if kind == "conv" else MATMUL, texts, symmetric=False)
    first, *others = (_size(texts, field) for field in LAYER_NAMES[kind])
    first *= _size(texts, "batch")
    name, width = f"{kind} {'×'.join(map(str, (first, *others)))}", others[-1]
    if kind == "attention":
        return Attention(name, others[0], others[0], width, width, first, b=Operand())
    size = first * width
    return VectorLayer(name, kind, OPERATIONS_PER_ELEMENT[kind] * size, size, size)


def _product(sizes: Sequence[str], texts: Texts, symmetric: bool) -> Product:
    def size(*fields: str) -> int:
        return _size(texts, *fields)

    def axis(side: str, length: str, taps: str) -> Axis:
        kernel, stride = size(taps), size(f"{side}stride", "stride")
        dilation = size(f"{side}dilation", "dilation")
        span = (kernel - 1) * dilation + 1
        if sizes == BY_OUTPUT:
            inputs, padding = size(length) * stride, span // 2
            if not symmetric:
                return Axis(inputs, size(length), kernel, stride, dilation, padding)
        else:
            inputs, padding = size(length), _padding(texts, span)
        if span > inputs + 2 * padding:
            raise SystolaError("the kernel is larger than the padded input; check the sizes")
        outputs = (inputs + 2 * padding - span) // stride + 1
        return Axis(inputs, outputs, kernel, stride, dilation, padding)

    if sizes == MATMUL:
        return _matmul(size("m"), size("k"), size("n"), size("batch") * size("groups"))
    if sizes == BY_OUTPUT:
        axes = axis("h", "p", "r"), axis("w", "q", "s")
        return _convolution(size("n", "batch"), size("c"), size("k"), size("groups"), *axes)
    axes = axis("h", "h", "kernel"), axis("w", "w", "kernel")
    return _convolution(size("batch", "n"), size("cin"), size("cout"), size("groups"), *axes)


def _padding(texts: Texts, span: int) -> int:
    if "padding" not in texts and span > 1:
        raise SystolaError("the output's size depends on the padding; add a column for it")
    if (text := texts.get("padding", "0")).isalpha():
        raise SystolaError(f"the padding is {quote(text)}; give it in pixels")
    return 0 if re.fullmatch(r"0+(\.0+)?", text) else _size(texts, "padding")


def _matmul(m: int, k: int, n: int, count: int) -> Product:
    return Product(f"{m}×{k}×{n}" + f" ({count})" * (count > 1), "gemm", m, k, n, count)


def _convolution(images: int, cin: int, cout: int, groups: int, y: Axis, x: Axis) -> Product:
    if cin % groups or cout % groups:
        raise SystolaError(f"{groups} groups do not divide the channels; give those of all groups")
    m, taps = images * y.outputs * x.outputs, y.kernel * x.kernel
    if taps == x.inputs == y.stride == 1:
        return _matmul(m, cin // groups, cout // groups, groups)
    name = f"conv {y.kernel}×{x.kernel}/{y.stride} {cin}→{cout} at {y.outputs}×{x.outputs}"
    name += f" batch {images}" * (images > 1) + f" ({groups})" * (groups > 1)
    return Product(name, "conv", m, taps * cin // groups, cout // groups, groups, axes=(y, x))
