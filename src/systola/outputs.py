"""The one rule for replacing files.

Without `force`, systola replaces only a file that it wrote itself, that nobody has changed since,
and that is about the same subject. It knows such a file by a receipt in the user's state folder.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path

from systola.errors import SystolaError
from systola.files import Content, chunks_of, write_whole

Inputs = Sequence[str | Path | None]
OTHER_SUBJECT = "is about another workload or design"


def digest_of(content: object) -> str:
    return sha256(repr(content).encode(errors="backslashreplace")).hexdigest()


def digest_of_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror}; check the path") from None


def check_place(option: str, path: Path | None, suffixes: Sequence[str], inputs: Inputs) -> None:
    """Refuse a name that no `force` makes right, before any work is done."""
    try:
        fault = path and _misplacement(path, suffixes, inputs)
    except (OSError, ValueError) as error:
        fault = f"{getattr(error, 'strerror', error)}; write somewhere else"
    if fault:
        raise SystolaError(f"{option} {path}: {fault}")


def _misplacement(path: Path, suffixes: Sequence[str], inputs: Inputs) -> str | None:
    if path.suffix.lower() not in suffixes:
        return f"the extension gives the format; end the name in {' or '.join(suffixes)}"
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        return f"there is no folder {folder}; create it first"
    if not os.access(folder, os.W_OK):
        return "its folder is read-only; write somewhere else"
    if not path.exists():
        return None
    if not path.is_file():
        return "a folder or a device has this name; choose another name"
    if any(name and os.access(name, os.F_OK) and path.samefile(name) for name in inputs):
        return "this file is an input of the command; choose another name"
    return None


class Outputs:
    """The files that one job writes. Its `subject` is the workload and design, by their `repr`."""

    def __init__(self, subject: object, paths: Iterable[Path | None] = (), *, force: bool) -> None:
        """Refuse at once any of `paths` that may not be replaced."""
        self._subject, self._force = subject, force
        self._subject_digest = ""
        wanted = [path for path in paths if path]
        if len({os.path.realpath(path) for path in wanted}) < len(wanted):
            raise SystolaError("two outputs name one file; give each its own")
        self._check(dict.fromkeys(wanted))

    def write(self, contents: Mapping[Path, Content]) -> None:
        """Write all of the files or none. Each is checked again, as the work may have been long."""
        self._check(contents)
        for path, digest in write_whole(contents).items():
            # With no receipt, the file is only the safer.
            with suppress(SystolaError):
                write_whole({_receipt_path(path): f"{digest} {self._about()}"})

    def _about(self) -> str:
        self._subject_digest = self._subject_digest or digest_of(self._subject)
        return self._subject_digest

    def _check(self, contents: Mapping[Path, Content | None]) -> None:
        faults = []
        for path, content in contents.items():
            try:
                if fault := path.exists() and self._objection(path, content):
                    faults.append((path, fault))
            except OSError as error:
                raise SystolaError(f"{path}: {error.strerror}; write somewhere else") from None
        if faults:
            # `force` replaces them all, so name first a file that holds the user's own work.
            path, fault = min(faults, key=lambda found: found[1] == OTHER_SUBJECT)
            raise SystolaError(
                f"{path} already exists, and {fault}; choose another name, or pass --force "
                "(in Python, overwrite=True)"
            )

    def _objection(self, path: Path, content: Content | None) -> str | None:
        if not path.is_file():
            raise SystolaError(f"{path}: a folder or a device has this name; write somewhere else")
        if self._force:
            return None
        if not path.stat().st_mode & stat.S_IWUSR:
            return "is read-only"
        found = digest_of_file(path)
        if isinstance(content, str | bytes):
            [new] = chunks_of(content)
            if sha256(new).hexdigest() == found:
                return None
        try:
            written, subject = _receipt_path(path).read_text("ascii").split()
        except (OSError, ValueError):
            return "systola has no record of writing it"
        if written != found:
            return "has changed since systola wrote it"
        return None if subject == self._about() else OTHER_SUBJECT


def _receipt_path(path: Path) -> Path:
    from platformdirs import user_state_path

    return user_state_path("systola") / "written" / digest_of(os.path.realpath(path))[:32]


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep other processes from working on `path`. The lock ends with this one, however it ends."""
    import filelock

    target = Path(os.path.realpath(path))
    marker = target.with_name(f".{target.name}.lock")
    lock = filelock.FileLock(marker, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SystolaError(
            f"{path}: another systola is writing this file; wait for it, or choose another name"
        ) from None
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror}; write somewhere else") from None
    try:
        yield
    finally:
        # filelock starts again if the file that it locked has been removed.
        with suppress(OSError):
            marker.unlink()
        lock.release()
