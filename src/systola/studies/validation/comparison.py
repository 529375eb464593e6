"""Predictions against measured times, with or without a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from systola.config import NPUConfig
from systola.config.device import Device
from systola.errors import SystolaError
from systola.model.estimate import check_request
from systola.model.results import Progress
from systola.studies.roofline import contenders_of
from systola.studies.validation.errors import Chip, Errors, errors_of, predict_s, roofline_of
from systola.studies.validation.fit import Fit, Parameter, alike, fit
from systola.studies.validation.keys import DEVICE_KEYS, chosen_keys
from systola.studies.validation.measurements import Measurement, Measurements

MODELS = ("fitted", "analytical", "roofline_fitted", "roofline")
SPLIT = "each row is predicted by a fit to the other rows"


@dataclass(frozen=True, slots=True)
class Validation:
    measurements: Measurements
    chip: Chip
    clock_ghz: float | None
    """The clock that the table's cycles were counted at."""
    measured_s: Sequence[float]
    predicted_s: Mapping[str, Sequence[float]]
    """In the order of MODELS, of which the first is under test. A fit leaves out each row."""
    fits: Mapping[str, Fit]
    notes: Sequence[str]

    @property
    def model(self) -> str:
        return next(iter(self.predicted_s))

    @property
    def fitted(self) -> Chip | None:
        """The chip that is fitted to all the rows."""
        return self.fits[self.model].chip if self.fits else None

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.fits[self.model].parameters if self.fits else ()

    @property
    def errors(self) -> dict[str, Errors]:
        return {model: errors_of(x, self.measured_s) for model, x in self.predicted_s.items()}

    @property
    def errors_on_fitted_rows(self) -> dict[str, Errors]:
        return {model: errors_of(x.fitted_s, self.measured_s) for model, x in self.fits.items()}

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {"shape": x.label, "dtype": x.dtype, "chips": x.chips, "repeats": x.repeats}
            | {"measured_s": self.measured_s[i]}
            | {f"{model}_s": times[i] for model, times in self.predicted_s.items()}
            | {"error": self.predicted_s[self.model][i] / self.measured_s[i] - 1}
            for i, x in enumerate(self.measurements.rows)
        ]


def compare(
    found: Measurements,
    chip: Chip,
    *,
    fit_keys: Sequence[str] | None = None,
    clock_ghz: float | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Nothing is fitted if `fit_keys` is None, and the usual keys are if it is empty."""
    rows, notes = _completed(found.rows, chip)
    clock = _clock_ghz(found, chip, clock_ghz)
    measured_s = [row.value / (clock * 1e9 if clock else 1) for row in rows]
    roofline, fits = roofline_of(chip, rows), {}
    predicted_s = {"roofline": predict_s(roofline, rows)}
    if isinstance(chip, NPUConfig):
        predicted_s["analytical"] = predict_s(chip, rows)
    if fit_keys is not None:
        keys = chosen_keys(chip, fit_keys, rows, counts_cycles=found.in_cycles and not clock_ghz)
        if len(alike(rows)) <= len(keys):
            raise SystolaError(
                f"{found.name}: to fit {', '.join(keys)} and leave a row out takes {len(keys) + 1} "
                "different workloads; measure more, or choose fewer with --fit-keys"
            )
        fits["roofline_fitted"] = own = fit(chip, keys, rows, measured_s, progress)
        if isinstance(chip, NPUConfig):
            fits = {"fitted": own, "roofline_fitted": fit(roofline, DEVICE_KEYS, rows, measured_s)}
        predicted_s |= {model: x.left_out_s for model, x in fits.items()}
        notes.append(f"For the errors of a fit, {SPLIT}. The values are fitted to all of them.")
    predicted_s = {model: predicted_s[model] for model in MODELS if model in predicted_s}
    notes = [*found.notes, *notes]
    return Validation(replace(found, rows=rows), chip, clock, measured_s, predicted_s, fits, notes)


def _completed(
    given: Sequence[Measurement], chip: Chip
) -> tuple[tuple[Measurement, ...], list[str]]:
    """Give each row a type and a number of chips, and say what a reader should know of them."""
    if isinstance(chip, NPUConfig):
        own, chips, notes = chip.activation_dtype, chip.system.chips, [*chip.notes]
        if others := {str(x.dtype) for x in given if x.dtype not in (None, own)}:
            notes.append(f"Rows in {', '.join(sorted(others))} run with that array.dtype.")
    else:
        own, chips, notes = contenders_of((chip,), (), None)[0].dtype, 1, []
    if any(row.dtype is None for row in given):
        notes.append(f"Rows without a number type are taken as {own}; see --dtype.")
    rows = tuple(replace(x, dtype=x.dtype or own, chips=x.chips or chips) for x in given)
    for row in rows:
        check_request(row.workload, "analytical", "latency")
        if row.workload.forced and row.chips != 1:
            raise SystolaError(f"{row.label}: a tile can be forced only on one chip")
        if unmodelled := ", ".join(f"{x.count} {x.op}" for x in row.workload.unmodelled):
            notes.append(f"The prediction for {row.workload.name} leaves out {unmodelled}.")
    return rows, list(dict.fromkeys(notes))


def _clock_ghz(found: Measurements, chip: Chip, given: float | None) -> float | None:
    if given is None:
        if found.in_cycles and isinstance(chip, Device):
            raise SystolaError("the table is in cycles and a device has no clock; give --clock-ghz")
        return chip.clock_ghz if found.in_cycles and isinstance(chip, NPUConfig) else None
    if not found.in_cycles:
        raise SystolaError("--clock-ghz is for a table of cycles; use --set to change the chip")
    if not 0.001 <= given <= 100:
        raise SystolaError(f"--clock-ghz {given:g}: give a clock from 0.001 to 100")
    return given
