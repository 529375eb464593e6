"""Which single change would help most, found by evaluating each.

The array, the SRAM, the bandwidth and the batch are always tried. Other keys are tried when the
cause of lost time that they bear on takes a fair share of the run, or of one of its phases.
"""

from collections.abc import Iterator
from typing import NamedTuple

from systola.config import NPUConfig
from systola.dtypes import BITS
from systola.errors import SystolaError
from systola.model.estimate import estimate_totals
from systola.model.results import Bound, Doubling, Phase, Report, Totals
from systola.model.search.running import runner
from systola.workload import with_batch
from systola.workload.layers import Workload

LEAST_SHARE = 0.1
SEPARATE_BANKS = 16
WINDOW_TAPS = 9

Advice = dict[Phase | None, tuple[Doubling, ...]]
"""For the whole run under None, and for each phase: the largest speed-up first."""


class Change(NamedTuple):
    what: str
    verb: str
    keys: dict[str, object]
    """With none, the batch doubles."""
    causes: tuple[Bound, ...] = ()


def advise(config: NPUConfig, workload: Workload, report: Report) -> Advice:
    """Of two changes to one part, such as the array's rows and its columns, the better stays."""
    before: dict[Phase | None, Totals] = {None: report.totals, **report.phases}  # type: ignore[dict-item]
    pressing = {
        bound
        for totals in before.values()
        for bound, cycles in totals.causes.by_bound().items()
        if cycles > LEAST_SHARE * totals.cycles
    }
    found: dict[Phase | None, list[Doubling]] = {phase: [] for phase in before}
    changes = [
        change
        for change in _changes(config, workload)
        if not change.causes
        or (pressing.intersection(change.causes) and report.level != "textbook")
    ]
    for done, change in enumerate(changes, 1):
        start_s = runner.spent_s
        try:
            doubled = workload if change.keys else with_batch(workload, 2)
            design = config.replace(change.keys)
            after = estimate_totals(design, doubled, report.level, report.objective)
        except SystolaError:
            continue
        runner.foresee((len(changes) - done) * (runner.spent_s - start_s))
        for phase, old in before.items():
            found[phase].append(_compared(change, doubled.batch, old, after[phase]))
    return {phase: _best_of_each(doublings) for phase, doublings in found.items()}


def _changes(config: NPUConfig, workload: Workload) -> Iterator[Change]:
    array, dram = config.array, config.dram
    yield Change("array", "Doubling", {"array.cols": 2 * array.cols})
    yield Change("array", "Doubling", {"array.rows": 2 * array.rows})
    yield Change("SRAM", "Doubling", {"sram.size_kib": 2 * config.sram.size_kib})
    if config.has_dram:
        yield Change("bandwidth", "Doubling", {"dram.bandwidth_gb_s": 2 * config.dram_peak_gb_s})
    yield Change("batch", "Doubling", {})
    yield Change("lanes", "Doubling", {"vector.lanes": 2 * config.vector_lanes}, ("vector unit",))
    yield Change(
        "accumulators",
        "Doubling",
        {"accumulator.size_kib": 2 * config.accumulator_bytes / 1024},
        ("DRAM bandwidth", "DRAM latency", "weight loading"),
    )
    if config.has_dram:
        sooner: dict[str, object] = {"dram.latency_ns": dram.latency_ns / 2}
        yield Change("DRAM latency", "Halving", sooner, ("DRAM latency",))
    yield Change("dispatch", "Halving", {"dispatch_us": config.dispatch_us / 2}, ("dispatch",))
    yield from _software_changes(config)
    if config.system.chips > 1:
        link = config.system
        yield Change("link", "Doubling", {"system.link_gb_s": 2 * link.link_gb_s}, ("link",))
        nearer: dict[str, object] = {"system.link_latency_us": link.link_latency_us / 2}
        yield Change("link's latency", "Halving", nearer, ("link",))
    if (
        any(layer.kind == "depthwise" for layer in workload.layers)
        and config.vector.taps < WINDOW_TAPS
    ):
        yield Change("lanes' window", "Widening", {"vector.taps": WINDOW_TAPS}, ("vector unit",))
    if config.bus_bytes < config.word_bytes:
        yield Change("bus", "Doubling", {"dram.bus_bits": 16 * config.bus_bytes}, ("SRAM port",))
    if dram.clock_mhz:
        faster: dict[str, object] = {"dram.clock_mhz": 2 * dram.clock_mhz}
        yield Change("bus's clock", "Doubling", faster, ("DRAM bandwidth",))
    if config.sram.banks == 1:
        banks: dict[str, object] = {"sram.banks": SEPARATE_BANKS}
        yield Change("banks", "Separating", banks, ("SRAM port", "vector unit"))
    if array.dataflow == "ws" and array.load_rows < array.rows:
        rows: dict[str, object] = {"array.load_rows": min(array.rows, 2 * array.load_rows)}
        yield Change("weights' port", "Doubling", rows, ("weight loading", "extra passes"))
    if not array.overlap:
        overlap: dict[str, object] = {"array.overlap": "true"}
        yield Change("folds", "Overlapping", overlap, ("weight loading", "array shape"))
    if BITS[config.kv_dtype] > BITS[config.weight_dtype]:
        narrow: dict[str, object] = {
            "array.kv_dtype": "int4" if config.weight_dtype == "fp4" else config.weight_dtype
        }
        yield Change("KV cache", "Narrowing", narrow, ("extra passes",))
    if BITS[config.activation_dtype] > BITS[config.weight_dtype]:
        wide: dict[str, object] = {"array.weight_dtype": config.activation_dtype}
        yield Change("weights", "Widening", wide, ("extra passes",))


def _software_changes(config: NPUConfig) -> Iterator[Change]:
    for what, key in (
        ("cost of a layer", "layer_us"),
        ("cost of a result", "result_ns"),
        ("cost of a result", "language_result_ns"),
    ):
        if given := getattr(config.software, key):
            yield Change(what, "Halving", {f"software.{key}": given / 2}, ("software",))
    if config.software.kv_reread_gb_s:
        once: dict[str, object] = {"software.kv_reread_gb_s": "auto"}
        yield Change("KV cache's fetch", "Sharing", once, ("software",))


def _compared(change: Change, batch: int, old: Totals, new: Totals) -> Doubling:
    work = 1 if change.keys else 2
    options = " ".join(
        f"--set {key}={value if isinstance(value, str) else format(value, '.15g')}"
        for key, value in change.keys.items()
    )
    return Doubling(
        what=change.what,
        action=f"{change.verb} the {change.what}",
        change=options or f"--batch {batch}",
        speedup=work * old.cycles / new.cycles if new.cycles else 1.0,
        energy_ratio=new.energy_pj / (work * old.energy_pj) if old.energy_pj else 1.0,
        area_ratio=new.area_mm2 / old.area_mm2,
    )


def _best_of_each(doublings: list[Doubling]) -> tuple[Doubling, ...]:
    best: dict[str, Doubling] = {}
    for doubling in sorted(doublings, key=lambda doubling: -doubling.speedup):
        best.setdefault(doubling.what, doubling)
    return tuple(best.values())
