"""One layer's share of a plan."""

from typing import NamedTuple

from systola.config.machine import Machine
from systola.model.cost.ideal import ideal_cycles
from systola.model.cost.job import Job, job_of
from systola.model.cost.schedule import schedule_cycles
from systola.model.cost.shape import ATTENTION, Shape
from systola.model.cost.tiling import Tiling, is_same
from systola.model.search.attention import attention_ideal_cycles
from systola.model.search.choice import Choice, repriced
from systola.model.search.ladder import shortened
from systola.model.search.mapper import Aim, choice_of
from systola.model.search.network import Network
from systola.model.search.searches import Question, Searches, recalled, remember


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
    tiling = _piece_tiling(job, choice, steps)
    cycles = schedule_cycles(machine, job, tiling)
    return choice_of(machine, job, aim, tiling, cycles, choice.granules)


def _piece_tiling(job: Job, choice: Choice, steps: int) -> Tiling:
    g, m, k, n, m_outer, held = choice.tiling
    return Tiling(g, shortened(job, m, steps), k, n, m_outer, held)


def shorter_piece(
    machine: Machine, network: Network, aim: Aim, searches: Searches, work: Work, steps: int
) -> Choice:
    """Return the `piece_choice` of a work, which the searches may remember."""
    whole, choice = min(work.stripes.steps, work.stripes.total), work.choice
    question = Question(work.shape, aim.objective, work.resident, whole, steps)
    at = recalled(searches, question, choice.granules)
    known = searches.answers[at].choice if at >= 0 else choice
    if at >= searches.own_from:
        return known
    job = job_of_work(machine, network, work)
    if (
        at >= 0
        and known.ways == choice.ways
        and is_same(known.tiling, _piece_tiling(job, choice, steps))
    ):
        piece = repriced(aim.prices, known, choice.granules)
    else:
        piece = piece_choice(machine, job, aim, choice, steps)
    remember(searches, question, choice.granules, piece)
    return piece
