"""What every table file has in common."""

from pathlib import Path

import polars as pl

SUFFIXES = (".csv", ".parquet")
FORMULA_START = r"(\s*[=+\-@]|[\t\r])"
"""What makes a spreadsheet evaluate a cell of a CSV file."""


def is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def quote_formulas(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.String).str.replace(f"^{FORMULA_START}", "'$1"))


def unquote_formulas(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.String).str.replace(f"^'{FORMULA_START}", "$1"))
