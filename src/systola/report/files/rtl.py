"""What `rtl emit` wrote and `rtl test` found, as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from systola.config import NPUConfig
from systola.report.files.documents import Document
from systola.report.view.rtl import port_notes
from systola.rtl.emit.circuit import circuit_of
from systola.rtl.emit.ports import clocks_of

if TYPE_CHECKING:
    from systola.rtl.verify.suite import Verdict


def emit_document(config: NPUConfig, folder: Path, prefix: str, paths: Sequence[Path]) -> Document:
    return {
        **_design_document(config),
        "folder": str(folder),
        "top": f"{prefix}top",
        "clocks": clocks_of(config)._asdict(),
        "files": [path.relative_to(folder).as_posix() for path in paths],
        "notes": port_notes(config),
    }


def verdicts_document(config: NPUConfig, simulator: str, verdicts: Sequence["Verdict"]) -> Document:
    return {
        **_design_document(config),
        "simulator": simulator,
        "ok": all(verdict.result.ok for verdict in verdicts),
        "checks": [
            {
                "name": verdict.check.name,
                "kind": verdict.check.kind,
                "ok": verdict.result.ok,
                "passed": verdict.result.passed,
                "failed": verdict.result.failed,
                "time_s": verdict.time_s,
            }
            for verdict in verdicts
        ],
    }


def _design_document(config: NPUConfig) -> Document:
    return {"npu": config.resolved(), "circuit": asdict(circuit_of(config))}
