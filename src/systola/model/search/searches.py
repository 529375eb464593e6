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
from systola.model.search.choice import LATENCY, Choice, fits, nothing_fits
from systola.model.search.mapper import Aim, choice_of, map_plain, map_tiled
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

Question = tuple[int, int, int, int]
"""The objective, the resident operands and the steps of a stripe; then 0, or the steps of a
shorter piece that has the tiles of a whole one."""


class Answer(NamedTuple):
    """The best mapping of a shape in so many granules, and so in any fewer that hold it."""

    question: Question
    room: int
    choice: Choice
    earlier: int
    """The one before it of the same shape."""


class Listed(NamedTuple):
    drawbacks: int
    steps: int
    sharings: tuple[Options, ...]
    earlier: int


class Searches(NamedTuple):
    answers: list[Answer]
    listed: list[Listed]
    latest: list[tuple[int, int]]
    """By shape, its last place in each of those two, or −1."""
    own_from: int
    roomier_from: int
    """The first answer of this design, and of those before it that differ only in more SRAM."""


def no_searches(machine: Machine, network: Network) -> Searches:
    # Compiled code tells the type of an empty list from what it would have held.
    answers = [Answer((0, 0, 0, 0), 0, nothing_fits(), 0) for _ in range(0)]
    listed = [Listed(0, 0, _sharings(machine, network.shapes[0], 0, 0), 0) for _ in range(0)]
    return Searches(answers, listed, [(-1, -1)] * len(network.shapes), 0, 0)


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


def recalled(searches: Searches, shape: int, question: Question, room: int) -> int:
    """Return the place of this design's answer, or −1."""
    at = searches.latest[shape][0]
    while at >= searches.own_from:
        answer = searches.answers[at]
        if answer.question == question and answer.choice.granules <= room <= answer.room:
            return at
        at = answer.earlier
    return -1


def remember(searches: Searches, shape: int, question: Question, room: int, choice: Choice) -> None:
    earlier, listed = searches.latest[shape]
    searches.latest[shape] = len(searches.answers), listed
    searches.answers.append(Answer(question, room, choice, earlier))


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
    easier = resident & ~MEETING | UNHINDERED
    choice = _answer(machine, network, aim, searches, shape, easier, steps)
    if choice.granules <= free_granules and (
        resident & UNHINDERED or _is_alike(machine, network.shapes[shape], resident, choice)
    ):
        return choice
    within = Aim(aim.prices, aim.objective, free_granules)
    return _answer(machine, network, within, searches, shape, resident, steps)


def _answer(
    machine: Machine,
    network: Network,
    aim: Aim,
    searches: Searches,
    shape: int,
    resident: int,
    steps: int,
) -> Choice:
    question = aim.objective, resident, steps, 0
    at = recalled(searches, shape, question, aim.free_granules)
    if at >= 0:
        return searches.answers[at].choice
    choice = map_layer(machine, network, searches, shape, resident, steps, aim)
    remember(searches, shape, question, aim.free_granules, choice)
    return choice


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
        return (
            map_attention(machine, job, aim)
            if job.shape.kind == ATTENTION
            else map_plain(machine, job, aim)
        )
    ways = _listed(machine, network, searches, shape, drawbacks_of(resident), steps)
    best = nothing_fits()
    at = _roomier(searches, shape, (aim.objective, resident, steps, 0), aim.free_granules)
    if at >= 0:
        choice = searches.answers[at].choice
        if not fits(choice):
            return choice
        for index in range(len(ways)):
            if ways[index].job.layout.ways == choice.ways:
                job = with_resident(ways[index].job, resident)
                size = granules_of(machine, job, buffers_of(machine, job, choice.tiling))
                if size <= aim.free_granules:
                    return choice_of(machine, job, aim, choice.tiling, choice.cycles, size)
    # How several arrays share out a tile decides its shape, and with that the traffic.
    for index in range(len(ways)):
        best = map_tiled(machine, with_resident(ways[index].job, resident), aim, ways[index], best)
    return best


def _roomier(searches: Searches, shape: int, question: Question, room: int) -> int:
    """Return the place of the latest answer that was the only quickest in more SRAM, or −1."""
    at = searches.latest[shape][0]
    while at >= searches.roomier_from and question[0] == LATENCY:
        answer = searches.answers[at]
        if answer.question == question and answer.choice.granules <= room <= answer.room:
            return -1 if answer.choice.is_by_price else at
        at = answer.earlier
    return -1


def _listed(
    machine: Machine, network: Network, searches: Searches, shape: int, drawbacks: int, steps: int
) -> tuple[Options, ...]:
    answered, latest = searches.latest[shape]
    at = latest
    while at >= 0:
        listed = searches.listed[at]
        if listed.drawbacks == drawbacks and listed.steps == steps:
            return listed.sharings
        at = listed.earlier
    options = _sharings(machine, network.shapes[shape], drawbacks, steps)
    searches.latest[shape] = answered, len(searches.listed)
    searches.listed.append(Listed(drawbacks, steps, options, latest))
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
