"""Law 5: the pruned searches return what exhaustive ones return."""

import os
import random
from itertools import product
from math import inf

import pytest
from cases import (
    alone,
    random_design,
    random_fusion,
    random_layer,
    random_network,
    random_vector_layer,
)

from systola import NPU, load_workload
from systola.config.machine import machine_of
from systola.model.cost.buffers import buffers_of, granules_of, holdable
from systola.model.cost.counted import counted_buffers, counted_cycles, pieces_of
from systola.model.cost.energy import priced, total_pj
from systola.model.cost.job import job_of
from systola.model.cost.prices import prices
from systola.model.cost.schedule import schedule_cycles
from systola.model.cost.shape import is_tiled
from systola.model.cost.step import output_fits
from systola.model.cost.sums import mapping_events
from systola.model.cost.tiling import Tiling, in_steps
from systola.model.search.choice import ENERGY, LATENCY, OBJECTIVES, fits
from systola.model.search.groups import (
    Group,
    cost_of,
    group_works,
    levels_of,
    room_of_group,
)
from systola.model.search.ladder import ladders
from systola.model.search.mapper import Aim, map_plain
from systola.model.search.network import TAIL, WIDE, narrow_kinds, network_of
from systola.model.search.options import depths_with
from systola.model.search.residency import Stay, resident_operands, room_of
from systola.model.search.searches import map_layer, no_searches
from systola.model.search.selection import Terms, select
from systola.model.search.stripes import NONE

PLANS = int(os.environ.get("SYSTOLA_PLANS", 100))
RANKS = {
    "latency": lambda cycles, energy: (cycles, energy),
    "energy": lambda cycles, energy: (energy, cycles),
    "edp": lambda cycles, energy: (energy * cycles, cycles, energy),
}


def job_for(machine, layer, resident):
    return job_of(machine, network_of(alone(layer), narrow_kinds(machine)).shapes[0], resident)


def every_mapping(machine, job):
    if not is_tiled(job.shape):
        for steps in (2**power for power in range(18)):
            pieces = pieces_of(machine, job, steps)
            buffers = counted_buffers(machine, job, pieces, steps)
            yield in_steps(steps), counted_cycles(machine, pieces, steps), buffers
        return
    g_cuts, m_cuts, k_cuts, n_cuts = ladders(machine, job)
    for g, m, n in product(g_cuts, m_cuts, n_cuts):
        sizes = g.full.size, m.full.size, n.full.size
        if (sizes[0] > 1 and n.tiles > 1) or not output_fits(machine, job, *sizes):
            continue
        depths = k_cuts[: depths_with(job, g, len(k_cuts))]
        for k, m_outer, held in product(depths, (True, False), range(4)):
            if not held & ~holdable(job, m, n):
                tiling = Tiling(g, m, k, n, m_outer, held)
                yield (
                    tiling,
                    schedule_cycles(machine, job, tiling),
                    buffers_of(machine, job, tiling),
                )


@pytest.mark.parametrize("seed", range(6))
def test_pruned_search_equals_exhaustive(seed):
    rng = random.Random(seed)
    fitted = 0
    for case in range(100):
        config = random_design(rng)
        machine, price = machine_of(config), prices(config)
        layer = (
            random_vector_layer(rng) if case % 4 == 0 else random_layer(rng, rng.choice([40, 200]))
        )
        job = job_for(machine, layer, rng.choice([0, rng.randrange(16)]))
        costs = [
            (cycles, total_pj(priced(price, mapping_events(machine, job, tiling)[0], cycles)))
            for tiling, cycles, buffers in every_mapping(machine, job)
            if granules_of(machine, job, buffers) <= machine.granules
        ]
        fitted += bool(costs)
        for name, rank in RANKS.items():
            choice = map_plain(machine, job, Aim(price, OBJECTIVES[name], machine.granules))
            best = min(costs, key=lambda cost: rank(*cost), default=None)
            assert (choice[:2] if fits(choice) else None) == best, (case, name, machine, layer)
    assert fitted > 60


def every_tail(machine, network, aim, start):
    for threshold in network.thresholds:
        stay = Stay(start, threshold, 0)
        room = room_of(machine, network, stay, machine.granules)
        choices = [
            map_layer(
                machine,
                network,
                no_searches(machine, network),
                node.shape,
                resident_operands(network, node, stay),
                0,
                aim._replace(free_granules=free),
            )
            for node, free in zip(network.nodes[start:], room.free[start:], strict=True)
        ]
        if min(room.free) >= 0 and all(map(fits, choices)):
            yield sum(choice[aim.objective] for choice in choices)


def every_group(network, end):
    yield Group(end - 1, end, 0)
    for first in range(end - 1):
        is_possible = all(
            x.shape != NONE and x.earliest <= first for x in network.stripes[first:end]
        )
        if is_possible and WIDE not in (network.cuts[first], network.cuts[end]):
            yield from (Group(first, end, level) for level in levels_of(network, first, end))


def every_plan(machine, network, aim):
    yield from every_tail(machine, network, aim, 0)
    prefixes, searches = [0], no_searches(machine, network)
    for end in range(1, len(network.nodes) + 1):
        prefixes.append(inf)
        for group in every_group(network, end):
            if room_of_group(machine, network, group, 0).granules < machine.granules:
                works = group_works(machine, network, aim, searches, group, 0, 0)
                cost = cost_of(machine, network, aim, searches, works)[aim.objective] or inf
                prefixes[end] = min(prefixes[end], prefixes[group.first] + cost)
        if network.cuts[end] == TAIL and prefixes[end] < inf:
            yield from (prefixes[end] + tail for tail in every_tail(machine, network, aim, end))


@pytest.mark.parametrize("objective", [LATENCY, ENERGY])
def test_the_pruned_selection_equals_trying_every_plan(objective):
    """Tiles of whole rows can happen to beat a 1×1 layer's own, which the bounds do not expect."""
    rng, fused, missed = random.Random(objective), 0, 0
    for case in range(PLANS):
        keys, workload = random_fusion(rng, case % 4 == 1 and "sum")
        config = random_design(rng, **keys if case % 2 else {})
        workload = workload if case % 2 else random_network(rng, counted=True)
        machine, price = machine_of(config), prices(config)
        network = network_of(workload, narrow_kinds(machine))
        best = min(every_plan(machine, network, Aim(price, objective, machine.granules)), default=0)
        terms = Terms(objective, True, 0, machine.granules, inf)
        found = select(machine, price, network, no_searches(machine, network), terms)
        assert found[objective] >= best * (1 - 1e-12), case
        if found[objective] > best * (1 + 1e-12):
            assert TAIL in network.cuts, case
            missed += 1
        fused += bool(found.groups)
    assert missed <= PLANS // 100
    assert fused > PLANS // 20


def test_each_objective_wins_on_its_own_measure():
    npu, workload = NPU(), load_workload("resnet18")
    totals = {name: npu.estimate(workload, objective=name).totals for name in RANKS}
    for name, rank in RANKS.items():
        ranks = {other: rank(t.cycles, t.energy_pj) for other, t in totals.items()}
        assert ranks[name] == min(ranks.values())
    assert totals["energy"].energy_pj < totals["latency"].energy_pj


def test_the_same_input_gives_the_same_output():
    first, second = (NPU().estimate(load_workload("mobilenet-v2")) for _ in range(2))
    assert first == second
