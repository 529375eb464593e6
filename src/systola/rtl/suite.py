"""All the checks of one design, and running them side by side."""

import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from systola.files import write_atomically
from systola.rtl.array_suite import array_benches
from systola.rtl.bench import VCD_NAME, Bench, BenchResult, run_bench
from systola.rtl.chip_suite import chip_benches, sources_for
from systola.rtl.circuit import Circuit
from systola.rtl.formal import Proof, run_proof
from systola.rtl.l2_suite import l2_benches
from systola.rtl.simulators import Simulator
from systola.rtl.sources import Files

WORKERS = 2


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    kind: Literal["bench", "proof"]
    run: Callable[[Path], BenchResult]
    """Takes an empty folder to work in."""


@dataclass(frozen=True, slots=True)
class Verdict:
    check: Check
    result: BenchResult
    time_s: float


def design_benches(circuit: Circuit) -> list[Bench]:
    return [*array_benches(circuit), *l2_benches(circuit), *chip_benches(circuit)]


def vcd_path(bench: Bench, folder: Path) -> Path:
    return folder / (re.sub(r"\W+", "_", bench.name.replace("×", "x")).strip("_") + ".vcd")


def bench_check(
    bench: Bench, sources: Files, simulator: Simulator, vcd_folder: Path | None = None
) -> Check:
    def run(folder: Path) -> BenchResult:
        sized = sources_for(bench, sources)
        result = run_bench(bench, sized, simulator, folder, vcd=vcd_folder is not None)
        if vcd_folder and (folder / VCD_NAME).exists():
            with write_atomically(vcd_path(bench, vcd_folder), overwrite=True) as scratch:
                shutil.move(folder / VCD_NAME, scratch)
        return result

    return Check(bench.name, "bench", run)


def proof_check(proof: Proof, sources: Files) -> Check:
    return Check(proof.name, "proof", partial(run_proof, proof, sources))


def run_checks(checks: Sequence[Check]) -> Iterator[Verdict]:
    """Yield each verdict as it arrives."""
    pool = ThreadPoolExecutor(WORKERS)
    try:
        for future in as_completed([pool.submit(_run_check, check) for check in checks]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _run_check(check: Check) -> Verdict:
    start_s = time.perf_counter()
    with TemporaryDirectory(prefix="systola-") as folder:
        return Verdict(check, check.run(Path(folder)), time.perf_counter() - start_s)
