"""Instructions as lines of text. A transfer is runs x bytes @ DRAM address."""

from collections.abc import Iterator
from typing import Any

from systola.program.encoding import Instructions
from systola.program.format import ARRAY, COUNTED

LOADS = ("a", "b", "second", "scales")


def listing(block: Instructions) -> Iterator[str]:
    names = block.dtype.names or ()
    for fields in block.tolist():
        yield " | ".join(_parts(dict(zip(names, fields, strict=True))))


def _parts(op: dict[str, Any]) -> Iterator[str]:
    def transfer(name: str) -> str:
        runs = op[f"{name}_runs"]
        if name == "a":
            runs *= op["a_runs_y"] * op["a_runs_z"] * op["a_runs_image"]
        return f"{runs}x{op[f'{name}_bytes']} @{op[f'{name}_dram']:#x}"

    yield from (f"load {name} {transfer(name)}" for name in LOADS if op[f"{name}_beats"])
    if op["table_beats"]:
        yield f"load table @{op['table_dram']:#x}"
    if op["engine"] == COUNTED:
        yield f"lanes {op['folds']} cycles"
    elif op["engine"]:
        unit = "array" if op["engine"] == ARRAY else "lanes"
        yield f"{unit} {op['folds']} {'folds' if op['folds'] > 1 else 'fold'}"
    if op["c_rows"]:
        yield f"drain {op['c_rows']}x{op['c_groups'] * op['c_group_columns']}"
    if op["store_beats"]:
        yield f"store {transfer('store')}"
