"""One workload on several designs, with their layers matched up."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum

from systola.config import NPUConfig
from systola.config.npu import PROSE_KEYS
from systola.config.records import dotted_keys, flatten
from systola.errors import SystolaError
from systola.model.estimate import check_rate, check_request
from systola.model.results import Bound, LayerResult, Level, Objective, Progress, Report
from systola.npu import NPU
from systola.workload.layers import Workload

BLOCK_NUMBER = re.compile(r"(?<=layer)\d+(?=\.)")
"""A system lists one block of a transformer for all that are alike."""
FIGURES: dict[str, Callable[[Report], float | None]] = {
    "latency_s": lambda x: x.totals.latency_s,
    "time_to_first_token_s": lambda x: x.language.time_to_first_token_s if x.language else None,
    "tokens_per_s": lambda x: x.language.tokens_per_s if x.language else None,
    "energy_per_token_pj": lambda x: x.language.energy_per_token_pj if x.language else None,
    "energy_pj": lambda x: x.totals.energy_pj,
    "power_w": lambda x: x.totals.power_w,
    "area_mm2": lambda x: x.totals.area_mm2,
    "cycles": lambda x: x.totals.cycles,
    "peak_tops": lambda x: x.npu.system.chips * x.npu.peak_tops,
    "peak_fraction": lambda x: x.totals.peak_fraction,
    "dram_bytes": lambda x: x.totals.dram_read_bytes + x.totals.dram_write_bytes,
    "link_bytes": lambda x: x.totals.link_bytes,
}


@dataclass(frozen=True, slots=True)
class Values:
    """One figure on each design. A design that lacks it has None."""

    values: tuple[float | None, ...]

    @property
    def ratios(self) -> tuple[float | None, ...]:
        """To the first design."""
        first = self.values[0]
        return tuple(x / first if first and x is not None else None for x in self.values)

    @property
    def spread(self) -> float:
        values = [x or 0 for x in self.values]
        return max(values) - min(values)

    @property
    def ranking(self) -> list[int]:
        """The designs by their place in the list, from the least value to the greatest."""
        return sorted(range(len(self.values)), key=lambda at: self.values[at] or 0)

    def saving(self, of: int, against: int) -> float:
        return 1 - (self.values[of] or 0) / (self.values[against] or 1)


@dataclass(frozen=True)
class Row:
    """The layers that do the same work on each design. A design may have none."""

    name: str
    layers: tuple[tuple[LayerResult, ...], ...]
    alike: int = 0
    """The other rows that are added into it."""

    @property
    def kind(self) -> str:
        return next(own[0].kind for own in self.layers if own)

    @cached_property
    def latency_s(self) -> Values:
        return Values(tuple(fsum(x.latency_s for x in own) if own else None for own in self.layers))

    @property
    def energy_pj(self) -> Values:
        return Values(tuple(fsum(x.energy_pj for x in own) if own else None for own in self.layers))

    @cached_property
    def bounds(self) -> tuple[Bound | None, ...]:
        return tuple(_bound(own) if own else None for own in self.layers)


@dataclass(frozen=True)
class Comparison:
    labels: tuple[str, ...]
    """The designs' names, made different."""
    reports: tuple[Report, ...]

    @cached_property
    def totals(self) -> dict[str, Values]:
        return {name: Values(tuple(map(of, self.reports))) for name, of in FIGURES.items()}

    @cached_property
    def keys(self) -> dict[str, tuple[object, ...]]:
        """The keys in which the designs differ, with derived ones filled in."""
        known = dotted_keys(NPUConfig)
        designs = [dict(flatten(report.npu.resolved(), known)) for report in self.reports]
        values = {
            key: tuple(x[key] for x in designs) for key in designs[0] if key not in PROSE_KEYS
        }
        return {key: each for key, each in values.items() if any(x != each[0] for x in each)}

    @cached_property
    def has_same_layers(self) -> bool:
        return len({tuple(x.name for x in report.layers) for report in self.reports}) == 1

    @cached_property
    def rows(self) -> list[Row]:
        """In running order. Every layer of every design is in exactly one."""
        if self.has_same_layers:
            matched = zip(*(report.layers for report in self.reports), strict=True)
            return [Row(each[0].name, tuple((x,) for x in each)) for each in matched]
        designs = [_by_name(report) for report in self.reports]
        return [
            Row(name, tuple(tuple(own.get(name, ())) for own in designs))
            for name in _merged(designs)
        ]

    def row_numbers(self, report: Report) -> list[int]:
        """Return the place in `rows` of each layer of one of the reports."""
        if self.has_same_layers:
            return list(range(len(report.layers)))
        places = {row.name: at for at, row in enumerate(self.rows)}
        return [places[_row_name(report, layer)] for layer in report.layers]

    @cached_property
    def differences(self) -> list[Row]:
        """The rows by the time between their slowest and quickest design, with like ones added up.

        Otherwise the copies of one block would fill the top of the list.
        """
        alike: dict[object, list[Row]] = defaultdict(list)
        for row in self.rows:
            alike[tuple(tuple(x.likeness for x in own) for own in row.layers)].append(row)
        return sorted(map(added, alike.values()), key=lambda row: -row.latency_s.spread)


