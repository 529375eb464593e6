"""Where designs and tables come from: the package's own data, and users' TOML files."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from systola.errors import SystolaError
from systola.files import read_text

PRESETS = Path(__file__).parent / "presets"
NODES = Path(__file__).parent / "nodes"
MAX_FILE_BYTES = 2**20
MAX_NESTING = 100


@cache
def bundled(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def preset_names() -> list[str]:
    """Return the presets' names, the default first."""
    return sorted(bundled(PRESETS), key=lambda name: name != "reference")


def preset_notes(name: str) -> dict[str, str]:
    """Return a preset's opening comment by heading: what is published, what is approximated."""
    path = locate(name, PRESETS, "preset")
    if path.parent != PRESETS:
        return {}
    lines = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
    paragraphs = "\n".join(line.lstrip("# ") for line in lines).split("\n\n")
    notes = (paragraph.replace("\n", " ").partition(": ") for paragraph in paragraphs)
    return {heading: text for heading, _, text in notes}


def locate(name: str, folder: Path, what: str, relative_to: Path = Path()) -> Path:
    """Return the file of `folder` that `name` stands for, or else `name` as a path."""
    if path := bundled(folder).get(name.lower().replace(" ", "").replace("_", "-")):
        return path
    # Path's own expanduser and is_file raise for an unknown user and for too long a name.
    typed = Path(os.path.expanduser(name))  # noqa: PTH111
    path = relative_to / typed
    meant_as_path = typed.suffix or len(typed.parts) > 1 or os.path.isfile(path)  # noqa: PTH113
    if "\0" in name or not meant_as_path:
        raise SystolaError(
            f"{name!r} is neither a {what} nor a file; choose from {', '.join(bundled(folder))}, "
            f"or give the path of a TOML{' or SCALE-Sim .cfg' if folder == PRESETS else ''} file"
        )
    return path


def read_toml(path: Path) -> dict[str, Any]:
    is_bundled = path.parent in (PRESETS, NODES)
    text = path.read_text("utf-8") if is_bundled else read_text(path, MAX_FILE_BYTES)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, start=1):
        # The parser's time and memory grow with the square of a dotted key's length.
        if line.count(".") > MAX_NESTING and not line.lstrip().startswith("#"):
            raise SystolaError(f"{path}, line {number}: over {MAX_NESTING} dots; shorten the line")
    try:
        return tomllib.loads("\n".join(lines))
    except RecursionError:
        raise SystolaError(f"{path}: nested too deeply; write one key = value a line") from None
    except ValueError as error:
        raise SystolaError(
            f"{path}: not valid TOML: {error}; write one key = value a line, with text in "
            'straight quotes (dataflow = "ws") and numbers and true or false without'
        ) from None


@contextmanager
def blame(where: Path | str) -> Iterator[None]:
    """Put the file or key that a message is about in front of it."""
    try:
        yield
    except SystolaError as error:
        raise SystolaError(f"{where}: {error}") from None
