"""A mapping with its cost, and which of two is the better."""

from math import inf
from typing import NamedTuple

from systola.model.cost.energy import Events, is_within, no_events, priced, total_pj
from systola.model.cost.prices import Prices
from systola.model.cost.tiling import Tiling, in_steps, steps_of

LATENCY, ENERGY, EDP = range(3)
OBJECTIVES = {"latency": LATENCY, "energy": ENERGY, "edp": EDP}


class Choice(NamedTuple):
    cycles: int
    energy_pj: float
    granules: int
    tiling: Tiling
    ways: int
    """As `job_of` takes it."""
    events: Events
    is_by_price: bool
    """Whether another was as quick, and at other prices would spend less."""


def nothing_fits() -> Choice:
    return Choice(0, 0.0, 0, in_steps(1), 0, no_events(), False)


def repriced(prices: Prices, choice: Choice, granules: int) -> Choice:
    cycles, _, _, tiling, ways, events, is_by_price = choice
    energy_pj = total_pj(priced(prices, events, cycles))
    return Choice(cycles, energy_pj, granules, tiling, ways, events, is_by_price)


def fits(choice: Choice) -> bool:
    return choice.cycles > 0


def score(objective: int, cycles: float, energy_pj: float) -> float:
    if objective == LATENCY:
        return float(cycles)
    return energy_pj if objective == ENERGY else energy_pj * cycles


def rank(objective: int, cycles: int, energy_pj: float) -> tuple[float, int, float]:
    """Less is better. What does not fit has no cycles."""
    return score(objective, cycles, energy_pj) if cycles else inf, cycles, energy_pj


def order(objective: int, choice: Choice) -> tuple[float, int, float, int, int, int, int, int, int]:
    """Less is better."""
    tiling = choice.tiling
    return (
        score(objective, choice.cycles, choice.energy_pj),
        choice.cycles,
        choice.energy_pj,
        -steps_of(tiling),
        tiling.m.full.size,
        tiling.n.full.size,
        tiling.k.full.span * tiling.k.full.run,
        0 if tiling.m_outer else 1,
        -tiling.held,
    )


def better(objective: int, new: Choice, best: Choice) -> Choice:
    """Ties go to the other of time and energy, then to the smaller tile."""
    if not fits(best):
        return new
    if objective == LATENCY and new.cycles != best.cycles:
        return new if new.cycles < best.cycles else best
    winner, loser = (new, best) if order(objective, new) < order(objective, best) else (best, new)
    cycles, energy_pj, granules, tiling, ways, events, _ = winner
    is_by_price = best.is_by_price or not is_within(events, loser.events)
    return Choice(cycles, energy_pj, granules, tiling, ways, events, is_by_price)
