"""A design's SystemVerilog, as files that work without systola."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from systola.config import NPUConfig
from systola.errors import SystolaError
from systola.files import write_atomically
from systola.rtl.circuit import circuit_of

SV_FOLDER = Path(__file__).parent / "sv"
PACKAGE = "systola_pkg.sv"
FILE_LIST = "files.f"
MANIFEST = ".systola.json"

Files = Mapping[str, str]
"""Texts by relative path."""


def design_sources(config: NPUConfig) -> dict[str, str]:
    """Return the synthesisable files, in an order in which they compile."""
    modules = sorted(SV_FOLDER.glob("*/*.sv"))
    texts = {path.relative_to(SV_FOLDER).as_posix(): path.read_text("utf-8") for path in modules}
    return {PACKAGE: _parameter_package(config), **texts}


def _parameter_package(config: NPUConfig) -> str:
    values = asdict(circuit_of(config))
    width = max(map(len, values))
    parameters = [
        f"  localparam {'bit' if isinstance(value, bool) else 'int'} "
        f"{name.upper():{width}} = {int(value)};"
        for name, value in values.items()
    ]
    lines = [
        f"// The sizes of the design {json.dumps(config.name)}: the defaults of the top modules.",
        "// verilator lint_off UNUSEDPARAM",
        "package systola_pkg;",
        *parameters,
        "endpackage",
        "// verilator lint_on UNUSEDPARAM",
    ]
    return "\n".join(lines) + "\n"


def emitted_files(config: NPUConfig) -> dict[str, str]:
    sources = design_sources(config)
    return {**sources, FILE_LIST: "".join(f"{name}\n" for name in sources)}


def write_files(files: Files, folder: Path) -> list[Path]:
    paths = [folder / name for name in files]
    for path, text in zip(paths, files.values(), strict=True):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SystolaError(f"{path.parent}: {error.strerror}; write somewhere else") from None
        with write_atomically(path, overwrite=True) as scratch:
            scratch.write_text(text, "utf-8")
    return paths


def emit(config: NPUConfig, folder: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Write a design's files. Those of an earlier `emit` are replaced, unless they were edited."""
    folder, files = Path(folder), emitted_files(config)
    digests = {name: sha256(text.encode()).hexdigest() for name, text in files.items()}
    manifest = folder / MANIFEST
    earlier = manifest.read_text("utf-8", "replace") if manifest.is_file() else ""
    for name, digest in digests.items():
        path = folder / name
        if path.exists() and not overwrite:
            found = sha256(path.read_bytes()).hexdigest() if path.is_file() else "a folder"
            if found != digest and found not in earlier:
                raise SystolaError(
                    f"{path} exists and is not as systola wrote it; "
                    "choose another folder, or pass --force"
                )
    return write_files({**files, MANIFEST: json.dumps(digests, indent=2)}, folder)[:-1]
