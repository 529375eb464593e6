"""The records that every view is made of, and the phrases that several share."""

from collections.abc import Sequence
from dataclasses import dataclass

from systola.errors import printable
from systola.report.text import plural
from systola.workload.layers import OpCount

PLAIN, WARNING, ALARM = "none", "bold yellow", "bold red"


@dataclass(frozen=True, slots=True)
class Fact:
    label: str
    headline: str
    details: tuple[str, ...] = ()
    style: str = "bold"
    """How the headline stands out. A page heeds only a warning or an alarm."""

    @property
    def warns(self) -> bool:
        return self.style in (WARNING, ALARM)

    @property
    def plain(self) -> str:
        return " · ".join((self.headline, *self.details))


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    right: bool = False
    """Whether it is aligned to the right, as numbers are."""
    style: str = "none"
    shrinks_to: int | None = None
    """The width that its text may be shortened to. Numbers are never shortened."""
    spare: int = 0
    """Columns that are still too wide are left out, the highest `spare` first; 0 always stays."""


def headed(*titles: str, words: int = 1) -> list[Column]:
    """The first `words` columns hold text, and the others figures."""
    return [Column(title, right=at >= words) for at, title in enumerate(titles)]


def fact(label: str, headline: str, *details: str, style: str = "bold") -> Fact:
    """Empty details are left out."""
    return Fact(label, printable(headline), tuple(printable(x) for x in details if x), style)


def operators(counts: Sequence[OpCount]) -> str:
    return ", ".join(f"{entry.count:,} × {entry.op}" for entry in counts)


def unmodelled_facts(counts: Sequence[OpCount]) -> list[Fact]:
    if not counts:
        return []
    return [fact("Unmodelled", operators(counts), "not in these figures", style=WARNING)]


def host_facts(counts: Sequence[OpCount]) -> list[Fact]:
    if not counts:
        return []
    return [fact("On the host", operators(counts), "not in these figures", style=PLAIN)]


def shape(m: int, k: int, n: int, count: int) -> str:
    """A vector layer has no shape."""
    if not m:
        return ""
    return f"{m}×{k}×{n}" + (f" ({count})" if count > 1 else "")


def context(first: int, tokens: int) -> str:
    """Say how many positions the new tokens attend to."""
    last = first + tokens - 1
    return f"at {f'{first:,} to ' * (tokens > 1)}{plural(last, 'position')}"
