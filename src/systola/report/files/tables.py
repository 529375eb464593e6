"""The layer tables that `--out` writes. A nested JSON field is a dotted column."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import polars as pl

from systola.model.results import Causes, Energy, Figures, Placement, Report, Stalls
from systola.model.results import Mapping as ProductMapping
from systola.report.files.documents import Document, layer_documents, result_document
from systola.workload.layers import Workload, feeding_layers

Schema = Mapping[str, type]

NUMBERS: dict[Any, type] = {int: int, int | None: int, float: float}


def columns_of(record: Any, prefix: str = "") -> dict[str, type]:
    return {
        prefix + field.name: NUMBERS.get(field.type, str)
        for field in fields(record)
        if field.type not in (Causes, Energy, Stalls | None)
    }


LAYER_COLUMNS: Schema = {"name": str, "kind": str, "m": int, "k": int, "n": int, "count": int}
RUN_COLUMNS: Schema = {
    **LAYER_COLUMNS,
    "bound": str,
    **columns_of(Figures),
    **columns_of(Energy, "energy."),
    **columns_of(Stalls, "stalls."),
    **columns_of(ProductMapping, "mapping."),
    **columns_of(Causes, "causes."),
    **columns_of(Placement, "placement."),
    "repeats": int,
    "repeats_in_turn": int,
}
WORKLOAD_COLUMNS: Schema = {
    **LAYER_COLUMNS,
    "macs": int,
    "operations": int,
    "results": int,
    "fused": str,
    "reads": str,
    "repeats": int,
}


def run_table(report: Report) -> pl.DataFrame:
    return frame((flatten(result_document(layer)) for layer in report.layers), RUN_COLUMNS)


def workload_table(workload: Workload) -> pl.DataFrame:
    rows = (
        document
        | {"fused": " ".join(layer.drained), "reads": " ".join(map(str, feeding_layers(layer)))}
        for layer, document in zip(workload.layers, layer_documents(workload), strict=True)
    )
    return frame(rows, WORKLOAD_COLUMNS)


def flatten(document: Document) -> Document:
    return document | {
        f"{outer}.{inner}": value
        for outer, record in document.items()
        if isinstance(record, dict)
        for inner, value in record.items()
    }


def frame(rows: Iterable[Document], schema: Schema) -> pl.DataFrame:
    cells = [[row.get(column) for column in schema] for row in rows]
    return pl.DataFrame(cells, schema=dict(schema), orient="row")
