"""The comparison of dataflows in words, tables and JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from rich.console import Group, RenderableType

from systola.errors import printable
from systola.model.results import Totals
from systola.report import text
from systola.report.files.documents import Document
from systola.report.terminal import parts
from systola.report.terminal import row_stationary as rs
from systola.report.terminal.grid import Column, Grid
from systola.report.terminal.run import components
from systola.report.view.design import STATIONARY
from systola.sim.array.row_mapping import Accesses
from systola.studies.dataflows import CLASSES, OPERANDS, Comparison
from systola.workload.layers import Computed

NAMES = STATIONARY | {"rs": "row-stationary"}
ACCESS_COLUMNS = ("Dataflow", "Weight reads", "Input reads", "Sum reads", "Sum writes", "In all")
LISTED_LAYERS = 10
LOOPS = "In C[i,j] += A[i,k]·B[k,j], the innermost loop decides what stays in a PE."
LOOP_COLUMNS = ("Dataflow", "Loop orders", "Innermost", "Stays", "Moves right", "Moves down")
FIGURE_COLUMNS = ("Figure", "Operand", *CLASSES)
ROLES = {"A": "A, the input", "B": "B, the weight", "C": "C, the output"}
TRAFFIC_LABELS = {
    "edge_reads": "Reads at the array's edge",
    "edge_writes": "Writes at the array's edge",
    "hops": "Hops between PEs",
    "sram_bytes": "SRAM bytes",
    "dram_bytes": "DRAM bytes",
}


def dataflows_page(comparison: Comparison) -> Group:
    return parts.page(
        parts.statement(*heading(comparison)),
        *(
            Group(title, _grid(ACCESS_COLUMNS, access_rows(accesses), 1))
            for title, accesses in access_tables(comparison).items()
        ),
        _row_stationary(comparison),
        LOOPS,
        _grid(LOOP_COLUMNS, loop_rows(), len(LOOP_COLUMNS)),
        _grid(FIGURE_COLUMNS, figure_rows(comparison), 2),
        parts.facts(verdicts(comparison)),
        parts.notes(notes(comparison)),
    )


def _grid(titles: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> Grid:
    return Grid([Column(x, right=at >= text_columns) for at, x in enumerate(titles)], rows)


def _row_stationary(comparison: Comparison) -> RenderableType | None:
    if not comparison.row_stationary:
        return None
    layers = comparison.row_stationary.layers
    name, *figures = rs.LAYER_COLUMNS
    columns = [Column(name, shrinks_to=12), *(Column(title, right=True) for title in figures)]
    rest = [f"{more:,} more (--json or --html)"] if (more := len(layers[LISTED_LAYERS:])) else []
    return Group(rs.MAPPING, Grid(columns, rs.layer_rows(layers[:LISTED_LAYERS])), *rest)


def access_tables(comparison: Comparison) -> dict[str, Mapping[str, Accesses]]:
    """Row-stationary takes only convolutions, so it is set beside the others on those alone."""
    title = "Elements that cross the array's edge"
    every = {name: flow.accesses for name, flow in comparison.flows.items()}
    rows = comparison.row_stationary
    if not rows or not rows.compared:
        return {title: every}
    if every.items() <= rows.accesses.items():
        return {title: rows.accesses}
    alone = f"The same for {text.plural(rows.compared, 'convolution')} alone"
    return {title: every, alone: rows.accesses}


def access_rows(accesses: Mapping[str, Accesses]) -> list[list[str]]:
    return [
        [f"{NAMES[name]} ({name})", *(f"{count:,}" for count in (*counts, sum(counts)))]
        for name, counts in accesses.items()
    ]


def heading(comparison: Comparison) -> tuple[str, str]:
    config, array = comparison.config, comparison.config.array
    arrays = f"{config.arrays} arrays of " if config.arrays > 1 else ""
    title = printable(f"Dataflows of {comparison.workload.name} on {config.name}")
    return title, f"{arrays}{array.rows}×{array.cols} {array.dtype} at {config.clock_ghz:g} GHz"


def loop_rows() -> list[list[str]]:
    return [
        [name, ", ".join(x.orders), x.orders[0][-1], ROLES[x.stays], x.moves_right, x.moves_down]
        for name, x in CLASSES.items()
    ]


def figure_rows(comparison: Comparison) -> list[list[str]]:
    flows, totals = comparison.flows.values(), totals_of(comparison).values()
    rows = []
    for field, label in TRAFFIC_LABELS.items():
        for index, operand in enumerate(["C"] if field == "edge_writes" else OPERANDS):
            cells = (f"{getattr(flow.operands[operand], field):,}" for flow in flows)
            rows.append(["" if index else label, operand, *cells])
    return [
        *rows,
        ["Cycles", "", *(f"{x.cycles:,}" for x in totals)],
        ["Energy", "", *(text.energy(x.energy_pj) for x in totals)],
    ]


def totals_of(comparison: Comparison) -> dict[str, Totals]:
    return {name: flow.report.totals for name, flow in comparison.flows.items()}


def winners(comparison: Comparison, field: str) -> list[str]:
    """Return the dataflows with the least of a total: several in a tie."""
    values = {name: getattr(totals, field) for name, totals in totals_of(comparison).items()}
    return [name for name, value in values.items() if value == min(values.values())]


def reason(comparison: Comparison, field: str) -> str:
    """Name the part of `cycles` or `energy_pj` that makes the winner, and explain any tie."""
    totals, best = totals_of(comparison), winners(comparison, field)
    rival = min(totals.keys() - best, key=lambda x: (getattr(totals[x], field), x), default=None)
    if rival is None:
        return _tie_reason(comparison, field)
    own, other = (_splits(comparison, field)[name] for name in (best[0], rival))
    part = max(own, key=lambda name: other[name] - own[name])
    saving = 1 - getattr(totals[best[0]], field) / getattr(totals[rival], field)
    mine, theirs = (_amount(x[part], field) for x in (own, other))
    tie = f"{_tie_reason(comparison, field)}; that is " if len(best) > 1 else ""
    return tie + (
        f"{text.percent(saving)} less than {rival}, mostly because {best[0]}, which holds "
        f"{CLASSES[best[0]].stays} still, takes {mine} ({part}) to {rival}'s {theirs}"
    )


def _tie_reason(comparison: Comparison, field: str) -> str:
    splits = {name: _splits(comparison, field)[name] for name in winners(comparison, field)}
    first, *others = splits.values()
    gaps = {part: max(abs(x[part] - first[part]) for x in others) for part in first}
    part = max(gaps, key=gaps.__getitem__)
    if gaps[part]:
        each = ", ".join(f"{name} {_amount(x[part], field)}" for name, x in splits.items())
        return f"a tie, because their difference in {part} ({each}) is made up in the rest"
    largest = sorted(first, key=first.__getitem__, reverse=True)[:2]
    each = " and ".join(f"{_amount(first[part], field)} ({part})" for part in largest)
    crossings = {sum(comparison.flows[name].accesses) for name in splits}
    alike = f"moves {min(crossings):,} elements across the edge, and " * (len(crossings) == 1)
    return f"a tie, because each {alike}takes the same in every part: {each}"


def _amount(value: float, field: str) -> str:
    return f"{value:,} cycles" if field == "cycles" else text.energy(value)


def _splits(comparison: Comparison, field: str) -> dict[str, dict[str, float]]:
    """Return each dataflow's total, in parts."""
    totals = totals_of(comparison)
    if field == "energy_pj":
        return {name: components(x.energy) for name, x in totals.items()}
    # `ideal_cycles` is the array's real time only where its folds are dense.
    has_windows = any(isinstance(x, Computed) and x.axes for x in comparison.workload.layers)
    if has_windows or any(x.ideal_cycles > x.cycles for x in totals.values()):
        return {name: dict(x.causes.by_bound().items()) for name, x in totals.items()}
    return {
        name: {
            "loading and streaming through the array": x.ideal_cycles,
            "waiting for memory, the drain and the host": x.cycles - x.ideal_cycles,
        }
        for name, x in totals.items()
    }


