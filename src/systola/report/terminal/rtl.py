"""What `systola rtl` prints."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Group

from systola.config import NPUConfig
from systola.errors import printable
from systola.report.terminal.grid import Grid
from systola.report.terminal.parts import facts, page
from systola.report.text import plural
from systola.report.view.facts import ALARM, PLAIN, Column, Fact, fact
from systola.report.view.rtl import port_notes
from systola.rtl.emit.circuit import circuit_of
from systola.rtl.emit.folder import FILE_LIST

if TYPE_CHECKING:
    from systola.rtl.verify.suite import Verdict

COLUMNS = (
    Column("Check", shrinks_to=24),
    Column("Kind", style="dim", spare=1),
    Column("Passed", right=True),
    Column("Failed", right=True, style="bold red"),
    Column("Time", right=True, style="dim", spare=2),
)


def emit_text(config: NPUConfig, folder: Path, paths: Sequence[Path]) -> str:
    """Plain lines, never wrapped, so that the command can be pasted."""
    lines = [
        *port_notes(config),
        f"Wrote {plural(len(paths), 'file')} for {config.name} to {folder}. Compile them with:",
        f"  cd {shlex.quote(str(folder))} && iverilog -g2012 -f {FILE_LIST}",
    ]
    return "\n".join(map(printable, lines))


def verdicts_page(
    config: NPUConfig, simulator: str, verdicts: Sequence["Verdict"], vcd_folder: Path | None
) -> Group:
    rows = [
        (
            verdict.check.name,
            verdict.check.kind,
            str(len(verdict.result.passed)),
            "" if verdict.result.ok else str(len(verdict.result.failed) or "none ran"),
            f"{verdict.time_s:.1f} s",
        )
        for verdict in verdicts
    ]
    summary = [_result_fact(verdicts, simulator)]
    if vcd_folder:
        summary.append(fact("Waves", f"a VCD for each bench in {vcd_folder}", style=PLAIN))
    return page(facts([_design_fact(config)]), Grid(COLUMNS, rows), facts(summary))


def failure_message(failures: Sequence["Verdict"]) -> str:
    return "\n\n".join(
        f"{verdict.check.name}: {', '.join(verdict.result.failed) or 'no test ran'}. "
        f"The end of its log:\n{verdict.result.log_tail}"
        for verdict in failures
    )


def _design_fact(config: NPUConfig) -> Fact:
    circuit = circuit_of(config)
    return fact(
        "Design",
        config.name,
        f"{circuit.rows}×{circuit.cols} PEs",
        f"{circuit.data_width} × {circuit.weight_width} bits into {circuit.acc_width}",
        f"L2 of {circuit.depth_words:,} words of {circuit.word_width} bits",
    )


def _result_fact(verdicts: Sequence["Verdict"], simulator: str) -> Fact:
    if failed := sum(not verdict.result.ok for verdict in verdicts):
        return fact("Result", f"{failed} of {len(verdicts)} checks failed", style=ALARM)
    tests = sum(len(v.result.passed) for v in verdicts if v.check.kind == "bench")
    proofs = sum(verdict.check.kind == "proof" for verdict in verdicts)
    return fact(
        "Result",
        "all passed",
        f"{plural(tests, 'test')} under {simulator.title()}",
        plural(proofs, "proof") if proofs else "",
        style="bold green",
    )
