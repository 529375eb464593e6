"""The pieces that the terminal's reports are put together from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from systola.errors import printable
from systola.report.view.facts import Fact


def page(*sections: RenderableType | None) -> Group:
    """Stack the sections that are there, a blank line apart."""
    spaced = [part for section in sections if section is not None for part in ("", section)]
    return Group(*spaced[1:])


@dataclass(frozen=True, slots=True)
class LabelledLines:
    """A line that is too long wraps under its own start."""

    rows: Sequence[tuple[str, Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        indent = max(len(label) for label, _ in self.rows) + 2
        for label, text in self.rows:
            for index, line in enumerate(text.wrap(console, max(options.max_width - indent, 1))):
                line.rstrip()
                yield Text.assemble(("" if index else label).ljust(indent), line)


def facts(rows: Iterable[Fact | tuple[str, Text]]) -> LabelledLines:
    return LabelledLines([_line(row) if isinstance(row, Fact) else row for row in rows])


def _line(row: Fact) -> tuple[str, Text]:
    return row.label, statement(row.headline, *row.details, style=row.style)


def statement(headline: str, *details: str, style: str = "bold") -> Text:
    detail = "".join(f" · {printable(text)}" for text in details if text)
    return Text.assemble((printable(headline), style), detail)


def notes(texts: Sequence[str]) -> LabelledLines | None:
    return facts(("Note", Text(printable(text))) for text in texts) if texts else None
