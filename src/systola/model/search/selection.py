"""The best way through a network: groups from its start, and then a tail of whole layers.

Groups are chosen by dynamic programming. No layer is taken to cost less than it does with all
tensors resident and no hindrance, which rules out most groups before they are mapped.
"""

from math import inf
from typing import NamedTuple

from systola.config.machine import Machine
from systola.model.cost.job import UNHINDERED
from systola.model.cost.prices import Prices
from systola.model.cost.schedule import load_cycles
from systola.model.search.choice import EDP, ENERGY, LATENCY, nothing_fits, rank, score
from systola.model.search.groups import (
    Group,
    cost_of,
    further_pieces,
    group_works,
    levels_of,
    room_of_group,
)
from systola.model.search.mapper import Aim
from systola.model.search.network import TAIL, WIDE, Network
from systola.model.search.residency import Stay, Tail, best_tail, resident_operands, room_of
from systola.model.search.searches import Searches, searched
from systola.model.search.stripes import NONE
from systola.model.search.work import Work, whole_work

LONGEST_GROUP = 24


class Terms(NamedTuple):
    objective: int
    fuses: bool
    weight_elements: int
    """As in `Stay`."""
    granules: int
    """Of the SRAM, less what lies there from run to run."""
    to_beat: float
    """No groups are looked for that cannot score under this."""


class Selection(NamedTuple):
    """With no `cycles`, some layer has no mapping."""

    cycles: int
    energy_pj: float
    objective: int
    """What each layer's search minimised."""
    groups: list[Group]
    stay: Stay
    works: list[Work]


class _Prefix(NamedTuple):
    """The best groups up to a cut, known by the last of them."""

    score: float
    cycles: int
    energy_pj: float
    group: Group


def select(
    machine: Machine, prices: Prices, network: Network, searches: Searches, terms: Terms
) -> Selection:
    best = _select(machine, Aim(prices, terms.objective, terms.granules), network, searches, terms)
    if terms.objective == EDP and len(network.nodes) > 1:
        # The product of two sums is not least where each layer's own product is.
        for each in (LATENCY, ENERGY):
            other = _select(machine, Aim(prices, each, terms.granules), network, searches, terms)
            if rank(EDP, other.cycles, other.energy_pj) < rank(EDP, best.cycles, best.energy_pj):
                best = other
    return best


def _select(
    machine: Machine, aim: Aim, network: Network, searches: Searches, terms: Terms
) -> Selection:
    kept = terms.weight_elements
    tail = best_tail(machine, network, aim, searches, 0, kept)
    prefixes = [_Prefix(0.0, 0, 0.0, Group(0, 0, 0))]
    if terms.fuses and aim.objective != EDP and network.last_tail and tail.cycles:
        to_beat = terms.to_beat if aim.objective == terms.objective else inf
        tail = _with_groups(machine, network, aim, searches, tail, prefixes, to_beat)
    before, groups, end = prefixes[tail.stay.start], [], tail.stay.start
    while end:
        groups.append(prefixes[end].group)
        end = prefixes[end].group.first
    groups.reverse()
    works = [whole_work(0, 0, 0, nothing_fits())] * 0
    for group in groups:
        works.extend(group_works(machine, network, aim, searches, group, kept, 0))
    free = room_of(machine, network, tail.stay, aim.free_granules).free
    for index in range(tail.stay.start, len(free) if tail.cycles else 0):
        node = network.nodes[index]
        resident = resident_operands(network, node, tail.stay)
        choice = searched(machine, network, aim, searches, node.shape, resident, 0, free[index])
        works.append(whole_work(index, node.shape, resident, choice))
    cycles, energy_pj = before.cycles + tail.cycles, before.energy_pj + tail.energy_pj
    return Selection(cycles, energy_pj, aim.objective, groups, tail.stay, works)


