"""Layers that run together, a stripe at a time, with rings in SRAM between them."""

from typing import NamedTuple

from systola.config.machine import ACTIVATION, Machine, ceil_div
from systola.model.cost.buffers import granules, whole_words
from systola.model.cost.energy import total_pj
from systola.model.cost.job import MEETING, SECOND, A, B, C, shape_weight_bytes
from systola.model.cost.moves import whole_bytes
from systola.model.cost.shape import has_weights
from systola.model.cost.sums import load_sums
from systola.model.search.choice import fits
from systola.model.search.mapper import Aim
from systola.model.search.network import IN_DRAM, Network
from systola.model.search.residency import kept_operand
from systola.model.search.searches import Searches, searched
from systola.model.search.stripes import COLOURS, NONE, Stripe
from systola.model.search.work import (
    Stripes,
    Work,
    piece_lengths,
    shorter_piece,
    whole_work,
)

WHOLE_IMAGES = 99
"""The level at which a piece is one image."""
LONGEST_LOAD_BYTES = 2**28 - 1


class Group(NamedTuple):
    """One of a single layer runs whole, from DRAM to DRAM."""

    first: int
    end: int
    level: int


class GroupRoom(NamedTuple):
    """From the start of SRAM lie the rings of each colour, the weights, and then the buffers."""

    colours: list[tuple[int, int]]
    """The bytes of each one's lasting rings, and after those of the largest that is fleeting."""
    ring_granules: int
    granules: int


def stripe_rows(stripe: Stripe, level: int) -> int:
    return stripe.rows if level == WHOLE_IMAGES else 1 << level - stripe.scale


def has_level(stripe: Stripe, level: int) -> bool:
    if stripe.shape == NONE or level < stripe.scale:
        return False
    return stripe_rows(stripe, level) % stripe.step_rows == 0


def levels_of(network: Network, first: int, end: int) -> list[int]:
    """Return those at which these layers can be a group with a ring, the thickest stripes first."""
    last, is_ringed = network.stripes[end - 1], False
    least = whole = last.scale
    while stripe_rows(last, whole) < last.rows:
        whole += 1
    for index in range(first, end):
        is_ringed = is_ringed or is_ring(network, network.nodes[index].c, Group(first, end, 0))
        while least < whole and not has_level(network.stripes[index], least):
            least += 1
    levels = [WHOLE_IMAGES] * (whole - least + 1 if is_ringed else 0)
    for at in range(1, len(levels)):
        levels[at] = whole - at
    return levels


def further_pieces(network: Network, group: Group) -> int:
    pieces = 0
    for index in range(group.first, group.end):
        stripe = network.stripes[index]
        pieces += stripe.images * ceil_div(stripe.rows, stripe_rows(stripe, group.level)) - 1
    return pieces


def is_ring(network: Network, tensor: int, group: Group) -> bool:
    if tensor == IN_DRAM:
        return False
    life, ring = network.tensors[tensor], network.rings[tensor]
    is_inside = life.last < group.end and group.first <= ring.last_writer < group.end
    return is_inside and (group.first <= life.first or group.first > ring.early_reader)


def room_of_group(machine: Machine, network: Network, group: Group, kept: int) -> GroupRoom:
    colours, weights, ring_granules = [(0, 0)] * COLOURS, 0, 0
    for index in range(group.first, group.end):
        weights += preloaded_bytes(machine, network, group, index, kept)
        if has_ring(network, index, group):
            tensor = network.nodes[index].c
            colour, size = network.rings[tensor].colour, ring_bytes(machine, network, tensor, group)
            lasting, fleeting = colours[colour]
            if is_fleeting(network, tensor):
                colours[colour] = lasting, max(fleeting, size)
            else:
                colours[colour] = lasting + size, fleeting
    for lasting, fleeting in colours:
        ring_granules += granules(machine, lasting + fleeting)
    return GroupRoom(colours, ring_granules, ring_granules + granules(machine, weights))


def has_ring(network: Network, index: int, group: Group) -> bool:
    """Tell whether the layer is the last writer of one."""
    tensor = network.nodes[index].c
    return is_ring(network, tensor, group) and network.rings[tensor].last_writer == index


def ring_bytes(machine: Machine, network: Network, tensor: int, group: Group) -> int:
    elements = ring_rows(network, tensor, group) * network.rings[tensor].row_elements
    return whole_words(machine, whole_bytes(elements, machine.bits[ACTIVATION]))


def is_fleeting(network: Network, tensor: int) -> bool:
    """Its reader must not write to the same room."""
    ring = network.rings[tensor]
    if not ring.is_fleeting:
        return False
    result = network.nodes[ring.last_writer + 1].c
    return result == IN_DRAM or network.rings[result].colour != ring.colour


