"""The memory of searches, which answers later ones: of one design, and of its kin.

Designs are *kin* if they differ only in DRAM's timing, the size of a granule, and prices.
"""

from operator import attrgetter
from typing import NamedTuple

from systola.config.coding import fold_depth
from systola.config.machine import Machine
from systola.model.cost.buffers import buffers_of, granules_of
from systola.model.cost.job import MEETING, UNHINDERED, A, job_of, sharings, with_resident
from systola.model.cost.shape import ATTENTION, Shape, coding_of, is_tiled
from systola.model.search.attention import map_attention
from systola.model.search.choice import LATENCY, Choice, fits, nothing_fits, repriced
from systola.model.search.mapper import Aim, map_counted, map_tiled
from systola.model.search.network import Network
from systola.model.search.options import Options, drawbacks_of, options_of

_OWN = (
    "granule_bytes",
    "granules",
    "dram_latency_cycles",
    "dram_cycles",
    "dram_beats",
    "bus_is_limit",
)
_COMMON = attrgetter(*(name for name in Machine._fields if name not in _OWN))

BUCKETS_A_SHAPE = 64


class Question(NamedTuple):
    shape: int
    objective: int
    resident: int
    steps: int
    piece_steps: int
    """0, or the steps of a shorter piece that has the tiles of a whole one."""


class Answer(NamedTuple):
    """The best mapping in so many granules, and so in any fewer that hold it."""

    question: Question
    room: int
    choice: Choice
    earlier: int
    """The one before it in its bucket, or −1."""


class Listed(NamedTuple):
    drawbacks: int
    steps: int
    sharings: tuple[Options, ...]
    earlier: int
    """The one before it of its shape, or −1."""


class Searches(NamedTuple):
    """Two hash tables with chains, since Numba's own take longer to compile than the search."""

    answers: list[Answer]
    listed: list[Listed]
    latest: list[int]
    """The last place in `listed` of each shape, and then that in `answers` of each bucket."""
    own_from: int
    roomier_from: int
    """The first answer of this design, and of those before it that differ only in more SRAM."""


def no_searches(machine: Machine, network: Network) -> Searches:
    # Compiled code tells the type of an empty list from what it would have held.
    answers = [Answer(Question(0, 0, 0, 0, 0), 0, nothing_fits(), 0) for _ in range(0)]
    listed = [Listed(0, 0, _sharings(machine, network.shapes[0], 0, 0), 0) for _ in range(0)]
    return Searches(answers, listed, [-1] * (len(network.shapes) * (1 + BUCKETS_A_SHAPE)), 0, 0)


def kinship(machine: Machine) -> tuple[object, tuple[int, ...]]:
    """Return what kin have in common, and a key that puts those of more SRAM before their like."""
    granules = 0 if machine.one_bank else machine.granules
    timing = machine.dram_latency_cycles, machine.dram_cycles, machine.dram_beats
    return (granules, _COMMON(machine)), (*timing, -machine.granule_bytes, -machine.granules)


def handed_on(searches: Searches, before: Machine, machine: Machine) -> Searches:
    """Return them for the next design of a kin."""
    answers, listed, latest, _, roomier_from = searches
    is_alike = before.dram_cycles == machine.dram_cycles and before.dram_beats == machine.dram_beats
    is_alike = is_alike and before.dram_latency_cycles == machine.dram_latency_cycles
    if not is_alike or before.granule_bytes < machine.granule_bytes:
        roomier_from = len(answers)
    return Searches(answers, listed, latest, len(answers), roomier_from)


def _bucket(question: Question) -> int:
    """Return its place in `latest`, from the end."""
    shape, _, resident, steps, piece_steps = question
    return (
        -1 - shape * BUCKETS_A_SHAPE - (resident + 11 * steps + 23 * piece_steps) % BUCKETS_A_SHAPE
    )


def recalled(searches: Searches, question: Question, room: int) -> int:
    """Return the place of the latest answer that may hold in so much room, or −1.

    It does hold if it is the design's own. One from more SRAM may take more granules here.
    """
    at = searches.latest[_bucket(question)]
    while at >= searches.roomier_from:
        asked, its_room, choice, earlier = searches.answers[at]
        if choice.granules <= room <= its_room and asked == question:
            return at
        at = earlier
    return -1


