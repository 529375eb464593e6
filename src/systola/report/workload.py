"""What was read from a workload, in the terminal. The totals come last, under the long list."""

from collections import Counter

from rich.console import Group

from systola.report import parts, text
from systola.report.grid import Column, Grid
from systola.workload.layers import HOST, Layer, Product, Workload

COLUMNS = (
    Column("#", right=True, style="dim"),
    Column("Layer", shrinks_to=18),
    Column("Kind", shrinks_to=12),
    Column("M×K×N (count)"),
    Column("MACs", right=True),
    Column("Vector ops", right=True, spare=1),
    Column("Reads", style="dim", shrinks_to=9, spare=2),
)


def workload_page(workload: Workload) -> Group:
    rows = [layer_row(index, layer) for index, layer in enumerate(workload.layers)]
    kinds = Counter(layer.kind for layer in workload.layers).most_common()
    totals = [
        parts.fact("Workload", workload.name, f"batch {workload.batch:,}"),
        parts.fact("Layers", f"{len(rows):,}", ", ".join(f"{n:,} {kind}" for kind, n in kinds)),
        count_fact("MACs", workload.macs),
        count_fact("Parameters", workload.parameters),
        *parts.unmodelled_facts(workload.unmodelled),
    ]
    if workload.free:
        totals.append(parts.fact("Free", parts.operators(workload.free), style="none"))
    return parts.page(Grid(COLUMNS, rows), parts.facts(totals), parts.notes(workload.notes))


def count_fact(label: str, count: int) -> parts.Fact:
    return parts.fact(label, text.count(count), f"{count:,}" if count >= 1000 else "")


def layer_row(index: int, layer: Layer) -> list[str]:
    if isinstance(layer, Product):
        work = [parts.shape(layer.m, layer.k, layer.n, layer.count), text.count(layer.macs), ""]
    else:
        work = ["", "", text.count(layer.operations)]
    reads = ", ".join(str(source) for source in feeding_layers(layer))
    return [str(index), layer.name, "+".join((layer.kind, *layer.fused)), *work, reads or "input"]


def feeding_layers(layer: Layer) -> list[int]:
    return sorted({*layer.a.sources, *layer.b.sources} - {HOST})
