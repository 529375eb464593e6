"""A plan: the mapping of every layer, and the place of everything that stays in SRAM."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from systola.config import NPUConfig
from systola.config.machine import Machine
from systola.model.cost.buffers import granules
from systola.model.cost.job import Job
from systola.model.cost.prices import Prices
from systola.model.cost.shape import ATTENTION
from systola.model.search.attention import Part, block_parts
from systola.model.search.choice import Choice
from systola.model.search.groups import (
    Group,
    has_ring,
    is_fleeting,
    preloaded_bytes,
    ring_bytes,
    ring_rows,
    room_of_group,
)
from systola.model.search.mapper import Aim
from systola.model.search.network import Split, narrow_kinds, whole_batch
from systola.model.search.residency import room_of
from systola.model.search.selection import Selection
from systola.model.search.variants import Variant, kept_sizes
from systola.model.search.work import (
    Stripes,
    Work,
    job_of_work,
    piece_choice,
    piece_lengths,
)
from systola.workload.layers import Workload
from systola.workload.wiring import Wiring


@dataclass(frozen=True, slots=True, eq=False)
class MappedLayer:
    """Alike layers of a workload share one."""

    job: Job
    choice: Choice
    stripes: Stripes
    pieces: dict[int, Choice]
    """By their steps, which are 0 for a layer that runs whole."""
    preloads: bool = False
    parts: tuple[tuple[Part, Choice], ...] = ()
    """For attention: the plain layers that it runs as."""

    @property
    def runs(self) -> list[tuple[Job, Choice, int]]:
        """Each plain layer or piece, with how often it runs for one part of the batch."""
        parts = [(part.job, choice, part.times) for part, choice in self.parts]
        lengths = piece_lengths(self.stripes)
        return parts or [(self.job, self.pieces[steps], times) for steps, times in lengths if times]


class Ringed(NamedTuple):
    start_byte: int
    positions: int
    image_positions: int


class Places(NamedTuple):
    """Where things lie in SRAM."""

    tensor_starts: dict[int, int]
    rings: dict[int, Ringed]
    """Both by tensor. Starts count bytes."""
    weight_starts: dict[int, int]
    """By layer, for those whose weights are resident."""
    first_granules: list[int]
    """By layer, of the room for its buffers."""
    tensor_granules: list[int]
    weight_granules: list[int]
    """By layer, what is taken while it runs."""


@dataclass(frozen=True, eq=False)
class Plan:
    config: NPUConfig
    workload: Workload
    machine: Machine
    prices: Prices
    variant: Variant
    selection: Selection
    image_granules: int
    """Of the SRAM, for what a design without DRAM, or with flash, keeps there of the image."""

    @property
    def repeats(self) -> int:
        return self.variant.split.repeats

    @cached_property
    def whole_batch(self) -> Split:
        return whole_batch(self.workload, narrow_kinds(self.machine))

    @property
    def wiring(self) -> Wiring:
        return self.whole_batch.wiring

    @cached_property
    def mapped(self) -> list[tuple[Work, MappedLayer]]:
        """All the work in running order, with the copies into rings."""
        known = cache(self.mapped_of)
        return [(x, known(x._replace(layer=0, writer=0))) for x in self.selection.works]

    @cached_property
    def layers(self) -> list[MappedLayer]:
        return [mapped for work, mapped in self.mapped if work.writer == work.layer]

    def mapped_of(self, work: Work) -> MappedLayer:
        machine, aim = self.machine, Aim(self.prices, self.selection.objective, 0)
        job, choice = job_of_work(machine, self.variant.split.network, work), work.choice
        lengths = (steps for steps, times in piece_lengths(work.stripes) if times)
        pieces = {steps: piece_choice(machine, job, aim, choice, steps) for steps in lengths}
        parts = block_parts(machine, job, aim, choice) if job.shape.kind == ATTENTION else ()
        return MappedLayer(job, choice, work.stripes, pieces, work.preloads, tuple(parts))

    def aim_of(self, layer: int) -> Aim:
        """Return what the layer's search minimised, and the room for its buffers."""
        places, kept = self.places, granules(self.machine, sum(self.kept_bytes))
        taken = places.tensor_granules[layer] + places.weight_granules[layer] - kept
        return Aim(self.prices, self.selection.objective, self.variant.terms.granules - taken)

    @cached_property
    def kept_bytes(self) -> list[int]:
        """By layer, of the weights that stay from run to run."""
        return kept_sizes(
            self.machine, self.variant.split.network, self.variant.terms.weight_elements
        )

    @cached_property
    def places(self) -> Places:
        machine, network, stay = self.machine, self.variant.split.network, self.selection.stay
        total, size = self.variant.terms.granules, machine.granule_bytes
        room, starts = (
            room_of(machine, network, stay, total),
            accumulate([total * size, *self.kept_bytes]),
        )
        places = Places(
            {tensor: start * size for tensor, start in enumerate(room.tensor_starts)},
            {},
            {
                index: start
                for index, (start, own) in enumerate(zip(starts, self.kept_bytes, strict=False))
                if own
            },
            room.starts,
            [total - free for free in room.free],
            [granules(machine, sum(self.kept_bytes))] * len(network.nodes),
        )
        for group in self.selection.groups:
            self._place(group, places)
        return places

    def _place(self, group: Group, places: Places) -> None:
        machine, network, kept = (
            self.machine,
            self.variant.split.network,
            self.selection.stay.weight_elements,
        )
        room, size = room_of_group(machine, network, group, kept), machine.granule_bytes
        firsts = [0, *accumulate(size * granules(machine, sum(x)) for x in room.colours)]
        nexts, next_weights = firsts[:-1], firsts[-1]
        for index in range(group.first, group.end):
            places.first_granules[index] = room.granules
            places.tensor_granules[index] = room.ring_granules
            places.weight_granules[index] += room.granules - room.ring_granules
            if size_bytes := preloaded_bytes(machine, network, group, index, kept):
                places.weight_starts[index] = next_weights
                next_weights += size_bytes
            if has_ring(network, index, group):
                tensor, stripe = network.nodes[index].c, network.stripes[index]
                colour = network.rings[tensor].colour
                start = firsts[colour] + room.colours[colour][0]
                if not is_fleeting(network, tensor):
                    start = nexts[colour]
                    nexts[colour] += ring_bytes(machine, network, tensor, group)
                rows = ring_rows(network, tensor, group)
                places.rings[tensor] = Ringed(
                    start, rows * stripe.width, stripe.rows * stripe.width
                )
