"""The page of `systola explain`."""

from collections.abc import Iterator, Sequence

from rich.console import Group
from rich.text import Text

from systola.errors import printable
from systola.model.results import Mapping
from systola.report import text
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.terminal.shares import Breakdown, SideBySide
from systola.report.view.breakdowns import components
from systola.report.view.facts import PLAIN, Column, Fact, fact, headed, shape, unmodelled_facts
from systola.report.view.totals import traffic_fact
from systola.studies.explanation import Explanation, Rival
from systola.workload.layers import Attention, Axis, Layer, Product, VectorLayer

INDENT = "  "


def explanation_page(found: Explanation) -> Group:
    report, layer = found.report, found.layer
    where = f" of {report.workload} on {report.npu.name} · {layer.kind} · {report.level}"
    energies = components(layer.energy)
    causes = {str(bound): cycles for bound, cycles in layer.causes.by_bound().items()}
    return parts.page(
        Text.assemble((printable(layer.name), "bold"), printable(where)),
        parts.facts([*_dimensions(found.source), *_figures(found)]),
        _titled("Loops", Text("\n".join(_loop_lines(found)))),
        _buffers(found),
        SideBySide(
            (Breakdown("Time by bound", causes, "cyan"), Breakdown("Energy", energies, "yellow"))
        ),
        _titled(
            "First instructions · the parts of each run at once, for these cycles",
            _instructions(found),
        ),
        _titled("Other mappings", _rivals(found)) if found.rivals else None,
        parts.facts(rows) if (rows := unmodelled_facts(report.unmodelled)) else None,
        parts.notes(report.notes),
    )


def _titled(title: str, body: Text | Grid) -> Group:
    return Group(Text(title, style="bold"), body)


def _padding(axis: Axis) -> str:
    """Give both ends, unless the padding before the start would also do after the end."""
    spare = axis.inputs + axis.padding - (axis.kernel - 1) * axis.dilation - 1
    if not axis.stride or (spare + axis.padding) // axis.stride + 1 == axis.outputs:
        return str(axis.padding)
    return f"({axis.padding},{max(0, (axis.outputs - 1) * axis.stride - spare)})"


def _by(sizes: Sequence[object]) -> str:
    return "×".join(map(str, sizes))


def _dimensions(layer: Layer) -> Iterator[Fact]:
    if isinstance(layer, VectorLayer):
        yield fact("Work", f"{layer.operations:,} operations", f"{layer.results:,} results")
        return
    if isinstance(layer, Attention):
        heads = (
            f"{layer.count * layer.heads_per_kv:,} query heads on {layer.count:,} key-value heads"
        )
        sizes = f"keys of {layer.key_size} and values of {layer.value_size}"
        yield fact("Attention", f"{layer.queries:,} queries × {layer.keys:,} keys", heads, sizes)
        return
    if axes := layer.axes:
        before = _by([*(x.inputs for x in axes), layer.input_channels])
        after = _by([*(x.outputs for x in axes), layer.channels])
        padding = [_padding(x) for x in axes]
        window: dict[str, Sequence[object]] = {
            "kernel": [x.kernel for x in axes],
            "stride": [x.stride for x in axes],
            "padding": padding if set(padding) != {"0"} else [],
            "dilation": [x.dilation for x in axes] if any(x.dilation > 1 for x in axes) else [],
        }
        details = (f"{name} {_by(sizes)}" for name, sizes in window.items() if sizes)
        yield fact("Image", f"{before} → {after}", text.plural(layer.images, "image"), *details)
    if isinstance(layer, Product):
        sizes = f"M×K×N = {layer.m}×{layer.k}×{layer.n}"
        yield fact(
            "Product",
            sizes,
            f"{layer.count:,} groups" * (layer.count > 1),
            f"{text.count(layer.macs)} MACs",
        )
    if layer.drained:
        yield fact("Then", ", ".join(layer.drained), "in the drain", style=PLAIN)


def _figures(found: Explanation) -> Iterator[Fact]:
    layer, totals = found.layer, found.report.totals
    share = f"{text.percent(layer.cycles / totals.cycles)} of the run"
    yield fact(
        "Time",
        text.duration(layer.latency_s),
        f"{layer.cycles:,} cycles",
        share,
        f"bound by {layer.bound}",
    )
    yield fact("Energy", text.energy(layer.energy_pj))
    if layer.macs:
        units = "PEs" if _is_on_array(found) else "lanes"
        filled = f"tiles fill {text.percent(layer.pe_utilization)} of the {units}"
        yield fact("Utilisation", f"{text.percent(layer.peak_fraction)} of the peak", filled)
    yield traffic_fact(layer)
    if isinstance(mapping := layer.mapping, Mapping):
        yield fact(
            "Mapping",
            f"tile {_tile(mapping)}",
            f"order {mapping.order}",
            f"A {mapping.a}",
            f"B {mapping.b}",
            f"C {mapping.c}",
        )


