"""A workload on a design, at any of the levels that need no simulation."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import NamedTuple, get_args

from systola.config import NPUConfig, load_technology
from systola.errors import SystolaError, check_count, expect, suggest
from systola.model.cost.sums import Sums, idle_sums, plus
from systola.model.language import footprint, language_figures, language_notes
from systola.model.levels import roofline, textbook
from systola.model.levels.analytical import analytical_costs, bus_notes
from systola.model.levels.figures import (
    Cost,
    Entry,
    average_power_w,
    combined,
    delayed,
    layer_results,
    product_sizes,
    totals_of,
)
from systola.model.planning import chip_plan
from systola.model.results import (
    Causes,
    Footprint,
    Level,
    Objective,
    Phase,
    Report,
    SystemFigures,
    Totals,
)
from systola.model.search.choice import OBJECTIVES
from systola.model.search.least_sram import least_sram_bytes
from systola.model.search.plan import Plan
from systola.model.search.running import Candidate, search
from systola.model.search.totals import BY_LAYER, WHOLE
from systola.model.software import software_cycles
from systola.model.system.divisions import divisions_of
from systola.model.system.passes import Pass
from systola.model.system.search import Outcome, best_division, is_divided
from systola.model.system.timing import Setting, entries_of
from systola.workload.layers import OpCount, Product, Workload, expect_workload

MAX_RATE = 1e15
NOTHING_FITS = "no tile of some layer fits the SRAM and the accumulator memory"


class Caveats(NamedTuple):
    """What every report of some figures must say about them."""

    unmodelled: tuple[OpCount, ...]
    notes: tuple[str, ...]


def check_request(workload: Workload, level: str, objective: str) -> None:
    for what, given, known in (("level", level, Level), ("objective", objective, Objective)):
        if given not in get_args(known):
            raise SystolaError(f"unknown {what} {given!r}; {suggest(str(given), get_args(known))}")
    expect_workload(workload)
    if not workload.layers:
        raise SystolaError(
            f"{workload.name} has no layer that systola models; `systola inspect` shows what it has"
        )
    if workload.lacks_products and not workload.macs:
        why = "; ".join(workload.notes) or "`systola inspect` lists them"
        raise SystolaError(
            f"{workload.name}: all its products are unmodelled, so any figure would mislead; {why}"
        )
    check_count(workload.macs, workload.name, "MACs")


def check_report(workload: Workload, report: Report, config: NPUConfig | None = None) -> None:
    expect_workload(workload)
    expect(report, Report, "a report", "pass what NPU.estimate returns")
    if report.source != workload:
        raise SystolaError(
            f"the report is not of this {workload.name}; pass the workload that it was made from"
        )
    if config and config != report.npu:
        raise SystolaError("the report is of another design; ask the NPU that made it")


def check_rate(rate: object) -> float | None:
    if rate is None:
        return None
    if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < float(rate) <= MAX_RATE:
        raise SystolaError(f"the rate is {rate!r:.40}; give inputs a second, above 0, as in 30")
    return float(rate)


def subject_of(workloads: Iterable[Workload], designs: Iterable[NPUConfig]) -> tuple[object, ...]:
    """Return what a file of results is about, which decides whether a later one may replace it."""
    return *workloads, *((x.resolved(), load_technology(x.technology.node)) for x in designs)


def caveats_of(config: NPUConfig, workload: Workload, level: Level) -> Caveats:
    unmodelled = workload.unmodelled
    if level == "textbook":
        ignored = Counter(layer.kind for layer in workload.layers if not layer.macs)
        ignored.update(
            x.second.kind for x in workload.layers if isinstance(x, Product) and x.second
        )
        unmodelled += tuple(OpCount(*entry) for entry in ignored.items())
        notes = textbook.textbook_notes(config)
    else:
        notes = [roofline.NOTE] * (level == "roofline") + language_notes(config, workload)
    return Caveats(unmodelled, (*workload.notes, *config.notes, *notes))


def estimate(config: NPUConfig, workload: Workload, level: Level, objective: Objective) -> Report:
    if workload.forced and (level != "analytical" or is_divided(config, workload)):
        raise SystolaError(
            "mappings can be forced only on one chip, without --generate, and at the analytical, "
            "cycle and rtl levels"
        )
    if workload.forced:
        return plan_report(chip_plan(config, workload, objective), workload, objective)
    if is_divided(config, workload):
        return _divided_report(config, workload, level, objective)
    return report_of(config, workload, level, objective, _costs(config, workload, level, objective))


def plan_report(plan: Plan, source: Workload, objective: Objective) -> Report:
    """Return the analytical level's report of a plan that was made for `source`."""
    report = report_of(plan.config, plan.workload, "analytical", objective, analytical_costs(plan))
    return replace(report, source=source)


