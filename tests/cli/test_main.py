"""The command as a process: help, usage errors, imports, pipes and signals."""

import os
import subprocess
import sys
from importlib import metadata

import pytest

COMMAND = [sys.executable, "-m", "systola"]
HEAVY = {"numpy", "numba", "onnx", "polars"}


def imported_by(*arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "systola", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in modules
    return {module.partition(".")[0] for module in modules}


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {*HEAVY, "pydantic"}


def test_a_built_in_network_imports_nothing_heavy():
    assert not imported_by("run", "resnet18") & HEAVY


def test_no_arguments_lists_the_commands(systola):
    outcome = systola()
    assert outcome.status == 0
    assert {"run", "inspect", "npu"} <= set(outcome.stdout.split())


def test_version(systola):
    assert systola("--version").stdout == f"systola {metadata.version('systola')}\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("rnu", "rnu"),
        ("inspect", "WORKLOAD"),
        ("run 8x8x8 --jsn", "--json"),
        ("run 8x8x8 --npu", "--npu"),
        ("run 8x8x8 extra", "extra"),
    ],
)
def test_a_usage_error_is_one_line(systola, arguments, words):
    message = systola(*arguments.split()).refusal()
    assert words in message
    assert "--help" in message


def test_a_message_spells_out_control_characters(systola):
    assert "\x1b" not in systola("run", "red\x1b[31m.onnx").refusal()


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(options):
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(
        [*COMMAND, "run", "8x8x8", *options], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert process.stderr == b""


def test_ctrl_c_is_quiet(systola, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("systola.workload.load_workload", interrupted)
    outcome = systola("run", "resnet18")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (130, "", "")


def test_a_stream_without_unicode_still_gets_the_report():
    process = subprocess.run(
        [*COMMAND, "run", "8x8x8"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (process.returncode, process.stderr) == (0, b"")
    assert b"Latency" in process.stdout
