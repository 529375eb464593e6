"""`systola trace`, as a user drives it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

from systola import kernels

SMALL = ("trace", "4x4x4", "--set", "array.shape=4x4")


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", np.inf)


def test_the_overview_has_all_four_axes(systola):
    text = systola(*SMALL).stdout
    assert "cycle 6 · T_load + R − 1 + T_collect = 2 + 3 + 1 = 6" in text
    assert "RESET 0 → WEIGHT_LOAD 1 → STREAM 2–5 → DRAIN 6–12 → IDLE 13" in text
    assert all(f"\n{axis} ─" in text for axis in ("Time", "Space", "Data", "Phases"))


def test_a_cycle_and_an_element_narrow_the_report(systola):
    text = systola(*SMALL, "--cycle", 5, "--follow", "c[1, 2]").stdout
    assert "10 of 16 PEs busy" in text
    assert "A[1,3] × B[3,2]" in text
    assert "leaves in cycle 9" in text
    assert "Phases" not in text


@pytest.mark.parametrize("dataflow", ["ws", "is", "os"])
@pytest.mark.parametrize(
    ("shape", "array", "setting"),
    [
        ("1x1x1", "1x1", "dtype=fp8"),
        ("9x40x36", "6x40", "dtype=bf16"),
        ("7x7x7", "2x3", "overlap=0"),
    ],
)
def test_the_report_fits_a_page(systola, dataflow, shape, array, setting):
    settings = (f"--set=array.{s}" for s in (f"shape={array}", f"dataflow={dataflow}", setting))
    command = ("trace", shape, *settings)
    for view in ((), ("--cycle", 0), ("--cycle", 3, "--follow", "B[0,0]")):
        outcome = systola(*command, *view)
        assert (outcome.status, outcome.stderr) == (0, "")
        assert max(map(len, outcome.stdout.splitlines())) <= 100


def test_json_holds_the_product_and_the_axes(systola):
    trace = systola(*SMALL, "--cycle", 5, "--follow", "A[1,2]", "--json").json()
    assert np.array_equal(np.array(trace["A"]) @ trace["B"], trace["C"])
    assert trace["time"]["last"]["measured_cycle"] == 12
    assert trace["time"]["events"][7]["leaves"] == ["C[0,1]", "C[1,0]"]
    assert np.sum(trace["space"]["busy"]) == 10
    assert [step["cycle"] for step in trace["data"][0]["steps"]] == [5, 6, 7, 8]


def test_overflow_shows_in_every_view(systola):
    np.save("a.npy", np.full((2, 2), 300.0))
    command = ("trace", "--a=a.npy", "--b=a.npy", "--set=array.shape=2x2")
    command += ("--set=array.dtype=fp16", "--set=array.acc_dtype=fp16")
    for view in ((), ("--cycle", 0), ("--follow", "C[0,0]")):
        assert "Overflow   first in cycle 3" in systola(*command, *view).stdout
    trace = systola(*command, "--json").json()
    assert (trace["overflow"], trace["C"][0][0]) == (True, "inf")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("trace",), "both --a and --b"),
        ((*SMALL, "--a", "a.npy"), "either a product"),
        (("trace", "resnet18"), "not one product"),
        (("trace", "large"), "at most 10,000; trace a smaller product"),
        (("trace", "999999x999999x999999"), "at most 10,000"),
        (("trace", "4x4x4", "--set", "array.shape=4096x4096"), "--set array.shape=16x16"),
        (("trace", "256x256x256", "--npu", "tpu-v1"), "PE-cycles to record"),
        ((*SMALL, "--cycle", 14), "choose 0 to 13"),
        ((*SMALL, "--cycle", -1), "choose 0 to 13"),
        ((*SMALL, "--follow", "A[4,0]"), "choose A[0,0] to A[3,3]"),
        ((*SMALL, "--follow", "D[0,0]"), "B[0,0] to B[3,3]"),
        ((*SMALL, "--vcd", "waves.txt"), "end the name in .vcd"),
    ],
)
def test_bad_input_is_refused(systola, arguments, message):
    assert message in systola(*arguments).refusal()


@pytest.mark.parametrize("kind", ["vcd", "html"])
def test_a_file_is_replaced_only_by_force(systola, kind):
    path = Path(f"mine.{kind}")
    path.write_text("mine")
    assert "--force" in systola(*SMALL, f"--{kind}", path).refusal()
    assert path.read_text() == "mine"
    assert systola(*SMALL, f"--{kind}", path, "--force").status == 0
    assert "systola" in path.read_text()


def read_vcd(path):
    """Return each signal's changes, as {time: value}, by its full name."""
    scopes, names, changes, time = [], {}, {}, 0
    with path.open("rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.SCOPE:
                scopes.append(token.data.ident)
            elif token.kind is TokenKind.UPSCOPE:
                scopes.pop()
            elif token.kind is TokenKind.VAR:
                names[token.data.id_code] = ".".join([*scopes, token.data.reference])
            elif token.kind is TokenKind.CHANGE_TIME:
                time = token.data
            elif token.kind.name.startswith("CHANGE_"):
                changes.setdefault(names[token.data.id_code], {})[time] = token.data.value
    return changes


@pytest.mark.parametrize("dtype", ["int8", "fp16"])
def test_the_vcd_has_each_result_in_its_cycle(systola, dtype):
    trace = systola(*SMALL, "--set", f"array.dtype={dtype}", "--vcd", "t.vcd", "--json").json()
    changes = read_vcd(Path("t.vcd"))
    assert changes["array.out.col_0.valid"] == {0: "0", 6000: "1", 10000: "0"}
    assert changes["array.phase"][2000] == "STREAM"
    for (m, n), value in np.ndenumerate(trace["C"]):
        wave = changes[f"array.out.col_{n}.sum"]
        held = wave[max(time for time in wave if time <= 1000 * (6 + m + n))]
        assert held == (value % 2**32 if dtype == "int8" else value)


def test_a_classroom_trace_does_not_import_numba():
    script = (
        "import sys; from systola.cli import main; "
        "sys.exit(main(['trace', '50x50x50']) or 'numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
