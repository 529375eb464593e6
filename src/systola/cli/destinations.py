"""Checks of where output is to go, made before the work so that none is wasted."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from systola.errors import SystolaError
from systola.files import refuse_existing

Inputs = Iterable[str | Path | None]


def check_table(path: Path, columns: Mapping[str, type], inputs: Inputs, *, force: bool) -> None:
    """An earlier table with these columns may be replaced, so that a command can be rerun."""
    from systola.report.tables import has_columns

    check_destination("--out", path, (".csv", ".parquet"), inputs)
    refuse_existing(path, overwrite=force or has_columns(path, columns))


def check_matrix(path: Path, inputs: Inputs, *, force: bool) -> None:
    check_destination("--result", path, (".npy",), inputs)
    refuse_existing(path, overwrite=force)


def check_timeline(path: Path, inputs: Inputs, *, force: bool) -> None:
    """An earlier timeline may be replaced, as an earlier table may."""
    from systola.report.timeline import is_timeline

    check_destination("--timeline", path, (".json",), inputs)
    refuse_existing(path, overwrite=force or is_timeline(path))


def check_page(path: Path, inputs: Inputs, *, force: bool) -> None:
    """An earlier report may be replaced, as an earlier table may."""
    from systola.report.html.page import is_page

    check_destination("--html", path, (".html", ".htm"), inputs)
    refuse_existing(path, overwrite=force or is_page(path))


def check_destination(option: str, path: Path, suffixes: Sequence[str], inputs: Inputs) -> None:
    try:
        fault = find_fault(path, suffixes, inputs)
    except OSError as error:
        fault = f"{error.strerror}; write somewhere else"
    if fault:
        raise SystolaError(f"{option} {path}: {fault}")


def find_fault(path: Path, suffixes: Sequence[str], inputs: Inputs) -> str | None:
    if path.suffix.lower() not in suffixes:
        return f"the extension gives the format; end the name in {' or '.join(suffixes)}"
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}; create it first"
    if not os.access(path.parent, os.W_OK):
        return "its folder is read-only; write somewhere else"
    if not path.exists():
        return None
    if not path.is_file():
        return "a folder or a device has this name; choose another name"
    if any(name and os.access(name, os.F_OK) and path.samefile(name) for name in inputs):
        return "this file is an input of the command; choose another name"
    return None
