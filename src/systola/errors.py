"""The exceptions that users meet, and help for wording them."""

import reprlib
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

MAX_COUNT = 2**63 - 1
MAX_QUOTED_CHARACTERS = 80


class SystolaError(ValueError):
    """Bad input. The message says where, why and how to fix it."""


class CheckFailedError(RuntimeError):
    """A simulation disagrees with its independent check. The fault is systola's, not the user's."""


def quote(value: object) -> str:
    """Return a user's value for a message: short, and with control characters escaped."""
    if isinstance(value, str):
        return repr(value[:MAX_QUOTED_CHARACTERS] + "…" * (len(value) > MAX_QUOTED_CHARACTERS))
    if isinstance(value, int) and value.bit_length() > 64:
        return f"about 2^{value.bit_length() - 1}"
    return reprlib.repr(value)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the fix for a misspelt `word`: the nearest choice, or else all of them."""
    from difflib import get_close_matches

    known = list(choices)
    if nearest := get_close_matches(word.lower(), known, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(known)}"


def check_count(count: int, where: str, unit: str) -> None:
    """Refuse a count that result files and compiled code could not hold."""
    if count > MAX_COUNT:
        raise SystolaError(
            f"{where}: at least 2^{count.bit_length() - 1} {unit} do not fit a signed 64-bit "
            "count; use a smaller shape or batch"
        )


def install_command(extra: str) -> str:
    """Name the extra's own packages, so that it works however systola was installed."""
    import shlex
    from importlib.metadata import requires

    needs = (line.partition(";") for line in requires("systola") or ())
    return "pip install " + shlex.join(x.strip() for x, _, marker in needs if extra in marker)


def require_extra(extra: str, module: str) -> None:
    from importlib.util import find_spec

    if find_spec(module) is None:
        raise SystolaError(
            f"this needs systola's `{extra}` extra, which has {module}; "
            f"install it with `{install_command(extra)}`"
        )


def expect(value: object, kind: Any, what: str, fix: str) -> None:
    """Refuse an argument of a Python function that is not of the kind that `what` describes."""
    if not isinstance(value, kind):
        raise SystolaError(f"{value!r:.60} is not {what}; {fix}")


def as_path(value: object, what: str) -> Path:
    if not isinstance(value, str | PathLike) or "\0" in str(value):
        raise SystolaError(f"{what} is {value!r:.60}; give a file's name, as text or a Path")
    return Path(value)


def in_words(names: Sequence[str]) -> str:
    """Join them as a sentence does: a, b and c."""
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
