"""A whole network's totals as plain numbers: the kernel that a sweep compiles."""

from collections.abc import Sequence
from typing import NamedTuple

from systola.config.machine import Machine
from systola.model.cost.job import weight_bytes
from systola.model.cost.prices import Prices
from systola.model.cost.shape import ATTENTION
from systola.model.cost.sums import (
    Sums,
    idle_sums,
    load_sums,
    mapping_sums,
    no_sums,
    plus,
    with_ideal,
)
from systola.model.search.attention import attention_sums, block_parts
from systola.model.search.mapper import Aim
from systola.model.search.network import Network
from systola.model.search.searches import handed_on, no_searches
from systola.model.search.selection import Selection, Terms, select
from systola.model.search.work import (
    Work,
    job_of_work,
    layer_ideal_cycles,
    piece_choice,
    piece_lengths,
)

WHOLE, BY_LAYER, SELECTION = -1, -2, -3
"""What a caller may want. Any other number is a layer, before which a first phase ends."""


class Design(NamedTuple):
    machine: Machine
    prices: Prices
    terms: Terms
    dispatch_cycles: int


class Results(NamedTuple):
    """For each design in turn."""

    costs: list[tuple[int, float]]
    """The cycles and the energy of its `Selection`, by which it is ranked."""
    selections: list[Selection]
    sums: list[Sums]
    """Those of each layer, without a dispatch. Or those of the whole, and then of any two phases,
    each as if the host started it. A design in which nothing fits has none."""


def _work_sums(machine: Machine, network: Network, aim: Aim, work: Work) -> Sums:
    job, choice = job_of_work(machine, network, work), work.choice
    if job.shape.kind == ATTENTION:
        parts = block_parts(machine, job, aim, choice)
        return attention_sums(machine, aim.prices, job, choice.tiling, parts)
    sums = (
        load_sums(machine, aim.prices, weight_bytes(machine, job)) if work.preloads else no_sums()
    )
    for steps, times in piece_lengths(work.stripes):
        if times:
            piece = piece_choice(machine, job, aim, choice, steps)
            sums = plus(
                sums, mapping_sums(machine, aim.prices, job, piece.tiling, piece.cycles), times
            )
    return sums


def sums_by_layer(
    machine: Machine, prices: Prices, network: Network, selection: Selection, repeats: int
) -> list[Sums]:
    """The first layer also waits for the first instruction. Ideal cycles are left at 0."""
    aim, layers = Aim(prices, selection.objective, 0), [no_sums()] * len(network.nodes)
    layers[0] = load_sums(machine, prices, 0)
    # By shape: its latest work that ran whole, with the sums of that.
    known = [(-1, 0, 0.0, layers[0])] * len(network.shapes)
    for work in selection.works:
        resident, cycles, energy_pj, sums = known[work.shape]
        is_same = resident == work.resident and cycles == work.choice.cycles
        if work.stripes.steps or not is_same or energy_pj != work.choice.energy_pj:
            sums = _work_sums(machine, network, aim, work)
        if not work.stripes.steps:
            known[work.shape] = work.resident, work.choice.cycles, work.choice.energy_pj, sums
        layers[work.layer] = plus(layers[work.layer], sums, repeats)
    return layers


def ideal_by_layer(machine: Machine, network: Network) -> list[int]:
    known, ideals = [-1] * len(network.shapes), [0] * len(network.nodes)
    for index in range(len(ideals)):
        shape = network.nodes[index].shape
        if known[shape] < 0:
            known[shape] = layer_ideal_cycles(machine, network.shapes[shape])
        ideals[index] = known[shape]
    return ideals


def search_kin(
    designs: Sequence[Design], network: Network, whole_batch: Network, repeats: int, wanted: int
) -> Results:
    """The designs are kin. They share the most in the order of `kinship`."""
    costs, selections, sums = [], [], [no_sums()] * 0
    # Compiled code takes these two by address once they are made anew.
    machine = Machine(*designs[0].machine)
    searches, ideals = no_searches(machine, network), [0] * 0
    if wanted != SELECTION:
        ideals = ideal_by_layer(machine, whole_batch)
    for at in range(len(designs)):
        before, design = machine, designs[at]
        machine, prices = Machine(*design.machine), Prices(*design.prices)
        searches = handed_on(searches, before, machine)
        selection = select(machine, prices, network, searches, design.terms)
        costs.append((selection.cycles, selection.energy_pj))
        if wanted == SELECTION:
            selections.append(selection)
        elif selection.cycles:
            layers = sums_by_layer(machine, prices, network, selection, repeats)
            dispatch = idle_sums(design.dispatch_cycles, prices.static_pj_per_cycle)
            _add_up(layers, ideals, dispatch, wanted, sums)
    return Results(costs, selections, sums)


def _add_up(
    layers: list[Sums], ideals: list[int], dispatch: Sums, wanted: int, sums: list[Sums]
) -> None:
    """The layers add up in the order of a report's, so that the two agree to the last bit."""
    whole = early = late = no_sums()
    for index in range(len(layers)):
        own = with_ideal(layers[index], ideals[index])
        whole = plus(whole, plus(own, dispatch, 1) if index == 0 else own, 1)
        if wanted == BY_LAYER:
            sums.append(own)
        elif index < wanted:
            early = whole
        elif wanted != WHOLE:
            late = plus(late, plus(own, dispatch, 1) if index == wanted else own, 1)
    phases = whole, early, late
    for at in range(0 if wanted == BY_LAYER else 1 if wanted == WHOLE else len(phases)):
        sums.append(phases[at])
