"""Frozen records filled from dotted keys, with messages that say what to fix."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache, lru_cache, wraps
from operator import attrgetter
from pathlib import PurePath
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from systola.errors import SystolaError, quote, suggest


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


RecordT = TypeVar("RecordT", bound=Record)
Function = TypeVar("Function", bound=Callable[..., object])

KEPT_ANSWERS = 1024


def _refuse_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _fold_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


NotBool = BeforeValidator(_refuse_bool)
AnyCase = BeforeValidator(_fold_case)


@cache
def dotted_keys(record: type[Record]) -> tuple[str, ...]:
    """Return the path of every value in `record`, such as `array.rows`."""
    keys: list[str] = []
    for name, field in record.model_fields.items():
        section = field.annotation
        if isinstance(section, type) and issubclass(section, Record):
            keys += [f"{name}.{key}" for key in dotted_keys(section)]
        else:
            keys.append(name)
    return tuple(keys)


def flatten(
    values: Mapping[str, object], keys: tuple[str, ...], section: str = ""
) -> Iterator[tuple[str, object]]:
    """Yield nested or dotted `values` under their proper spelling among `keys`."""
    for name, value in values.items():
        key = section + _spelt(name)
        if key in keys:
            yield key, _plain(value)
            continue
        members = [known for known in keys if known.startswith(f"{key}.")]
        if not members:
            raise SystolaError(f"unknown key {quote(key)}; {_suggest_key(key, keys)}")
        if not isinstance(value, Mapping):
            raise SystolaError(f"{key} is a section, not a key; set one of {', '.join(members)}")
        yield from flatten(value, keys, f"{key}.")


@lru_cache(maxsize=1024, typed=True)
def _spelt(name: object) -> str:
    return str(name).strip().lower().replace("-", "_")


def unique(pairs: Iterator[tuple[str, object]]) -> dict[str, object]:
    """Collect a file's keys; two spellings of one key would make the file ambiguous."""
    values: dict[str, object] = {}
    for key, value in pairs:
        if key in values:
            raise SystolaError(f"{key} is given twice; keep one")
        values[key] = value
    return values


def build(
    record: type[RecordT],
    base: Record | None,
    values: Mapping[str, object],
    known: dict[object, object] | None = None,
) -> RecordT:
    """Return `base` with the dotted `values` put in, checked as a whole.

    Calls with one `base` may share `known`, so that a changed section is checked only once.
    """
    tree: dict[str, Any] = vars(base).copy() if base else {}
    changed: dict[str, dict[str, object]] = {}
    for key, value in values.items():
        if isinstance(value, int) and value.bit_length() > 64:
            raise SystolaError(f"{key} = {quote(value)}: over 64 bits; use a smaller number")
        section, dot, name = key.partition(".")
        if dot:
            changed.setdefault(section, {})[name] = value
        else:
            tree[key] = value
    known = {} if known is None else known
    for section, changes in changed.items():
        # As text, true differs from 1, and a list can be a key.
        if (recipe := (section, repr(changes))) not in known:
            kind: Any = record.model_fields[section].annotation
            merged = dict(tree.get(section, {})) | changes
            is_table = get_origin(kind) is dict  # Such as a device's peaks.
            known[recipe] = merged if is_table else _checked(kind, merged, section)
        tree[section] = known[recipe]
    return _checked(record, tree)


def _checked(record: type[RecordT], values: Mapping[str, object], *section: str) -> RecordT:
    try:
        return record.model_validate(values)
    except ValidationError as error:
        raise SystolaError(_explain(error.errors()[0], section)) from None


def of_sections(*names: str) -> Callable[[Function], Function]:
    """Keep the latest answers of a function that reads only these parts of its first argument."""
    parts = attrgetter(*names)

    def keeping(function: Any) -> Any:
        known: dict[object, object] = {}

        @wraps(function)
        def kept(record: Record, *others: Hashable) -> object:
            if (answer := known.get(key := (parts(record), others))) is None:
                if len(known) >= KEPT_ANSWERS:
                    known.clear()
                answer = known[key] = function(record, *others)
            return answer

        return kept

    return keeping


def _plain(value: Any) -> object:
    """Turn a path into text, and a NumPy scalar into Python's own without importing NumPy."""
    if isinstance(value, PurePath):
        return str(value)
    return value.item() if getattr(value, "shape", None) == () else value


def _suggest_key(key: str, keys: tuple[str, ...]) -> str:
    section, _, name = key.rpartition(".")
    names = {known: known.rpartition(".")[2] for known in keys}
    same_name = [known for known in keys if names[known] == name]
    without_unit = [known for known in keys if names[known].startswith(f"{name}_")]
    misspelt = get_close_matches(name, names.values(), n=1, cutoff=0.7)
    found = same_name or without_unit or [known for known in keys if names[known] in misspelt]
    if found:
        in_section = [known for known in found if known.rpartition(".")[0] == section]
        return f"did you mean {' or '.join(in_section or found)}?"
    sections = dict.fromkeys(known.partition(".")[0] for known in keys)
    siblings = [known for known in keys if known.startswith(f"{section}.")]
    return suggest(key, siblings or sections)


def _explain(error: ErrorDetails, section: tuple[str, ...]) -> str:
    key = ".".join(map(str, (*section, *error["loc"])))
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error" if isinstance(context["error"], SystolaError):
            return str(context["error"])
        case "value_error":
            cause = str(context["error"])
        case "greater_than":
            cause = f"must be above {context['gt']:g}"
        case "greater_than_equal":
            cause = f"must be at least {context['ge']:.12g}"
        case "less_than":
            cause = f"must be below {context['lt']:g}"
        case "less_than_equal":
            cause = f"must be at most {context['le']:.12g}"
        case "literal_error":
            cause = f"must be {context['expected']}"
        case "int_parsing" | "int_type" | "int_from_float" | "int_parsing_size":
            cause = "must be a whole number, written in digits without a unit"
        case "float_parsing" | "float_type" | "finite_number":
            cause = "must be a finite number, such as 16 or 0.5, without a unit"
        case "string_type" | "string_unicode":
            cause = "must be UTF-8 text, in quotes"
        case "bool_parsing" | "bool_type":
            cause = "must be true or false"
        case _:
            cause = error["msg"].lower()
    return f"{key} = {quote(error['input'])}: {cause}"
