"""The choices that hold for a whole run: how the batch is split, and which weights are kept."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from systola.config import NPUConfig
from systola.config.coding import column_bits
from systola.config.machine import KV, Machine
from systola.model.cost.buffers import granules, whole_words
from systola.model.cost.job import shape_weight_bytes
from systola.model.cost.shape import ATTENTION, coding_of, has_weights
from systola.model.search.choice import LATENCY, rank
from systola.model.search.groups import LONGEST_LOAD_BYTES
from systola.model.search.network import Network, Split, narrow_kinds, splits_of
from systola.model.search.residency import kept_operand
from systola.model.search.selection import Terms
from systola.workload.layers import Workload


class Variant(NamedTuple):
    split: Split
    terms: Terms


def kept_sizes(machine: Machine, network: Network, weight_elements: int) -> list[int]:
    """Return the bytes of SRAM that each layer's weights keep from run to run, in whole words."""
    sizes = [0] * len(network.shapes)
    for at, shape in enumerate(network.shapes if weight_elements else ()):
        if kept_operand(shape, weight_elements):
            sizes[at] = whole_words(machine, shape_weight_bytes(machine, shape)) * shape.weight_sets
    return [sizes[node.shape] * node.copies for node in network.nodes]


def _keepings(config: NPUConfig, machine: Machine, network: Network) -> Iterator[tuple[int, int]]:
    """Yield limits on the weights of a layer that keeps them, each with the granules that takes."""
    if config.schedule.keep_weights:
        counts = sorted(shape.b_elements for shape in network.shapes if has_weights(shape))
        for limit in reversed({count.bit_length(): count for count in counts}.values()):
            sizes = kept_sizes(machine, network, limit)
            if max(sizes) <= LONGEST_LOAD_BYTES:
                yield limit, granules(machine, sum(sizes))
    yield 0, 0


def variants(
    config: NPUConfig, machine: Machine, workload: Workload, objective: int, all_granules: int
) -> Generator[Variant, tuple[int, float], int | None]:
    """Yield those worth trying, each to be sent its cycles and energy; return which was best.

    Since a half is tried twice over, twice the batch is never slower for each input.
    """
    best, best_rank, tried = None, rank(objective, 0, 0.0), 0
    for split in splits_of(workload, narrow_kinds(machine)):
        for limit, taken in _keepings(config, machine, split.network):
            if taken >= max(1, all_granules):
                continue
            terms = Terms(
                objective,
                config.schedule.fusion,
                limit,
                all_granules - taken,
                best_rank[0] / split.repeats,
            )
            cycles, energy_pj = yield Variant(split, terms)
            own = rank(objective, split.repeats * cycles, split.repeats * energy_pj)
            if own < best_rank:
                best, best_rank = tried, own
            tried += 1
        is_last = workload.batch == split.repeats
        may_prune = objective == LATENCY and not config.schedule.keep_weights
        if is_last or (may_prune and _finer_floor(machine, split) >= best_rank[0]):
            break
    return best


def _finer_floor(machine: Machine, split: Split) -> float:
    """Smaller parts load the weights at least twice as often, and still read the whole cache."""
    shapes = ((split.network.shapes[node.shape], node.times) for node in split.network.nodes)
    elements = sum(n * x.b_elements for x, n in shapes if x.kind == ATTENTION and x.b.role == KV)
    beats = split.repeats * elements * machine.bits[KV] / (8 * machine.beat_bytes)
    return 2 * _loading_cycles(machine, split) + beats * machine.dram_cycles / machine.dram_beats


def _loading_cycles(machine: Machine, split: Split) -> float:
    """Return the time in which every part loads its weights, which no plan beats."""
    shapes = ((split.network.shapes[node.shape], node.times) for node in split.network.nodes)
    bits = sum(
        times * x.groups * x.n * column_bits(coding_of(machine, x), x.k)
        for x, times in shapes
        if has_weights(x)
    )
    beats = split.repeats * bits / (8 * machine.beat_bytes)
    return beats * machine.dram_cycles / machine.dram_beats
