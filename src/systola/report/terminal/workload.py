"""What was read from a workload, in the terminal. The totals come last, under the long list."""

from collections import Counter
from itertools import count

from rich.console import Group

from systola.report import text
from systola.report.files.documents import FP16_BYTES
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.view.facts import (
    PLAIN,
    Column,
    Fact,
    context,
    fact,
    host_facts,
    operators,
    shape,
    unmodelled_facts,
)
from systola.workload.layers import Layer, VectorLayer, WindowLayer, Workload, feeding_layers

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
    rows = [layer_row(*each) for each in zip(count(), workload.layers, workload.times)]
    kinds = Counter(layer.kind for layer in workload.layers).most_common()
    totals = [
        fact("Workload", workload.name, f"batch {workload.batch:,}"),
        fact("Layers", f"{len(rows):,}", ", ".join(f"{n:,} {kind}" for kind, n in kinds)),
        count_fact("MACs", workload.macs),
        count_fact("Parameters", workload.parameters),
        *language_facts(workload),
        *unmodelled_facts(workload.unmodelled),
        *host_facts(workload.host),
    ]
    if workload.free:
        totals.append(fact("Free", operators(workload.free), style=PLAIN))
    return parts.page(Grid(COLUMNS, rows), parts.facts(totals), parts.notes(workload.notes))


def language_facts(workload: Workload) -> list[Fact]:
    if not (language := workload.language):
        return []
    rows = []
    if language.active_parameters != workload.parameters:
        rows.append(count_fact("Active", language.active_parameters))
    if language.prefill_tokens:
        rows.append(fact("Prefill", text.plural(language.prefill_tokens, "token")))
    if language.decode_positions:
        reach = context(language.decode_positions, language.new_tokens)
        rows.append(fact("Decode", text.plural(language.new_tokens, "token"), reach))
    elements = language.kv_elements_per_token
    at_fp16 = f"{text.size(elements * FP16_BYTES)} in fp16"
    return [*rows, fact("KV cache", f"{elements:,} elements a token", at_fp16)]


def count_fact(label: str, count: int) -> Fact:
    return fact(label, text.count(count), f"{count:,}" if count >= 1000 else "")


def layer_row(index: int, layer: Layer, times: int) -> list[str]:
    if isinstance(layer, VectorLayer | WindowLayer):
        work = ["", "", text.count(times * layer.operations)]
    else:
        work = [
            shape(layer.m, layer.k, layer.n, layer.count),
            text.count(times * layer.macs),
            "",
        ]
    reads = ", ".join(str(source) for source in feeding_layers(layer))
    name = f"{layer.name} ×{times:,}" if times > 1 else layer.name
    return [str(index), name, "+".join((layer.kind, *layer.drained)), *work, reads or "input"]
