"""The designs of a sweep: every combination of some keys' values, each with a number."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import count, islice, takewhile
from math import prod
from typing import Any, Self, get_args

import polars as pl

from systola.config import NPUConfig
from systola.config.npu import SHAPE
from systola.config.records import build, dotted_keys, flatten, unique
from systola.config.sections import tidy
from systola.config.sources import blame
from systola.errors import MAX_COUNT, SystolaError, quote
from systola.studies.sweep.evaluate import BATCH
from systola.workload.sizes import check_size

DESIGN = "design"
ARRAY_SHAPE = "array.shape"
NODE = "technology.node"
KEYS = (*dotted_keys(NPUConfig), ARRAY_SHAPE, BATCH)
MEMORY_KEYS = ("sram.size_kib", "dram.")
MAX_DESIGNS = 20_000_000
"""The most that one sweep evaluates. A search may look into a larger space."""
MAX_VALUES = 1_000_000

_NUMBER = r"\s*([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[+-]?\d{1,2})?)\s*"
_RANGE = rf"{_NUMBER}:{_NUMBER}(?::\s*([x×*]?){_NUMBER})?"


@dataclass(frozen=True)
class Space:
    """Designs are numbered from 0, with the last key changing fastest."""

    keys: tuple[str, ...]
    values: tuple[tuple[Any, ...], ...]

    @classmethod
    def of(cls, vary: Mapping[str, object]) -> Self:
        """Read each key's values: a sequence, or text such as `1,2`, `8:64:8` or `8:256:x2`."""
        given = unique(flatten(vary, KEYS))
        if not given:
            raise SystolaError(
                "nothing varies; give a key its values, as in --vary array.rows=8,16"
            )
        if ARRAY_SHAPE in given and given.keys() & {"array.rows", "array.cols"}:
            raise SystolaError("array.shape sets array.rows and array.cols; vary one or the others")
        space = cls(tuple(given), tuple(_values(key, each) for key, each in given.items()))
        if space.size > MAX_COUNT:
            raise SystolaError(
                f"{space.size:,} designs are too many to number, even for a search with --budget; "
                "vary fewer keys or values"
            )
        return space

    @cached_property
    def size(self) -> int:
        return prod(map(len, self.values))

    def check_listable(self) -> None:
        if self.size > MAX_DESIGNS:
            raise SystolaError(
                f"{self.size:,} designs are more than the {MAX_DESIGNS:,} that a sweep lists; "
                "vary fewer values, or search them with --budget N"
            )

    def point(self, index: int) -> dict[str, Any]:
        return {
            key: values[index // stride % len(values)]
            for key, values, stride in zip(self.keys, self.values, self._strides, strict=True)
        }

    def index(self, positions: Iterable[int]) -> int:
        """Return the design that has each key's value at the given position."""
        return sum(int(at) * stride for at, stride in zip(positions, self._strides, strict=True))

    def frame(self, indices: Sequence[int] | pl.Series) -> pl.DataFrame:
        """Return a row for each design: its number, and its value of each key."""
        designs = pl.Series(DESIGN, indices, pl.Int64)
        columns = zip(self._columns, self._strides, strict=True)
        return pl.DataFrame([designs, *(c.gather(designs // s % len(c)) for c, s in columns)])

    def listed(self, piece: int) -> range | pl.Series:
        """Return all designs, so that those which differ only in their memories share a piece.

        Such designs share most of their searches.
        """
        axes = list(zip(self.keys, map(len, self.values), self._strides, strict=True))
        if all(2 * n * stride <= piece for key, n, stride in axes if key.startswith(MEMORY_KEYS)):
            return range(self.size)
        place, designs = pl.int_range(0, self.size, eager=True), pl.Series([0])
        for _, length, stride in sorted(axes, key=lambda x: x[0].startswith(MEMORY_KEYS))[::-1]:
            place, designs = place // length, designs + place % length * stride
        return designs

    @cached_property
    def _strides(self) -> list[int]:
        return [prod(map(len, self.values[at + 1 :])) for at in range(len(self.keys))]

    @cached_property
    def _columns(self) -> list[pl.Series]:
        return [
            pl.Series(
                key, values, None if any(v is not None for v in values) else pl.String, strict=False
            )
            for key, values in zip(self.keys, self.values, strict=True)
        ]


def _values(key: str, given: object) -> tuple[Any, ...]:
    """A number outside the key's bounds stays, as a design that cannot work, unless all are."""
    kind = _number_kind(key)
    with blame(f"vary {key}"):
        items = list(islice(_items(given, ranges=bool(kind) or key == ARRAY_SHAPE), MAX_VALUES + 1))
        if not 0 < len(items) <= MAX_VALUES:
            raise SystolaError(f"give from 1 to {MAX_VALUES:,} values")
        values = tuple(dict.fromkeys(_value(key, kind, item) for item in items))
        for value in values:
            with suppress(SystolaError):
                _checked(key, value)
                return values
        return (_checked(key, values[0]),)


def _items(given: object, *, ranges: bool) -> Iterator[object]:
    if isinstance(given, str):
        if ranges and re.search(r"\d,0\d\d", given):
            raise SystolaError(f"{quote(given)}: commas part the values; write 1,024 as 1024")
        given = [part.strip() for part in given.split(",") if part.strip()]
    elif isinstance(given, set | frozenset):
        given = sorted(given, key=lambda item: (len(str(item)), str(item)))
    for item in given if isinstance(given, Iterable) else [given]:
        if ranges and isinstance(item, str) and ":" in item:
            yield from _range(item)
        else:
            yield item


def _range(text: str) -> Iterator[float]:
    """Count in decimal, so that 0.1:0.3:0.1 ends on 0.3."""
    if not (match := re.fullmatch(_RANGE, text.lower())):
        raise SystolaError(f"{quote(text)} is not a range; write it as 8:64:8 or 8:256:x2")
    first, last, step = (Decimal(match[group] or 1) for group in (1, 2, 4))
    if last < first or (step <= 1 or first <= 0 if match[3] else step <= 0):
        raise SystolaError(
            f"{quote(text)} does not rise to its end; write it as 8:64:8 or 8:256:x2"
        )
    numbers = (first * step**n if match[3] else first + step * n for n in count())
    return (tidy(float(number)) for number in takewhile(last.__ge__, numbers))


def _value(key: str, kind: type | None, item: Any) -> object:
    item = item.item() if getattr(item, "shape", None) == () else item
    if key == ARRAY_SHAPE:
        text = str(item)
        shape = re.fullmatch(SHAPE, f"{text}x{text}" if text.isdecimal() else text)
        if not shape or len(text) > 30:
            raise SystolaError(f"{quote(item)} must be ROWSxCOLS, such as 32x32")
        return f"{int(shape[1])}x{int(shape[2])}"
    if kind and re.fullmatch(_NUMBER, str(item).lower()):
        number = tidy(float(item))
        if abs(number) <= 2**53 and (kind is float or isinstance(number, int)):
            return number
    return _checked(key, item)


def _checked(key: str, value: object) -> object:
    """Return the value as a design holds it, whatever the design's other keys are."""
    if key == BATCH:
        return check_size(value, "the batch")
    if key == ARRAY_SHAPE:
        NPUConfig().replace({key: value})
        return value
    record, name = _home(key)
    return getattr(build(record, None, {name: value}), name)


def _home(key: str) -> tuple[Any, str]:
    section, _, name = key.rpartition(".")
    return NPUConfig.model_fields[section].annotation if section else NPUConfig, name


def _number_kind(key: str) -> type | None:
    if key in (BATCH, ARRAY_SHAPE):
        return int if key == BATCH else None
    record, name = _home(key)
    kind = record.model_fields[name].annotation
    while members := get_args(kind):
        kind = members[0]
    return kind if kind in (int, float) else None
