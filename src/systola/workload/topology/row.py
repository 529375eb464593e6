"""One row of a topology as a layer. What a user could expect otherwise is added to `notes`."""

import re
from dataclasses import replace
from math import prod
from pathlib import Path

from systola.errors import SystolaError, printable, quote
from systola.workload.layers import Axis, Product
from systola.workload.topology.cells import cell_size, is_number
from systola.workload.topology.headings import GEMM, NAME, SPARSITY, Layout

NOTES = {
    "rounding": "output sizes are rounded down; SCALE-Sim rounds up, and counts more MACs",
    "padding": "the padding is added to both ends of the IFMAP; SCALE-Sim would ignore it",
    "total": "depthwise: Num Filter is taken as the output channels in all",
    "each": "depthwise: Num Filter is taken as the output channels for each input channel",
    "single": "depthwise with one channel is counted as written, which may be below the real layer",
}


def layer_of(layout: Layout, cells: list[str], path: Path, line: int, notes: list[str]) -> Product:
    last_size = max(layout.columns[field] for field in layout.sizes)
    comment_start = next(
        (column for column in range(last_size, len(cells)) if "#" in cells[column]), len(cells)
    )
    last, _, comment = ",".join(cells[comment_start:]).partition("#")
    row = dict(enumerate([*cells[:comment_start], last.strip()]))
    texts = {field: row.get(column, "") for field, column in layout.columns.items()}
    name = printable(texts.pop(NAME, "")) or f"line {line}"
    where = f"{path}, line {line} ({name[:80]})"
    # SCALE-Sim finds the ratio by its place, whatever the heading.
    if (
        SPARSITY not in texts
        and last_size + 1 not in layout.columns.values()
        and ":" in row.get(last_size + 1, "")
    ):
        texts[SPARSITY] = row.pop(last_size + 1)
    sparsity = _sparsity(texts.pop(SPARSITY, ""), where)
    size = {
        field: 0 if _is_no_padding(field, text) else cell_size(text, f"{where}: {field}")
        for field, text in texts.items()
        if text or field in layout.sizes
    }
    for column, cell in row.items():
        heading = layout.headings[column] if column < len(layout.headings) else ""
        if column == layout.columns.get(NAME):
            if layout.guesses_names and is_number(cell):
                notes.append(f"column {quote(heading)} is taken for the layers' names")
        elif cell and column not in layout.columns.values():
            if column > last_size and is_number(cell) and not heading:
                raise SystolaError(
                    f"{where}: one number too many, {quote(cell)} in column {column + 1}; "
                    f"a row has {len(layout.sizes)} sizes, so remove the stray one or give its "
                    "column a heading"
                )
            notes.append(f"column {quote(heading) if heading else column + 1} is not modelled")
    if layout.sizes == GEMM:
        m = size.get("Batch Size", 1) * size["M"]
        return Product(
            name, "gemm", m, size["K"], size["N"], size.get("Count", 1), sparsity=sparsity
        )
    is_depthwise = "DP" in name or bool(re.match(r"\s*dw\b", comment, re.IGNORECASE))
    layer = _convolution(name, size, is_depthwise, where, notes)
    return replace(layer, sparsity=sparsity) if any(sparsity) else layer


def _sparsity(text: str, where: str) -> tuple[int, int]:
    if not text:
        return 0, 0
    # A spreadsheet takes 2:4 for a time, and saves it as 02:04:00.
    match = re.fullmatch(r"(\d{1,4})\s*:\s*(\d{1,4})(:00)?", text)
    if not match or not 0 < int(match[1]) <= int(match[2]):
        raise SystolaError(
            f"{where}: Sparsity is {quote(text)}; give N:M, as in 2:4, for N kept of every M"
        )
    return int(match[1]), int(match[2])


def _is_no_padding(field: str, text: str) -> bool:
    return field.startswith("Padding") and text.lower() in ("0", "0.0", "valid")


def _convolution(
    name: str, size: dict[str, int], is_depthwise: bool, where: str, notes: list[str]
) -> Product:
    channels, filters, groups = size["Channels"], size["Num Filter"], size.get("Groups", 1)
    if is_depthwise and "Groups" not in size:
        reading = "single" if channels == 1 else "each" if filters % channels else "total"
        notes.append(NOTES[reading])
        groups, filters = channels, filters * channels if reading == "each" else filters
    if channels % groups or filters % groups:
        raise SystolaError(
            f"{where}: Groups {groups} must divide Channels {channels} and Num Filter {filters}; "
            "give the channels of all the groups together"
        )
    axes = _axes(size, where, notes)
    m = size.get("Batch Size", 1) * prod(axis.outputs for axis in axes)
    k = channels // groups * size["Filter Height"] * size["Filter Width"]
    kind = "depthwise" if 1 < groups == channels else "conv"
    return Product(name, kind, m, k, filters // groups, groups * size.get("Count", 1), axes=axes)


def _axes(size: dict[str, int], where: str, notes: list[str]) -> tuple[Axis, ...]:
    axes, is_rounded, is_padded = [], False, False
    for side in ("Height", "Width"):
        inputs, kernel = size[f"IFMAP {side}"], size[f"Filter {side}"]
        stride = size.get(f"Stride {side}", size["Strides"])
        padding = size.get(f"Padding {side}", size.get("Padding", 0))
        dilation = size.get(f"Dilation {side}", size.get("Dilation", 1))
        span = dilation * (kernel - 1) + 1
        if span > inputs + 2 * padding:
            raise SystolaError(
                f"{where}: Filter {side} {span} exceeds IFMAP {side} {inputs}; "
                "include any padding in the IFMAP size"
            )
        steps, remainder = divmod(inputs + 2 * padding - span, stride)
        is_rounded |= remainder > 0
        is_padded |= padding > 0
        # A filter that spans the axis never slides: its taps are channels, which tiles may split.
        slides = kernel != inputs or padding
        axes.append(
            Axis(inputs, steps + 1, kernel, stride, dilation, padding) if slides else Axis(1, 1)
        )
    notes += [NOTES["rounding"]] * is_rounded + [NOTES["padding"]] * is_padded
    return tuple(axes)