def _with_groups(
    machine: Machine,
    network: Network,
    aim: Aim,
    searches: Searches,
    tail: Tail,
    prefixes: list[_Prefix],
    to_beat: float,
) -> Tail:
    """Extend `prefixes` while that may pay, and return the tail of the best whole."""
    kept, objective, layers = tail.stay.weight_elements, aim.objective, len(network.nodes)
    floors, everything = [0.0] * (layers + 1), Stay(0, network.thresholds[0], kept)
    for at in range(layers):
        node = network.nodes[at]
        resident = resident_operands(network, node, everything) | UNHINDERED
        choice = searched(
            machine, network, aim, searches, node.shape, resident, 0, aim.free_granules
        )
        floors[at + 1] = floors[at] + node.times * score(objective, choice.cycles, choice.energy_pj)
    best, last_reached = rank(objective, tail.cycles, tail.energy_pj), 0
    for end in range(1, network.last_tail + 1):
        limit = min(best[0], to_beat) - (floors[-1] - floors[end])
        if end - last_reached > LONGEST_GROUP or limit <= floors[end]:
            break
        prefix = _best_prefix(machine, network, aim, searches, kept, floors, prefixes, limit)
        prefixes.append(prefix if prefix.cycles else _Prefix(inf, 0, 0.0, prefix.group))
        last_reached = end if prefix.cycles else last_reached
        if prefix.cycles and network.cuts[end] == TAIL:
            rest = Tail(0, 0.0, Stay(end, 0, kept))
            if end < layers:
                rest = best_tail(machine, network, aim, searches, end, kept)
            whole = rank(objective, prefix.cycles + rest.cycles, prefix.energy_pj + rest.energy_pj)
            if (rest.cycles or end == layers) and whole < best:
                best, tail = whole, rest
    return tail


def _best_prefix(
    machine: Machine,
    network: Network,
    aim: Aim,
    searches: Searches,
    kept: int,
    floors: list[float],
    prefixes: list[_Prefix],
    limit: float,
) -> _Prefix:
    """Return the next of `prefixes`, without cycles unless it scores under `limit`."""
    end, slot = len(prefixes), float(load_cycles(machine, 0))
    slot *= 1.0 if aim.objective == LATENCY else aim.prices.static_pj_per_cycle
    best, earliest = _Prefix(limit, 0, 0.0, Group(end - 1, end, 0)), 0
    if prefixes[-1].score + floors[end] - floors[end - 1] < limit:
        works = group_works(machine, network, aim, searches, best.group, kept, 0)
        cost = cost_of(machine, network, aim, searches, works)
        best = _better(aim, best, prefixes[-1], best.group, cost)
    for first in range(end - 1, max(0, end - LONGEST_GROUP) - 1, -1):
        earliest = max(earliest, network.stripes[first].earliest)
        if first < earliest or network.stripes[first].shape == NONE or network.cuts[end] == WIDE:
            break
        before = prefixes[first]
        least = before.score + floors[end] - floors[first]
        if first == end - 1 or network.cuts[first] == WIDE or least >= best.score:
            continue
        for level in levels_of(network, first, end):
            group = Group(first, end, level)
            # Each further piece has at least one slot more.
            if least + slot * further_pieces(network, group) >= best.score:
                break
            if room_of_group(machine, network, group, kept).granules >= aim.free_granules:
                continue
            # Were its buffers no hindrance, this would beat itself and all with thinner stripes.
            works = group_works(machine, network, aim, searches, group, kept, UNHINDERED)
            roomy = cost_of(machine, network, aim, searches, works)
            if before.score + score(aim.objective, roomy[0], roomy[1]) > best.score:
                break
            works = group_works(machine, network, aim, searches, group, kept, 0)
            cost = cost_of(machine, network, aim, searches, works)
            best = _better(aim, best, before, group, cost)
            if cost == roomy:
                break
    return best


def _better(
    aim: Aim, best: _Prefix, before: _Prefix, group: Group, cost: tuple[int, float]
) -> _Prefix:
    total = rank(aim.objective, before.cycles + cost[0], before.energy_pj + cost[1])
    is_better = cost[0] > 0 and total < (best.score, best.cycles, best.energy_pj)
    return _Prefix(total[0], total[1], total[2], group) if is_better else best