def remember(searches: Searches, question: Question, room: int, choice: Choice) -> None:
    answers, bucket = searches.answers, _bucket(question)
    answers.append(Answer(question, room, choice, searches.latest[bucket]))
    searches.latest[bucket] = len(answers) - 1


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
    # The best mapping of an easier job is the best of this one too, if it runs here alike.
    easier = Question(shape, aim.objective, resident & ~MEETING | UNHINDERED, steps, 0)
    choice = _answer(machine, network, searches, easier, aim)
    if choice.granules <= free_granules and (
        resident & UNHINDERED or _is_alike(machine, network.shapes[shape], resident, choice)
    ):
        return choice
    question = Question(shape, aim.objective, resident, steps, 0)
    return _answer(
        machine, network, searches, question, Aim(aim.prices, aim.objective, free_granules)
    )


def _answer(
    machine: Machine, network: Network, searches: Searches, question: Question, aim: Aim
) -> Choice:
    at = recalled(searches, question, aim.free_granules)
    if at >= searches.own_from:
        return searches.answers[at].choice
    (shape, _, resident, steps, _), choice = question, nothing_fits()
    if at >= 0 and aim.objective == LATENCY and is_tiled(network.shapes[shape]):
        choice = searches.answers[at].choice
        if not fits(choice):
            return choice
        each = _listed(machine, network, searches, shape, drawbacks_of(resident), steps)
        choice = _taken_over(machine, each, resident, aim, choice)
    if not fits(choice):
        choice = map_layer(machine, network, searches, shape, resident, steps, aim)
    remember(searches, question, aim.free_granules, choice)
    return choice


def _taken_over(
    machine: Machine, each: tuple[Options, ...], resident: int, aim: Aim, roomier: Choice
) -> Choice:
    """Return the quickest mapping in more SRAM, if that fits and is the best at any prices."""
    for at in range(0 if roomier.is_by_price else len(each)):
        if each[at].job.layout.ways == roomier.ways:
            job = with_resident(each[at].job, resident)
            size = granules_of(machine, job, buffers_of(machine, job, roomier.tiling))
            if size <= aim.free_granules:
                return repriced(aim.prices, roomier, size)
    return nothing_fits()


def map_layer(
    machine: Machine,
    network: Network,
    searches: Searches,
    shape: int,
    resident: int,
    steps: int,
    aim: Aim,
) -> Choice:
    if not is_tiled(network.shapes[shape]):
        job = job_of(machine, network.shapes[shape], resident, 0, steps)
        if job.shape.kind == ATTENTION:
            return map_attention(machine, job, aim)
        return map_counted(machine, job, aim)
    best = nothing_fits()
    # How several arrays share out a tile decides its shape, and with that the traffic.
    each = _listed(machine, network, searches, shape, drawbacks_of(resident), steps)
    for at in range(len(each)):
        best = map_tiled(machine, with_resident(each[at].job, resident), aim, each[at], best)
    return best


def _listed(
    machine: Machine, network: Network, searches: Searches, shape: int, drawbacks: int, steps: int
) -> tuple[Options, ...]:
    at = searches.latest[shape]
    while at >= 0:
        listed = searches.listed[at]
        if listed.drawbacks == drawbacks and listed.steps == steps:
            return listed.sharings
        at = listed.earlier
    options = _sharings(machine, network.shapes[shape], drawbacks, steps)
    searches.listed.append(Listed(drawbacks, steps, options, searches.latest[shape]))
    searches.latest[shape] = len(searches.listed) - 1
    return options


def _sharings(machine: Machine, shape: Shape, drawbacks: int, steps: int) -> tuple[Options, ...]:
    options = [options_of(machine, job) for job in sharings(machine, shape, drawbacks, steps)]
    return tuple(options)


def _is_alike(machine: Machine, shape: Shape, resident: int, choice: Choice) -> bool:
    if resident & MEETING and not machine.one_bank:
        return False
    k, rows = choice.tiling.k, fold_depth(coding_of(machine, shape), machine.rows)
    is_whole = k.tiles == 1 and shape.a.gap == 0
    fills_folds = k.full.span % rows == 0 and k.last.span % rows == 0
    return not resident & A or shape.windows[0].kernel == 1 or is_whole or fills_folds