def ring_rows(network: Network, tensor: int, group: Group) -> int:
    ring = network.rings[tensor]
    last, writer = network.stripes[ring.last_writer], ring.last_writer
    least_lag = last.lag
    while writer >= group.first:
        least_lag = min(least_lag, network.stripes[writer].lag)
        writer = network.stripes[writer].earlier_writer
    return min(last.rows, stripe_rows(last, group.level) + ring.reach - least_lag)


def preloaded_bytes(machine: Machine, network: Network, group: Group, index: int, kept: int) -> int:
    """Weights are loaded once, unless one piece is all that uses them. They take whole words."""
    stripe = network.stripes[index]
    if stripe.shape == NONE or group.end - group.first == 1:
        return 0
    shape = network.shapes[stripe.shape]
    is_once = stripe.images == 1 and stripe_rows(stripe, group.level) >= stripe.rows
    if is_once or not has_weights(shape) or kept_operand(shape, kept):
        return 0
    size_bytes = shape_weight_bytes(machine, shape)
    return whole_words(machine, size_bytes) if size_bytes <= LONGEST_LOAD_BYTES else 0


def ring_operands(network: Network, index: int, group: Group) -> int:
    node, resident, colours = network.nodes[index], 0, 0
    for operand, tensor in ((A, node.a), (SECOND, node.second), (C, node.c)):
        if is_ring(network, tensor, group):
            colour = 1 << network.rings[tensor].colour
            resident |= operand | (MEETING if colours & colour else 0)
            colours |= colour
    return resident


def _stripes_of(stripe: Stripe, level: int, step_rows: int) -> Stripes:
    lag = 0 if level == WHOLE_IMAGES else stripe.lag
    rows = stripe_rows(stripe, level)
    return Stripes(rows // step_rows, lag // step_rows, stripe.rows // step_rows, stripe.images)


def group_works(
    machine: Machine,
    network: Network,
    aim: Aim,
    searches: Searches,
    group: Group,
    kept: int,
    ease: int,
) -> list[Work]:
    """Return them in running order. If they do not fit, the last has no mapping.

    With UNHINDERED as `ease`, all of the SRAM is free for each one's buffers.
    """
    if group.end - group.first == 1:
        shape = network.nodes[group.first].shape
        resident = kept_operand(network.shapes[shape], kept)
        choice = searched(machine, network, aim, searches, shape, resident, 0, aim.free_granules)
        return [whole_work(group.first, shape, resident, choice)]
    free, works = aim.free_granules, []
    free -= 0 if ease else room_of_group(machine, network, group, kept).granules
    for index in range(group.first, group.end):
        stripe, writer = network.stripes[index], NONE
        while writer != index:
            writer = _next_writer(network, index, group, writer)
            shape, resident, preloads = network.stripes[writer].copy, C, False
            stripes = _stripes_of(stripe, group.level, stripe.step_rows if writer == index else 1)
            if writer == index:
                shape, resident = stripe.shape, ring_operands(network, index, group)
                preloads = preloaded_bytes(machine, network, group, index, kept) > 0
                resident |= B if preloads else kept_operand(network.shapes[shape], kept)
            steps, resident = min(stripes.steps, stripes.total), resident | ease
            choice = searched(machine, network, aim, searches, shape, resident, steps, free)
            works.append(Work(index, writer, shape, resident, stripes, preloads, choice))
            if not fits(choice):
                return works
    return works


def _next_writer(network: Network, index: int, group: Group, done: int) -> int:
    """Writers of a layer's ring from before the group come first, to be copied. It comes last."""
    found, writer = index, network.stripes[index].earlier_writer
    while writer > done and has_ring(network, index, group):
        found = writer if writer < group.first else found
        writer = network.stripes[writer].earlier_writer
    return found


def cost_of(
    machine: Machine, network: Network, aim: Aim, searches: Searches, works: list[Work]
) -> tuple[int, float]:
    """Return their cycles, or 0 if they do not fit, and their energy."""
    cycles, energy_pj = 0, 0.0
    if not fits(works[-1].choice):
        return cycles, energy_pj
    for work in works:
        choice, stripes, runs = work.choice, work.stripes, network.nodes[work.layer].times
        whole = min(stripes.steps, stripes.total)
        for steps, times in piece_lengths(stripes):
            piece = choice
            if times and steps != whole:
                piece = shorter_piece(machine, network, aim, searches, work, steps)
            cycles += runs * times * piece.cycles
            energy_pj += runs * times * piece.energy_pj
        if work.preloads:
            size_bytes = shape_weight_bytes(machine, network.shapes[work.shape])
            load = load_sums(machine, aim.prices, size_bytes)
            cycles += runs * load.cycles
            energy_pj += runs * total_pj(load.energy)
    return cycles, energy_pj
