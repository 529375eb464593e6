"""A table of measurements: on each row what was run, and its time or its rate."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

from systola.config.device import DTYPES
from systola.config.sources import blame
from systola.dtypes import OperandDtype
from systola.errors import SystolaError, printable, quote
from systola.studies.validation.columns import (
    CHIP_NAMES,
    CYCLES,
    NAMES,
    ORDERS,
    RATES,
    SECONDS,
    TILE,
    TIME,
    TOKENS,
    Layout,
    Naming,
    column_of,
    layout_of,
    may_change_the_work,
    part_timed,
    plain,
    rate_of,
    unit_of,
)
from systola.studies.validation.workloads import given_size, workload_of
from systola.workload.layers import Workload
from systola.workload.topology import read_rows

VALUE_RANGE = (1e-12, 1e18)
LISTED = 6
BLANKS = ("-", "–", "—", "n/a", "na")
DTYPE_NAMES: dict[str, OperandDtype] = {dtype: dtype for dtype in DTYPES} | {
    "float16": "fp16",
    "half": "fp16",
    "f16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
    "f32": "fp32",
    "i8": "int8",
}
Row = tuple[int, list[str]]
"""A line's number and its cells."""
Run = tuple[str, Workload, OperandDtype | None, int | None]
"""The fields of a `Measurement` that its repeats share."""


@dataclass(frozen=True, slots=True)
class Measurement:
    label: str
    workload: Workload
    dtype: OperandDtype | None
    chips: int | None
    value: float
    """The median of the repeats, in seconds or in cycles."""
    repeats: int


@dataclass(frozen=True, slots=True)
class Measurements:
    name: str
    heading: str
    in_cycles: bool
    rows: tuple[Measurement, ...]
    notes: tuple[str, ...]


def read_measurements(
    path: Path,
    *,
    columns: Sequence[str] = (),
    where: Mapping[str, str] | None = None,
    chip_name: str = "",
    time: str | None = None,
    unit: str | None = None,
    dtype: str | None = None,
    symmetric_padding: bool = False,
) -> Measurements:
    """`dtype` replaces the table's own. Of several chips' rows, those of `chip_name` are read."""
    forced, naming = _dtype(dtype) if dtype else None, Naming.of(columns)
    lines = read_rows(path)
    with blame(path):
        header, body = _header_and_body(lines, naming)
        layout, width = layout_of(header, naming, time, unit), len(header or body[0][1])
        left_out = [quote(cells[0]) for _, cells in body if _is_remark(cells)]
        rows = [(line, cells) for line, cells in body if not _is_remark(cells)]
        filters = {column_of(header, x, "--where"): y for x, y in (where or {}).items()}
        rows, notes = _of_one_chip(layout, _chosen(header, rows, filters), chip_name)
        _refuse_unread_sizes(layout, rows, filters)
        _refuse_points_of_thousands(layout, values := _values(rows, layout.columns[TIME]))
    has_decimal_comma = any(map(_has_decimal_comma, values))

    @cache
    def run_of(*texts: tuple[str, str]) -> tuple[str, Workload] | None:
        folder = path.parent
        return workload_of(layout.sizes, dict(texts), folder, symmetric_padding=symmetric_padding)

    repeats = defaultdict[Run, list[tuple[float, Row]]](list)
    in_cycles = set[bool]()
    for line, cells in rows:
        with blame(f"{path}, line {line}"):
            texts = {field: _cell(cells, at) for field, at in layout.columns.items()}
            texts |= {x: "" for x in (*TOKENS, *TILE) if texts.get(x, "").lower() in BLANKS}
            measured, chips = texts.pop(TIME), given_size(texts, "chips")
            if not (run := run_of(*texts.items())):
                left_out.append(quote(texts[layout.sizes[0]]))
                continue
            if any(cells[width:]):
                raise SystolaError("more cells than columns; quote a number that holds a comma")
            value, its_unit = _value(measured, layout.unit, has_decimal_comma)
            in_cycles.add(its_unit == CYCLES)
            if len(in_cycles) > 1:
                raise SystolaError("times and cycles are mixed; keep to one of them")
            if its_unit in RATES:
                value = _counted(its_unit, run[1], chips) / value
            else:
                _refuse_part_of_a_run(layout.heading, run[1])
            own = forced or (_dtype(texts["dtype"]) if texts.get("dtype") else None)
            repeats[*run, own, chips].append((value * SECONDS.get(its_unit, 1), (line, cells)))
    if not repeats:
        raise SystolaError(
            f"{path}: systola knows no workload in {_listed(left_out)}; "
            "give files, built-in names, or MxKxN as in 8x64x32"
        )
    found = tuple(Measurement(*run, median(y for y, _ in x), len(x)) for run, x in repeats.items())
    notes += _notes(layout, found, left_out, filters)
    notes += _unlike_repeats(layout, [[row for _, row in x] for x in repeats.values()])
    return Measurements(printable(path.name), layout.heading, in_cycles.pop(), found, tuple(notes))


