"""SCALE-Sim topology files: a header, then one convolution or one GEMM on each line."""

import csv
import io
import re
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from pathlib import Path

from systola.errors import SystolaError
from systola.files import read_text
from systola.workload.layers import Axis, Product, Workload
from systola.workload.sizes import parse_size, printable, quote

MAX_FILE_BYTES = 8 * 2**20
SEPARATORS = ",\t;|"

GEMM = ("M", "N", "K")
CONV = (
    "IFMAP Height",
    "IFMAP Width",
    "Filter Height",
    "Filter Width",
    "Channels",
    "Num Filter",
    "Strides",
)
OPTIONAL = ("Batch Size", "Stride Width")
HEADINGS = re.compile(
    "(layer|name|layername)|(m)|(n)|(k)|(ifmaph(?:eight)?|h)|(ifmapw(?:idth)?|w)"
    "|(filterh(?:eight)?|fh)|(filterw(?:idth)?|fw)|((?:num)?channels?)|((?:num)?filters?)"
    "|(strides?(?:h|height)?)|(batch(?:size)?)|(strides?w(?:idth)?)"
)
FIELDS = ("Layer", *GEMM, *CONV, *OPTIONAL)
"""The field that each group of HEADINGS names."""

NOTES = {
    "rounding": "output sizes are rounded down; SCALE-Sim rounds up, and counts more MACs",
    "total": "depthwise: Num Filter is taken as the output channels in all",
    "each": "depthwise: Num Filter is taken as the output channels for each input channel",
    "single": "depthwise with one channel is counted as written, which may be below the real layer",
    "comment": "rows that start with # are left out",
    "sum": "a row named Total is taken for a sum of the others, and left out",
    "order": "columns are read by their headings; SCALE-Sim would read them by position",
}


@dataclass(frozen=True, slots=True)
class _Layout:
    sizes: tuple[str, ...]
    """GEMM or CONV."""
    columns: dict[str, int]
    headings: list[str]


