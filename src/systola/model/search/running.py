"""Running the search: interpreted at first, and compiled once enough work is done or foreseen."""

from collections.abc import Callable
from time import thread_time
from typing import Any
from weakref import WeakKeyDictionary

from systola.config.machine import Machine
from systola.kernels import Kernel
from systola.model.cost.job import Job
from systola.model.cost.prices import Prices
from systola.model.cost.shape import Shape
from systola.model.cost.tiling import Cut
from systola.model.search.network import Network, Split
from systola.model.search.totals import NetworkSums, network_sums
from systola.model.search.variants import Variant
from systola.program.format import INSTRUCTION_BYTES

KERNEL = Kernel(
    network_sums, allocates=True, by_address=(Machine, Prices, Network, Shape, Job, Cut)
)

SHAPE_S = 2e-3
"""Roughly what the interpreter takes for each distinct layer of a network."""
LOAD_S = 1.2
COMPILE_S = 8.0
"""The interpreted work that is worth loading the kernel for, and compiling it once for all."""


def pays_to_compile(interpreted_s: float) -> bool:
    return interpreted_s > COMPILE_S or (interpreted_s > LOAD_S and KERNEL.is_cached())


class _Searcher:
    def __init__(self) -> None:
        self.spent_s, self._is_compiled = 0.0, False
        self._entry: Callable[..., NetworkSums] | None = None
        self._packed = WeakKeyDictionary[Split, Network]()

    def foresee(self, interpreted_s: float) -> None:
        """Tell that so much searching is about to come. What is past counts half."""
        self._is_compiled = self._is_compiled or pays_to_compile(interpreted_s + self.spent_s / 2)

    def __call__(
        self,
        machine: Machine,
        prices: Prices,
        variant: Variant,
        whole_batch: Split,
        dispatch_cycles: int,
        wanted: int,
        compiled: bool | None = None,
    ) -> NetworkSums:
        """Compiled or not, the answer is the same to the last bit."""
        split, others = (
            variant.split,
            (variant.terms, variant.split.repeats, dispatch_cycles, wanted),
        )
        if compiled is None:
            self.foresee(len(split.network.shapes) * SHAPE_S)
            compiled = self._is_compiled
        if compiled and _stays_in_64_bits(machine, whole_batch.operations):
            arguments: Any = machine, prices, self._pack(split), self._pack(whole_batch), *others
            self._entry = self._entry or KERNEL.compiled_for(*arguments)
            return self._entry(*arguments)
        start_s = thread_time()
        found = network_sums(machine, prices, split.network, whole_batch.network, *others)
        self.spent_s += thread_time() - start_s
        return found

    def _pack(self, split: Split) -> Network:
        if (packed := self._packed.get(split)) is None:
            packed = self._packed[split] = Network._make(map(KERNEL.packed, split.network))
        return packed


search = _Searcher()


def _stays_in_64_bits(machine: Machine, operations: int) -> bool:
    """Even if every MAC were a step of its own, with all its transfers, in every pass."""
    transfer = (
        machine.dram_latency_cycles + INSTRUCTION_BYTES * machine.dram_cycles // machine.dram_beats
    )
    step = 4 * transfer + 64 * (2 * machine.rows + machine.cols + machine.sram_latency_cycles)
    return operations * step // min(machine.rows, machine.cols) < 2**62
