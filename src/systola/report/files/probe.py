"""The host's probes as JSON."""

from dataclasses import asdict

from systola.report.files.documents import Document
from systola.report.view.probe import cautions
from systola.studies.probe.probes import Measurements


def reading_documents(found: Measurements) -> list[Document]:
    return [
        {"probe": name, **asdict(reading), "spread": reading.spread}
        for name, readings in found.readings.items()
        for reading in readings
    ]


def probe_document(found: Measurements) -> Document:
    return {
        "host": asdict(found.host) | {"core_peak_gflop_s": found.host.core_peak_gflop_s},
        "quick": found.quick,
        "readings": reading_documents(found),
        "plateaus": [asdict(plateau) for plateau in found.plateaus],
        "notes": list(cautions(found)),
    }