def estimate_totals(
    config: NPUConfig, workload: Workload, level: Level, objective: Objective
) -> dict[Phase | None, Totals]:
    """Return the totals of the whole run under None, and those of its phases if it has two.

    They are a report's, but for the causes, which take time to find.
    """
    setting = Setting.of(config, level, objective)
    if is_divided(config, workload):
        return _divided_totals(config, divided_sums(setting, workload, workload.batch))
    if level != "analytical" or not config.writes_dram or workload.forced:
        return _totals(setting, workload, _costs(config, workload, level, objective))
    spans = _spans(workload)
    found = _sums_of(setting, workload, spans["decode"].start if "decode" in spans else WHOLE)
    return {
        phase: totals_of(config, workload.name, _macs(workload, span), Cost(sums, Causes()))
        for (phase, span), sums in zip(spans.items(), found, strict=True)
    }


def _sums_of(
    setting: Setting, workload: Workload, wanted: int, compiled: bool | None = None
) -> list[Sums]:
    config, machine, price, _, objective = setting
    candidate = Candidate(config, machine, price, machine.granules)
    [sums] = best_sums([candidate], workload, objective, wanted, compiled)
    if not sums:
        raise SystolaError(NOTHING_FITS)
    return sums


def best_sums(
    candidates: Sequence[Candidate],
    workload: Workload,
    objective: Objective,
    wanted: int,
    compiled: bool | None = None,
) -> Iterator[list[Sums]]:
    """Yield the `sums` of what `chip_plan` finds, if anything, on designs that can write DRAM.

    Unless they are by layer, they include the dispatch and what software adds.
    """
    best = search(candidates, workload, OBJECTIVES[objective], wanted, compiled)
    for (config, machine, price, _), found in zip(candidates, best, strict=True):
        sums = found.sums if found else []
        if wanted != BY_LAYER and not config.software.is_free:
            added, leak_pj = software_cycles(config, machine, workload), price.static_pj_per_cycle
            spans = zip(sums, (added, added[:wanted], added[wanted:]), strict=False)
            sums = [plus(own, idle_sums(sum(cycles), leak_pj), 1) for own, cycles in spans]
        yield sums


def divided_sums(
    setting: Setting, workload: Workload, batch: int, compiled: bool | None = None
) -> Outcome:
    config, _, _, level, objective = setting

    def on_chip(run: Pass) -> list[Sums]:
        part = run.workload
        if level != "analytical" or not config.writes_dram:
            return [cost.sums for cost in _costs(config, part, level, objective)]
        return _sums_of(setting, part, BY_LAYER, compiled)

    return best_division(setting, workload, batch, on_chip)


def _divided_totals(config: NPUConfig, found: Outcome) -> dict[Phase | None, Totals]:
    name, passes = found.divided.whole.name, found.divided.passes
    totals: dict[Phase | None, Totals] = {
        None: totals_of(config, name, sum(x.macs for x in passes), combined(found.totals))
    }
    pairs = zip(passes, found.totals, strict=True) if passes[1:] else ()
    return totals | {x.phase: totals_of(config, name, x.macs, cost) for x, cost in pairs}


def _divided_report(
    config: NPUConfig, workload: Workload, level: Level, objective: Objective
) -> Report:
    setting = Setting.of(config, level, objective)
    costs = cache(lambda run: _costs(config, run.workload, level, objective))
    divided, sums = best_division(
        setting, workload, workload.batch, lambda run: [x.sums for x in costs(run)]
    )
    entries = [list(entries_of(setting, x, costs(x))) for x in divided.passes]
    whole = [
        replace(total, causes=combined([x.cost for x in each]).causes)
        for total, each in zip(sums, entries, strict=True)
    ]
    found, memory = Outcome(divided, whole), divided.memory(config)
    totals, planned = _divided_totals(config, found), [x.workload for x in divided.passes]
    lines = [entry for each in entries for entry in each]
    report = _report(config, workload, level, objective, lines, totals, memory, planned)
    division = divided.division
    system = SystemFigures(*division[:-1], division.chips, division.micro_batches(workload.batch))
    return replace(
        report,
        language=found.language_figures(config),
        system=system if division.chips > 1 else None,
    )


def _spans(workload: Workload) -> dict[Phase | None, slice]:
    if workload.language and 0 < (split := workload.language.prefill_layers) < len(workload.layers):
        return {None: slice(None), "prefill": slice(split), "decode": slice(split, None)}
    return {None: slice(None)}


