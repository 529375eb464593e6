"""The `systola run` commands that reproduce a design of a sweep, for a POSIX shell."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from systola.config import NPUConfig
from systola.config.npu import PROSE_KEYS
from systola.config.records import flatten
from systola.config.sources import PRESETS
from systola.report.text import typed
from systola.studies.sweep.evaluate import BATCH
from systola.studies.sweep.file import Entry
from systola.studies.sweep.question import NO_TRIAL, Question, Trial
from systola.studies.sweep.space import ARRAY_SHAPE, KEYS

SIZES = ("batch", "prefill", "decode", "generate", "draft")


@dataclass(frozen=True, slots=True)
class Sources:
    """Where a sweep's workloads, design and samples came from, which it does not know itself."""

    workloads: Sequence[Entry]
    npu: str
    design: NPUConfig
    """What `npu` holds, before any key is set."""
    trial: Trial = NO_TRIAL


def changed_keys(question: Question, origin: NPUConfig) -> dict[str, object]:
    """Return the keys that all the designs share, and in which they differ from `origin`."""
    varied = {*question.space.keys, *PROSE_KEYS}
    varied |= {"array.rows", "array.cols"} if ARRAY_SHAPE in varied else set()
    given, usual = (dict(flatten(x.given(), KEYS)) for x in (question.study.config, origin))
    return {key: x for key, x in given.items() if key not in varied and x != usual[key]}


def base_commands(question: Question, sources: Sources) -> list[str]:
    """Return a command for each workload, which lacks only the options of the varied keys."""
    study = question.study
    npu = Path(sources.npu).stem if Path(sources.npu).parent == PRESETS else _place(sources.npu)
    shared = [_option("npu", npu)]
    shared += [key_option(*change) for change in changed_keys(question, sources.design).items()]
    shared += [_option("level", study.level)] * (study.level != "analytical")
    shared += [_option("objective", study.objective)] * (study.objective != "latency")
    # The rate of a mix is not that of any one of its workloads.
    shared += [_option("rate", study.rate)] * bool(study.rate and study.weights == (1,))
    inputs, labels, until = sources.trial
    shared += [_option(name, _place(x)) for name, x in (("input", inputs), ("labels", labels)) if x]
    shared += [_option("until", until)] * bool(until)
    sizes = [name for name in SIZES if name not in question.space.keys]
    return [
        " ".join(
            [
                f"systola run {_quoted(_place(entry.source))}",
                *(_option(name, x) for name in sizes if (x := getattr(entry, name)) is not None),
                *(_option("dim", f"{name}={size}") for name, size in entry.dims.items()),
                *shared,
            ]
        )
        for entry in sources.workloads
    ]


def key_option(key: str, value: object) -> str:
    """Keep every digit of a number, since a rounded one is another design."""
    given = typed(value, exact=True)
    return _option(BATCH, given) if key == BATCH else _option("set", f"{key}={given}")


def _option(name: str, value: object) -> str:
    return f"--{name} {_quoted(typed(value, exact=True))}"


def _place(source: object) -> str:
    """A page is passed on, so it holds no absolute path. Nor may a file look like an option."""
    text = str(source)
    if Path(text).is_absolute():
        with suppress(ValueError):  # On Windows no relative path leads to another drive.
            text = Path(os.path.relpath(text)).as_posix()
    return f"./{text}" if text.startswith("-") else text


def _quoted(word: str) -> str:
    """Spell out control characters, which a terminal obeys when they are pasted."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