def _header_and_body(lines: list[Row], naming: Naming) -> tuple[list[str], list[Row]]:
    """Titles may stand above the header, and the header may recur."""
    if naming.from_left:
        numbers = 1 if {*NAMES, *ORDERS} & {*naming.from_left} else 3
        starts = (at for at, (_, x) in enumerate(lines) if _holds_numbers(x, numbers))
        start = next(starts, len(lines))
        header = next((x for _, x in reversed(lines[:start]) if sum(map(bool, x)) > 1), [])
    else:
        start = next((at for at, (_, x) in enumerate(lines, 1) if naming.is_header(x)), 0)
        while 0 < start < len(lines) and naming.is_header(lines[start][1]):
            start += 1  # That was a title, such as `Model,KV260`.
        header = lines[start - 1][1] if start else []
    if not (body := [(line, cells) for line, cells in lines[start:] if cells != header]):
        raise SystolaError(
            "no measurements; give rows below a header such as workload,time_ms or M,K,N,time_us"
        )
    return header, body


def _holds_numbers(cells: Sequence[str], count: int) -> bool:
    numbers = sum(bool(re.match(r"[-+]?\.?\d", cell)) for cell in cells)
    return numbers >= count and any(cells[1:]) and not cells[0].startswith("#")


def _is_remark(cells: Sequence[str]) -> bool:
    if re.match(r"#|((grand |sub)?totals?|mean|average)(\s|:|$)", cells[0], re.IGNORECASE):
        return True
    return not any(cells[1:]) and len(re.findall(r"\d+", cells[0])) < 3


