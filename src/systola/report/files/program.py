"""The files that `systola compile` writes."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from itertools import chain, islice

from systola.config.machine import machine_of
from systola.errors import printable
from systola.files import Content
from systola.program.format import FORMAT
from systola.program.image import SET_UP
from systola.program.listing import listing
from systola.program.rules import mark_of
from systola.report.files.documents import Document
from systola.rtl.emit.c_program import HEADER, c_name, program_header, program_source
from systola.simulation.bundle import Bundle, Placed


def program_files(bundle: Bundle) -> dict[str, Content]:
    image, report, tensors = bundle.program.image, bundle.report, (bundle.inputs, bundle.outputs)
    name = c_name(report.workload)
    return {
        "program.bin": image.tobytes(),
        "program.json": json.dumps(program_document(bundle), indent=2) + "\n",
        "program.txt": (f"{line}\n".encode() for line in _listing(bundle)),
        "program.c": program_source(report.npu, name, image, bundle.cycles, *tensors),
        HEADER: program_header(),
    }


def program_document(bundle: Bundle) -> Document:
    program, report = bundle.program, bundle.report
    slots: Counter[int] = Counter()
    for layer, count in program.turns:
        slots[layer] += count
    layers = [(layer, slots[index]) for index, layer in enumerate(report.layers)]
    return {
        "format": FORMAT,
        "systola": metadata.version("systola"),
        "workload": report.workload,
        "c_name": c_name(report.workload),
        "batch": report.batch,
        "npu": report.npu.resolved(),
        "mark": mark_of(machine_of(report.npu)),
        "image_bytes": len(program.image),
        "instructions": program.slots + 1,
        "instruction_pitch_bytes": program.instruction_pitch,
        "set_up": {"instructions": slots[SET_UP], "cycles": bundle.set_up_cycles},
        "cycles": report.totals.cycles,
        "dispatch_cycles": report.totals.dispatch_cycles,
        "software_cycles": report.totals.causes.software_cycles,
        "inputs": [*map(_tensor_document, bundle.inputs)],
        "outputs": [*map(_tensor_document, bundle.outputs)],
        "host": [asdict(entry) for entry in report.host],
        "overflow": bundle.overflow,
        "layers": [{"name": x.name, "instructions": n, "cycles": x.cycles} for x, n in layers],
        "notes": report.notes,
    }


def _tensor_document(tensor: Placed) -> Document:
    return tensor.coding._asdict() | tensor.region._asdict()


def _listing(bundle: Bundle) -> Iterator[str]:
    program, report = bundle.program, bundle.report
    yield f"# {printable(report.workload)} for {printable(report.npu.name)}, format {FORMAT}"
    yield "# A line's parts work at the same time. A transfer is runs x bytes @ DRAM address."
    lines = enumerate(chain.from_iterable(map(listing, program.instructions())))
    for index, slots in program.turns:
        layer = report.layers[index]
        yield "\n# set-up" if index == SET_UP else f"\n# {printable(layer.name)}: {layer.kind}"
        yield from (f"{number:6}  {line}" for number, line in islice(lines, slots))
    yield f"\n{program.slots:6}  halt"
