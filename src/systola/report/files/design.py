"""A design as JSON."""

from collections.abc import Mapping
from dataclasses import asdict

from systola.config import NPUConfig
from systola.model.cost.area import area
from systola.report.files.documents import Document


def design_document(config: NPUConfig, notes: Mapping[str, str]) -> Document:
    silicon = area(config)
    return {
        "npu": config.resolved(),
        "peak_tops": config.peak_tops,
        "ridge_ops_per_byte": config.ridge_ops_per_byte,
        "area_mm2": silicon.total_mm2,
        "area": asdict(silicon),
        "notes": {heading.lower(): text for heading, text in notes.items()},
    }