def read_topology(path: Path) -> Workload:
    layers: list[Product] = []
    lines_by_note: defaultdict[str, list[int]] = defaultdict(list)
    header: list[str] = []
    layout = None
    for line, cells in read_rows(path):
        notes: list[str] = []
        fields = [_field(cell) for cell in cells]
        is_sized = sum(map(_is_number, cells)) >= len(GEMM)
        if len(set(fields) - {None}) >= len(GEMM) and (not header or "Layer" in fields):
            header, layout = cells, None
        elif cells[0].startswith("#"):
            notes += [NOTES["comment"]] * is_sized
        elif re.fullmatch(r"(grand |sub)?totals?:?", cells[0], re.IGNORECASE):
            notes += [NOTES["sum"]] * is_sized
        elif is_sized or not _is_title(cells, below_header=bool(header or layers)):
            layout = layout or _layout(header, cells, f"{path}, line {line}", notes)
            layers.append(_layer(layout, cells, path, line, notes))
        for note in notes:
            lines_by_note[note].append(line)
    if not layers:
        raise SystolaError(
            f"{path}: no layers; below a header, give rows of name,M,N,K or name,{','.join(CONV)}"
        )
    return Workload(
        printable(path.stem),
        tuple(layers),
        parameters=sum(layer.k * layer.n * layer.count for layer in layers),
        notes=tuple(f"{_name_lines(lines)}: {note}" for note, lines in lines_by_note.items()),
    )


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return the rows that are not empty, each with its line number."""
    text = read_text(path, MAX_FILE_BYTES)
    separator = max(SEPARATORS, key=text.count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((reader.line_num, cells))
            if any("\n" in cell and cell.count(separator) >= len(GEMM) for cell in cells):
                raise csv.Error("a quotation mark before here is not closed on its own line")
    except csv.Error as error:
        raise SystolaError(f"{path}, line {reader.line_num}: {error}; mend the row") from None
    return rows


def _field(heading: str) -> str | None:
    match = HEADINGS.fullmatch(re.sub(r"[\W_]", "", heading.lower()))
    return FIELDS[match.lastindex - 1] if match and match.lastindex else None


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d[\d.,]*", cell) is not None


def _is_title(cells: list[str], *, below_header: bool) -> bool:
    """Whether a row is only words, and not a layer with wrong sizes or another separator."""
    if not below_header:
        numbers = sum(map(_is_number, cells[1:]))
        return numbers == 0 or (numbers == 1 and sum(map(bool, cells)) <= len(GEMM))
    words = re.split(r"[\s,;|]+", cells[0])
    return not any(cells[1:]) and sum(map(_is_number, words)) < len(GEMM)


def _layout(header: list[str], first_row: list[str], where: str, notes: list[str]) -> _Layout:
    """Find the columns by their headings where all are known, and otherwise by position."""
    fields = [_field(heading) for heading in header]
    named = {field: fields.index(field) for field in FIELDS if fields.count(field) == 1}
    for sizes in (CONV, GEMM):
        if all(field in named for field in sizes):
            if sorted(sizes, key=named.__getitem__) != list(sizes):
                notes.append(NOTES["order"])
            names = {"Layer": 0} if fields[0] is None else {}
            return _Layout(sizes, names | named, header)
    is_conv = set(fields) & set(CONV) or sum(map(_is_number, first_row[1:])) > len(GEMM) + 1
    sizes = CONV if is_conv else GEMM
    columns = {field: column for column, field in enumerate(("Layer", *sizes))}
    for field, column in named.items():
        if field in OPTIONAL and column > len(sizes):
            columns[field] = column
        elif field in (*sizes, *OPTIONAL) and column != columns.get(field):
            missing = ", ".join(size for size in sizes if size not in named)
            raise SystolaError(
                f"{where}: the header above has no single column for {missing}; "
                f"use the header Layer,{','.join(sizes)}"
            )
    return _Layout(sizes, columns, header)


def _layer(layout: _Layout, cells: list[str], path: Path, line: int, notes: list[str]) -> Product:
    last_size = max(layout.columns[field] for field in layout.sizes)
    comment_start = next(
        (column for column in range(last_size, len(cells)) if "#" in cells[column]), len(cells)
    )
    last, _, comment = ",".join(cells[comment_start:]).partition("#")
    row = dict(enumerate([*cells[:comment_start], last.strip()]))
    texts = {field: row.pop(column, "") for field, column in layout.columns.items()}
    name = printable(texts.pop("Layer", "")) or f"line {line}"
    where = f"{path}, line {line} ({name[:80]})"
    size = {
        field: cell_size(text, f"{where}: {field}")
        for field, text in texts.items()
        if text or field in layout.sizes
    }
    for column, cell in row.items():
        heading = layout.headings[column] if column < len(layout.headings) else ""
        if column > last_size and _is_number(cell) and not heading:
            raise SystolaError(
                f"{where}: one number too many, {quote(cell)} in column {column + 1}; a row has "
                f"{len(layout.sizes)} sizes, so remove the stray one or give its column a heading"
            )
        if cell:
            notes.append(f"column {quote(heading) if heading else column + 1} is not modelled")
    batch = size.get("Batch Size", 1)
    if layout.sizes == GEMM:
        return Product(name, "gemm", batch * size["M"], size["K"], size["N"])
    groups = 1
    channels, filters = size["Channels"], size["Num Filter"]
    if "DP" in name or re.match(r"\s*dw\b", comment, re.IGNORECASE):
        reading = "single" if channels == 1 else "each" if filters % channels else "total"
        notes.append(NOTES[reading])
        groups, channels = channels, 1
        filters = filters // groups if reading == "total" else filters
    axes = _axes(size, where, notes)
    m = batch * prod(axis.outputs for axis in axes)
    k = channels * size["Filter Height"] * size["Filter Width"]
    return Product(name, "depthwise" if groups > 1 else "conv", m, k, filters, groups, axes=axes)


def cell_size(text: str, where: str) -> int:
    if not text:
        raise SystolaError(f"{where} is empty; give a whole number of 1 or more")
    # Spreadsheets write 1024 as 1,024 or 1024.0. With three zeros, 1.000 could be a thousand.
    if match := re.fullmatch(r"\+?(\d{1,3}(?:[,\s]\d{3})+|\d+)(?:[.,]00?)?", text):
        text = re.sub(r"\D", "", match[1])
    elif re.fullmatch(r"\d(\.\d{1,20})?[eE]\+?\d\d?", text) and Fraction(text).denominator == 1:
        text = str(Fraction(text))
    return parse_size(text, where)


def _axes(size: dict[str, int], where: str, notes: list[str]) -> tuple[Axis, ...]:
    axes, is_rounded = [], False
    for side in ("Height", "Width"):
        inputs, kernel = size[f"IFMAP {side}"], size[f"Filter {side}"]
        stride = size.get(f"Stride {side}", size["Strides"])
        if kernel > inputs:
            raise SystolaError(
                f"{where}: Filter {side} {kernel} exceeds IFMAP {side} {inputs}; "
                "include any padding in the IFMAP size"
            )
        steps, remainder = divmod(inputs - kernel, stride)
        is_rounded |= remainder > 0
        # A filter that spans the axis never slides: its taps are channels, which tiles may split.
        axes.append(Axis(1, 1) if kernel == inputs else Axis(inputs, steps + 1, kernel, stride))
    notes += [NOTES["rounding"]] * is_rounded
    return tuple(axes)


def _name_lines(lines: list[int]) -> str:
    return f"line {lines[0]}" + (f" and {len(lines) - 1} more" if len(lines) > 1 else "")
