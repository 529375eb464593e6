"""The comparison of dataflows in words and rows."""

from collections.abc import Mapping, Sequence

from systola.errors import printable
from systola.report import text
from systola.report.view import row_stationary as rs
from systola.report.view.breakdowns import components
from systola.report.view.design import STATIONARY, arrays
from systola.report.view.facts import Fact, fact, headed, shape, unmodelled_facts
from systola.sim.array.row_mapping import Accesses
from systola.studies.dataflows import CLASSES, OPERANDS, Comparison

NAMES = STATIONARY | {"rs": "row-stationary"}
ACCESS_COLUMNS = headed(
    "Dataflow", "Weight reads", "Input reads", "Sum reads", "Sum writes", "In all"
)
LOOPS = "In C[i,j] += A[i,k]·B[k,j], the innermost loop decides what stays in a PE."
LOOP_COLUMNS = headed(
    "Dataflow", "Loop orders", "Innermost", "Stays", "Moves right", "Moves down", words=6
)
FIGURE_COLUMNS = headed("Figure", "Operand", *CLASSES, words=2)
ROLES = {"A": "A, the input", "B": "B, the weight", "C": "C, the output"}
TRAFFIC_LABELS = {
    "edge_reads": "Reads at the array's edge",
    "edge_writes": "Writes at the array's edge",
    "hops": "Hops between PEs",
    "sram_bytes": "SRAM bytes",
    "dram_bytes": "DRAM bytes",
}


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
    config = comparison.config
    title = printable(f"Dataflows of {comparison.workload.name} on {config.name}")
    return title, f"{arrays(config)} {config.array.dtype} at {config.clock_ghz:g} GHz"


def loop_rows() -> list[list[str]]:
    return [
        [name, ", ".join(x.orders), x.orders[0][-1], ROLES[x.stays], x.moves_right, x.moves_down]
        for name, x in CLASSES.items()
    ]


def figure_rows(comparison: Comparison) -> list[list[str]]:
    flows, totals = comparison.flows.values(), comparison.totals.values()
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


def reason(comparison: Comparison, field: str) -> str:
    """Name the part of `cycles` or `energy_pj` that makes the winner, and explain any tie."""
    totals, best = comparison.totals, comparison.winners(field)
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
    splits = {name: _splits(comparison, field)[name] for name in comparison.winners(field)}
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
    totals = comparison.totals
    if field == "energy_pj":
        return {name: components(x.energy) for name, x in totals.items()}
    if not comparison.has_dense_folds:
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
    sizes = shape(*check.sizes, 1)
    where = "this design" if check.on_given_design else "a small stand-in for this design"
    return (
        f"each clocked {what}{' cropped to' if check.cropped else ','} {sizes} on {where}, "
        "with the same seeded values, and gave NumPy's result"
    )


def verdicts(comparison: Comparison) -> list[Fact]:
    rows = comparison.row_stationary
    return [
        *(
            fact(label, _spelt_out(comparison.winners(field)), reason(comparison, field))
            for label, field in (("Fewest cycles", "cycles"), ("Least energy", "energy_pj"))
        ),
        fact("Same C", "yes", check_sentence(comparison)),
        *([fact("Same with rs", "yes", rs.check_sentence(rows.check))] if rows else []),
        *unmodelled_facts(comparison.workload.unmodelled),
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
