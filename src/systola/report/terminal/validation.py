"""Predictions against measured times, in words, tables and JSON."""

from dataclasses import asdict
from typing import Any

from rich.console import Group

from systola.config import NPUConfig
from systola.errors import printable
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.view.validation import (
    ERROR_COLUMNS,
    PARAMETER_COLUMNS,
    SHAPE_COLUMNS,
    error_rows,
    headline,
    parameter_rows,
    shape_rows,
)
from systola.studies.validation.comparison import SPLIT, Validation

WORST_SHOWN = 5


def validation_report(result: Validation) -> Group:
    parameters = Grid(PARAMETER_COLUMNS, parameter_rows(result)) if result.fitted else None
    worst = Grid(SHAPE_COLUMNS, shape_rows(result)[:WORST_SHOWN])
    return parts.page(
        parts.statement(*headline(result)),
        Grid(ERROR_COLUMNS, error_rows(result)),
        parameters,
        Group(parts.statement("Furthest off"), worst),
        parts.notes(result.notes),
    )


def validation_text(result: Validation) -> str:
    lines = [f"{row[0]}: mean error {row[1]}, worst {row[2]}" for row in error_rows(result)]
    return "\n".join(map(printable, [" · ".join(headline(result)), *lines, *result.notes]))


def validation_document(result: Validation) -> dict[str, Any]:
    chip = result.chip
    fit = {
        "split": SPLIT,
        "parameters": [asdict(x) for x in result.parameters],
        "errors_on_fitted_rows": {k: asdict(x) for k, x in result.errors_on_fitted_rows.items()},
    }
    return {
        **(
            {"npu": chip.resolved()}
            if isinstance(chip, NPUConfig)
            else {"device": chip.model_dump()}
        ),
        "model": result.model,
        "errors": {model: asdict(x) for model, x in result.errors.items()},
        "fit": fit if result.fitted else None,
        "shapes": result.rows,
        "notes": result.notes,
    }
