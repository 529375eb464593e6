"""What synthesis found, as JSON."""

from dataclasses import asdict

from systola.report.files.documents import Document
from systola.rtl.synth.fmax import DEVICE
from systola.rtl.synth.fpga import KV260, beyond_kv260
from systola.studies.synthesis import ComparedArea, Synthesis


def synthesis_document(result: Synthesis) -> Document:
    used = result.total_resources
    return {
        "npu": result.config.resolved(),
        "top": result.block.top,
        "ultrascale": {
            "total": asdict(used),
            "parts": {part: asdict(counts) for part, counts in result.resources.items()},
            "kv260": asdict(KV260),
            "fits_kv260": not beyond_kv260(used),
            "beyond_kv260": beyond_kv260(used),
        },
        "ecp5": result.timing and {"device": DEVICE, **asdict(result.timing)},
        "liberty": result.areas and _area_document(result),
        "model": {
            "node": result.config.technology.node,
            "area_mm2": result.model_mm2,
        },
    }


def _area_document(result: Synthesis) -> Document:
    def figures(area: ComparedArea) -> Document:
        return {**asdict(area.cells), "model_mm2": area.model_mm2}

    return {
        "total": figures(result.total_area),
        "parts": {part: figures(area) for part, area in result.part_areas.items()},
    }
