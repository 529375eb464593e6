"""What `systola compile` has written."""

from collections.abc import Iterable
from pathlib import Path

from rich.console import Group

from systola.report import text
from systola.report.terminal import parts
from systola.report.terminal.run import heading
from systola.report.view.facts import ALARM, Fact, fact, host_facts
from systola.simulation.bundle import Bundle, Placed


def program_page(bundle: Bundle, folder: Path, names: Iterable[str]) -> Group:
    program, report, totals = bundle.program, bundle.report, bundle.report.totals
    size = f"{text.size(len(program.image))} of {'DRAM' if report.npu.has_dram else 'SRAM'}"
    rows = [
        fact("Program", text.plural(program.slots + 1, "instruction"), size),
        fact("Latency", text.duration(totals.latency_s), text.plural(totals.cycles, "cycle")),
        *(_tensor_fact("Input", tensor) for tensor in bundle.inputs),
        *(_tensor_fact("Output", tensor) for tensor in bundle.outputs),
        *host_facts(report.host),
        fact("Wrote", str(folder), ", ".join(names)),
    ]
    if bundle.overflow:
        why = "a bias does not fit the accumulator"
        rows.append(fact("Overflow", "yes", why, style=ALARM))
    return parts.page(heading(report), parts.facts(rows), parts.notes(report.notes))


def _tensor_fact(label: str, tensor: Placed) -> Fact:
    region = tensor.region
    place = f"{region.positions}×{region.channels} {region.dtype} at {region.address:#x}"
    return fact(label, tensor.coding.name, place)
