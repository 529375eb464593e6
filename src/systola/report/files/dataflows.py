"""The comparison of dataflows as JSON."""

from dataclasses import asdict

from systola.report.files.documents import Document
from systola.report.view.dataflows import NAMES, notes, reason
from systola.studies.dataflows import CLASSES, Comparison
from systola.studies.row_stationary import RowLayer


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
        "row_stationary": _row_stationary(comparison),
        "winners": {
            field: {"dataflows": comparison.winners(field), "why": reason(comparison, field)}
            for field in ("cycles", "energy_pj")
        },
        "check": asdict(comparison.check),
        "unmodelled": [asdict(entry) for entry in comparison.workload.unmodelled],
        "notes": notes(comparison),
    }


def layer_record(layer: RowLayer) -> Document:
    counts = layer.counts
    return (
        {"layer": layer.name, "busy_pes": counts.busy_pes}
        | counts.accesses._asdict()
        | {"macs": counts.macs, "steps": counts.steps}
        | asdict(layer.mapping)
    )


def _row_stationary(comparison: Comparison) -> Document | None:
    rows = comparison.row_stationary
    if not rows:
        return None
    return {
        "accesses": {name: counts._asdict() for name, counts in rows.accesses.items()},
        "compared_layers": rows.compared,
        "layers": [layer_record(layer) for layer in rows.layers],
        "check": asdict(rows.check),
    }
