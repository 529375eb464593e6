"""How long a pass takes on the whole system, and what all its chips do meanwhile."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import add, mul
from typing import NamedTuple

from systola.config import NPUConfig
from systola.config.machine import Machine, dispatch_cycles, machine_of
from systola.model.cost.energy import EnergyParts
from systola.model.cost.prices import Prices, prices
from systola.model.cost.sums import Sums, idle_sums
from systola.model.levels.bottleneck import shared_out
from systola.model.levels.figures import NO_SIZES, Cost, Entry, product_sizes
from systola.model.results import Bound, Causes, Level, Objective
from systola.model.software import launch_cycles, software_cycles
from systola.model.system.links import link_bytes, link_cycles
from systola.model.system.passes import Line, Pass
from systola.workload.layers import Workload


class Setting(NamedTuple):
    """A design at a level, and what a run waits for there.

    The textbook level has a dispatch of its own, no software and no leakage.
    """

    config: NPUConfig
    machine: Machine
    prices: Prices
    level: Level
    objective: Objective

    @classmethod
    def of(cls, config: NPUConfig, level: Level, objective: Objective) -> "Setting":
        return cls(config, machine_of(config), prices(config), level, objective)

    @property
    def dispatch_cycles(self) -> int:
        return 0 if self.level == "textbook" else dispatch_cycles(self.config)

    @property
    def static_pj_per_cycle(self) -> float:
        """Of all chips, since one that waits leaks too."""
        chips = 0 if self.level == "textbook" else self.config.system.chips
        return chips * self.prices.static_pj_per_cycle

    def software_cycles(self, workload: Workload) -> list[int]:
        """Return those of one run of each layer."""
        if self.level == "textbook":
            return [0] * len(workload.layers)
        return software_cycles(self.config, self.machine, workload)


class Timing(NamedTuple):
    cycles: int
    waiting_cycles: int
    """Those of them in which a micro-batch waits for the slowest stage."""
    slowest: tuple[int, ...]


def run_cycles(setting: Setting, run: Pass, on_chip: Sequence[int]) -> list[int]:
    """Return those of one run of each layer, each transfer and the dispatch, software included."""
    launch = launch_cycles(setting.config)
    return [
        *map(add, on_chip, setting.software_cycles(run.workload)),
        *(launch + x for x in link_cycles(setting.config, run.transfers)),
        setting.dispatch_cycles,
    ]


def timing_of(run: Pass, cycles: Sequence[int]) -> Timing:
    """`cycles` are those of one run of each of the things that `run.times` counts."""
    through = sum(map(mul, run.times, cycles))
    if run.micro_batches == 1:
        return Timing(through, 0, ())
    longest, slowest = max((sum(map(mul, stage, cycles)), stage) for stage in run.stages)
    waiting = (run.micro_batches - 1) * longest
    if run.phase == "decode":  # A micro-batch starts its next token as it leaves the last stage.
        waiting = max(0, run.micro_batches * longest - through)
    return Timing(through + waiting, waiting, slowest)


def total_of(setting: Setting, run: Pass, sums: Sequence[Sums], cycles: int) -> Cost:
    moved = sum(link_bytes(setting.config, elements) for elements in run.sent)
    causes = Causes(dispatch_cycles=run.times[-1] * setting.dispatch_cycles)
    whole = _spread(run.lines, sums, cycles, setting.static_pj_per_cycle)
    return Cost(whole, causes, link_bytes=moved)


def _spread(
    lines: Sequence[Line], sums: Sequence[Sums], cycles: int, static_pj_per_cycle: float
) -> Sums:
    times, runs, *_ = zip(*lines, strict=True)
    _, ideal, read, written, tensors, masked, slots, energy = zip(*sums, strict=True)
    *dynamic_pj, _ = (sum(map(mul, runs, part)) for part in zip(*energy, strict=True))
    return Sums(
        cycles,
        sum(map(mul, times, ideal)),
        sum(map(mul, runs, read)),
        sum(map(mul, runs, written)),
        sum(map(mul, runs, tensors)),
        sum(x * line.macs // line.own_macs for x, line in zip(masked, lines, strict=True) if x),
        sum(map(mul, runs, slots)),
        EnergyParts._make((*dynamic_pj, cycles * static_pj_per_cycle)),
    )


def entries_of(setting: Setting, run: Pass, costs: Sequence[Cost]) -> Iterator[Entry]:
    """Yield the layers with the transfers among them, and last any wait for the slowest stage."""
    config, leak, layers = setting.config, setting.static_pj_per_cycle, run.workload.layers
    pairs = zip(costs, setting.software_cycles(run.workload), strict=True)
    of_layers = [replace(cost.causes, software_cycles=cycles) for cost, cycles in pairs]
    of_links = [
        Causes(link_cycles=cycles, software_cycles=launch_cycles(config))
        for cycles in link_cycles(config, run.transfers)
    ]
    for index, (layer, line, cost) in enumerate(zip(layers, run.lines, costs, strict=True)):
        parts = _repeated(of_layers[index], line.times)
        parts["dispatch"] += 0 if index else run.times[-1] * setting.dispatch_cycles
        sums = _spread([line], [cost.sums], parts.total(), leak)
        whole = replace(cost, sums=sums, causes=Causes.of(parts))
        sizes = product_sizes(layer)
        yield Entry(layer.name, layer.kind, sizes, line.macs, whole, line.runs, line.times)
        for transfer, each, sent in zip(run.transfers, of_links, run.sent, strict=True):
            if transfer.after == index:
                times, moved = transfer.repeat.times, link_bytes(config, sent)
                whole = replace(_idle(_repeated(each, times), leak), link_bytes=moved)
                yield Entry(transfer.name, transfer.kind, NO_SIZES, 0, whole, times, times)
    _, waiting, slowest = timing_of(run, run_cycles(setting, run, [x.sums.cycles for x in costs]))
    if waiting:
        # The dispatch has no share in it, so that `dispatch_cycles` stay the host's own.
        busy = sum(map(_repeated, [*of_layers, *of_links], slowest), Counter[Bound]())
        name = "decode.wait" if layers[0].name.startswith("decode.") else "wait"
        yield Entry(name, "pipeline", NO_SIZES, 0, _idle(shared_out(busy, waiting), leak))


def _repeated(causes: Causes, times: int) -> Counter[Bound]:
    return Counter({bound: times * cycles for bound, cycles in causes.by_bound().items()})


def _idle(parts: Counter[Bound], static_pj_per_cycle: float) -> Cost:
    return Cost(idle_sums(parts.total(), static_pj_per_cycle), Causes.of(parts))
