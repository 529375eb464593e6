"""Running the search: interpreted at first, and compiled once enough work is done or foreseen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from time import thread_time
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from systola import kernels
from systola.config import NPUConfig
from systola.config.machine import Machine, dispatch_cycles
from systola.kernels import Kernel
from systola.model.cost.energy import Events
from systola.model.cost.job import Job
from systola.model.cost.prices import Prices
from systola.model.cost.shape import Shape
from systola.model.cost.sums import Sums
from systola.model.cost.tiling import Cut
from systola.model.search.network import Network, Split, narrow_kinds, whole_batch
from systola.model.search.options import Output
from systola.model.search.searches import kinship
from systola.model.search.selection import Selection
from systola.model.search.totals import Design, Results, search_kin
from systola.model.search.variants import Variant, variants
from systola.program.format import INSTRUCTION_BYTES
from systola.workload.layers import Workload

KERNEL = Kernel(
    search_kin,
    allocates=True,
    by_address=(Machine, Prices, Network, Shape, Job, Cut, Output, Events),
)

SHAPES_A_CALL = 2048
"""Those of all its designs together. It bounds the memory, and the wait after Ctrl-C."""
SHAPE_S = 2e-3
"""Roughly what the interpreter takes for each distinct layer of a network."""
COMPILE_S = 8.0
"""The interpreted work that is worth compiling the kernel for, since later runs gain too."""


class Candidate(NamedTuple):
    config: NPUConfig
    machine: Machine
    prices: Prices
    granules: int
    """Of its SRAM, those that a plan may use."""


class Found(NamedTuple):
    """The best for one design, with what was wanted of it."""

    variant: Variant
    selections: list[Selection]
    sums: list[Sums]


def pays_to_compile(interpreted_s: float) -> bool:
    return interpreted_s > kernels.PATIENCE_S and (interpreted_s > COMPILE_S or KERNEL.is_cached())


class _Runner:
    def __init__(self) -> None:
        self.spent_s = self._foreseen_s = 0.0
        self._entry: Callable[..., Results] | None = None
        self._packed = WeakKeyDictionary[Split, Network]()

    def foresee(self, interpreted_s: float) -> None:
        """Tell that so much searching is about to come. What is past counts half."""
        self._foreseen_s = max(self._foreseen_s, interpreted_s + self.spent_s / 2)

    def run(
        self, designs: list[Design], split: Split, whole: Split, wanted: int, compiled: bool | None
    ) -> Results:
        if compiled is None:
            self.foresee(len(designs) * len(split.network.shapes) * SHAPE_S)
            compiled = pays_to_compile(self._foreseen_s)
        if compiled and all(_stays_in_64_bits(x.machine, whole.operations) for x in designs):
            networks = self._pack(split), self._pack(whole)
            arguments: Any = KERNEL.packed(designs), *networks, split.repeats, wanted
            self._entry = self._entry or KERNEL.compiled_for(*arguments)
            return self._entry(*arguments)
        start_s = thread_time()
        results = search_kin(designs, split.network, whole.network, split.repeats, wanted)
        self.spent_s += thread_time() - start_s
        return results

    def _pack(self, split: Split) -> Network:
        if (packed := self._packed.get(split)) is None:
            packed = self._packed[split] = Network._make(map(KERNEL.packed, split.network))
        return packed


runner = _Runner()


def search(
    candidates: Sequence[Candidate],
    workload: Workload,
    objective: int,
    wanted: int,
    compiled: bool | None = None,
) -> list[Found | None]:
    """Return None where nothing fits. Compiled or not, alone or among others, a design's answer
    is the same to the last bit."""
    best: list[Found | None] = [None] * len(candidates)
    kin = defaultdict[object, list[tuple[object, int]]](list)
    for at, candidate in enumerate(candidates):
        common, place = kinship(candidate.machine)
        kin[common].append((place, at))
    for members in kin.values():
        order = [at for _, at in sorted(members)]
        whole = whole_batch(workload, narrow_kinds(candidates[order[0]].machine))
        most = max(1, SHAPES_A_CALL // len(whole.network.shapes))
        for start in range(0, len(order), most):
            some = {at: candidates[at] for at in order[start : start + most]}
            for at, found in _search_together(some, workload, whole, objective, wanted, compiled):
                best[at] = found
    return best


def _search_together(
    kin: dict[int, Candidate],
    workload: Workload,
    whole: Split,
    objective: int,
    wanted: int,
    compiled: bool | None,
) -> Iterator[tuple[int, Found]]:
    """In each round, every design that is not yet done tries its next variant."""
    trials = {
        at: variants(x.config, x.machine, workload, objective, x.granules) for at, x in kin.items()
    }
    tried: dict[int, list[Found]] = {at: [] for at in kin}
    costs: dict[int, Any] = dict.fromkeys(kin)
    while costs:
        asked = defaultdict[Split, dict[int, Variant]](dict)
        for at, cost in costs.items():
            try:
                variant = trials[at].send(cost)
                asked[variant.split][at] = variant
            except StopIteration as done:
                if done.value is not None:
                    yield at, tried[at][done.value]
        costs = {}
        for split, each in asked.items():
            designs = [
                Design(kin[at].machine, kin[at].prices, x.terms, dispatch_cycles(kin[at].config))
                for at, x in each.items()
            ]
            results = runner.run(designs, split, whole, wanted, compiled)
            costs.update(zip(each, results.costs, strict=True))
            fitting, start = sum(cycles > 0 for cycles, _ in results.costs), 0
            for place, (at, variant) in enumerate(each.items()):
                end = start + (len(results.sums) // fitting if costs[at][0] else 0)
                selection = results.selections[place : place + 1]
                tried[at].append(Found(variant, selection, results.sums[start:end]))
                start = end


def _stays_in_64_bits(machine: Machine, operations: int) -> bool:
    """Even if every MAC were a step of its own, with all its transfers, in every pass."""
    transfer = (
        machine.dram_latency_cycles + INSTRUCTION_BYTES * machine.dram_cycles // machine.dram_beats
    )
    step = 4 * transfer + 64 * (2 * machine.rows + machine.cols + machine.sram_latency_cycles)
    return operations * step // min(machine.rows, machine.cols) < 2**62
