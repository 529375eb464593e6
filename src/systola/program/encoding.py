"""Instructions to bytes and back, many at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from systola.errors import SystolaError
from systola.program.format import FIELDS, INSTRUCTION_BYTES

Instructions = NDArray[Any]
"""A record for each, with the fields of `Instruction`."""

RECORD = np.dtype([(field.name, np.int64) for field in FIELDS])
_LEAST = np.array([-(1 << x.width - 1) if x.signed else 0 for x in FIELDS])
_MOST = np.array([(1 << x.width - x.signed) - 1 for x in FIELDS])
_WORDS = INSTRUCTION_BYTES // 8


def blank(count: int) -> Instructions:
    return np.zeros(count, RECORD)


def encode(instructions: Instructions) -> NDArray[np.uint8]:
    """Return a row of bytes for each. Fields start at the lowest bit, in their order."""
    table = instructions.view(np.int64).reshape(len(instructions), len(FIELDS))
    if (outside := np.flatnonzero(((table < _LEAST) | (table > _MOST)).any(axis=0))).size:
        field = FIELDS[outside[0]]
        raise SystolaError(
            f"a tile is too large for the {field.width} bits of an instruction's {field.name}; "
            "use less SRAM or accumulator memory, or the analytical level"
        )
    words = np.zeros((_WORDS + 1, len(table)), np.uint64)
    for field, column in zip(FIELDS, table.T.view(np.uint64), strict=True):
        word, shift = divmod(field.start, 64)
        value = column & np.uint64((1 << field.width) - 1)
        words[word] |= value << np.uint64(shift)
        if shift + field.width > 64:
            words[word + 1] |= value >> np.uint64(64 - shift)
    return words[:_WORDS].T.astype("<u8", order="C").view(np.uint8)


def decode(rows: NDArray[np.uint8]) -> Instructions:
    words = np.ascontiguousarray(rows[:, :INSTRUCTION_BYTES]).view("<u8").T
    instructions = blank(len(rows))
    for field in FIELDS:
        word, shift = divmod(field.start, 64)
        value = words[word] >> np.uint64(shift)
        if shift + field.width > 64:
            value |= words[word + 1] << np.uint64(64 - shift)
        spare = 64 - field.width
        top = value << np.uint64(spare)
        instructions[field.name] = top.view(np.int64) >> spare if field.signed else top >> spare
    return instructions
