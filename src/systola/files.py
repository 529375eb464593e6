"""Reading users' text files, and writing files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from systola.errors import SystolaError

# Among all code pages, a short file with one odd character is too often taken for the wrong one.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit_bytes + 1)
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror}; check the path") from None
    if len(content) > limit_bytes:
        raise SystolaError(
            f"{path}: larger than the {limit_bytes / 2**20:g} MiB that such a file may be; "
            "check that it is the right file"
        )
    return content


def read_text(path: Path, limit_bytes: int) -> str:
    """Return a file's text, whatever its encoding, without a byte-order mark."""
    from charset_normalizer import from_bytes

    matches = from_bytes(read_bytes(path, limit_bytes), cp_isolation=ENCODINGS)
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise SystolaError(f"{path}: not a text file; save it as UTF-8 text")
    return str(match)


@contextmanager
def write_atomically(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path to write to, which takes the place of `path` if all goes well."""
    refuse_existing(path, overwrite=overwrite)
    scratch = path.parent / f".{os.getpid()}.{path.name}"
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror or error}; write somewhere else") from None
    finally:
        if scratch.exists():
            scratch.unlink()


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise SystolaError(f"{path} already exists; choose another name, or pass --force")
