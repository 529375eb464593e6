"""Timing a whole process, from start to exit. Needs Linux or macOS."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SYSTOLA = Path(sys.executable).with_name("systola")
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024

# A child's peak RSS starts at its parent's, so a bare interpreter starts the command.
LAUNCHER = """
import os, sys, time
report, *command = sys.argv[1:]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
wall_s = time.perf_counter() - start
with open(report, "w") as file:
    print([wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss], file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_rss_mb: float


def run_checked(command: Command, cwd: Path | None = None, *, launcher: Command = ()) -> str:
    """Return what the command prints. If it fails, stop the benchmark with its last words."""
    done = subprocess.run([*launcher, *command], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        words = " ".join(map(str, command))
        sys.exit(f"{words}\nfailed with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def time_process(command: Command, cwd: Path | None = None) -> tuple[Usage, str]:
    """Return what one run of the command used, and what it printed."""
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = [sys.executable, "-I", "-S", "-c", LAUNCHER, report.name]
        printed = run_checked(command, cwd, launcher=launcher)
        wall_s, cpu_s, peak_rss = json.load(report)
    return Usage(wall_s, cpu_s, peak_rss * RSS_UNIT_BYTES / 1e6), printed


def median_usage(command: Command, repeats: int) -> Usage:
    """Return the run of median wall time, with the largest peak RSS of any run."""
    runs = sorted((time_process(command)[0] for _ in range(repeats)), key=lambda run: run.wall_s)
    median = runs[repeats // 2]
    return Usage(median.wall_s, median.cpu_s, max(run.peak_rss_mb for run in runs))


def describe_machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
