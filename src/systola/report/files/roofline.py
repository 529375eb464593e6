"""A roofline comparison as JSON."""

from dataclasses import asdict

from systola.report.files.documents import Document
from systola.report.view.roofline import notes, sources
from systola.studies.roofline import Contest


def roofline_document(result: Contest) -> Document:
    return {
        "traffic": result.traffic.kind,
        "reuse": result.traffic.reuse,
        "mixed_dtypes": len(result.dtypes) > 1,
        "devices": [
            x.device.model_dump()
            | {"sources": sources(x), "dtype": x.dtype, "has_unit": x.peak_tops is not None}
            for x in result.contenders
        ],
        "workloads": [
            {
                "workload": case.workload.name,
                "winners": [x.device for x in case.winners],
                "decided_by": case.decided_by,
                "results": [asdict(x) for x in case.timings],
            }
            for case in result.cases
        ],
        "notes": notes(result),
    }