def check_sentence(comparison: Comparison) -> str:
    check = comparison.check
    what = "the product" if len(comparison.workload.layers) == 1 else "the largest product"
    shape = parts.shape(*check.sizes, 1)
    where = "this design" if check.on_given_design else "a small stand-in for this design"
    return (
        f"each clocked {what}{' cropped to' if check.cropped else ','} {shape} on {where}, "
        "with the same seeded values, and gave NumPy's result"
    )


def verdicts(comparison: Comparison) -> list[parts.Fact]:
    rows = comparison.row_stationary
    return [
        *(
            parts.fact(label, _spelt_out(winners(comparison, field)), reason(comparison, field))
            for label, field in (("Fewest cycles", "cycles"), ("Least energy", "energy_pj"))
        ),
        parts.fact("Same C", "yes", check_sentence(comparison)),
        *([parts.fact("Same with rs", "yes", rs.check_sentence(rows.check))] if rows else []),
        *parts.unmodelled_facts(comparison.workload.unmodelled),
    ]


def _spelt_out(names: Sequence[str]) -> str:
    return " = ".join(f"{name} ({NAMES[name]})" for name in names)


def notes(comparison: Comparison) -> list[str]:
    network = ["Operand figures cover the matrix products; cycles and energy cover every layer."]
    reported = (note for flow in comparison.flows.values() for note in flow.report.notes)
    return [
        "Reads and writes at the edge count elements: the DRAM traffic of a chip with no SRAM.",
        *(network if len(comparison.workload.layers) > 1 else []),
        *dict.fromkeys(reported),
        *rs.notes(comparison),
    ]


def dataflows_document(comparison: Comparison) -> Document:
    return {
        "workload": comparison.workload.name,
        "npu": comparison.config.resolved(),
        "dataflows": {
            name: {"name": NAMES[name], "accesses": flow.accesses._asdict()}
            | asdict(CLASSES[name])
            | {"operands": {operand: asdict(x) for operand, x in flow.operands.items()}}
            | {"totals": asdict(flow.report.totals)}
            for name, flow in comparison.flows.items()
        },
        "row_stationary": rs.document(comparison),
        "winners": {
            field: {"dataflows": winners(comparison, field), "why": reason(comparison, field)}
            for field in ("cycles", "energy_pj")
        },
        "check": asdict(comparison.check),
        "unmodelled": [asdict(entry) for entry in comparison.workload.unmodelled],
        "notes": notes(comparison),
    }
