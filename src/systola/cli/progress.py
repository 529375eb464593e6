"""Signs of life on a terminal's stderr: a spinner in any silence, a bar for work of known size."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from itertools import cycle
from threading import Event, RLock, Thread, Timer
from typing import Any, TextIO, cast

from systola.errors import printable

DELAY_S = 0.5
FRAME_S = 0.1
LABEL_CELLS = 32

_labels: list[str | None] = ["Working"]
"""The spinner shows the last, or nothing for None."""


class _Spinner:
    """Drawn by hand: to import Rich here would slow start-up, or race the command's own imports."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._lock = RLock()
        self._stopped = Event()
        self._drawn_cells = 0
        self._silent_since_s = time.monotonic()

    def spin(self) -> None:
        started_s, frames = time.monotonic(), cycle("|/-\\")
        while not self._stopped.wait(FRAME_S):
            with self._lock:
                now_s, label = time.monotonic(), _labels[-1]
                if self._stopped.is_set() or now_s - self._silent_since_s < DELAY_S:
                    continue
                self._draw(f"{next(frames)} {label} ({now_s - started_s:.0f} s)" if label else "")

    def give_way(self) -> None:
        with self._lock:
            self._silent_since_s = time.monotonic()
            self._draw("")

    def stop(self) -> None:
        self._stopped.set()
        self.give_way()

    def _draw(self, line: str) -> None:
        if line or self._drawn_cells:
            cells, self._drawn_cells = self._drawn_cells, len(line)
            self._terminal.write(f"\r{line:{cells}}\r")
            self._terminal.flush()


class _Watched:
    """A stream that gives notice before each write."""

    def __init__(self, stream: TextIO, notice: Callable[[], None]) -> None:
        self._stream, self._notice = stream, notice

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "writelines", "buffer"):
            self._notice()
        return getattr(self._stream, name)


@contextmanager
def spinner_in_silence() -> Iterator[None]:
    """Spin whenever stderr has been silent for a while, until stdout is first written to."""
    if not sys.stderr.isatty():
        yield
        return
    drawing = _Spinner(sys.stderr)
    Thread(target=drawing.spin, daemon=True).start()
    with (
        redirect_stdout(cast("TextIO", _Watched(sys.stdout, drawing.stop))),
        redirect_stderr(cast("TextIO", _Watched(sys.stderr, drawing.give_way))),
    ):
        try:
            yield
        finally:
            drawing.stop()


@contextmanager
def spinner(label: str | None) -> Iterator[None]:
    """Tell the spinner what is going on, or with None keep it hidden."""
    _labels.append(label)
    try:
        yield
    finally:
        _labels.pop()


@contextmanager
def progress_bar(
    label: str = "starting", delay_s: float = DELAY_S, *, wanted: bool = True
) -> Iterator[Callable[[str, float], None] | None]:
    """Yield a function to call with what is going on and the fraction done; None off a terminal.

    The bar appears after `delay_s` and is erased at the end. Other threads start and redraw it,
    so it moves while the caller is busy.
    """
    # Rich alone would also draw into a pipe when colour is forced.
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    console = Console(stderr=True)
    if not console.is_interactive:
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
        with spinner(None):
            yield lambda doing, done: bar.update(task, description=printable(doing), completed=done)
    finally:
        timer.cancel()
        timer.join()
        bar.stop()
