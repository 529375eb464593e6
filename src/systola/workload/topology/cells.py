"""The rows of a table, and the sizes in its cells, as people and spreadsheets write them."""

import csv
import io
import re
from fractions import Fraction
from pathlib import Path

from systola.errors import SystolaError
from systola.files import read_text
from systola.workload.sizes import parse_size

MAX_FILE_BYTES = 8 * 2**20
SEPARATORS = ",\t;|"
NUMBER = re.compile(r"[-+]?\d[\d.,\s]*(?:[eE][-+]?\d+)?")
FEWEST_SIZES = 3
"""Those of a GEMM. A row with fewer numbers is no layer, and one with fewer words no header."""


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return the rows that are not empty, each with its line number."""
    text = read_text(path, MAX_FILE_BYTES)
    separator = max(SEPARATORS, key=text.count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((reader.line_num, cells))
            if any("\n" in cell and cell.count(separator) >= FEWEST_SIZES for cell in cells):
                raise csv.Error("a quotation mark before here is not closed on its own line")
    except csv.Error as error:
        raise SystolaError(f"{path}, line {reader.line_num}: {error}; mend the row") from None
    return rows


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def cell_size(text: str, where: str) -> int:
    if text.isdecimal():
        return parse_size(text, where)
    if not text:
        raise SystolaError(f"{where} is empty; give a whole number of 1 or more")
    # Spreadsheets write 1024 as 1,024 or 1024.0. With three zeros, 1.000 could be a thousand.
    if match := re.fullmatch(r"\+?(\d{1,3}(?:[,\s]\d{3})+|\d+)(?:[.,]00?)?", text):
        text = re.sub(r"\D", "", match[1])
    elif re.fullmatch(r"\d(\.\d{1,20})?[eE]\+?\d\d?", text) and Fraction(text).denominator == 1:
        text = str(Fraction(text))
    return parse_size(text, where)
