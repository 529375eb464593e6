"""One layer's share of a plan, and the memory of the searches that found it."""

from typing import NamedTuple

from systola.config.coding import fold_depth
from systola.config.machine import Machine
from systola.model.cost.ideal import ideal_cycles
from systola.model.cost.job import MEETING, UNHINDERED, A, Job, job_of, sharings
from systola.model.cost.schedule import schedule_cycles
from systola.model.cost.shape import ATTENTION, Shape, coding_of, is_tiled
from systola.model.cost.tiling import Tiling
from systola.model.search.attention import attention_ideal_cycles, map_attention
from systola.model.search.choice import Choice, nothing_fits
from systola.model.search.ladder import shortened
from systola.model.search.mapper import Aim, choice_of, map_counted, map_tiled
from systola.model.search.network import Network


class Found(NamedTuple):
    """The best mapping of a shape in so much room, and so in any less that holds it."""

    resident: int
    steps: int
    piece_steps: int
    """0, or the steps of a shorter piece that has the tiles of a whole one."""
    room: int
    choice: Choice
    earlier: int
    """The one before it of the same shape."""


class Searches(NamedTuple):
    found: list[Found]
    latest: list[int]
    """By shape, its place in `found`. The first there is of no shape."""


def no_searches(network: Network) -> Searches:
    return Searches([Found(0, 0, 0, 0, nothing_fits(), 0)], [0] * len(network.shapes))


def recalled(
    searches: Searches, shape: int, resident: int, steps: int, piece_steps: int, room: int
) -> int:
    """Return its place in `found`, or 0."""
    at = searches.latest[shape]
    while at:
        known = searches.found[at]
        is_same_job = known.resident == resident and known.steps == steps
        if (
            is_same_job
            and known.piece_steps == piece_steps
            and known.choice.granules <= room <= known.room
        ):
            break
        at = known.earlier
    return at


def remembered(
    searches: Searches,
    shape: int,
    resident: int,
    steps: int,
    piece_steps: int,
    room: int,
    choice: Choice,
) -> int:
    searches.found.append(Found(resident, steps, piece_steps, room, choice, searches.latest[shape]))
    searches.latest[shape] = len(searches.found) - 1
    return searches.latest[shape]


class Stripes(NamedTuple):
    """Piece p of an image makes steps p × `steps` − `lag` and on, of those from 0 to `total`."""

    steps: int
    """0 for a layer that runs whole."""
    lag: int
    total: int
    images: int


class Work(NamedTuple):
    layer: int
    writer: int
    """The layer itself, or an earlier one whose results it first copies from DRAM to a ring."""
    shape: int
    resident: int
    stripes: Stripes
    preloads: bool
    """Whether its weights are loaded once, when its group starts."""
    choice: Choice
    """For one whole piece."""


def whole_work(layer: int, shape: int, resident: int, choice: Choice) -> Work:
    return Work(layer, layer, shape, resident, Stripes(0, 0, 0, 1), False, choice)


def job_of_work(machine: Machine, network: Network, work: Work) -> Job:
    shape = network.shapes[work.shape]
    return job_of(
        machine, shape, work.resident, work.choice.ways, min(work.stripes.steps, work.stripes.total)
    )


def layer_ideal_cycles(machine: Machine, shape: Shape) -> int:
    job = job_of(machine, shape, 0, 0, 0)
    if shape.kind == ATTENTION:
        return attention_ideal_cycles(machine, job)
    return ideal_cycles(machine, job)


def piece_lengths(stripes: Stripes) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int]]:
    """Return the steps of the first, the middle and the last pieces, and how many there are."""
    if not stripes.steps:
        return (0, 0), (0, 1), (0, 0)
    first = min(stripes.total, -stripes.lag % stripes.steps)
    whole, last = divmod(stripes.total - first, stripes.steps)
    return (
        (first, stripes.images if first else 0),
        (min(stripes.steps, stripes.total), stripes.images * whole),
        (last, stripes.images if last else 0),
    )


def piece_choice(machine: Machine, job: Job, aim: Aim, choice: Choice, steps: int) -> Choice:
    """Return the cost of a piece of so many steps, in the tiles of a whole one."""
    if steps == job.stripe_steps:
        return choice
    g, m, k, n, m_outer, held = choice.tiling
    tiling = Tiling(g, shortened(job, m, steps), k, n, m_outer, held)
    cycles = schedule_cycles(machine, job, tiling)
    return choice_of(machine, job, aim, tiling, cycles, choice.granules)


def map_layer(machine: Machine, shape: Shape, resident: int, steps: int, aim: Aim) -> Choice:
    if shape.kind == ATTENTION:
        return map_attention(machine, job_of(machine, shape, resident, 0, steps), aim)
    if not is_tiled(shape):
        return map_counted(machine, job_of(machine, shape, resident, 0, steps), aim)
    best = nothing_fits()
    # How several arrays share out a tile decides its shape, and with that the traffic.
    for job in sharings(machine, shape, resident, steps):
        best = map_tiled(machine, job, aim, best)
    return best


def searched(
    machine: Machine,
    network: Network,
    aim: Aim,
    searches: Searches,
    shape: int,
    resident: int,
    steps: int,
    free_granules: int,
) -> Choice:
    """Return a layer's best mapping in `free_granules`, which are at most the aim's."""
    easier, choice = resident & ~MEETING | UNHINDERED, nothing_fits()
    # The best mapping of an easier job is the best of this one too, if it runs here alike.
    for operands, room in ((easier, aim.free_granules), (resident, free_granules)):
        at = recalled(searches, shape, operands, steps, 0, room)
        if not at:
            within = Aim(aim.prices, aim.objective, room)
            choice = map_layer(machine, network.shapes[shape], operands, steps, within)
            at = remembered(searches, shape, operands, steps, 0, room, choice)
        choice = searches.found[at].choice
        if choice.granules <= free_granules and (
            resident & UNHINDERED or _is_alike(machine, network.shapes[shape], resident, choice)
        ):
            break
    return choice


def _is_alike(machine: Machine, shape: Shape, resident: int, choice: Choice) -> bool:
    if resident & MEETING and not machine.one_bank:
        return False
    k, rows = choice.tiling.k, fold_depth(coding_of(machine, shape), machine.rows)
    is_whole = k.tiles == 1 and shape.a.gap == 0
    fills_folds = k.full.span % rows == 0 and k.last.span % rows == 0
    return not resident & A or shape.windows[0].kernel == 1 or is_whole or fills_folds
