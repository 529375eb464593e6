"""What to change in a design, in words and rows."""

from collections.abc import Sequence
from typing import NamedTuple

from systola.model.results import Doubling, Phase
from systola.report.view.facts import headed
from systola.report.view.totals import PHASE_TITLES

LEAST_SPEEDUP = 1.01
"""A doubling that gains less is not called a help."""
CHANGE_COLUMNS = headed("Change", "Try", "Speed", "Energy", "Area", words=2)


class Verdict(NamedTuple):
    """One sentence, of which the headline is the start."""

    headline: str
    rest: str = ""
    helps: bool = False


def verdict(doublings: Sequence[Doubling], phase: Phase | None) -> Verdict:
    lead = f"{PHASE_TITLES[phase]}: " if phase else ""
    if not doublings:
        return Verdict(f"{lead}No doubling of this design could be evaluated.")
    best = doublings[0]
    if best.speedup < LEAST_SPEEDUP:
        return Verdict(f"{lead}No single doubling helps", ": none gains 1% in speed.")
    gain = "the throughput" if best.what == "batch" else "as fast"
    energy = f"{best.energy_ratio:.2f}× the energy{_basis(best)}"
    return Verdict(
        f"{lead}{best.action} helps most: {best.speedup:.2f}× {gain}",
        f", for {energy} and {best.area_ratio:.2f}× the area.",
        helps=True,
    )


def change_rows(doublings: Sequence[Doubling]) -> list[list[str]]:
    return [
        [
            x.action + ("," + _basis(x) if _basis(x) else ""),
            x.change,
            *(f"{ratio:.2f}×" for ratio in (x.speedup, x.energy_ratio, x.area_ratio)),
        ]
        for x in doublings
    ]


def _basis(doubling: Doubling) -> str:
    return " for each input" if doubling.what == "batch" else ""
