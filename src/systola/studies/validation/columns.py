"""The schema of a table of measurements: which column holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from systola.errors import SystolaError, quote, suggest

CYCLES = "cycles"
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TOKEN_RATE, _PER_SECOND = "(out|output)?tok(ens?)?", "per(s|sec|second)"
RATES = {
    "tokens_per_s_per_chip": f"{_TOKEN_RATE}{_PER_SECOND}per(chip|gpu)",
    "tokens_per_s": f"{_TOKEN_RATE}{_PER_SECOND}",
    "inputs_per_s": f"(input|image|frame)s?{_PER_SECOND}|fps",
}
"""Each with its spellings."""
TIME, SKIP = "time", "_"

MATMUL = ("m", "k", "n")
BY_OUTPUT = ("r", "s", "p", "q", "c", "k")
BY_INPUT = ("h", "w", "cin", "cout", "kernel")
ORDERS = tuple("x".join(order) for order in permutations(MATMUL))
NAMES = ("workload", "shape", "model")
TOKENS = ("prefill", "decode", "generate")
TILE = ("tile_m", "tile_k", "tile_n", "order", "buffering")
CHIP_NAMES = ("npu", "gpu", "device", "chip")
_STEPS = ("stride", "hstride", "wstride", "dilation", "hdilation", "wdilation")
_OF_ANY_ROW = ("batch", "groups", "chips", "dtype", *TILE, *CHIP_NAMES)
_FORMS: dict[tuple[str, ...], tuple[str, ...]] = {
    BY_OUTPUT: ("n", *_STEPS),
    BY_INPUT: ("n", "padding", *_STEPS),
    MATMUL: (),
    **{(order,): () for order in ORDERS},
    **{(name,): (*TOKENS, *_STEPS[3:]) for name in NAMES},
}
"""The columns that say what was run, each with those that may go with them. The first wins."""
FIELDS = tuple(
    dict.fromkeys((*(x for form in _FORMS.items() for part in form for x in part), *_OF_ANY_ROW))
)
_SYNONYMS = {"network": "workload", "batchsize": "batch", "precision": "dtype", "datatype": "dtype"}

_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[uµμ]s|[uµμ]secs?|microseconds?",
    "ns": "ns|nsecs?|nanoseconds?",
    CYCLES: "cycles?",
}
_SCALES = r"[x×]?10+x?|[x×]?1e\d+|[kmg]|[kmg]cycles?|kilo\w*|mega\w*|thousands?|[mb]illions?"
_OTHER_WORK = (
    r"b|bs|n?heads?|num.*|count|iters?|iterations?|[tp]p|[io]sl|n?(gpus|devices)"
    r"|prefill|decode|generate|draft|.*(len|length|tokens)"
    r"|.*(batch|stride|pad|group|dilation|seq|prompt|context|parallel).*"
)
_OTHER_NETWORK = (
    r"[nhw]|height|width|(input|image|img)s?(size|shape)?|resolution|size|cores|sparsity"
    r"|quant.*|.*(dtype|precision)"
)
"""These change a workload that is given by its name. A layer's own sizes already hold them."""
_PARTS = {
    "the first token": r"ttft|first tok(en)?|prefill|prompt",
    "one token": r"tpot|itl|tok(en)?|step|decod(e|ing)",
    "one input": r"per (image|img|input|frame|sample|sequence)",
}
"""The parts of a run, each with the words by which the heading of a time names it."""


@dataclass(frozen=True, slots=True)
class Layout:
    columns: dict[str, int]
    """By field. The measured column is TIME, even if it holds a rate."""
    sizes: tuple[str, ...]
    """The fields that say what was run."""
    heading: str
    unit: str | None
    """One of RATES, or the unit of a time that has none of its own."""
    unread: dict[int, str]
    """The headings of the other columns by index, but for those that the user skips."""


@dataclass(frozen=True, slots=True)
class Naming:
    """What `--columns` says: the fields from the left, or those of some headings."""

    from_left: tuple[str, ...] = ()
    by_heading: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, names: Sequence[str]) -> "Naming":
        pairs = [name.partition("=") for name in names]
        if not any(sign for _, sign, _ in pairs):
            return cls(from_left=tuple(map(_named, names)))
        if not all(sign for _, sign, _ in pairs):
            raise SystolaError(
                "--columns: name the columns from the left, as m,n,k,time, or each by its "
                "heading, as batch=bs,time=latency, but not both ways"
            )
        return cls(by_heading=tuple((heading, _named(name)) for name, _, heading in pairs))

    def fields(self, header: Sequence[str]) -> list[str | None]:
        renamed = {plain(heading): field for heading, field in self.by_heading}
        return [*self.from_left] or [renamed.get(plain(x)) or _field_of(x) for x in header]

    def is_header(self, cells: Sequence[str]) -> bool:
        return sum(map(bool, cells)) > 1 and _sizes_among(self.fields(cells)) is not None


