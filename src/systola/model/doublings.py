"""Which single doubling would help most, found by evaluating each."""

from typing import Literal

from systola.config import NPUConfig
from systola.errors import SystolaError
from systola.model.estimate import estimate_totals
from systola.model.results import Doubling, Report
from systola.workload import with_batch
from systola.workload.layers import Workload


def doublings(config: NPUConfig, workload: Workload, report: Report) -> tuple[Doubling, ...]:
    """Return the doublings that can be built, the largest speed-up first.

    The array's is that of its columns or of its rows, whichever gains more.
    """
    changes: list[tuple[Literal["array", "SRAM", "bandwidth", "batch"], str, float]] = [
        ("array", "array.cols", 2 * config.array.cols),
        ("array", "array.rows", 2 * config.array.rows),
        ("SRAM", "sram.size_kib", 2 * config.sram.size_kib),
        ("bandwidth", "dram.bandwidth_gb_s", 2 * config.dram_peak_gb_s),
        ("batch", "", 2 * workload.batch),
    ]
    old = report.totals
    found = []
    for what, key, value in changes:
        work = 1 if key else 2
        try:
            design = config.replace({key: value}) if key else config
            doubled = workload if key else with_batch(workload, work)
            new = estimate_totals(design, doubled, report.level, report.objective)
        except SystolaError:
            continue
        found.append(
            Doubling(
                what=what,
                change=f"--set {key}={value:.15g}" if key else f"--batch {value}",
                speedup=work * old.cycles / new.cycles if new.cycles else 1.0,
                energy_ratio=new.energy_pj / (work * old.energy_pj) if old.energy_pj else 1.0,
                area_ratio=new.area_mm2 / old.area_mm2,
            )
        )
    best: dict[str, Doubling] = {}
    for doubling in sorted(found, key=lambda doubling: -doubling.speedup):
        best.setdefault(doubling.what, doubling)
    return tuple(best.values())
