"""A sweep's results and keys, as its page shows them."""

from dataclasses import dataclass

import polars as pl

from systola.errors import printable
from systola.report import text
from systola.report.html import charts
from systola.studies.sweep.goals import METRICS, Metric

MOST_BANDS = 16
"""A key with more values is filtered and summarised by ranges of them."""
KINDS = ("front", "front of its dtype", "dominated", "over a limit")
RESULTS = (*METRICS.values(), Metric("utilisation", "peak_fraction", "share", maximise=True))
NAMES = {
    "energy_per_input": "Energy an input",
    "tokens": "Decoding",
    "tokens_per_user": "Speed for each user",
    "tokens_per_chip": "Throughput for each chip",
    "first_token": "First token",
}
UNITS = {
    "s": (1e9, text.TIMES),
    "pJ": (1, text.ENERGIES),
    "W": (1e6, text.POWERS),
    "share": (100, ("%",)),
}
"""For a column's unit, the factor to the smallest that is shown, and all that are."""


@dataclass(frozen=True, slots=True)
class Measure:
    """A column of figures in the unit that suits this sweep."""

    metric: Metric
    name: str
    unit: str
    factor: float

    @property
    def column(self) -> str:
        return self.metric.column

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})"


@dataclass(frozen=True, slots=True)
class Key:
    """A varied key's values in order, and the band that each falls in."""

    name: str
    values: pl.Series
    labels: list[str]
    band_of: list[int]
    bands: list[str]

    def codes(self) -> pl.Expr:
        return pl.col(self.name).replace_strict(self.values, range(len(self.values)))

    def band(self) -> pl.Expr:
        return self.codes().replace_strict(range(len(self.values)), self.band_of).alias("band")


def measure_of(metric: Metric, working: pl.DataFrame) -> Measure:
    factor, units = UNITS.get(metric.unit, (1, (metric.unit,)))
    size, unit = charts.unit_of(factor * (working[metric.column].quantile(0.1) or 0.0), units)
    return Measure(metric, NAMES.get(metric.name, metric.name.capitalize()), unit, factor / size)


def key_of(column: pl.Series) -> Key:
    values = column.unique(maintain_order=True)
    if values.dtype.is_numeric():
        values = values.sort()
    labels = [printable(text.typed(value)) for value in values]
    width = -(-len(labels) // MOST_BANDS)
    runs = [labels[start : start + width] for start in range(0, len(labels), width)]
    bands = [f"{run[0]}–{run[-1]}" if len(run) > 1 else run[0] for run in runs]
    return Key(column.name, values, labels, [i // width for i in range(len(labels))], bands)


def kind_of(table: pl.DataFrame) -> pl.Expr:
    """Return each design's place in KINDS."""
    of_dtype = pl.col("dtype_pareto") if "dtype_pareto" in table else pl.lit(False)
    return pl.when("pareto").then(0).when(of_dtype).then(1).when("feasible").then(2).otherwise(3)
