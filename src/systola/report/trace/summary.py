"""What the terminal and the page both say of a trace."""

from typing import NamedTuple

from systola.report.text import percent, plural
from systola.sim.trace.analysis import Analysis, Latency
from systola.sim.trace.events import events_of
from systola.sim.trace.folding import Folding

FLOWS = {
    "ws": "B stays in the PEs, A moves right, sums move down",
    "is": "A stays in the PEs, B moves right, sums move down",
    "os": "sums stay in the PEs, A moves right, B moves down",
}


class Finding(NamedTuple):
    label: str
    headline: str
    detail: str
    alarm: bool = False


def title(folding: Folding) -> str:
    return f"{folding.m}×{folding.k}×{folding.n} on {folding.config.name}"


def details(folding: Folding) -> list[str]:
    array, arrays = folding.config.array, folding.config.arrays
    which = f"one of {arrays} arrays, " if arrays > 1 else ""
    return [
        f"{which}{folding.rows}×{folding.cols} {array.dtype} {array.dataflow}",
        FLOWS[array.dataflow],
    ]


def findings(analysis: Analysis) -> list[Finding]:
    folding, config = analysis.folding, analysis.folding.config
    slots = folding.fold_count * folding.vectors * folding.rows * folding.cols
    work = f"{percent(int(analysis.busy.sum()) / slots)} of the MAC slots are useful"
    if folding.fold_count > 1:
        work = f"one every P = {plural(folding.period_cycles, 'cycle')} · {work}"
    rows = [
        _latency("First out", analysis.first),
        _latency("Last out", analysis.last),
        *_padding(analysis),
        Finding("Folds", f"F = {folding.fold_count:,}", work),
    ]
    if not analysis.matches_numpy:
        rows.append(
            Finding("Check", "C differs from NumPy's", "a fault in the simulation", alarm=True)
        )
    elif analysis.overflow:
        rows.append(Finding("Check", "C equals NumPy's", "with the same overflows"))
    else:
        rows.append(Finding("Check", "C equals NumPy's", "no overflow"))
    if analysis.overflow:
        flag = analysis.recording.overflow
        where = f"first in cycle {flag.argmax()}" if flag.any() else "in adding up the folds"
        effect = f"sums left the range of {config.acc_dtype}, so C is not the exact product"
        rows.append(Finding("Overflow", where, effect, alarm=True))
    return rows


def _padding(analysis: Analysis) -> list[Finding]:
    done = next(e.cycle for e in reversed(events_of(analysis)) if e.leaves)
    if done == analysis.last.measured_cycle:
        return []
    return [Finding("C complete", f"cycle {done}", "only idle PEs' zeros leave after it")]


def _latency(label: str, latency: Latency) -> Finding:
    formula = f"{latency.formula} = {latency.terms} = {latency.formula_cycle}"
    off = latency.measured_cycle != latency.formula_cycle
    detail = f"but {formula}" if off else formula
    return Finding(label, f"cycle {latency.measured_cycle}", detail, alarm=off)
