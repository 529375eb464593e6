"""A sweep's result file, and the pieces from which an interrupted sweep resumes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from systola.errors import SystolaError
from systola.explore.space import DESIGN
from systola.files import refuse_existing, write_atomically
from systola.table_files import SUFFIXES, is_csv, quote_formulas, unquote_formulas

FORMAT = 1
METADATA_KEY = "systola.sweep"
_CSV_TYPES = {str(kind): kind for kind in (pl.Int64, pl.Float64, pl.Boolean, pl.String)}
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, RecursionError, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class SweepResult:
    table: pl.DataFrame
    inputs: dict[str, Any]
    version: str
    """Of the systola that wrote it."""


def read_sweep(path: str | Path) -> SweepResult:
    """Open what `sweep` wrote to `out`."""
    path = Path(path)
    try:
        record = _record(path)
        if record["format"] == FORMAT:
            return SweepResult(_table(path, record), record["inputs"], record["systola"])
    except FileNotFoundError as error:
        raise SystolaError(f"{error.filename}: {error.strerror}; check the path") from None
    except _UNREADABLE:
        raise SystolaError(
            f"{path}: not a result as `systola sweep --out` writes it; run the sweep again"
        ) from None
    raise SystolaError(f"{path}: its format is not {FORMAT}, which this systola reads; upgrade it")


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def _record(path: Path) -> Any:
    if is_csv(path):
        return json.loads(_sidecar(path).read_bytes())
    with path.open("rb") as file:
        return json.loads(pl.read_parquet_metadata(file)[METADATA_KEY])


def _table(path: Path, record: Any, rows: int | None = None) -> pl.DataFrame:
    with path.open("rb") as file:
        if not is_csv(path):
            return pl.read_parquet(file, n_rows=rows)
        types = {name: _CSV_TYPES[kind] for name, kind in record["columns"].items()}
        table = pl.read_csv(file, schema_overrides=types, n_rows=rows)
        return unquote_formulas(table.select(list(types)))


class Memory:
    """The pieces of a sweep that has no file."""

    def __init__(self) -> None:
        self._pieces: list[pl.DataFrame] = []

    def has(self, number: int, designs: pl.Series) -> bool:
        return False

    def add(self, number: int, piece: pl.DataFrame) -> None:
        self._pieces.append(piece)

    def scan(self, numbers: range) -> pl.LazyFrame:
        return pl.concat([self._pieces[number] for number in numbers]).lazy()

    def finish(self, table: pl.DataFrame) -> None:
        self._pieces.clear()


class Folder:
    """The pieces of a sweep, in a folder beside its result until that is written."""

    def __init__(self, out: Path, inputs: dict[str, Any], *, overwrite: bool) -> None:
        if out.suffix.lower() not in SUFFIXES or out.is_dir():
            raise SystolaError(f"{out}: name a file that ends in {' or '.join(SUFFIXES)}")
        self._out, self._folder = out, out.with_name(f"{out.name}.pieces")
        self._manifest = self._folder / "piece-inputs.json"
        record = {"format": FORMAT, "systola": metadata.version("systola"), "inputs": inputs}
        self._record = json.loads(json.dumps(record))
        with self._writing():
            refuse_existing(out, overwrite=overwrite or self._is_earlier_result())
            if is_csv(out) and not out.exists():
                refuse_existing(_sidecar(out), overwrite=overwrite or self._has_like_record())
            changed = self._changed_inputs() if self._manifest.exists() else None
            if changed and not overwrite:
                raise SystolaError(
                    f"{self._folder} holds an unfinished sweep that differs in "
                    f"{', '.join(changed)}; repeat its command to resume it, choose another "
                    "--out, or pass --force to start again"
                )
            if changed != []:
                self._clear()
                self._folder.mkdir(exist_ok=True)
                with write_atomically(self._manifest, overwrite=True) as scratch:
                    scratch.write_text(json.dumps(self._record, indent=2))

    def has(self, number: int, designs: pl.Series) -> bool:
        """A piece that a power cut has damaged is evaluated again."""
        with suppress(*_UNREADABLE):
            return pl.read_parquet(self._piece(number), glob=False)[DESIGN].equals(designs)
        return False

    def add(self, number: int, piece: pl.DataFrame) -> None:
        path = self._piece(number)
        with write_atomically(path, overwrite=True) as scratch, scratch.open("wb") as file:
            piece.write_parquet(file, compression="lz4", statistics=False)

    def scan(self, numbers: range) -> pl.LazyFrame:
        return pl.scan_parquet([self._piece(number) for number in numbers], glob=False)

    def finish(self, table: pl.DataFrame) -> None:
        """The result is written among the pieces, so that a kill leaves nothing elsewhere."""
        record = self._record | {"columns": {name: str(t) for name, t in table.schema.items()}}
        result, sidecar = self._folder / "piece-result", self._folder / "piece-sidecar"
        with self._writing():
            with result.open("wb") as file:
                if is_csv(self._out):
                    quote_formulas(table).write_csv(file)
                    sidecar.write_text(json.dumps(record, indent=2) + "\n")
                    sidecar.replace(_sidecar(self._out))
                else:
                    table.write_parquet(file, metadata={METADATA_KEY: json.dumps(record)})
            result.replace(self._out)
            self._clear()

    def _piece(self, number: int) -> Path:
        return self._folder / f"piece-{number:06}.parquet"

    def _has_like_record(self) -> bool:
        with suppress(*_UNREADABLE):
            return set(_record(self._out)["inputs"]["vary"]) == set(self._record["inputs"]["vary"])
        return False

    def _is_earlier_result(self) -> bool:
        """One over the same keys may be replaced, so that a command can be rerun."""
        with suppress(*_UNREADABLE):
            _table(self._out, _record(self._out), rows=1)
            return self._has_like_record()
        return False

    def _changed_inputs(self) -> list[str]:
        def facts(record: Any) -> dict[str, str]:
            named = record["inputs"] | {"version": [record["format"], record["systola"]]}
            return {name: json.dumps(value) for name, value in named.items()}

        with suppress(*_UNREADABLE):
            earlier = facts(json.loads(self._manifest.read_bytes()))
            return [name for name, fact in facts(self._record).items() if earlier.get(name) != fact]
        return ["format"]

    def _clear(self) -> None:
        """Remove only what a sweep puts there."""
        for path in [*self._folder.glob("piece-*"), *self._folder.glob(".*.piece-*")]:
            path.unlink()
        with suppress(OSError):
            self._folder.rmdir()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SystolaError(
                f"{self._out}: {error.strerror or error}; write somewhere else"
            ) from None
