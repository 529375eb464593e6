from itertools import product

import numpy as np
import pytest

from systola import SystolaError
from systola.studies.sweep.space import Space


@pytest.mark.parametrize(
    ("key", "given", "values"),
    [
        ("array.rows", "8:32:8", (8, 16, 24, 32)),
        ("array.rows", "8:256:x2", (8, 16, 32, 64, 128, 256)),
        ("array.rows", " 4, 8:9 ,4", (4, 8, 9)),
        ("array.rows", np.array([4, 8]), (4, 8)),
        ("clock_ghz", "0.1:0.3:0.1", (0.1, 0.2, 0.3)),
        ("array.shape", "4X8,8:16:x2", ("4x8", "8x8", "16x16")),
        ("Array.Dtype", "INT8,fp16", ("int8", "fp16")),
        ("array.overlap", "true,false", (True, False)),
        ("vector.lanes", "auto,8", (None, 8)),
        ("sram.banks", "1:3", (1, 2, 3)),
        ("batch", 4, (4,)),
    ],
)
def test_values_as_typed(key, given, values):
    assert Space.of({key: given}).values == (values,)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "nothing varies"),
        ({"array.row": "8"}, "did you mean array.rows"),
        ({"array.rows": "8,many"}, "whole number"),
        ({"array.rows": "8,8.5"}, "whole number"),
        ({"sram.size_kib": "1,024"}, "commas part"),
        ({"array.rows": "0"}, "at least 1"),
        ({"array.rows": "64:8:8"}, "does not rise"),
        ({"array.rows": "8:64:x1"}, "does not rise"),
        ({"array.rows": []}, "give from 1"),
        ({"array.dataflow": "ws,rs"}, "'rs'"),
        ({"array.shape": "8x8", "array.rows": "4"}, "array.shape sets"),
    ],
)
def test_refusals(vary, message):
    with pytest.raises(SystolaError, match=message):
        Space.of(vary)


def test_designs_are_numbered_as_nested_loops():
    space = Space.of({"array.rows": "1:3", "clock_ghz": "0.5,1", "array.dtype": "int8,fp16"})
    expected = list(product(*space.values))
    assert [tuple(space.point(at).values()) for at in range(space.size)] == expected
    assert space.frame(range(space.size)).drop("design").rows() == expected
    assert [space.index(at) for at in product(range(3), range(2), range(2))] == list(range(12))


def test_designs_that_differ_only_in_their_memories_are_listed_together():
    space = Space.of(
        {"sram.size_kib": "64,128,256", "array.rows": "4:16:4", "dram.latency_ns": "5,9"}
    )
    listed = list(space.listed(6))
    assert sorted(listed) == list(range(24)) == list(space.listed(48))
    rows = [space.point(at)["array.rows"] for at in listed]
    assert rows == [x for x in (4, 8, 12, 16) for _ in range(6)]
