"""The best division of a workload among a system's chips."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import NamedTuple

from systola.config import NPUConfig
from systola.config.coding import column_bits, is_coded
from systola.config.machine import ACTIVATION, WEIGHT, multipliers
from systola.errors import SystolaError
from systola.model.cost.shape import Shape, coding_of, has_weights
from systola.model.cost.sums import Sums
from systola.model.language import language_figures
from systola.model.levels.figures import Cost
from systola.model.results import LanguageFigures
from systola.model.search.choice import LATENCY, OBJECTIVES, rank
from systola.model.search.network import narrow_kinds, network_of
from systola.model.software import kept_macs
from systola.model.system.divisions import Divided, divisions_of
from systola.model.system.passes import Pass
from systola.model.system.timing import Setting, Timing, run_cycles, timing_of, total_of
from systola.workload.layers import Workload

KEPT_CHIPS = 16
LEAST_GAIN = 0.02
"""The share of the time that larger micro-batches must be able to save, to be worth a search."""


class Outcome(NamedTuple):
    divided: Divided
    totals: list[Cost]
    """For each pass. Of their causes, only the dispatch is filled in."""

    def language_figures(self, config: NPUConfig) -> LanguageFigures | None:
        if not (language := self.divided.whole.language):
            return None
        cycles, last_pj = {"prefill": 0, "decode": 0}, self.totals[-1].energy_pj
        for run, total in zip(self.divided.passes, self.totals, strict=True):
            cycles[str(run.phase)] = total.sums.cycles
        phases = cycles["prefill"], cycles["decode"], last_pj
        return language_figures(config, language, self.divided.batch, *phases)


def is_divided(config: NPUConfig, workload: Workload) -> bool:
    """Tell whether the figures come from shares, and not from one plan of every layer."""
    return config.system.chips > 1 or bool(workload.repeats)


def best_division(
    setting: Setting, workload: Workload, batch: int, on_chip: Callable[[Pass], list[Sums]]
) -> Outcome:
    """`on_chip` costs one run of each layer. Ties go to the earlier of the divisions."""
    config, objective = setting.config, OBJECTIVES[setting.objective]
    if setting.level == "textbook":
        config.refuse_several_chips("the textbook level models")
    candidates = divisions_of(workload, batch).fitting(config)
    may_prune = (setting.level, setting.objective) == ("analytical", "latency")

    def entry(divided: Divided, number: int) -> tuple[int, int, Divided, list[Timing]]:
        is_worth = may_prune and (candidates[1:] or divided.merged or divided.division.merged > 1)
        floors = [
            least_timing(setting, run) if is_worth else Timing(0, 0, ()) for run in divided.passes
        ]
        return sum(x.cycles for x in floors), number, divided, floors

    waiting = sorted(entry(x, number) for number, x in enumerate(candidates))
    best, best_rank, errors = None, (rank(objective, 0, 0.0), 0), []
    while waiting:
        _, number, divided, floors = heappop(waiting)
        totals: list[Cost] = []
        try:
            for at, run in enumerate(divided.passes):
                least = sum(x.sums.cycles for x in totals) + sum(x.cycles for x in floors[at:])
                if may_prune and least > best_rank[0][0]:
                    break
                total, floors[at] = _total(setting, run, on_chip)
                totals.append(total)
            else:
                cycles = sum(x.sums.cycles for x in totals)
                energy_pj = sum(x.energy_pj for x in totals)
                if (own := (rank(objective, cycles, energy_pj), number)) < best_rank or not best:
                    best, best_rank = Outcome(divided, totals), own
        except SystolaError as error:
            errors.append(error)
        # Larger micro-batches can spare energy, and of the time only the wait for a stage.
        busy = sum(x.cycles - x.waiting_cycles for x in floors)
        may_gain = objective != LATENCY or busy < (1 - LEAST_GAIN) * best_rank[0][0]
        if may_gain and divided.merged and divided.merged.memory(config).fits:
            heappush(waiting, entry(divided.merged, number + len(candidates)))
    if not best:
        raise errors[0]
    return best


def _total(
    setting: Setting, run: Pass, on_chip: Callable[[Pass], list[Sums]]
) -> tuple[Cost, Timing]:
    config = setting.config
    chip = *setting[1:], config.schedule, config.dram, config.clock_ghz, config.sram_bytes
    if not (sums := run.known.get(chip)):
        if len(run.known) >= KEPT_CHIPS:
            run.known.clear()
        sums = run.known[chip] = on_chip(run)
    timing = timing_of(run, run_cycles(setting, run, [x.cycles for x in sums]))
    return total_of(setting, run, sums, timing.cycles), timing


def least_timing(setting: Setting, run: Pass) -> Timing:
    """No layer beats its MACs at the peak, or one reading of its weights or its cache."""
    machine, network = setting.machine, network_of(run.workload, narrow_kinds(setting.machine))
    peak, beat_bits = multipliers(machine), 8 * machine.beat_bytes * machine.dram_beats
    keeps_weights, has_codes = setting.config.schedule.keep_weights, is_coded(machine.coding)

    def floor(shape: Shape) -> int:
        macs, bits = shape.macs, shape.b_elements * machine.bits[shape.b.role]
        if has_codes and has_weights(shape):
            macs = kept_macs(machine, shape)
            bits = shape.groups * shape.n * column_bits(coding_of(machine, shape), shape.k)
        may_stay = shape.b.role == ACTIVATION or (shape.b.role == WEIGHT and keeps_weights)
        return max(macs // peak, 0 if may_stay else bits * machine.dram_cycles // beat_bits)

    by_shape = [floor(shape) for shape in network.shapes]
    cycles = [by_shape[node.shape] for node in network.nodes]
    return timing_of(run, run_cycles(setting, run, cycles))
