"""Layers that run together, a stripe at a time, with rings in SRAM between them."""

from typing import NamedTuple

from systola.config.machine import ACTIVATION, Machine, ceil_div
from systola.model.cost.buffers import granules
from systola.model.cost.energy import total_pj
from systola.model.cost.job import MEETING, SECOND, A, B, C, shape_weight_bytes, weight_bytes
from systola.model.cost.moves import whole_bytes
from systola.model.cost.shape import has_weights
from systola.model.cost.sums import load_sums
from systola.model.search.choice import fits
from systola.model.search.mapper import Aim
from systola.model.search.network import IN_DRAM, Network
from systola.model.search.residency import kept_operand
from systola.model.search.searches import Searches, recalled, remember, searched
from systola.model.search.stripes import COLOURS, NONE, Stripe
from systola.model.search.work import (
    Stripes,
    Work,
    job_of_work,
    piece_choice,
    piece_lengths,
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

    ring_rows: list[int]
    ring_starts: list[int]
    """By layer, for the ring of which it is the last writer. Starts count bytes."""
    weight_starts: list[int]
    """By layer, or NONE unless the group loads its weights once."""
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
    last, levels, has_ring = network.stripes[end - 1], [WHOLE_IMAGES], False
    level = last.scale
    while stripe_rows(last, level) < last.rows:
        levels.insert(1, level)
        level += 1
    for index in range(first, end):
        has_ring = has_ring or is_ring(network, network.nodes[index].c, Group(first, end, 0))
        while not has_level(network.stripes[index], levels[-1]):
            levels.pop()
    return levels if has_ring else levels[:0]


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
    count, word = group.end - group.first, machine.word_bytes
    rows, starts, weights = [0] * count, [0] * count, [0] * count
    lasting, fleeting = [0] * COLOURS, [0] * COLOURS
    for index in range(group.first, group.end):
        tensor, at = network.nodes[index].c, index - group.first
        if is_ring(network, tensor, group) and network.rings[tensor].last_writer == index:
            ring, rows[at] = network.rings[tensor], _ring_rows(network, tensor, group)
            size = whole_bytes(rows[at] * ring.row_elements, machine.bits[ACTIVATION])
            size = ceil_div(size, word) * word
            if _is_fleeting(network, tensor):
                starts[at], fleeting[ring.colour] = NONE, max(fleeting[ring.colour], size)
            else:
                starts[at], lasting[ring.colour] = lasting[ring.colour], lasting[ring.colour] + size
    firsts = [0]
    for colour in range(COLOURS):
        firsts.append(firsts[-1] + granules(machine, lasting[colour] + fleeting[colour]))
    held = 0
    for at in range(count):
        if rows[at]:
            colour = network.rings[network.nodes[group.first + at].c].colour
            within = lasting[colour] if starts[at] == NONE else starts[at]
            starts[at] = firsts[colour] * machine.granule_bytes + within
        size = _preloaded_bytes(machine, network, group, group.first + at, kept)
        weights[at] = firsts[-1] * machine.granule_bytes + held if size else NONE
        held += ceil_div(size, word) * word
    return GroupRoom(rows, starts, weights, firsts[-1], firsts[-1] + granules(machine, held))


def _is_fleeting(network: Network, tensor: int) -> bool:
    """Its reader must not write to the same room."""
    ring = network.rings[tensor]
    if not ring.is_fleeting:
        return False
    result = network.nodes[ring.last_writer + 1].c
    return result == IN_DRAM or network.rings[result].colour != ring.colour


def _ring_rows(network: Network, tensor: int, group: Group) -> int:
    ring = network.rings[tensor]
    last, writer = network.stripes[ring.last_writer], ring.last_writer
    least_lag = last.lag
    while writer >= group.first:
        least_lag = min(least_lag, network.stripes[writer].lag)
        writer = network.stripes[writer].earlier_writer
    return min(last.rows, stripe_rows(last, group.level) + ring.reach - least_lag)


def _preloaded_bytes(
    machine: Machine, network: Network, group: Group, index: int, kept: int
) -> int:
    """Weights are loaded once, unless one piece is all that uses them."""
    stripe = network.stripes[index]
    if stripe.shape == NONE or group.end - group.first == 1:
        return 0
    shape = network.shapes[stripe.shape]
    is_once = stripe.images == 1 and stripe_rows(stripe, group.level) >= stripe.rows
    if is_once or not has_weights(shape) or kept_operand(shape, kept):
        return 0
    size_bytes = shape_weight_bytes(machine, shape)
    return size_bytes if size_bytes <= LONGEST_LOAD_BYTES else 0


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
    room = room_of_group(machine, network, group, kept)
    free, works = aim.free_granules - (0 if ease else room.granules), []
    for index in range(group.first, group.end):
        stripe, at = network.stripes[index], index - group.first
        writers, writer = [index], stripe.earlier_writer if room.ring_rows[at] else NONE
        while writer != NONE:
            if writer < group.first:
                writers.insert(0, writer)
            writer = network.stripes[writer].earlier_writer
        for writer in writers:
            shape, resident, preloads = network.stripes[writer].copy, C, False
            stripes = _stripes_of(stripe, group.level, stripe.step_rows if writer == index else 1)
            if writer == index:
                shape, resident = stripe.shape, ring_operands(network, index, group)
                preloads = room.weight_starts[at] != NONE
                resident |= B if preloads else kept_operand(network.shapes[shape], kept)
            steps, resident = min(stripes.steps, stripes.total), resident | ease
            choice = searched(machine, network, aim, searches, shape, resident, steps, free)
            works.append(Work(index, writer, shape, resident, stripes, preloads, choice))
            if not fits(choice):
                return works
    return works


def cost_of(
    machine: Machine, network: Network, aim: Aim, searches: Searches, works: list[Work]
) -> tuple[int, float]:
    """Return their cycles, or 0 if they do not fit, and their energy."""
    cycles, energy_pj = 0, 0.0
    for work in works if fits(works[-1].choice) else works[:0]:
        choice, stripes, runs = work.choice, work.stripes, network.nodes[work.layer].times
        whole = min(stripes.steps, stripes.total)
        for steps, times in piece_lengths(stripes):
            piece = choice
            if times and steps != whole:
                question = aim.objective, work.resident, whole, steps
                at = recalled(searches, work.shape, question, choice.granules)
                if at < 0:
                    job = job_of_work(machine, network, work)
                    piece = piece_choice(machine, job, aim, choice, steps)
                    remember(searches, work.shape, question, choice.granules, piece)
                else:
                    piece = searches.answers[at].choice
            cycles += runs * times * piece.cycles
            energy_pj += runs * times * piece.energy_pj
        if work.preloads:
            size_bytes = weight_bytes(machine, job_of_work(machine, network, work))
            load = load_sums(machine, aim.prices, size_bytes)
            cycles += runs * load.cycles
            energy_pj += runs * total_pj(load.energy)
    return cycles, energy_pj