def _macs(workload: Workload, span: slice) -> int:
    return sum(layer.macs for layer in workload.layers[span])


def _costs(config: NPUConfig, workload: Workload, level: Level, objective: Objective) -> list[Cost]:
    if level == "textbook":
        return textbook.textbook_costs(config, workload)
    if level == "roofline":
        return roofline.roofline_costs(config, workload)
    return analytical_costs(chip_plan(config, workload, objective))


def _dispatched(setting: Setting, costs: Sequence[Cost]) -> list[Cost]:
    """Charge the host's start to the first layer, so that the layers add up to the total."""
    return [delayed(costs[0], setting.static_pj_per_cycle, setting.dispatch_cycles), *costs[1:]]


def _totals(
    setting: Setting, workload: Workload, costs: Sequence[Cost]
) -> dict[Phase | None, Totals]:
    """Software is added last, as in `best_sums`, so that the two agree to the last bit."""
    software, totals = setting.software_cycles(workload), {}
    for phase, span in _spans(workload).items():
        on_chip = combined(_dispatched(setting, costs[span]))
        whole = delayed(on_chip, setting.static_pj_per_cycle, software=sum(software[span]))
        totals[phase] = totals_of(setting.config, workload.name, _macs(workload, span), whole)
    return totals


def report_of(
    config: NPUConfig,
    workload: Workload,
    level: Level,
    objective: Objective,
    costs: Sequence[Cost],
    notes: Sequence[str] = (),
) -> Report:
    setting = Setting.of(config, level, objective)
    software, leak_pj = setting.software_cycles(workload), setting.static_pj_per_cycle
    lines = zip(workload.layers, _dispatched(setting, costs), software, strict=True)
    entries = [
        Entry(x.name, x.kind, product_sizes(x), x.macs, delayed(cost, leak_pj, software=cycles))
        for x, cost, cycles in lines
    ]
    totals, memory = _totals(setting, workload, costs), footprint(config, workload)
    report = _report(config, workload, level, objective, entries, totals, memory, [workload])
    figures = None
    if language := workload.language:
        split = language.prefill_layers
        prefill, decode = report.layers[:split], report.layers[split:]
        # The host starts each new token as it started the prompt.
        start = sum(x.dispatch_cycles for x in prefill) if decode else 0
        cycles = sum(x.cycles for x in prefill), start + sum(x.cycles for x in decode)
        decode_pj = sum(layer.energy_pj for layer in decode)
        figures = language_figures(config, language, workload.batch, *cycles, decode_pj)
    return replace(report, language=figures, notes=(*report.notes, *notes))


def _report(
    config: NPUConfig,
    workload: Workload,
    level: Level,
    objective: Objective,
    entries: Sequence[Entry],
    totals: dict[Phase | None, Totals],
    memory: Footprint,
    planned: Sequence[Workload],
) -> Report:
    layers, caveats = layer_results(config, entries), caveats_of(config, workload, level)
    notes = list(caveats.notes)
    if level not in ("roofline", "textbook"):
        causes = totals[None].causes
        moving = causes.dram_bandwidth_cycles + causes.sram_port_cycles
        notes += bus_notes(config, moving / totals[None].cycles)
        peak = max(layer.placement.sram_bytes for layer in layers if layer.placement)
        sizes = [least_sram_bytes(config, part) for part in planned]
        least = max(filter(None, sizes)) if all(sizes) else None
        memory = replace(memory, peak_sram_bytes=peak, least_sram_bytes=least)
    if not memory.fits and workload.divider:
        chips = divisions_of(workload, workload.batch).fewest_chips(config)
        notes += [f"The fewest chips that hold it are system.chips={chips}."] * bool(chips)
    return Report(
        workload=workload.name,
        batch=workload.batch,
        npu=config,
        level=level,
        objective=objective,
        totals=totals[None],
        layers=layers,
        unmodelled=caveats.unmodelled,
        host=workload.host,
        notes=tuple(notes),
        memory=memory,
        language=None,
        phases={phase: each for phase, each in totals.items() if phase},
        source=workload,
    )


def at_rate(report: Report, rate: float | None) -> Report:
    """Return the report with its power taken at `rate` inputs a second."""
    if rate is None:
        return report
    totals, notes = report.totals, report.notes
    power_w = average_power_w(
        totals.energy_pj, totals.energy.static_pj, totals.latency_s, rate / report.batch
    )
    if rate * totals.latency_s > report.batch:
        notes += (
            f"This design manages {report.batch / totals.latency_s:.4g} inputs a second, not "
            f"{rate:g}. Its power is that of running without a pause.",
        )
    return replace(report, totals=replace(totals, power_w=power_w), notes=notes, rate=rate)
