"""One port of the scratchpad, to the cycle: a command queue, a state machine and a read pipeline.

A command moves words base to end − 1 in order, one a cycle. In each cycle, ask the port what it
shows, then call `clock_port`, and then `push_command` if it showed room for one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from systola.program.elements import Matrix

QUEUE_DEPTH = 4


@dataclass(slots=True)
class PortState:
    cycle: int = 0
    queued: int = 0
    oldest: int = 0
    active: int = 0
    write: int = 0
    address: int = 0
    end: int = 0
    held: int = 0
    """Words read and not yet delivered, whether still in the RAM's pipeline or waiting."""
    head: int = 0
    error: int = 0


class Port(NamedTuple):
    state: PortState
    commands: Matrix
    words: Matrix
    """A place for each word in flight, and one more: enough for a word a cycle and no loss."""
    arrivals: Matrix


def new_port(memory: Matrix, latency_cycles: int) -> Port:
    """Return an idle port of `memory`, which has a row for each word."""
    return Port(
        PortState(),
        np.zeros((QUEUE_DEPTH, 3), np.int64),
        np.zeros((latency_cycles + 1, memory.shape[1]), memory.dtype),
        np.zeros(latency_cycles + 1, np.int64),
    )


def accepts_command(port: Port) -> bool:
    return port.state.queued < QUEUE_DEPTH


def accepts_word(port: Port, granted: bool) -> bool:
    state = port.state
    return granted and state.active != 0 and state.write != 0


def offers_word(port: Port) -> bool:
    """Tell whether `port.words[state.head]` is on offer."""
    state = port.state
    return state.held > 0 and bool(port.arrivals[state.head] <= state.cycle)


def push_command(port: Port, write: bool, base: int, end: int) -> None:
    state = port.state
    place = (state.oldest + state.queued) % QUEUE_DEPTH
    port.commands[place] = write, base, end
    state.queued += 1


def clock_port(port: Port, memory: Matrix, granted: bool, moves: bool, word: Matrix) -> None:
    """Advance a cycle. `moves` says that `word` is offered, or that a word on offer is taken.

    Without the grant the port leaves the RAM alone, but words already read still come out.
    """
    state, places = port.state, len(port.words)
    if not state.active:
        if state.queued:
            _take_command(port, len(memory))
    elif state.write:
        if granted and moves:
            memory[state.address] = word
            state.address += 1
            state.active = state.address < state.end
    else:
        delivers = moves and offers_word(port)
        if granted and state.address < state.end and state.held < places:
            place = (state.head + state.held) % places
            port.words[place] = memory[state.address]
            port.arrivals[place] = state.cycle + places - 1
            state.address += 1
            state.held += 1
        if delivers:
            state.head = (state.head + 1) % places
            state.held -= 1
            state.active = state.held > 0 or state.address < state.end
    state.cycle += 1


def _take_command(port: Port, depth_words: int) -> None:
    state = port.state
    state.write, state.address, state.end = port.commands[state.oldest].tolist()
    state.oldest = (state.oldest + 1) % QUEUE_DEPTH
    state.queued -= 1
    if state.end < state.address or state.end > depth_words:
        state.error = 1
    else:
        state.active = state.end > state.address
