import json
import pickle
import random
import re
from contextlib import suppress

import numpy as np
import pytest
from cases import random_design
from hypothesis import given
from hypothesis import strategies as st

from systola.config import NPUConfig, load_technology, machine, preset_names, preset_notes
from systola.config.records import dotted_keys, flatten
from systola.config.sources import PRESETS
from systola.errors import SystolaError
from systola.model.cost import area, prices

REFERENCE = NPUConfig.load()


def refusal(*arguments):
    with pytest.raises(SystolaError) as error:
        NPUConfig.load(*arguments)
    return str(error.value)


def test_reference_has_the_documented_keys():
    assert REFERENCE.resolved() == {
        "format": 1,
        "name": "reference",
        "target_workload": "batched inference",
        "defining_feature": "INT8 with 16 MiB of SRAM and a 16×16 array",
        "clock_ghz": 1.0,
        "dispatch_us": 0,
        "array": {
            "rows": 16,
            "cols": 16,
            "dataflow": "ws",
            "dtype": "int8",
            "weight_dtype": "int8",
            "weight_group": None,
            "sparsity": None,
            "load_rows": 1,
            "kv_dtype": "int8",
            "acc_dtype": "int32",
            "count": 1,
            "multiplier_bits": None,
            "overlap": True,
            "overflow": "saturate",
        },
        "sram": {"size_kib": 16384, "banks": 16, "latency_cycles": 3},
        "accumulator": {"size_kib": 64},
        "vector": {"lanes": 16, "taps": 1},
        "dram": {
            "bandwidth_gb_s": 16,
            "efficiency": 0.77,
            "bus_bits": 128,
            "latency_ns": 100,
            "size_gib": 16,
            "kind": "ddr4",
            "clock_mhz": None,
        },
        "technology": {"node": "45nm"},
        "schedule": {"fusion": True, "keep_weights": False},
        "software": {
            "layer_us": 0,
            "result_ns": 0,
            "language_result_ns": 0,
            "efficiency": 1,
            "kv_reread_gb_s": None,
        },
        "system": {"chips": 1, "link_gb_s": 50.0, "link_latency_us": 2.0, "parallelism": "auto"},
    }
    assert (REFERENCE.peak_tops, REFERENCE.ridge_ops_per_byte) == (0.512, 32)


@pytest.mark.parametrize("name", preset_names())
def test_presets_say_what_is_published_and_what_is_not(name):
    assert NPUConfig.load(name.upper()).name == name
    notes, text = preset_notes(name), (PRESETS / f"{name}.toml").read_text("utf-8")
    fitted = re.findall(r"^(\w+) = \S+ +# fitted$", text, re.MULTILINE)
    assert list(notes) == ["Published", *["Fitted"] * bool(fitted), "Approximated"]
    assert len(fitted) <= 4
    assert all(key in notes["Fitted"] for key in fitted)