def _cell(cells: Sequence[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _values(rows: Sequence[Row], index: int) -> list[str]:
    return list(dict.fromkeys(_cell(cells, index).lower() for _, cells in rows))


def _chosen(header: Sequence[str], rows: list[Row], filters: Mapping[int, str]) -> list[Row]:
    for index, wanted in filters.items():
        values = _values(rows, index)
        if not (rows := [x for x in rows if _cell(x[1], index).lower() == wanted.strip().lower()]):
            raise SystolaError(
                f"--where: no row has {quote(wanted)} under {quote(header[index])}; "
                f"choose from {_listed(list(map(quote, values)))}"
            )
    return rows


def _of_one_chip(layout: Layout, rows: list[Row], chip_name: str) -> tuple[list[Row], list[str]]:
    notes = []
    for field, index in layout.columns.items():
        if field not in CHIP_NAMES or not any(names := _values(rows, index)):
            continue
        own = [row for row in rows if plain(_cell(row[1], index)) == plain(chip_name)]
        if len(names) == 1:
            if plain(chip_name) not in plain(names[0]):
                notes.append(f"The table's {field} is {quote(names[0])}, and not {chip_name}.")
            continue
        if not own or "" in names:
            raise SystolaError(
                f"its rows differ in their {field}: {_listed(list(map(quote, names)))}; "
                f"choose one, as in --where {field}={printable(max(names))}"
            )
        notes.append(f"Of {len(rows)} rows, the {len(own)} whose {field} is {chip_name} are read.")
        rows = own
    return rows, notes


def _refuse_unread_sizes(layout: Layout, rows: Sequence[Row], filters: Mapping[int, str]) -> None:
    """Leaving such a column out would score other work, or merge two rows as repeats."""
    names = _values(rows, layout.columns[layout.sizes[0]]) if layout.sizes[0] in NAMES else []
    of_networks = not all(re.fullmatch(r"\D*\d+(\s*[x×]\s*\d+)+", name) for name in names)
    for index, heading in layout.unread.items():
        is_set = set(_values(rows, index)) - {"", "1"}
        if (
            is_set
            and index not in filters
            and may_change_the_work(heading, of_networks=of_networks)
        ):
            raise SystolaError(
                f"the column {quote(heading)} seems to change what was run; say what it holds, as "
                "in --columns batch=HEADING, pick one value with --where HEADING=VALUE, or skip "
                "it with --columns _=HEADING"
            )


def _refuse_part_of_a_run(heading: str, workload: Workload) -> None:
    """A row's time is that of all it describes, so a part will do only where it is the whole."""
    language, part = workload.language, part_timed(heading)
    if part == "one input" and workload.batch > 1:
        fix = "give the rate under `inputs_per_s`"
    elif part == "the first token" and language and language.decode_positions:
        fix = "give only `prefill`"
    elif part == "one token" and language and (language.prefill_tokens or language.new_tokens > 1):
        fix = "give only `decode`, the positions that the token attends to"
    else:
        return
    raise SystolaError(
        f"{quote(heading)} sounds like the time of {part}, but this row runs more; {fix}, or "
        "rename the column if it holds the time of the whole run"
    )


def _unlike_repeats(layout: Layout, repeats: Sequence[Sequence[Row]]) -> list[str]:
    differ = [
        quote(heading)
        for index, heading in layout.unread.items()
        if any(len(_values(rows, index)) > 1 for rows in repeats)
    ]
    return [
        f"Rows that differ in {_listed(differ)} count as repeats of one run. If they ran "
        "different things, pick some with --where."
    ] * bool(differ)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + f" and {len(names) - LISTED} more" * (len(names) > LISTED)


def _notes(
    layout: Layout, rows: Sequence[Measurement], left_out: list[str], filters: Mapping[int, str]
) -> list[str]:
    notes = []
    if layout.sizes[0] in NAMES and any(re.match(r"\d+×", x.label) for x in rows):
        notes.append("Shapes are read as M×K×N; a heading such as MxNxK gives another order.")
    if layout.unit in RATES:
        prompt = ", prompt included" * any(x.workload.language for x in rows)
        notes.append(f"Each rate is taken as that of a whole run{prompt}, and scored as its time.")
    if unread := [quote(x) for at, x in layout.unread.items() if at not in filters]:
        notes.append(f"Columns that are not read: {_listed(unread)}.")
    if left_out:
        notes.append(
            f"Left out, as remarks or as names that systola does not know: {_listed(left_out)}."
        )
    return notes


def _counted(rate: str, workload: Workload, chips: int | None) -> float:
    """Return what a rate counts in one run."""
    if rate == "inputs_per_s":
        return workload.batch
    if not (workload.language and workload.language.decode_positions):
        raise SystolaError(
            f"{rate} counts new tokens, and this row makes none; fill in `generate` or `decode`"
        )
    if rate == "tokens_per_s":
        chips = 1
    elif not chips:
        raise SystolaError(f"{rate} needs the number of chips; give it under `chips`")
    return workload.batch * workload.language.new_tokens / chips


def _dtype(text: str) -> OperandDtype:
    if dtype := DTYPE_NAMES.get(text.strip().lower().rpartition(".")[2]):
        return dtype
    raise SystolaError(f"unknown dtype {quote(text)}; choose from {', '.join(DTYPES)}")


def _has_decimal_comma(text: str) -> bool:
    digits = "".join(text.split())
    return re.match(r"(0,\d+|\d{4,},\d+|[\d.]+,(\d\d?|\d{4,}))(?![\d,.])", digits) is not None


def _refuse_points_of_thousands(layout: Layout, values: Sequence[str]) -> None:
    """Among whole rates such as 591, one such as 5.586 may well be another."""
    others = [x for x in values if not x.isdecimal()]
    all_grouped = all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", x) for x in others)
    if layout.unit in RATES and all_grouped and 0 < len(others) < len(values):
        raise _doubt("rate", others[0])


def _doubt(what: str, text: str) -> SystolaError:
    return SystolaError(
        f"the {what} {quote(text)} could have decimals or thousands; "
        f"write every {what} with a decimal point and no separator of thousands"
    )


def _value(text: str, unit: str | None, has_decimal_comma: bool) -> tuple[float, str]:
    """Return a measured cell's number, and its unit or else the column's."""
    what, example = ("rate", "1500") if unit in RATES else ("time", "1.5ms")
    match = re.fullmatch(r"\+?([\d.,]+)([eE][-+]?\d+)?(\D*)", "".join(text.split()))
    if not match or (
        match[3] and not (rate_of(match[3]) == unit if unit in RATES else unit_of(match[3]))
    ):
        raise SystolaError(f"the {what} is {quote(text)}; give a number above 0, such as {example}")
    digits, unit = match[1], unit_of(match[3]) or unit
    if unit is None:
        raise SystolaError(f"the time {quote(text)} has no unit; give --unit s|ms|us|ns|cycles")
    point, group = (",", ".") if has_decimal_comma else (".", ",")
    could_be_either = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits) and not has_decimal_comma
    is_doubtful = could_be_either and ("." if unit == CYCLES else ",") in digits
    if is_doubtful or not re.fullmatch(rf"(\d{{1,3}}(\{group}\d{{3}})+|\d*)(\{point}\d*)?", digits):
        raise _doubt(what, text)
    value = float("0" + digits.replace(group, "").replace(point, ".") + (match[2] or ""))
    if not VALUE_RANGE[0] <= value <= VALUE_RANGE[1]:
        raise SystolaError(f"the {what} is {quote(text)}; give one from 1e-12 to 1e18")
    return value, unit
