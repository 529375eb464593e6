"""Tuning a few keys of a chip to measured times, and predicting each row from the others.

There is a fit for every row, so none of them runs the model itself. They share a stand-in that
knows no measurement. A key that only adds time does so in proportion. For the other keys, the
stand-in interpolates between the model's times on a lattice, each found when it is first wanted.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, isclose, log2
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from systola.model.results import Progress
from systola.studies.validation.errors import Chip, predict_s
from systola.studies.validation.keys import (
    Settings,
    added_cost,
    given_value,
    range_of,
    rounded,
    with_settings,
)
from systola.studies.validation.measurements import Measurement

Floats = NDArray[np.float64]

MAX_ROWS = 128
"""A larger table is thinned evenly: four parameters gain nothing from more."""
CELLS_PER_OCTAVE = 3
SMOOTH_ERROR = 0.01
"""Smaller errors count by their square, so that the mean error has a slope everywhere."""
STARTS = (0.95, 0.6)
"""As shares of the way from each range's slow end to its quick end."""
NEGLIGIBLE_SHARE = 1e-4


@dataclass(frozen=True, slots=True)
class Parameter:
    key: str
    given: float | None
    fitted: float | None
    at_limit: bool


@dataclass(frozen=True, slots=True)
class Fit:
    chip: Chip
    parameters: tuple[Parameter, ...]
    fitted_s: list[float]
    """Each row's time on that chip, which was fitted to all of them."""
    left_out_s: list[float]
    """Each row's time on a chip that was fitted without any row of its workload."""


def fit(
    chip: Chip,
    keys: Sequence[str],
    rows: Sequence[Measurement],
    measured_s: Sequence[float],
    progress: Progress | None = None,
) -> Fit:
    """Minimise the mean error. A rate may fall below its given value, but never rise."""
    tell = progress or (lambda what, done: None)
    tell("fitting", 0.0)
    order = sorted(range(len(rows)), key=lambda at: (rows[at].workload.macs, rows[at].label))
    used = order[:: ceil(len(rows) / MAX_ROWS)]
    model = _StandIn(chip, keys, [rows[at] for at in used])
    measured, groups = np.array(measured_s)[used], alike(rows)
    settings = model.best(measured, np.full(len(used), fill_value=True))
    fitted_s = predict_s(with_settings(chip, settings), rows)
    left_out_s = list(fitted_s)
    for number, group in enumerate(groups):
        tell("leaving out each row", number / len(groups))
        if (others := ~np.isin(used, group)).all():
            continue
        without = with_settings(chip, model.best(measured, others))
        for at, time_s in zip(group, predict_s(without, [rows[x] for x in group]), strict=True):
            left_out_s[at] = time_s
    given_s = predict_s(chip, rows)
    if _mean_error(given_s, measured_s) <= _mean_error(fitted_s, measured_s):
        settings, fitted_s = {key: rounded(key, given_value(chip, key)) for key in keys}, given_s
    parameters = tuple(
        Parameter(key, given_value(chip, key), settings[key], model.is_at_end(key, settings[key]))
        for key in keys
    )
    return Fit(with_settings(chip, settings), parameters, fitted_s, left_out_s)


def alike(rows: Sequence[Measurement]) -> list[list[int]]:
    """Return the rows that are left out together, as they differ only in type or in tile."""
    groups: dict[object, list[int]] = {}
    for at, row in enumerate(rows):
        groups.setdefault((row.workload, row.chips), []).append(at)
    return list(groups.values())


def _mean_error(predicted_s: Sequence[float], measured_s: Sequence[float]) -> float:
    return fmean(abs(p / m - 1) for p, m in zip(predicted_s, measured_s, strict=True))


class _StandIn:
    """A point has each added cost's amount, and then each other key's place on the lattice."""

    def __init__(self, chip: Chip, keys: Sequence[str], rows: Sequence[Measurement]) -> None:
        self._chip, self._rows = chip, rows
        self._costs = {key: cost for key in keys if (cost := added_cost(chip, key))}
        self._ranges = {key: range_of(chip, key) for key in keys if key not in self._costs}
        octaves = (abs(log2(quick / slow)) for slow, quick in self._ranges.values())
        self._cells = np.array([max(1, ceil(CELLS_PER_OCTAVE * x)) for x in octaves], dtype=int)
        self._log_times = cache(lambda *node: np.log(self._times_s(self._lattice(node))))
        quickest, quickest_s = self._lattice(self._cells), np.exp(self._log_times(*self._cells))
        added = [self._times_s(quickest | {key: x(1)}) for key, x in self._costs.items()]
        self._added_s = np.reshape(added, (-1, len(rows))).T - quickest_s[:, None]
        self._added_s[self._added_s < 1e-9 * quickest_s[:, None]] = 0

    def best(self, measured_s: Floats, chosen: NDArray[np.bool_]) -> Settings:
        """Return the values that fit the chosen rows. A cost that none of them pays is left out."""
        measured, costs = measured_s[chosen], len(self._costs)
        shares = self._added_s[chosen] / measured[:, None]
        scales = np.maximum(shares.max(axis=0, initial=0), 1e-300)
        shares /= scales

        def errors(point: Floats) -> Floats:
            times_s = self._interpolated(point[costs:] * self._cells)[0][chosen]
            return np.asarray(times_s / measured + shares @ point[:costs] - 1)

        def slopes(point: Floats) -> Floats:
            by_cell = self._interpolated(point[costs:] * self._cells)[1][chosen]
            return np.hstack([shares, by_cell * self._cells / measured[:, None]])

        upper = [np.inf] * costs + [1.0] * len(self._ranges)
        options = {"loss": "soft_l1", "f_scale": SMOOTH_ERROR, "ftol": 1e-5, "max_nfev": 60}
        outcomes = (
            least_squares(
                errors,
                [0.1] * costs + [x] * len(self._ranges),
                slopes,
                bounds=(0, upper),
                **options,
            )
            for x in (STARTS if self._ranges else STARTS[:1])
        )
        point = min(outcomes, key=lambda outcome: outcome.cost).x
        counts = (point[:costs] > NEGLIGIBLE_SHARE) & shares.any(axis=0)
        amounts = zip(self._costs.items(), point[:costs] * counts / scales, strict=True)
        settings = self._lattice(point[costs:] * self._cells)
        return settings | {key: rounded(key, cost(float(x))) for (key, cost), x in amounts}

    def is_at_end(self, key: str, value: float | None) -> bool:
        return any(isclose(value or 0, end, rel_tol=0.005) for end in self._ranges.get(key, ()))

    def _lattice(self, place: Iterable[float]) -> dict[str, float | None]:
        """Return the keys there, with no added cost."""
        places = zip(self._ranges.items(), place, self._cells, strict=True)
        return {key: cost(0) for key, cost in self._costs.items()} | {
            key: rounded(key, slow * (quick / slow) ** float(x / cells))
            for (key, (slow, quick)), x, cells in places
        }

    def _times_s(self, settings: Settings) -> Floats:
        return np.array(predict_s(with_settings(self._chip, settings), self._rows))

    def _interpolated(self, place: Floats) -> tuple[Floats, Floats]:
        """Return the times and their slopes, from the corners of the simplex around `place`."""
        node = np.minimum(place.astype(int), self._cells - 1)
        rest, slopes = place - node, np.zeros((len(self._rows), len(place)))
        first = before = self._log_times(*node)
        for axis in np.argsort(-rest, kind="stable"):
            node[axis] += 1
            after = self._log_times(*node)
            slopes[:, axis], before = after - before, after
        times_s = np.exp(first + slopes @ rest)
        return times_s, slopes * times_s[:, None]
