"""What `systola rtl synth` prints."""

from dataclasses import astuple

from rich.console import Group

from systola.report.terminal.grid import Grid
from systola.report.terminal.parts import facts, notes, page
from systola.report.text import figure, percent, size
from systola.report.view.facts import ALARM, PLAIN, Column, Fact, fact, headed
from systola.rtl.synth.fmax import DEVICE, Timing
from systola.rtl.synth.fpga import KV260, Resources, beyond_kv260
from systola.studies.synthesis import Synthesis

TITLES = {
    "luts": "LUTs",
    "flip_flops": "Flip-flops",
    "dsps": "DSPs",
    "block_rams": "Block RAMs",
    "urams": "URAMs",
}
RESOURCE_COLUMNS = headed("UltraScale+", *TITLES.values())
PATH_COLUMNS = (Column("Critical path", shrinks_to=40), Column("Arrives, ns", right=True))
AREA_COLUMNS = headed("Standard cells", "Cells, mm²", "Memories", "Model, mm²")


def synthesis_page(result: Synthesis) -> Group:
    used = result.total_resources
    rows = [_resource_row(part, counts) for part, counts in result.resources.items()]
    shares = (
        percent(a / b) if a else "" for a, b in zip(astuple(used), astuple(KV260), strict=True)
    )
    rows = [*(rows if len(rows) > 1 else []), _resource_row("Total", used), ("Of a KV260", *shares)]
    summary = [_fit_fact(used)]
    if result.timing:
        summary.extend(_timing_facts(result.timing))
    node, model_mm2 = result.config.technology.node, result.model_mm2
    if model_mm2 and not result.areas:
        summary.append(
            fact(
                "Model", f"{figure(model_mm2)} mm²", f"at {node}", "compare it with --liberty FILE"
            )
        )
    caveat = (
        f"The model is of placed area at {node}, memories included. The cells are unplaced and of "
        "the library's node, which a Liberty file does not state: unless that is "
        f"{node} too, compare only proportions."
    )
    return page(
        facts([fact("Design", result.config.name, result.block.top)]),
        Grid(RESOURCE_COLUMNS, rows),
        _area_grid(result) if result.areas else None,
        _path_grid(result.timing) if result.timing else None,
        facts(summary),
        notes([caveat] if result.areas and model_mm2 else []),
    )


def _resource_row(label: str, counts: Resources) -> tuple[str, ...]:
    return label, *(f"{count:,.12g}" for count in astuple(counts))


def _fit_fact(used: Resources) -> Fact:
    if excess := [
        f"{TITLES[name]}: {getattr(used, name):,.12g} of {getattr(KV260, name):,}"
        for name in beyond_kv260(used)
    ]:
        return fact("KV260", "does not fit", *excess, style=ALARM)
    return fact("KV260", "fits", "by count, before place and route", style="bold green")


def _timing_facts(timing: Timing) -> list[Fact]:
    path = timing.critical_path
    return [
        fact(
            "Fmax",
            f"{timing.fmax_mhz:.0f} MHz",
            f"routed on an ECP5 {DEVICE}",
            f"{path.logic_ns:.2f} ns of logic and {path.routing_ns:.2f} of routing",
        ),
        fact("Tools", " and ".join(timing.tools), style=PLAIN),
    ]


def _path_grid(timing: Timing) -> Grid:
    signals = timing.critical_path.signals
    return Grid(PATH_COLUMNS, [(each.signal, f"{each.arrival_ns:.2f}") for each in signals])


def _area_grid(result: Synthesis) -> Grid:
    parts = result.part_areas
    shown = {**(parts if len(parts) > 1 else {}), "Total": result.total_area}
    rows = [
        (
            label,
            figure(round(cells.cells_mm2, 9)),
            size(cells.memory_bits / 8) if cells.memory_bits else "",
            figure(model_mm2) if model_mm2 else "",
        )
        for label, (cells, model_mm2) in shown.items()
    ]
    return Grid(AREA_COLUMNS, rows)