def test_presets_match_their_publications():
    tpu, kv260 = NPUConfig.load("tpu-v1"), NPUConfig.load("kv260")
    assert round(tpu.peak_tops) == 92
    assert tpu.ridge_ops_per_byte / 2 == pytest.approx(1350, abs=1)  # the paper counts MACs
    assert 2 * tpu.accumulator_rows == 4096
    assert (kv260.word_bytes, kv260.sram_bytes // kv260.word_bytes) == (16, 114_688)
    assert kv260.dram.clock_mhz is None


def test_derived_keys_stay_derived_unless_given():
    changed = REFERENCE.replace({"array.cols": 32}).replace({"array.dtype": "fp16"})
    assert (changed.vector_lanes, changed.accumulator_bytes) == (32, 2 * 512 * 32 * 4)
    assert (changed.weight_dtype, changed.kv_dtype, changed.acc_dtype) == ("fp16", "fp16", "fp32")
    assert REFERENCE.replace({"array.weight_dtype": "int16"}).acc_dtype == "int48"
    assert REFERENCE.replace({"array.rows": 256}).accumulator_rows == 2048

    pinned = REFERENCE.replace({"vector.lanes": 4}).replace({"array.cols": 64})
    assert pinned.vector_lanes == 4
    assert pinned.replace({"vector.lanes": "auto"}).vector_lanes == 64


def test_a_given_accumulator_is_shared_by_both_halves_of_all_arrays():
    config = REFERENCE.replace({"accumulator.size_kib": 65, "array.count": 4})
    assert (config.accumulator_rows, config.accumulator_bytes) == (130, 65 * 1024)


@pytest.mark.parametrize(
    ("shape", "dataflow", "weights", "word_bytes"),
    [
        ("16x32", "ws", "int4", 16),
        ("16x32", "os", "int4", 16),
        ("16x32", "is", "int4", 32),
        ("3x5", "ws", "int8", 8),
        ("1x1", "ws", "int4", 1),
        ("1x17", "ws", "int4", 16),
    ],
)
def test_a_word_is_the_wider_edge(shape, dataflow, weights, word_bytes):
    changes = {"array.shape": shape, "array.dataflow": dataflow, "array.weight_dtype": weights}
    assert REFERENCE.replace(changes).word_bytes == word_bytes


def test_a_bus_clock_caps_the_bandwidth():
    assert REFERENCE.replace({"dram.clock_mhz": 250}).dram_bandwidth_gb_s == 4
    assert REFERENCE.replace({"dram.clock_mhz": 4000}).dram_bandwidth_gb_s == 16


def test_typed_text_and_numpy_numbers_mean_the_same():
    typed = {"Array.Shape": " 8 × 4", "array.overlap": "FALSE", "array.dataflow": "OS"}
    typed |= {"clock_ghz": "0.5", "array.dtype": "INT4", "technology.node": "7 NM"}
    numbers = {"array.rows": np.int64(8), "array.cols": np.float32(4), "array.overlap": np.False_}
    numbers |= {"array.dataflow": "os", "clock_ghz": np.float32(0.5), "array.dtype": "int4"}
    numbers |= {"technology.node": "7nm"}
    assert REFERENCE.replace(typed) == REFERENCE.replace(numbers) != REFERENCE


@given(
    st.fixed_dictionaries(
        {
            "array.rows": st.integers(1, 4096),
            "array.cols": st.integers(1, 4096),
            "array.count": st.integers(1, 1024),
            "array.dtype": st.sampled_from(["int4", "int8", "int16", "fp8", "bf16", "fp32"]),
        }
    )
)
def test_resolved_keys_load_back_as_the_same_design(changes):
    config = REFERENCE.replace(changes)
    again = NPUConfig.load(json.loads(json.dumps(config.resolved())))
    assert again.resolved() == config.resolved()
    assert again.accumulator_rows == config.accumulator_rows


def test_a_design_can_be_a_key_and_cross_processes():
    assert {REFERENCE: "found"}[pickle.loads(pickle.dumps(REFERENCE))] == "found"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("array.rows", 0, "array.rows = 0: must be at least 1"),
        ("array.rows", "4097", "at most 4096"),
        ("array.rows", 1.5, "whole number"),
        ("array.rows", True, "not true or false"),
        ("array.rows", np.True_, "not true or false"),
        ("clock_ghz", "nan", "finite number"),
        ("sram.size_kib", "inf", "finite number"),
        ("sram.size_kib", "1,024", "finite number"),
        ("sram.banks", 2, "use 1, or 3 and more"),
        ("vector.lanes", -1, "vector.lanes = -1: must be at least 1"),
        ("array.shape", "16", "ROWSxCOLS"),
        ("array.dataflow", "rs", "'ws', 'os' or 'is'"),
        ("array.weight_dtype", "fp8", "needs floating-point activations"),
        ("array.acc_dtype", "fp32", "mix integer and floating point"),
        ("array.acc_dtype", "int4", "narrower than its operands"),
        ("accumulator.size_kib", 0.1, "use at least 0.125"),
        ("technology.node", "2nm", "technology.node: '2nm' is neither a node nor a file"),
        ("name", "\x1b[2J", "control character"),
        ("format", 2, "upgrade systola"),
        ("array", 16, "is a section"),
        ("array.rosw", 4, "did you mean array.rows?"),
        ("aray.rows", 4, "did you mean array.rows?"),
        ("rows", 4, "did you mean array.rows?"),
        ("dram.banks", 4, "did you mean sram.banks?"),
        ("array.clock_ghz", 4, "did you mean clock_ghz?"),
        ("sram.size", 4, "did you mean sram.size_kib?"),
        ("dram.bandwidth", 4, "did you mean dram.bandwidth_gb_s?"),
        ("array.columns", 4, "did you mean array.cols?"),
    ],
)
def test_a_bad_setting_is_explained(key, value, message):
    assert message in refusal("reference", {key: value})


@pytest.mark.parametrize("key", [*dotted_keys(NPUConfig), "array.shape"])
def test_no_value_gives_a_traceback(key):
    odd = [10**5000, -(10**400), "9" * 5000, "\0", "\udcff", "", "~nobody/x", [], {}, b"\xff", 1j]
    for value in [*odd, float("nan"), float("inf"), None, "x/" * 5000, np.arange(3)]:
        try:
            config = REFERENCE.replace({key: value})
        except SystolaError:
            continue
        json.dumps(config.resolved(), allow_nan=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "mine.toml"
    path.write_bytes('[ARRAY]\r\nRows = "8"\r\n\r\ndataflow = "OS"\r\n[vector]'.encode(encoding))
    described = {"name": "mine", "target_workload": "", "defining_feature": ""}
    assert NPUConfig.load(path) == REFERENCE.replace(
        {"array.rows": 8, "array.dataflow": "os", **described}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[array]\nrows = 8\ndataflow = ws\n", "line 3"),
        ("[array]\nrows = 8\nROWS = 4\n", "array.rows is given twice"),
        ('[array]\nrows = 8\nshape = "4x4"\n', "array.rows is given twice"),
        ("[sram]\nbandwidth_gb_s = 8\n", "did you mean dram.bandwidth_gb_s?"),
        ("[arary]\nrows = 8\n", "did you mean array?"),
        ("novelty = 1\nformat = 2\n", "format = 2 is newer"),
        ("name = " + "[" * 5000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "line 1"),
        ("#" * (2**20 + 1), "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    path = tmp_path / "mine.toml"
    path.write_text(text)
    assert refusal(path).startswith(str(path))
    assert message in refusal(path)


def test_a_missing_design_is_explained(tmp_path):
    assert "tpu-v1" in refusal("tpu")
    assert "No such file" in refusal(tmp_path / "absent.toml")
    assert "directory" in refusal(tmp_path)


def test_what_is_kept_of_one_design_is_never_given_for_another():
    rng, base = random.Random(0), NPUConfig.load("edge")
    changes = [{}]
    for _ in range(5):
        changes += [
            {key: value}
            for key, value in flatten(random_design(rng).given(), dotted_keys(NPUConfig))
        ]
    varied = base.varier()
    for change in changes:
        with suppress(SystolaError):
            design = varied(change)
            assert design == NPUConfig.load(base.given(), change)
            table = load_technology(design.technology.node)
            assert machine._core_of(design) == machine._core_of.__wrapped__(design), change
            for kept in (area._core, prices._core_prices):
                assert kept(design, table) == kept.__wrapped__(design, table), change
