"""Simulating the whole chip on a program. No Python runs while it is clocked."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from systola.cache import cached
from systola.config import NPUConfig
from systola.config.machine import machine_of
from systola.errors import CheckFailedError, SystolaError
from systola.files import Content, write_whole
from systola.program.image import COUNTERS, Outcome, Program
from systola.rtl.emit.registers import status_has
from systola.rtl.emit.sources import Files, design_sources, testbench_sources, write_files
from systola.rtl.run.simulators import Simulator, first_installed, verilator_version

TOP = "systola_tb"
PROGRAM = "simulation"
SIMULATOR_VARIABLE = "SYSTOLA_SIMULATOR"
ICARUS_PE_CYCLES = 2_000_000
"""Icarus gets through about this much in the time that Verilator takes to build a small chip."""
OTHER_PES = 100
"""The rest of the chip takes Icarus as long as about this many PEs."""
LEAST_DRAM_BYTES = 2**24


def choose_simulator(config: NPUConfig, cycles: int) -> Simulator:
    """Verilator, unless the run is over sooner than its build would be."""
    if (name := os.environ.get(SIMULATOR_VARIABLE, "").lower()) not in ("", "icarus", "verilator"):
        raise SystolaError(f"{SIMULATOR_VARIABLE}={name}: set it to icarus or verilator")
    is_long = cycles * (config.pes + OTHER_PES) > ICARUS_PE_CYCLES
    wants_verilator = name != "icarus" and (name or is_long or not shutil.which("iverilog"))
    if wants_verilator and (verilator_version() or (0, 0)) >= (5, 0) and shutil.which("g++"):
        return "verilator"
    return first_installed("verilator" if name == "verilator" else "icarus")


def job_files(
    config: NPUConfig, program: Program, cycle_limit: int, stall_percent: int = 0
) -> dict[str, Content]:
    """Return the files that the testbench reads."""
    core_mhz = 1000 * config.clock_ghz
    bus_mhz = config.dram.clock_mhz or core_mhz
    bus = machine_of(
        config.replace({"clock_ghz": bus_mhz / 1000}) if config.dram.clock_mhz else config
    )
    job = {
        "half a core cycle, ps": round(500_000 / core_mhz),
        "half a bus cycle, ps": round(500_000 / bus_mhz),
        "DRAM latency, bus cycles": bus.dram_latency_cycles,
        "DRAM takes this many bus cycles": bus.dram_cycles,
        "to move this many beats": bus.dram_beats,
        "random stalls, percent": stall_percent,
        "bytes of image.bin": len(program.image),
        "the byte from which result.hex is written": program.tensors_start,
        "cycles after which to give up": cycle_limit,
    }
    return {
        "job.hex": "".join(f"{value:016x} // {name}\n" for name, value in job.items()),
        "image.bin": program.image.tobytes(),
    }


def run_circuit(
    config: NPUConfig,
    program: Program,
    simulator: Simulator,
    cycle_limit: int,
    *,
    stall_percent: int = 0,
    progress: Callable[[int], None] = lambda cycles: None,
) -> Outcome:
    """Start the circuit once. As the clocked chip does, it changes the program's own image."""
    with TemporaryDirectory(prefix="systola-") as folder:
        files = job_files(config, program, cycle_limit, stall_percent)
        files[PROGRAM] = build_chip(config, len(program.image), simulator)
        write_whole({Path(folder, name): content for name, content in files.items()})
        (executable := Path(folder, PROGRAM)).chmod(0o700)
        command = ["vvp", "-n", str(executable)] if simulator == "icarus" else [str(executable)]
        lines = []
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                for line in process.stdout or ():
                    if line.startswith("progress "):
                        progress(int(line.split()[1]))
                    else:
                        lines.append(line.split())
            except BaseException:
                process.kill()
                raise
        try:
            return _outcome(config, program, Path(folder), {x[0]: x[-1] for x in lines if x})
        except (OSError, ValueError, KeyError):
            tail = " ".join(word for line in lines[-4:] for word in line)
            raise CheckFailedError(f"the circuit gave no valid result: {tail}") from None


def _outcome(config: NPUConfig, program: Program, folder: Path, printed: dict[str, str]) -> Outcome:
    status = int(printed["status"])
    beats = np.frombuffer(bytes.fromhex((folder / "result.hex").read_text()), np.uint8)
    program.image[program.tensors_start :] = beats.reshape(-1, config.bus_bytes)[:, ::-1].ravel()
    counts = np.array((folder / "counts.txt").read_text().split(), np.int64)
    counts, error = counts.reshape(-1, len(COUNTERS)), ""
    if status_has(status, "ERROR"):
        error = f"with its error flag at instruction {printed['instruction']}"
    elif counts[-1, COUNTERS.index("write_bytes")] != int(printed["bus_write_bytes"]):
        error = "with another count of the bytes written than the DRAM's"
    return Outcome(program.image, counts, status_has(status, "OVERFLOW"), error)


def build_chip(config: NPUConfig, image_bytes: int, simulator: Simulator) -> bytes:
    """Return the testbench as a program, building it unless the cache has it."""
    dram_words = LEAST_DRAM_BYTES // config.bus_bytes // (64 if simulator == "icarus" else 1)
    while dram_words * config.bus_bytes < image_bytes:
        dram_words *= 8
    # The name is only in a comment, and designs that differ in nothing else share a build.
    sources = {**design_sources(config.replace({"name": "chip"})), **testbench_sources()}
    if simulator == "icarus":
        sources = {name: text for name, text in sources.items() if name.endswith(".sv")}
        build = ["iverilog", "-g2012", "-s", TOP, f"-P{TOP}.DRAM_WORDS={dram_words}", "-o", PROGRAM]
    else:
        build = [
            *("verilator", "--cc", "--exe", "--build", "-j", "0", "-O3", "-Wno-fatal"),
            *("--top-module", TOP),
            "-fno-dfg",  # which joins the banks' words with a copy for each bank
            *("--x-assign", "fast", "--x-initial", "fast", "--Mdir", ".", "-o", PROGRAM),
            *(f"-GDRAM_WORDS={dram_words}", "-MAKEFLAGS", "OPT_FAST=-O2 CXX=g++ LINK=g++ AR=ar"),
        ]
    tool = Path(shutil.which(build[0]) or build[0])
    recipe = build, sources, tool, tool.stat().st_mtime
    return cached("chips", recipe, lambda: _build(build, sources))


def _build(command: list[str], sources: Files) -> bytes:
    with TemporaryDirectory(prefix="systola-") as folder:
        write_files(sources, Path(folder))
        done = subprocess.run([*command, *sources], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise CheckFailedError(f"{command[0]} could not build the chip: {done.stderr[-1500:]}")
        return Path(folder, PROGRAM).read_bytes()
