"""Every mapping of one layer that a user's choices leave, with its cost and its room."""

from collections.abc import Iterator
from itertools import product
from math import prod

from systola.config.machine import Machine
from systola.errors import SystolaError
from systola.model.cost.buffers import buffers_of, granules_of, holdable
from systola.model.cost.job import A, B, Job
from systola.model.cost.schedule import schedule_cycles
from systola.model.cost.shape import EACH_POSITION, stripe_axis
from systola.model.cost.step import output_fits
from systola.model.cost.tiling import Cut, Tiling, plain_cut, tiles_of
from systola.model.search.choice import Choice
from systola.model.search.ladder import IMAGES, box_cut, channel_cut, ladders, tile_steps
from systola.model.search.mapper import Aim, choice_of
from systola.model.search.options import depths_with
from systola.workload.layers import Forced

BOUNDLESS = 2**40


def tiles(machine: Machine, job: Job, forced: Forced) -> Iterator[Tiling]:
    """Yield those of the ladder, with the forced sizes in place of its own."""
    shape, (g_cuts, m_cuts, k_cuts, n_cuts) = job.shape, ladders(machine, job)
    g_step, channel_step, n_step = tile_steps(job)
    if forced.tile_count:
        count = _size("count", forced.tile_count, shape.groups, g_step)
        g_cuts = [plain_cut(shape.groups, count)]
    if forced.tile_m:
        m_cuts = [_box(job, forced.tile_m)]
    if forced.tile_k:
        depth = _size("K", forced.tile_k, shape.k, channel_step * shape.taps)
        k_cuts = [channel_cut(job, depth // shape.taps)]
    if forced.tile_n:
        n_cuts = [plain_cut(shape.n, _size("N", forced.tile_n, shape.n, n_step))]
    found = False
    for g, m, n in product(g_cuts, m_cuts, n_cuts):
        for k in k_cuts[: depths_with(job, g, len(k_cuts))]:
            if g.full.size == 1 or (n.tiles == 1 and k.full.span == shape.k // shape.taps):
                found = True
                yield Tiling(g, m, k, n, True, 0)
    if not found:
        raise SystolaError("several groups share a tile only with all of their K and N")


def mappings(
    machine: Machine, job: Job, aim: Aim, tile: Tiling, forced: Forced
) -> Iterator[Choice]:
    """Yield the loop orders and bufferings of one tile, whatever SRAM they take."""
    g, m, k, n, _, _ = tile
    spares = holdable(job, m, n)
    has_orders = tiles_of(m) > 1 and n.tiles > 1
    orders = [x == "mnk" for x in ("mnk", "nmk") if forced.order in (None, x)]
    for m_outer, a, b in product(
        orders if has_orders else [True], _holds(spares & A, forced.a), _holds(spares & B, forced.b)
    ):
        tiling = Tiling(g, m, k, n, m_outer, a | b)
        size = granules_of(machine, job, buffers_of(machine, job, tiling))
        yield choice_of(machine, job, aim, tiling, schedule_cycles(machine, job, tiling), size)


def has_room_for_sums(machine: Machine, job: Job, tile: Tiling) -> bool:
    return output_fits(machine, job, tile.g.full.size, tile.m.full.size, tile.n.full.size)


def _holds(operand: int, buffering: str | None) -> set[int]:
    if buffering == "streamed":
        return {0}
    return {operand} if buffering in ("panel", "whole") else {operand, 0}


def _size(name: str, size: int, length: int, step: int) -> int:
    """A tile that is larger than the layer is all of it."""
    if size >= length:
        return length
    if not step:
        raise SystolaError(
            f"its {name} cannot be cut on this design, which packs channels or weights "
            f"together in groups; give all {length:,}"
        )
    if size % step:
        nearest = sorted({max(step, size - size % step), min(length, size + -size % step)})
        raise SystolaError(
            f"its tile's {name} must be a multiple of {step:,}, or all {length:,}; "
            f"give {' or '.join(map(str, nearest))}"
        )
    return size


def _box(job: Job, positions: int) -> Cut:
    """A tile is part of a row, whole rows, whole planes or whole images."""
    shape = job.shape
    outermost = stripe_axis(shape) if job.stripe_steps else IMAGES
    lengths = [x.outputs for x in shape.loaded[: outermost + 1]]
    lengths[-1] = job.stripe_steps or lengths[-1]
    # A second tensor with a row for each image keeps a tile within one.
    last = min(outermost, IMAGES - (shape.second_rows > EACH_POSITION))
    axis = next((at for at in range(last) if positions <= prod(lengths[: at + 1])), last)
    inner = prod(lengths[:axis])
    size = _size("M", positions, inner * lengths[axis], inner) // inner
    if size == 1 and axis:
        return _box(job, inner)
    return box_cut(job, axis, lengths[axis], size, prod(lengths[axis + 1 :]))
