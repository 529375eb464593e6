"""A run's time, energy and area, by what they went to."""

from dataclasses import fields
from functools import cache

from systola.model.cost.area import Area
from systola.model.results import Energy, Report, Stalls
from systola.report.view.totals import PHASE_TITLES

ACRONYMS = ("mac", "sram", "dram")


def time_by_cause(report: Report) -> dict[str, dict[str, int]]:
    """Return the cycles of each bound, under a title: for the whole run, or else for each phase."""
    titled = {f"{PHASE_TITLES[phase]} by bound": each for phase, each in report.phases.items()}
    return {
        title: {str(bound): cycles for bound, cycles in totals.causes.by_bound().items()}
        for title, totals in (titled or {"Time by bound": report.totals}).items()
    }


def components(record: Energy | Area | Stalls) -> dict[str, float]:
    return {_name(field.name): getattr(record, field.name) for field in fields(record)}


@cache
def _name(field: str) -> str:
    """Name a part after its field, less the unit."""
    return " ".join(word.upper() if word in ACRONYMS else word for word in field.split("_")[:-1])
