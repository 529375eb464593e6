"""A compiled program as a C file for the driver."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from systola.config import NPUConfig
from systola.config.machine import machine_of
from systola.dtypes import BITS
from systola.program.format import FORMAT
from systola.program.image import Memory, Region
from systola.program.rules import mark_of
from systola.rtl.emit.templates import ip_text, licensed
from systola.trained.network import TensorCoding

HEADER = "systola_program.h"
BYTES_A_LINE = 16
BLOCK_LINES = 2**10

Tensors = Sequence[tuple[TensorCoding, Region]]


def c_name(workload: str) -> str:
    return "_".join(["systola_program", *re.findall("[A-Za-z0-9]+", workload)])


def program_header() -> str:
    return licensed(HEADER, ip_text(f"driver/{HEADER}"))


def program_source(
    config: NPUConfig, name: str, image: Memory, cycles: int, inputs: Tensors, outputs: Tensors
) -> Iterator[bytes]:
    yield (
        "/* A network, compiled by systola. Its weights keep the licence of their model. */\n"
        f'#include "{HEADER}"\n\n'
        "/* Define this to give the program another name. */\n"
        f"#ifndef SYSTOLA_PROGRAM\n#define SYSTOLA_PROGRAM {name}\n#endif\n"
        "SYSTOLA_DECLARE_PROGRAM(SYSTOLA_PROGRAM);\n\n"
        f"{_tensors('inputs', inputs)}{_tensors('outputs', outputs)}"
        "static const uint8_t stored[] = {"
    ).encode()
    # The driver fills the rest with zeros, and most of the tensors' room is that.
    stored = image[: len(image) - int(np.argmax(image[::-1] != 0))]
    cells = np.array([f"{value:3}," for value in range(256)] + ["\n   "], "S4").view(np.uint32)
    whole = len(stored) - len(stored) % BYTES_A_LINE
    lines = stored[:whole].reshape(-1, BYTES_A_LINE)
    for start in range(0, len(lines), BLOCK_LINES):
        block = lines[start : start + BLOCK_LINES]
        text = np.full((len(block), 1 + BYTES_A_LINE), cells[-1])
        text[:, 1:] = cells.take(block)
        yield text.tobytes()
    yield cells[[-1, *stored[whole:].tolist()]].tobytes()
    members = {
        "format": FORMAT,
        "mark": f"{mark_of(machine_of(config)):#x}u",
        "cycles": f"{cycles}u",
        "image_bytes": f"{len(image)}u",
        "stored_bytes": "sizeof stored",
        "stored": "stored",
        "input_count": len(inputs),
        "output_count": len(outputs),
        "inputs": "inputs",
        "outputs": "outputs",
    }
    fields = "".join(f"    .{member} = {value},\n" for member, value in members.items())
    yield f"\n}};\n\nconst struct systola_program SYSTOLA_PROGRAM = {{\n{fields}}};\n".encode()


def _text(text: str) -> str:
    """Return a string literal. Octal keeps a name from being anything but text."""
    plain = (
        chr(x) if (chr(x).isalnum() and x < 128) or x in b" _./:;-" else f"\\{x:03o}"
        for x in text.encode()
    )
    return '"' + "".join(plain) + '"'


def _tensors(name: str, tensors: Tensors) -> str:
    rows = "".join(
        f"    {{{_text(coding.name)}, {region.address}u, {region.positions}u, {region.channels}u, "
        f"{BITS[region.dtype]}u, {region.pitch_bytes}u, {coding.scale:.9e}f, "
        f"{coding.zero_point}}},\n"
        for coding, region in tensors
    )
    return f"static const struct systola_tensor {name}[] = {{\n{rows}}};\n\n"
