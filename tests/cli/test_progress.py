import io
import time

import pytest

from systola.cli.progress import progress_bar

ERASE_LINE, SHOW_CURSOR = "\x1b[2K", "\x1b[?25h"


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, words):
        """Stay busy, as a compiler does, until another thread has drawn `words`."""
        deadline = time.monotonic() + 20
        while words not in self.getvalue():
            assert time.monotonic() < deadline


@pytest.fixture
def attach(monkeypatch):
    for variable in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")

    def as_stderr(stream):
        monkeypatch.setattr("sys.stderr", stream)
        return stream

    return as_stderr


def test_the_bar_moves_while_the_caller_is_busy_and_is_gone_afterwards(attach):
    terminal = attach(Terminal())
    with progress_bar("starting", delay_s=0.01) as progress:
        terminal.wait_for("starting")
        progress("[/b]{0}\x07", 0.25)
        progress("[/b]{0}\x07", 0.5)
        terminal.wait_for("50%")
    drawn = terminal.getvalue()
    assert all(words in drawn for words in ("[/b]{0}\\x07", "0:00:0", "left", SHOW_CURSOR))
    assert drawn.endswith(ERASE_LINE)


def test_an_interruption_restores_the_terminal(attach):
    terminal = attach(Terminal())

    def interrupted():
        with progress_bar("starting", delay_s=0):
            terminal.wait_for("starting")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert SHOW_CURSOR in terminal.getvalue()
    assert terminal.getvalue().endswith(ERASE_LINE)


def test_quick_work_draws_nothing(attach):
    terminal = attach(Terminal())
    with progress_bar("starting", delay_s=60) as progress:
        progress("layer", 1)
    assert terminal.getvalue() == ""


@pytest.mark.parametrize(("stream", "term"), [(io.StringIO, "xterm"), (Terminal, "dumb")])
def test_a_pipe_or_a_dumb_terminal_gets_no_bar(attach, monkeypatch, stream, term):
    stderr = attach(stream())
    monkeypatch.setenv("TERM", term)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with progress_bar("starting", delay_s=0) as progress:
        assert progress is None
    assert stderr.getvalue() == ""
