"""Help is light, and a slow command shows life on a terminal without marking its output."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

# The workload loads only once the test has seen the terminal, and closes stdin.
SLOWED = """
import sys, time
from systola import cli, workload
from systola.cli.progress import DELAY_S, progress_bar, spinner

def slowed(*arguments, load=workload.load_workload, **options):
{}
    return load(*arguments, **options)

workload.load_workload = slowed
sys.exit(cli.main())
"""
WAIT = "    sys.stdin.read()"

EVERY_HELP = """
import sys, typer
from systola import cli

def walk(command, *words):
    assert cli.main([*words, "--help"]) == 0
    for name, inner in getattr(command, "commands", {}).items():
        walk(inner, *words, name)

walk(typer.main.get_command(cli.application()))
assert not sys.modules.keys() & {"numpy", "numba", "onnx", "polars"}
"""


def slowed(arguments, body=WAIT):
    return [sys.executable, "-c", SLOWED.format(body), *arguments.split()]


def on_terminal(arguments, body=WAIT, until="Working", stdout=None):
    """Return all that was written to a terminal by a command held until it shows `until`."""
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TTY_")}
    # The alarm ends a command that stays silent, and so the reading.
    command = slowed(arguments, f"    import signal; signal.alarm(60)\n{body}")
    streams = {"stdin": subprocess.PIPE, "stdout": stdout or theirs, "stderr": theirs}
    with subprocess.Popen(command, env=environment | {"TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        written = b""
        with suppress(OSError):  # Linux's end of file on a terminal.
            while chunk := os.read(ours, 65536):
                written += chunk
                if until.encode() in written:
                    process.stdin.close()
    os.close(ours)
    assert until.encode() in written
    return written.decode()


def left_on_screen(written):
    lines = []
    for line in re.sub(r"\x1b\[[\d;]*m", "", written).split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return "\n".join(lines)


def test_no_help_imports_anything_heavy():
    done = subprocess.run([sys.executable, "-c", EVERY_HELP], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Usage: systola rtl emit" in done.stdout


@pytest.mark.parametrize("arguments", ["inspect 8x8x8 --json", "inspect no-such-network"])
def test_the_spinner_is_gone_before_a_result_or_a_refusal(systola, arguments):
    plain = systola(*arguments.split())
    assert left_on_screen(on_terminal(arguments)) == plain.stdout + plain.stderr


def test_the_spinner_stays_out_of_a_redirected_report(systola, tmp_path):
    with (tmp_path / "report").open("w") as file:
        assert left_on_screen(on_terminal("run 8x8x8", stdout=file)) == ""
    assert (tmp_path / "report").read_text() == systola("run", "8x8x8").stdout


def test_the_spinner_gives_way_to_a_bar_and_returns_after_it():
    body = f"""
    with progress_bar("first", delay_s=0):
        time.sleep(2 * DELAY_S)
    with spinner("second"):
    {WAIT}"""
    written = on_terminal("inspect 8x8x8 --json", body, until="second")
    assert "Working" not in written[written.index("first") : written.rindex("first")]


def test_the_spinner_gives_way_to_a_warning():
    body = f"{WAIT}\n    print('odd', file=sys.stderr)"
    assert left_on_screen(on_terminal("inspect 8x8x8 --json", body)).startswith("odd\n{")


def test_a_closed_pipe_leaves_the_terminal_clean():
    reader, writer = os.pipe()
    os.close(reader)
    written = on_terminal("inspect 8x8x8 --json", stdout=writer)
    os.close(writer)
    assert left_on_screen(written) == ""


def test_a_pipe_gets_no_spinner():
    command = slowed("inspect 8x8x8", "    time.sleep(2 * DELAY_S)")
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_running_out_of_memory_is_one_message(systola, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("systola.workload.load_workload", exhausted)
    assert "out of memory" in systola("run", "resnet18").refusal()
