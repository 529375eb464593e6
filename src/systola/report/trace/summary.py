"""What the terminal and the page both say of a trace."""

from collections.abc import Sequence

from systola.report.text import percent, plural
from systola.report.view.facts import ALARM, Fact, fact
from systola.sim.trace.analysis import Analysis, Latency
from systola.sim.trace.events import events_of
from systola.sim.trace.folding import Folding
from systola.sim.trace.paths import Element

MAX_LISTED_RESULTS = 4
FLOWS = {
    "ws": "B stays in the PEs, A moves right, sums move down",
    "is": "A stays in the PEs, B moves right, sums move down",
    "os": "sums stay in the PEs, A moves right, B moves down",
}


def title(folding: Folding) -> str:
    return f"{folding.m}×{folding.k}×{folding.n} on {folding.config.name}"


def details(folding: Folding) -> list[str]:
    array, arrays = folding.config.array, folding.config.arrays
    which = f"one of {arrays} arrays, " if arrays > 1 else ""
    return [
        f"{which}{folding.rows}×{folding.cols} {array.dtype} {array.dataflow}",
        FLOWS[array.dataflow],
    ]


def findings(analysis: Analysis) -> list[Fact]:
    folding, config = analysis.folding, analysis.folding.config
    slots = folding.fold_count * folding.vectors * folding.rows * folding.cols
    work = f"{percent(int(analysis.busy.sum()) / slots)} of the MAC slots are useful"
    if folding.fold_count > 1:
        work = f"one every P = {plural(folding.period_cycles, 'cycle')} · {work}"
    rows = [
        _latency("First out", analysis.first),
        _latency("Last out", analysis.last),
        *_padding(analysis),
        fact("Folds", f"F = {folding.fold_count:,}", work),
    ]
    if not analysis.matches_numpy:
        rows.append(
            fact("Check", "C differs from NumPy's", "a fault in the simulation", style=ALARM)
        )
    elif analysis.overflow:
        rows.append(fact("Check", "C equals NumPy's", "with the same overflows"))
    else:
        rows.append(fact("Check", "C equals NumPy's", "no overflow"))
    if analysis.overflow:
        flag = analysis.recording.overflow
        where = f"first in cycle {flag.argmax()}" if flag.any() else "in adding up the folds"
        effect = f"sums left the range of {config.acc_dtype}, so C is not the exact product"
        rows.append(fact("Overflow", where, effect, style=ALARM))
    return rows


def _padding(analysis: Analysis) -> list[Fact]:
    done = next(e.cycle for e in reversed(events_of(analysis)) if e.leaves)
    if done == analysis.last.measured_cycle:
        return []
    return [fact("C complete", f"cycle {done}", "only idle PEs' zeros leave after it")]


def _latency(label: str, latency: Latency) -> Fact:
    formula = f"{latency.formula} = {latency.terms} = {latency.formula_cycle}"
    measured = f"cycle {latency.measured_cycle}"
    if latency.measured_cycle != latency.formula_cycle:
        return fact(label, measured, f"but {formula}", style=ALARM)
    return fact(label, measured, formula)


def listed(elements: Sequence[Element]) -> str:
    if len(elements) > MAX_LISTED_RESULTS:
        return f"{elements[0]} … {elements[-1]} ({len(elements)})"
    return " ".join(map(str, elements))
