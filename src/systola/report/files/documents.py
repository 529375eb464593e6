"""The objects that `--json` prints."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from systola.workload.layers import Attention, Layer, WindowLayer, Workload

if TYPE_CHECKING:
    from systola.model.doublings import Advice
    from systola.model.results import Computation, LayerResult, Report
    from systola.studies.explanation import Explanation

Document = dict[str, Any]
FP16_BYTES = 2


def run_document(
    report: "Report", advice: "Advice", found: "Computation | None" = None
) -> Document:
    return {
        **_what_ran(report),
        "rate": report.rate,
        "totals": asdict(report.totals),
        "language": asdict(report.language) if report.language else None,
        "system": asdict(report.system) if report.system else None,
        "memory": asdict(report.memory),
        **{name: x for name, x in (asdict(found) if found else {}).items() if x is not None},
        "layers": [result_document(layer) for layer in report.layers],
        "unmodelled": [asdict(entry) for entry in report.unmodelled],
        "host": [asdict(entry) for entry in report.host],
        "doublings": [asdict(doubling) for doubling in advice[None]],
        "phases": {
            phase: {
                "totals": asdict(totals),
                "doublings": [asdict(x) for x in advice.get(phase, ())],
            }
            for phase, totals in report.phases.items()
        },
        "notes": report.notes,
    }


def _what_ran(report: "Report") -> Document:
    return {
        "workload": report.workload,
        "batch": report.batch,
        "npu": report.npu.resolved(),
        "level": report.level,
        "objective": report.objective,
    }


def result_document(layer: "LayerResult") -> Document:
    return {"name": layer.name, "kind": layer.kind} | _fields(layer)


def _fields(record: Any) -> Document:
    """Do as `asdict` does, which copies each number and so is slow on thousands of layers."""
    values = {name: getattr(record, name) for name in record.__dataclass_fields__}
    return values | {
        name: _fields(x) for name, x in values.items() if hasattr(x, "__dataclass_fields__")
    }


def workload_document(workload: Workload) -> Document:
    return {
        "workload": workload.name,
        "batch": workload.batch,
        "totals": workload_totals(workload),
        "layers": layer_documents(workload),
        "outputs": sorted(workload.outputs),
        "unmodelled": [asdict(entry) for entry in workload.unmodelled],
        "host": [asdict(entry) for entry in workload.host],
        "free": [asdict(entry) for entry in workload.free],
        "notes": workload.notes,
    }


def workload_totals(workload: Workload) -> Document:
    language = workload.language
    kv_elements = language.kv_elements_per_token if language else 0
    return {
        "macs": workload.macs,
        "parameters": workload.parameters,
        "active_parameters": language.active_parameters if language else workload.parameters,
        "kv_elements_per_token": kv_elements,
        "kv_bytes_per_token_fp16": kv_elements * FP16_BYTES,
    }


def layer_documents(workload: Workload) -> list[Document]:
    """`macs` cover all of a layer's repeats, so that they add up to the total."""
    return [
        _layer_document(layer) | {"macs": times * layer.macs, "repeats": times}
        for layer, times in zip(workload.layers, workload.times, strict=True)
    ]


def _layer_document(layer: Layer) -> Document:
    """Give products and vector layers the same leading fields, as a run's results have."""
    common = {"name": layer.name, "kind": layer.kind, "m": 0, "k": 0, "n": 0, "count": 1}
    if isinstance(layer, Attention):
        common |= {"m": layer.m, "k": layer.k, "n": layer.n}
    fields = asdict(layer)
    fields.pop("forced", None)
    if isinstance(layer, WindowLayer):
        fields |= {"m": 0, "positions": layer.m, "operations": layer.operations}
    return common | {"macs": layer.macs, "operations": 0, "results": layer.results} | fields


def explanation_document(found: "Explanation") -> Document:
    report = found.report
    return {
        **_what_ran(report),
        "layer": result_document(found.layer),
        "dimensions": _layer_document(found.source),
        "loops": [asdict(x) for x in found.loops],
        "step": found.step and asdict(found.step),
        "buffers": [asdict(x) for x in found.buffers],
        "free_bytes": found.free_bytes,
        "instructions": [asdict(x) for x in found.instructions],
        "alternatives": [asdict(x) for x in found.rivals],
        "unmodelled": [asdict(entry) for entry in report.unmodelled],
        "notes": report.notes,
    }
