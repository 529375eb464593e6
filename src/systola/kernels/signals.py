"""Ctrl-C around the compiler and compiled code."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from types import FrameType


@contextmanager
def interrupts(*, wait: bool) -> Iterator[None]:
    """Make Ctrl-C end in KeyboardInterrupt, at once or after a `wait` for the block.

    Compiled code crashes if that is raised while it builds its result, and the compiler swallows
    it or turns it into another error.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or current_thread() is not main_thread():
        yield
        return
    caught = []

    def note(number: int, frame: FrameType | None) -> None:
        caught.append(frame)
        if not wait and handler is signal.default_int_handler:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(signal.SIGINT, caught[0])
