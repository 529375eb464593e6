"""The mappings of a layer that come nearest to the one that it has."""

from collections.abc import Iterator
from math import inf

from systola.config.machine import Machine
from systola.model.cost.job import Job, sharings
from systola.model.cost.shape import ATTENTION, is_tiled
from systola.model.cost.tiling import work_of
from systola.model.forced.candidates import has_room_for_sums, mappings, tiles
from systola.model.search.attention import block_choice, block_granules, block_ladder
from systola.model.search.bounds import bus_of, on_chip_floor
from systola.model.search.choice import LATENCY, Choice, fits, order
from systola.model.search.mapper import SLACK, Aim
from systola.model.search.options import output_of
from systola.workload.layers import Forced


def rivals(machine: Machine, job: Job, aim: Aim, own: Choice, count: int) -> list[Choice]:
    """Return, best first, each other tile's best. Of those that lack room, one may be listed."""

    def ranked(choices: Iterator[Choice] | list[Choice]) -> list[Choice]:
        return sorted(choices, key=lambda choice: order(aim.objective, choice))

    if job.shape.kind == ATTENTION:
        ladder = (x for x in block_ladder(machine, job) if x != own.tiling)
        roomy = (x for x in ladder if block_granules(machine, job, x) <= aim.free_granules)
        return ranked(filter(fits, (block_choice(machine, job, aim, x) for x in roomy)))[:count]
    if not is_tiled(job.shape):
        return []
    found, too_large = list[Choice](), list[Choice]()
    for each in sharings(machine, job.shape, job.resident, job.stripe_steps):
        for tile in tiles(machine, each, Forced()):
            if not has_room_for_sums(machine, each, tile):
                continue
            is_full = aim.objective == LATENCY and len(found) == count
            bus, out = bus_of(machine, each), output_of(machine, each, tile, 1)
            least = on_chip_floor(each, bus, out, tile.k.tiles, work_of(tile.k))
            if least > (SLACK * max(own.cycles, found[-1].cycles) if is_full else inf):
                continue
            options = ranked(mappings(machine, each, aim, tile, Forced()))
            too_large += [x for x in options[:1] if x.granules > aim.free_granules]
            fitting = [x for x in options if x.granules <= aim.free_granules]
            if fitting and fitting[0].tiling != own.tiling:
                by_tile = {x.tiling[:4]: x for x in reversed(ranked([*found, fitting[0]]))}
                found = ranked(list(by_tile.values()))[:count]
    better = [
        x
        for x in ranked(too_large)[:1]
        if order(aim.objective, x)[0] < order(aim.objective, own)[0]
    ]
    return better + found
