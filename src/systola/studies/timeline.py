"""A run as slices of time on tracks: one for the layers, and one for each engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

from systola.compiler.layout import Layout
from systola.compiler.turns import Turn, turns_of
from systola.errors import CheckFailedError
from systola.model.cost.job import weight_bytes
from systola.model.cost.schedule import load_cycles
from systola.model.cost.shape import PRODUCT
from systola.model.cost.timing import BARRIER_CYCLES
from systola.model.estimate import check_report
from systola.model.planning import plan_of
from systola.model.results import LayerResult, Report
from systola.model.search.plan import MappedLayer
from systola.program.format import ARRAY
from systola.program.image import SET_UP
from systola.simulation.subset import SUBSET_NOTE
from systola.studies.slots import slots_of
from systola.workload.layers import Workload

Track = Literal["layers", "DMA", "array", "vector unit", "drain"]

MAX_SLOTS = 25_000
"""Of a whole run. A slot has at most four slices."""


@dataclass(frozen=True, slots=True)
class Slice:
    track: Track
    name: str
    start_cycle: int
    cycles: int
    layer: LayerResult | None = None
    """Given for the slice that spans a layer."""


def timeline(workload: Workload, report: Report, max_slots: int = MAX_SLOTS) -> Iterator[Slice]:
    """Yield the slices of each layer in turn. Two on one track are apart, or one holds the other.

    The engines appear only at the levels that run the workload's own schedule.
    """
    check_report(workload, report)
    if report.level in ("analytical", "cycle") or (report.level == "rtl" and _is_whole(report)):
        yield from _turn_slices(
            Layout(plan_of(report.npu, report.source, report.objective)), report, max_slots
        )
        return
    now = 0
    for layer in report.layers:
        for name, cycles, whose in (
            ("dispatch", layer.dispatch_cycles, None),
            ("software", layer.causes.software_cycles, None),
            (layer.name, layer.chip_cycles, layer),
        ):
            if cycles:
                yield Slice("layers", name, now, cycles, whose)
            now += cycles


def _turn_slices(layout: Layout, report: Report, max_slots: int) -> Iterator[Slice]:
    plan, machine, now = layout.plan, layout.machine, report.totals.dispatch_cycles
    if now:
        yield Slice("layers", "dispatch", 0, now)
    turns = list(islice((x for x in turns_of(plan) if x.layer != SET_UP), max_slots))
    share = _fair_share(
        [len(plan.mapped[x.work][1].parts) or layout.slots_of(x) for x in turns], max_slots
    )
    software = {index: x.causes.software_cycles for index, x in enumerate(report.layers)}
    for turn in turns:
        if waited := software.pop(turn.layer, 0):
            yield Slice("layers", "software", now, waited)
        now += waited
        layer, mapped = report.layers[turn.layer], plan.mapped[turn.work][1]
        boot = load_cycles(machine, 0) * (turn is turns[0])
        cycles = (
            turn.choice.cycles
            if turn.choice
            else load_cycles(machine, weight_bytes(machine, mapped.job))
        )
        yield Slice("layers", layer.name, now, boot + cycles, layer)
        if boot:
            yield Slice("DMA", "first instruction", now, boot - BARRIER_CYCLES)
        if mapped.parts:
            yield from _block_slices(mapped, now + boot)
        else:
            yield from _slot_slices(layout, turn, now + boot, now + boot + cycles, share)
        now += boot + cycles
    if len(turns) == max_slots and now < report.totals.cycles:
        yield Slice("layers", "not drawn: the remaining pieces", now, report.totals.cycles - now)
    elif now != report.totals.cycles:
        raise CheckFailedError(
            f"{report.workload}: the run took {report.totals.cycles:,} cycles, but its schedule "
            f"takes {now:,}"
        )


def _is_whole(report: Report) -> bool:
    """Tell whether the circuit ran the workload as it is, and on one clock."""
    return SUBSET_NOTE not in report.notes and report.npu.dram.clock_mhz is None


def _block_slices(layer: MappedLayer, start: int) -> Iterator[Slice]:
    """Attention's parts alternate block by block. Each gets one slice, for all of its time."""
    for job, choice, times in layer.runs:
        track: Track = "array" if job.shape.kind == PRODUCT else "vector unit"
        yield Slice(track, f"{times:,} blocks, summed", start, times * choice.cycles)
        start += times * choice.cycles


def _fair_share(counts: Sequence[int], total: int) -> int:
    """Return the most that any one may have, when what the small leave goes to the large."""
    for served, count in enumerate(sorted(counts)):
        share = total // (len(counts) - served)
        if count > share:
            return share
        total -= count
    return max(counts, default=0)


def _slot_slices(
    layout: Layout, turn: Turn, start: int, end: int, max_slots: int
) -> Iterator[Slice]:
    blocks = (slots_of(layout.machine, block[:max_slots]) for block in layout.instructions(turn))
    for slot in islice(chain.from_iterable(blocks), max_slots):
        track: Track = "array" if slot.engine == ARRAY else "vector unit"
        slices = (
            Slice("DMA", "store", start, slot.store),
            Slice("DMA", "load", start + slot.store, slot.load),
            Slice("drain", "drain", start, slot.drain),
            Slice(track, "compute", start + slot.drain * slot.shared, slot.compute),
        )
        yield from (piece for piece in slices if piece.cycles)
        start += slot.cycles
    if (left := layout.slots_of(turn) - max_slots) > 0:
        name = f"not drawn: {left:,} of {layout.slots_of(turn):,} slots"
        yield Slice("layers", name, start, end - start)
