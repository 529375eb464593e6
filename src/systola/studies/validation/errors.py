"""A design's or a device's predictions for measured workloads, and how far off they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import correlation, fmean

from scipy.stats import rankdata

from systola.config import NPUConfig
from systola.config.device import DTYPES, Device
from systola.config.records import build, flatten
from systola.config.sources import blame
from systola.dtypes import OperandDtype
from systola.errors import SystolaError
from systola.model.estimate import estimate_totals
from systola.studies.roofline import Traffic, case_of, contenders_of
from systola.studies.validation.measurements import Measurement

Chip = NPUConfig | Device
_FIGURES = ("bandwidth_gb_s", "launch_us", *(f"peak_tops.{dtype}" for dtype in DTYPES))


@dataclass(frozen=True, slots=True)
class Errors:
    """An error is |predicted − measured| ÷ measured."""

    mean_error: float
    worst_error: float
    rank_correlation: float | None
    """Spearman's. There is none if either side is the same for all rows."""


def errors_of(predicted: Sequence[float], measured: Sequence[float]) -> Errors:
    errors = [abs(p / m - 1) for p, m in zip(predicted, measured, strict=True)]
    rank = None
    if len(set(predicted)) > 1 and len(set(measured)) > 1:
        rank = correlation(rankdata(predicted).tolist(), rankdata(measured).tolist())
    return Errors(fmean(errors), max(errors), rank)


def changed(chip: Chip, changes: Mapping[str, object]) -> Chip:
    if isinstance(chip, NPUConfig):
        return chip.replace(changes)
    figures = dict(flatten(changes, _FIGURES))
    kept = dict(flatten(chip.model_dump(include={"peak_tops", *_FIGURES}), _FIGURES))
    sources = chip.sources | {key.rpartition(".")[2]: "set or fitted" for key in figures}
    device = build(Device, None, kept | figures | {"name": chip.name})
    return device.model_copy(update={"description": chip.description, "sources": sources})


def roofline_of(chip: Chip, rows: Sequence[Measurement]) -> Device:
    """Return the chip's peak, bandwidth and launch, with a peak for each type that was measured."""
    if isinstance(chip, Device):
        return chip
    device = contenders_of((), (_built_for(chip, None, 1),), None)[0].device
    dtypes = {row.dtype or chip.activation_dtype for row in rows}
    peaks = {dtype: _built_for(chip, dtype, 1).peak_tops for dtype in dtypes}
    return device.model_copy(update={"peak_tops": peaks})


def predict_s(chip: Chip, rows: Sequence[Measurement]) -> list[float]:
    """Return each row's time: at the analytical level for a design, by roofline for a device."""
    if isinstance(chip, Device):
        return _roofline_s(chip, rows)
    designs, times = {x: _built_for(chip, *x) for x in {(x.dtype, x.chips) for x in rows}}, []
    for row in rows:
        with blame(row.label):
            design = designs[row.dtype, row.chips]
            totals = estimate_totals(design, row.workload, "analytical", "latency")
        times.append(totals[None].latency_s)
    return times


def _roofline_s(device: Device, rows: Sequence[Measurement]) -> list[float]:
    """Several chips share the work evenly, and their links are free."""
    dtypes = dict.fromkeys(row.dtype for row in rows)
    if missing := [x for x in dtypes if x and x not in device.peak_tops]:
        raise SystolaError(
            f"{device.name} has no unit for {missing[0]}; if the runs used one of "
            f"{', '.join(device.peak_tops)}, say so with --dtype"
        )
    units = {dtype: contenders_of((device,), (), dtype) for dtype in dtypes}
    timings = (case_of(row.workload, units[row.dtype], Traffic()).timings[0] for row in rows)
    return [
        max(x.compute_s, x.memory_s) / (row.chips or 1) + x.launch_s
        for x, row in zip(timings, rows, strict=True)
    ]


def _built_for(design: NPUConfig, dtype: OperandDtype | None, chips: int | None) -> NPUConfig:
    keys: dict[str, object] = {}
    if dtype not in (None, design.activation_dtype):
        keys = {"array.dtype": dtype, "array.weight_dtype": None, "array.acc_dtype": None}
    if chips not in (None, design.system.chips):
        keys["system.chips"] = chips
    return design.replace(keys) if keys else design
