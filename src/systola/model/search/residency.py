"""Which whole tensors stay in SRAM between layers that run one after the other.

The candidates depend on the network alone and capacity only rules some out, so more SRAM is never
slower.
"""

from typing import NamedTuple

from systola.config.machine import ACTIVATION, Machine
from systola.model.cost.buffers import granules
from systola.model.cost.job import MEETING, SECOND, UNHINDERED, A, B, C
from systola.model.cost.moves import whole_bytes
from systola.model.cost.shape import Shape, has_weights
from systola.model.search.choice import EDP, fits, rank
from systola.model.search.mapper import Aim
from systola.model.search.network import IN_DRAM, Life, Network, Node
from systola.model.search.searches import Searches, searched


class Stay(NamedTuple):
    """What stays in SRAM whole."""

    start: int
    """The first layer for which this holds. What is written before it goes through DRAM."""
    tensor_elements: int
    weight_elements: int
    """The largest tensor, and the most weights of a layer that stay from run to run."""


class Tail(NamedTuple):
    """The cost of the layers from `stay.start` on. With no `cycles`, one of them has none."""

    cycles: int
    energy_pj: float
    stay: Stay


class Room(NamedTuple):
    """Where things lie in SRAM, in granules."""

    tensor_starts: list[int]
    starts: list[int]
    free: list[int]
    """For each layer's buffers; negative if the tensors alone are too many."""
    least_free: int


def _stays(life: Life, stay: Stay) -> bool:
    return life.elements <= stay.tensor_elements and life.first >= stay.start


def kept_operand(shape: Shape, weight_elements: int) -> int:
    return B if has_weights(shape) and shape.b_elements <= weight_elements else 0


def resident_operands(network: Network, node: Node, stay: Stay) -> int:
    resident = 0
    if stay.weight_elements:
        resident = kept_operand(network.shapes[node.shape], stay.weight_elements)
    operands = (A, node.a), (B, node.b), (SECOND, node.second), (C, node.c)
    for operand, tensor in operands:
        if tensor != IN_DRAM and _stays(network.tensors[tensor], stay):
            resident |= operand
            for other, other_tensor in operands:
                if other != operand and other_tensor == tensor:
                    resident |= MEETING
    return resident


def room_of(machine: Machine, network: Network, stay: Stay, total: int) -> Room:
    """Stack the resident tensors from both ends of SRAM, which leaves the middle to the buffers.

    A tensor goes on the stack where it buries the least that will die before it. That depends on
    the network alone, so a larger SRAM holds whatever a smaller one does.
    """
    lives, layers, least_free = network.tensors, len(network.nodes), total
    tensor_starts, starts, free = [0] * len(lives), [0] * layers, [0] * layers
    # A stack is its top tensor and its height. Under each tensor lies the stack that it was put on.
    lower = upper = (IN_DRAM, 0)
    under = [lower] * len(lives)
    for index in range(layers):
        while lower[0] != IN_DRAM and lives[lower[0]].last < index:
            lower = under[lower[0]]
        while upper[0] != IN_DRAM and lives[upper[0]].last < index:
            upper = under[upper[0]]
        new = network.nodes[index].c
        if new != IN_DRAM and _stays(lives[new], stay) and lives[new].first == index:
            size = granules(machine, whole_bytes(lives[new].elements, machine.bits[ACTIVATION]))
            if _burial(network, lower[0], new) <= _burial(network, upper[0], new):
                under[new], tensor_starts[new] = lower, lower[1]
                lower = new, lower[1] + size
            else:
                under[new], tensor_starts[new] = upper, total - upper[1] - size
                upper = new, upper[1] + size
        starts[index], free[index] = lower[1], total - lower[1] - upper[1]
        least_free = min(least_free, free[index])
    return Room(tensor_starts, starts, free, least_free)


def _burial(network: Network, top: int, new: int) -> tuple[int, int]:
    """Return the elements that would lie dead under `new`, then how long `top` outlives it."""
    if top == IN_DRAM:
        return 0, len(network.nodes)
    spare = network.tensors[top].last - network.tensors[new].last
    return network.tensors[top].elements if spare < 0 else 0, spare


def best_tail(
    machine: Machine, network: Network, aim: Aim, searches: Searches, start: int, kept: int
) -> Tail:
    best, objective = Tail(0, 0.0, Stay(start, 0, kept)), aim.objective
    largest, thresholds = 0, network.thresholds
    for tensor in range(len(network.tensors)):
        life = network.tensors[tensor]
        largest = max(largest, life.elements if life.first >= start else 0)
    for at in range(len(thresholds)):
        stay = Stay(start, thresholds[at], kept)
        if at + 1 < len(thresholds) and largest <= thresholds[at + 1]:
            continue  # The next keeps the same tensors.
        room = room_of(machine, network, stay, aim.free_granules)
        if room.least_free < 0:
            continue
        # Were its tensors no hindrance, this would beat itself and all that keep less.
        roomy = _follow(machine, network, aim, searches, stay, room.free, UNHINDERED)
        if not roomy.cycles or (objective != EDP and _is_better(objective, best, roomy)):
            break
        tried = _follow(machine, network, aim, searches, stay, room.free, 0)
        best = tried if _is_better(objective, tried, best) else best
        if objective != EDP and not _is_better(objective, roomy, best):
            break
    return best


def _follow(
    machine: Machine,
    network: Network,
    aim: Aim,
    searches: Searches,
    stay: Stay,
    free: list[int],
    ease: int,
) -> Tail:
    cycles, energy_pj = 0, 0.0
    for index in range(stay.start, len(network.nodes)):
        node = network.nodes[index]
        resident, room = resident_operands(network, node, stay), free[index]
        if ease:
            resident, room = resident | ease, aim.free_granules
        choice = searched(machine, network, aim, searches, node.shape, resident, 0, room)
        if not fits(choice):
            return Tail(0, 0.0, stay)
        cycles += node.times * choice.cycles
        energy_pj += node.times * choice.energy_pj
    return Tail(cycles, energy_pj, stay)


def _is_better(objective: int, new: Tail, old: Tail) -> bool:
    return rank(objective, new.cycles, new.energy_pj) < rank(objective, old.cycles, old.energy_pj)
