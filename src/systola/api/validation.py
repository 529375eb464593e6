"""`systola.validate`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Group

from systola.config import NPUConfig
from systola.config.device import Device
from systola.errors import SystolaError, as_path, expect
from systola.report.terminal.validation import validation_report, validation_text
from systola.studies.validation.comparison import Validation, compare
from systola.studies.validation.errors import Chip, changed
from systola.studies.validation.measurements import read_measurements

if TYPE_CHECKING:
    import altair as alt
    import polars as pl


@dataclass(frozen=True, slots=True, repr=False)
class ValidationResult(Validation):
    @property
    def table(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.rows)

    @property
    def chart(self) -> "alt.LayerChart":
        from systola.report.html.validation import agreement_chart

        return agreement_chart(self).properties(width=480)

    def __rich__(self) -> Group:
        return validation_report(self)

    def __repr__(self) -> str:
        return validation_text(self)


def validate(
    table: str | os.PathLike[str],
    npu: NPUConfig | str | Path | None = None,
    device: Device | str | Path | None = None,
    *,
    overrides: Mapping[str, object] | None = None,
    fit: bool = False,
    fit_keys: str | Sequence[str] = (),
    columns: str | Sequence[str] | Mapping[str, str] = (),
    where: Mapping[str, object] | None = None,
    time: str | None = None,
    unit: str | None = None,
    dtype: str | None = None,
    clock_ghz: float | None = None,
    symmetric_padding: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> ValidationResult:
    """Compare a design `npu` or a `device` with the run times in `table`.

    `fit` tunes up to four parameters, and scores each row with a fit to the other rows.
    The arguments are those of `systola validate`; `progress` hears how far the fit is.
    """
    chip = changed(_chip(npu, device), overrides or {})
    if fit_keys and not fit:
        raise SystolaError("--fit-keys chooses what --fit tunes; add --fit")
    expect(where or {}, Mapping, "a dict of cells by heading", 'write it as in {"gpu": "a100"}')
    if isinstance(columns, Mapping):
        columns = [f"{field}={heading}" for field, heading in columns.items()]
    found = read_measurements(
        as_path(table, "the table"),
        columns=_listed(columns),
        where={str(heading): str(value) for heading, value in (where or {}).items()},
        chip_name=chip.name,
        time=time,
        unit=unit,
        dtype=dtype,
        symmetric_padding=symmetric_padding,
    )
    keys = _listed(fit_keys) if fit else None
    result = compare(found, chip, fit_keys=keys, clock_ghz=clock_ghz, progress=progress)
    return ValidationResult(**{x.name: getattr(result, x.name) for x in fields(result)})


def _chip(npu: NPUConfig | str | Path | None, device: Device | str | Path | None) -> Chip:
    if npu is not None and device is None:
        return npu if isinstance(npu, NPUConfig) else NPUConfig.load(npu)
    if device is not None and npu is None:
        return device if isinstance(device, Device) else Device.load(device)
    raise SystolaError("name what was measured with one of --npu and --device")


def _listed(names: str | Sequence[str]) -> list[str]:
    return names.split(",") if names and isinstance(names, str) else list(names)
