"""The whole L2 on one clock, to the cycle: two ports, the bridge, and their order on one address.

Within a cycle port A acts first, then port B or the bridge in its place. So on one address B reads
what A writes, A reads the word from before B's write, and of two writes B's stays.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from systola.sim.memory.port import (
    Port,
    accepts_command,
    accepts_word,
    clock_port,
    new_port,
    offers_word,
    push_command,
)


@dataclass(frozen=True, slots=True)
class Command:
    write: bool
    base: int
    end: int


@dataclass(frozen=True, slots=True)
class PortInputs:
    command: Command | None = None
    word: int | None = None
    """On offer to be written."""
    takes_word: bool = True


@dataclass(frozen=True, slots=True)
class Bridge:
    """With no address the bridge only holds the port; with no word it reads."""

    address: int | None = None
    word: int | None = None


@dataclass(frozen=True, slots=True)
class Inputs:
    a: PortInputs = PortInputs()
    b: PortInputs = PortInputs()
    bridge: Bridge | None = None
    """None while the bridge is not active."""


@dataclass(frozen=True, slots=True)
class PortOutputs:
    accepts_command: bool
    busy: bool
    error: bool
    accepts_word: bool
    word: int | None
    """Read, and on offer."""
    is_last: bool


@dataclass(frozen=True, slots=True)
class Outputs:
    a: PortOutputs
    b: PortOutputs
    bridge_word: int | None


class Scratchpad:
    """Words are integers of any width, and start as zero."""

    def __init__(self, depth_words: int, latency_cycles: int) -> None:
        self._memory = np.zeros((depth_words, 1), object)
        self._latency_cycles = latency_cycles
        self._bridge_words: deque[int | None] = deque([None] * latency_cycles)
        self.reset()

    def reset(self) -> None:
        """Drop the ports' commands, words in flight and errors, and keep the stored words."""
        self._a = new_port(self._memory, self._latency_cycles)
        self._b = new_port(self._memory, self._latency_cycles)

    def step(self, inputs: Inputs) -> Outputs:
        """Return what shows during a cycle with these inputs, and advance to the next."""
        a = self._step_port(self._a, inputs.a, granted=True)
        b = self._step_port(self._b, inputs.b, granted=inputs.bridge is None)
        self._bridge_words.append(self._access(inputs.bridge))
        return Outputs(a, b, self._bridge_words.popleft())

    def _step_port(self, port: Port, inputs: PortInputs, *, granted: bool) -> PortOutputs:
        state, offers = port.state, offers_word(port)
        outputs = PortOutputs(
            accepts_command=accepts_command(port),
            busy=bool(state.active or state.queued),
            error=bool(state.error),
            accepts_word=accepts_word(port, granted),
            word=port.words[state.head, 0] if offers else None,
            is_last=offers and state.held == 1 and state.address == state.end,
        )
        moves = inputs.word is not None if state.write else inputs.takes_word
        clock_port(port, self._memory, granted, moves, np.array([inputs.word], object))
        if inputs.command and outputs.accepts_command:
            push_command(port, inputs.command.write, inputs.command.base, inputs.command.end)
        return outputs

    def _access(self, bridge: Bridge | None) -> int | None:
        if bridge is None or bridge.address is None:
            return None
        if bridge.word is None:
            return int(self._memory[bridge.address, 0])
        self._memory[bridge.address, 0] = bridge.word
        return None
