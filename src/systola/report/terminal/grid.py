"""Aligned columns, a line a row. Rich's own tables take too long on a network's worth of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style

from systola.errors import printable
from systola.report.view.facts import Column

GAP = 2


@dataclass(frozen=True, slots=True)
class Grid:
    """A table that fits the terminal. A column without any text is left out."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    repeated: int = 0
    """If not 0, the columns that were left out follow below, after this many of the first."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        rows = [[printable(cell) for cell in row] for row in self.rows]
        widths = self.fit(rows, options.max_width)
        titles = [column.title for column in self.columns]
        yield from self.lines([titles], widths, [console.get_style("bold")] * len(titles))
        styles = [console.get_style(column.style) for column in self.columns]
        yield from self.lines(rows, widths, styles)
        rest = [at for at in range(len(titles)) if at not in widths and any(x[at] for x in rows)]
        if self.repeated and rest:
            kept = [*range(self.repeated), *rest]
            columns = [self.columns[at] for at in kept]
            columns[self.repeated] = replace(columns[self.repeated], spare=0)
            below = Grid(columns, [[row[at] for at in kept] for row in self.rows], self.repeated)
            yield from below.__rich_console__(console, options)

    def fit(self, rows: Sequence[Sequence[str]], page: int) -> dict[int, int]:
        """Return the width of each column that is shown, by its index."""
        widths, least = {}, {}
        for index, column in enumerate(self.columns):
            if longest := max((cell_len(row[index]) for row in rows), default=0):
                widths[index] = max(longest, len(column.title))
                least[index] = min(widths[index], column.shrinks_to or widths[index])
        for index in sorted(widths, key=lambda index: -self.columns[index].spare):
            if self.columns[index].spare and span(least) > page:
                del widths[index], least[index]
        # Growing from the least widths takes at most a page of turns, however long a name is.
        while span(least) < page and (short := [i for i in least if least[i] < widths[i]]):
            least[min(short, key=least.__getitem__)] += 1
        return least

    def lines(
        self, rows: Sequence[Sequence[str]], widths: dict[int, int], styles: Sequence[Style]
    ) -> Iterator[Segment]:
        for row in rows:
            indent = 0
            for index, width in widths.items():
                text = shorten(row[index], width)
                slack = width - cell_len(text)
                before = slack if self.columns[index].right else 0
                if text:
                    yield Segment(" " * (indent + before) + text, styles[index])
                    indent = slack - before + GAP
                else:
                    indent += width + GAP
            yield Segment.line()


def span(widths: dict[int, int]) -> int:
    return sum(widths.values()) + GAP * (len(widths) - 1)


def shorten(text: str, width: int) -> str:
    """Cut out the middle: exporters' names differ at their end, and others' at their start."""
    if cell_len(text) <= width:
        return text
    head = (width - 1) // 3
    tail = set_cell_size(text[::-1], width - 1 - head)[::-1]
    return f"{set_cell_size(text, head)}…{tail}"