def compare(
    workload: Workload,
    designs: Mapping[str, NPUConfig],
    level: Level = "analytical",
    *,
    objective: Objective = "latency",
    rate: float | None = None,
    progress: Progress | None = None,
) -> Comparison:
    check_request(workload, level, objective)
    check_rate(rate)
    labels, reports = tuple(designs), list[Report]()

    def tell(what: str, done: float) -> None:
        if progress:
            progress(f"{labels[len(reports)]}: {what}", (len(reports) + done) / len(designs))

    for label, design in designs.items():
        try:
            reports.append(
                NPU(design).estimate(workload, level, objective=objective, rate=rate, progress=tell)
            )
        except SystolaError as error:
            raise SystolaError(f"on {label}: {error}") from None
    return Comparison(labels, tuple(reports))


def added(rows: Sequence[Row]) -> Row:
    designs = zip(*(row.layers for row in rows), strict=True)
    layers = tuple(tuple(x for own in design for x in own) for design in designs)
    return Row(rows[0].name, layers, sum(row.alike + 1 for row in rows) - 1)


def labels_of(names: Sequence[str], sources: Sequence[str | None] = ()) -> tuple[str, ...]:
    """Tell designs of one name apart by the `sources` that they were read from, or by number."""
    pairs = zip(names, sources or names, strict=True)
    labels = [source if source and names.count(name) > 1 else name for name, source in pairs]
    while len(set(labels)) < len(labels):
        labels = [f"{x} ({at})" if labels.count(x) > 1 else x for at, x in enumerate(labels, 1)]
    return tuple(labels)


def _row_name(report: Report, layer: LayerResult) -> str:
    return BLOCK_NUMBER.sub("*", layer.name) if report.source.divider else layer.name


def _by_name(report: Report) -> dict[str, list[LayerResult]]:
    layers = defaultdict(list)
    for layer in report.layers:
        layers[_row_name(report, layer)].append(layer)
    return layers


def _merged(orders: Iterable[Iterable[str]]) -> list[str]:
    """Put a name that is new after the one that it follows in its own list."""
    names: list[str] = []
    for order in orders:
        at = 0
        for name in order:
            if name not in names:
                names.insert(at, name)
            at = names.index(name) + 1
    return names


def _bound(layers: Sequence[LayerResult]) -> Bound:
    if len(layers) == 1:
        return layers[0].bound
    cycles = Counter[Bound]()
    for layer in layers:
        cycles.update(layer.causes.by_bound())
    return max(cycles, key=cycles.__getitem__) if cycles.total() else layers[0].bound