def plain(text: str) -> str:
    """Drop what people spell differently: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", text.lower().replace("×", "x"))


def unit_of(word: str) -> str | None:
    return next((u for u, names in _UNITS.items() if re.fullmatch(names, word.lower())), None)


def column_of(header: Sequence[str], heading: str, option: str) -> int:
    found = [at for at, text in enumerate(header) if text and plain(text) == plain(heading)]
    if len(found) != 1:
        choices = suggest(heading, filter(None, header)) if header else "the table has no header"
        raise SystolaError(f"{option}: no single column is headed {quote(heading)}; {choices}")
    return found[0]


def layout_of(header: Sequence[str], naming: Naming, time: str | None, unit: str | None) -> Layout:
    fields = naming.fields(header)
    if not (sizes := _sizes_among(fields)):
        raise SystolaError(
            "no header says what was run; add one such as workload,time_ms or M,K,N,time_us, or "
            "name the columns, as in --columns m,n,k,time or --columns workload=HEADING"
        )
    for heading, _ in naming.by_heading:
        column_of(header, heading, "--columns")
    wanted = {*sizes, *_FORMS[sizes], *_OF_ANY_ROW, TIME, *RATES}
    read = [(field, at) for at, field in enumerate(fields) if field and field in wanted]
    columns = dict(read)
    if twice := [field for field, at in read if columns[field] != at]:
        raise SystolaError(f"two columns give {twice[0]}; rename one, or use --columns")
    named = {field: columns.pop(field) for field in (TIME, *RATES) if field in columns}
    if time:
        index = column_of(header, time, "--time")
    else:
        taken = {*columns.values(), *(at for at, field in enumerate(fields) if field == SKIP)}
        index = next(iter(named.values())) if named else _measured_column(header, taken)
    heading = header[index] if index < len(header) else ""
    rate = next((x for x in RATES if named.get(x) == index), None) or rate_of(heading)
    if rate and unit:
        raise SystolaError(f"--unit is for a time, and the table gives {rate}; drop it")
    columns[TIME] = index
    unread = {
        at: text
        for at, (text, field) in enumerate(zip(header, fields, strict=False))
        if text and at not in columns.values() and field != SKIP
    }
    shown = heading or f"column {index + 1}"
    return Layout(columns, sizes, shown, rate or _time_unit(heading, unit), unread)


def may_change_the_work(heading: str, *, of_networks: bool) -> bool:
    """Tell whether a column that is not read sounds like a size or a setting."""
    is_measured = _is_time(heading) or _is_rate(heading)
    names = _OTHER_WORK + f"|{_OTHER_NETWORK}" * of_networks
    return not is_measured and re.fullmatch(names, plain(heading)) is not None


def part_timed(heading: str) -> str | None:
    """Return the part of a run that a heading such as `ms/token` says was timed."""
    text = " ".join(_words(heading.replace("/", " per ")))
    return next((x for x, words in _PARTS.items() if re.search(rf"\b({words})\b", text)), None)


def rate_of(text: str) -> str | None:
    name = plain(text.replace("/", "per")).removeprefix("throughput")
    return next((x for x, spellings in RATES.items() if re.fullmatch(spellings, name)), None)


def _field_of(heading: str) -> str | None:
    """Timeloop and DOSA put `prob.` before a layer's sizes, and people write `Shape (MxNxK)`."""
    name = plain(heading.lower().removeprefix("prob."))
    name = order if (order := name.removeprefix("shape")) in ORDERS else name
    return next((field for field in FIELDS if plain(field) == name), _SYNONYMS.get(name))


def _sizes_among(fields: Sequence[str | None]) -> tuple[str, ...] | None:
    return next((form for form in _FORMS if set(form) <= set(fields)), None)


def _named(text: str) -> str:
    name = text.strip().lower()
    if name in ("", SKIP, "-"):
        return SKIP
    if field := TIME if name == TIME else _field_of(name) or rate_of(name):
        return field
    known = (*FIELDS, TIME, *RATES, SKIP)
    raise SystolaError(f"--columns: unknown {quote(name)}; {suggest(name, known)}")


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).lower())


def _is_rate(heading: str) -> bool:
    return "per" in _words(heading) or "/" in heading or rate_of(heading) is not None


def _is_time(heading: str) -> bool:
    words = _words(heading)
    named = {TIME, "runtime", "latency", "duration", "elapsed", "kcycles", "mcycles"} & set(words)
    return bool(named) or (not _is_rate(heading) and any(map(unit_of, words)))


def _measured_column(header: Sequence[str], taken: set[int]) -> int:
    if not header:
        raise SystolaError("no column is the time; name one, as in --columns m,n,k,time")
    free = {at: text for at, text in enumerate(header) if text and at not in taken}
    found = [at for at, text in free.items() if _is_time(text)]
    found = found or [at for at, text in free.items() if rate_of(text)]
    if len(found) != 1:
        choices = ", ".join(quote(free[at]) for at in (found or list(free))[:12]) or "none"
        raise SystolaError(
            f"cannot tell which column was measured (candidates: {choices}); name a time with "
            "--time, or a rate as in --columns inputs_per_s=HEADING"
        )
    return found[0]


def _time_unit(heading: str, unit: str | None) -> str | None:
    if _is_rate(heading) and not _is_time(heading):
        raise SystolaError(
            f"the heading {quote(heading)} is that of a rate; say which of {', '.join(RATES)} it "
            "is, as in --columns inputs_per_s=HEADING, or give the time of one run"
        )
    if scale := next((word for word in _words(heading) if re.fullmatch(_SCALES, word)), None):
        raise SystolaError(
            f"the heading {quote(heading)} scales its values by {quote(scale)}; give the time or "
            "the cycles of one run in a plain unit"
        )
    units, asked = {unit_of(x) for x in _words(heading)} - {None}, unit and unit_of(unit.strip())
    if unit and not asked:
        raise SystolaError(f"unknown unit {quote(unit)}; choose from {', '.join(_UNITS)}")
    if asked and units and asked not in units:
        raise SystolaError(f"--unit {asked} contradicts the heading {quote(heading)}; drop one")
    return asked or (units.pop() if len(units) == 1 else None)
