"""A progress bar on stderr, for work that may take a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

from systola.report.text import printable

DELAY_S = 0.5
LABEL_CELLS = 32


@contextmanager
def progress_bar(
    label: str, delay_s: float = DELAY_S
) -> Iterator[Callable[[str, float], None] | None]:
    """Yield a function to call with what is going on and the fraction done; None off a terminal.

    The bar appears after `delay_s` and is erased at the end. Other threads start and redraw it,
    so it moves while the caller is busy.
    """
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    console = Console(stderr=True)
    # Rich alone would also draw into a pipe when colour is forced.
    if not (sys.stderr.isatty() and console.is_interactive):
        yield None
        return
    label_column = Column(width=LABEL_CELLS, no_wrap=True, overflow="ellipsis")
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=label_column),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(printable(label), total=1)
    timer = Timer(delay_s, bar.start)
    timer.start()
    try:
        yield lambda doing, done: bar.update(task, description=printable(doing), completed=done)
    finally:
        timer.cancel()
        timer.join()
        bar.stop()
