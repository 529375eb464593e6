"""A run's layers as rows, with a language model's prompt and decoding apart."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from systola.errors import printable
from systola.model.results import LayerResult, Phase, Report
from systola.report import text
from systola.report.view.facts import Column, shape
from systola.report.view.totals import PHASE_TITLES

SHOWN_ROWS = 10
DECODE_PREFIX = "decode."
"""Starts the names of the layers that follow a prompt."""


class Row(NamedTuple):
    cells: list[str]
    share: float


@dataclass(frozen=True, slots=True)
class Stretch:
    """The layers of one phase, or of a run that has no phases. Shares are of its own time."""

    phase: Phase | None
    layers: Sequence[LayerResult]
    cycles: int
    pes: int
    chips: int

    @property
    def columns(self) -> list[Column]:
        return [
            Column(PHASE_TITLES[self.phase] if self.phase else "Layer", shrinks_to=21),
            Column("Runs", right=True, style="dim"),
            Column("Kind", style="dim", shrinks_to=12, spare=4),
            Column("M×K×N (count)", spare=1),
            Column("Each", right=True, spare=6),
            Column("Time", right=True, spare=3),
            Column("Share", right=True),
            Column("Of peak", right=True, spare=2),
            Column("Bound"),
        ]

    def name_of(self, layer: LayerResult) -> str:
        return printable(layer.name.removeprefix(DECODE_PREFIX) if self.phase else layer.name)

    def every_row(self) -> list[Row]:
        return [self._row([layer]) for layer in self.layers]

    def main_rows(self, rest: str = "") -> list[Row]:
        """`rest` ends the name of the row that adds up all the other layers."""
        groups, others = layers_that_matter(self.layers)
        rows = [self._row(group) for group in groups]
        if others:
            times, share = self._times(others)
            rows.append(Row([f"{len(others):,} more{rest}", "", "", "", "", *times, ""], share))
        return rows

    def _row(self, group: Sequence[LayerResult]) -> Row:
        first, runs = group[0], sum(layer.repeats for layer in group)
        times, share = self._times(group)
        in_turn = sum(layer.repeats_in_turn for layer in group)
        cells = [
            self.name_of(first),
            f"{runs:,}" if runs > 1 else "",
            first.kind,
            shape(first.m, first.k, first.n, first.count),
            text.duration(sum(x.latency_s for x in group) / in_turn) if runs > 1 else "",
            *times,
            first.bound,
        ]
        return Row(cells, share)

    def _times(self, layers: Sequence[LayerResult]) -> Row:
        cycles = sum(layer.cycles for layer in layers)
        macs = sum(layer.executed_macs for layer in layers)
        share = cycles / self.cycles if cycles else 0
        cells = [
            text.duration(sum(layer.latency_s for layer in layers)),
            text.percent(share),
            text.percent(macs / (cycles * self.pes * self.chips)) if macs else "",
        ]
        return Row(cells, share)


def stretches(report: Report) -> list[Stretch]:
    layers, npu = report.layers, report.npu
    split = next((at for at, x in enumerate(layers) if x.name.startswith(DECODE_PREFIX)), 0)
    spans: dict[Phase | None, Sequence[LayerResult]] = {None: layers}
    if report.phases and split:
        spans = {"prefill": layers[:split], "decode": layers[split:]}
    return [
        Stretch(phase, own, sum(x.cycles for x in own), npu.pes, npu.system.chips)
        for phase, own in spans.items()
    ]


def layers_that_matter(
    layers: Sequence[LayerResult],
) -> tuple[list[list[LayerResult]], list[LayerResult]]:
    """Return the groups of like layers that take the most time, and all other layers.

    Without groups, the twelve copies of a transformer's block would fill the list.
    """
    alike = defaultdict(list)
    for layer in layers:
        alike[layer.likeness].append(layer)
    groups = sorted(alike.values(), key=lambda group: -sum(layer.cycles for layer in group))
    shown = len(groups) if len(groups) <= SHOWN_ROWS + 1 else SHOWN_ROWS
    return groups[:shown], [layer for group in groups[shown:] for layer in group]