def _is_on_array(found: Explanation) -> bool:
    return isinstance(mapping := found.layer.mapping, Mapping) and mapping.unit == "array"


def _tile(mapping: Mapping) -> str:
    return shape(mapping.tile_m, mapping.tile_k, mapping.tile_n, mapping.tile_count)


def _loop_lines(found: Explanation) -> Iterator[str]:
    for depth, loop in enumerate(found.loops, 1):
        yield f"{INDENT * depth}over {loop.dimension}: {loop.turns:,} × {loop.size:,}"
    inner = INDENT * (len(found.loops) + 1)
    if isinstance(found.source, Attention):
        yield f"{inner}the array multiplies by the keys and the values that the mask leaves"
    elif step := found.step:
        unit, rows = "vector unit", ""
        if _is_on_array(found):
            unit, rows = "array", f" on {step.rows} of its {found.report.npu.array.rows} rows"
        folds, vectors = text.plural(step.folds, "fold"), text.plural(step.vectors, "vector")
        yield f"{inner}the {unit} runs {folds}{rows}, and streams {vectors} through each"
        yield f"{inner.removesuffix(INDENT)}the finished results drain"
    else:
        yield f"{inner}the lanes work on them"


def _buffers(found: Explanation) -> Group:
    placement = found.layer.placement
    assert placement
    rows = [
        [x.holds, f"{x.tiles:,} × {text.size(x.tile_bytes)}", text.size(x.tiles * x.tile_bytes)]
        for x in found.buffers
    ]
    others = {
        "resident tensors and rings": placement.tensor_bytes,
        "resident weights": placement.weight_bytes,
        "the program's image": placement.image_bytes,
    }
    rows += [[name, "", text.size(size)] for name, size in others.items() if size]
    columns = headed("Holds", "Tiles", "Size")
    used = f"{text.size(placement.buffer_bytes)} of the {text.size(found.free_bytes)} that are free"
    return _titled(f"SRAM · with their banks, the buffers take {used}", Grid(columns, rows))


def _instructions(found: Explanation) -> Grid:
    columns = headed("DMA", "Compute", "Drain", "Slot", words=0)
    rows = [
        [
            *(
                f"{x:,}" * bool(x)
                for x in (op.dma_cycles, op.compute_cycles, op.drain_cycles, op.cycles)
            ),
            " | ".join(part.partition(" @")[0] for part in op.parts.split(" | ")),
        ]
        for op in found.instructions
    ]
    return Grid([*columns, Column("Parts · a transfer is runs x bytes", shrinks_to=30)], rows)


def _rivals(found: Explanation) -> Grid:
    columns = headed("Tile", "Order", "A", "B", "Cycles", "Energy", words=4)
    rows = []
    for rival in found.rivals:
        mapping, layer = rival.mapping, found.layer
        cells = ["{:,} positions × {:,}".format(*rival.tile), ""]
        if isinstance(mapping, Mapping):
            cells = [_tile(mapping), mapping.order]
        costs = f"{rival.more_cycles:+,}", f"{rival.more_energy_pj / layer.energy_pj:+.1%}"
        rows.append([*cells, mapping.a, mapping.b, *costs, _verdict(found, rival)])
    return Grid([*columns, Column("Why not", shrinks_to=20)], rows)


def _verdict(found: Explanation, rival: Rival) -> str:
    objective, layer = found.report.objective, found.layer
    if not rival.fits:
        return f"needs {text.size(rival.mapping.buffer_bytes)} of SRAM"
    slower, dearer = rival.more_cycles / layer.cycles, rival.more_energy_pj / layer.energy_pj
    worse = {"latency": slower, "energy": dearer, "edp": slower + dearer + slower * dearer}
    if worse[objective] < 0 or (max(slower, dearer) <= 0 and min(slower, dearer) < 0):
        is_forced = isinstance(found.source, Product | Attention) and found.source.forced
        return "better than the forced one" if is_forced else "worse on a full stripe"
    if dearer > 0 and (objective == "energy" or slower <= 0):
        return "more energy"
    return f"more time: {rival.cause}" if rival.cause else "a tie goes to the smaller tile"
