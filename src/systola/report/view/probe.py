"""The host's probes in words and rows."""

from collections.abc import Iterator, Sequence

from systola.report.text import figure, percent, plural
from systola.report.view.facts import Fact, fact, headed
from systola.studies.probe.probes import Measurements
from systola.studies.probe.system import Host
from systola.studies.probe.timing import Reading

TITLES = {
    "matmul": "Matrix product",
    "cache": "Load latency",
    "layout": "Row and column sums",
    "simd": "Vector addition",
    "bandwidth": "Streaming bandwidth",
}
READING_COLUMNS = headed("Case", "Best", "Median", "Worst", "Spread")
PLATEAU_COLUMNS = headed("Plateau", "From", "To", "Latency", "OS reports")


def binary_size(size_bytes: int) -> str:
    value, unit = (size_bytes / 2**20, "MiB") if size_bytes >= 2**20 else (size_bytes / 1024, "KiB")
    return f"{round(value, 1 if value < 10 else 0):g} {unit}"


def details(found: Measurements) -> list[str]:
    caches = [f"{level} {binary_size(size)}" for level, size in found.host.cache_bytes.items()]
    repeats = min(x.repeats for readings in found.readings.values() for x in readings)
    return [
        plural(found.host.cores, "core"),
        ", ".join(caches) or "cache sizes unknown",
        f"best of {repeats} after a warm-up",
    ]


def finding(found: Measurements, name: str) -> Fact:
    readings = found.readings[name]
    best = max(readings, key=lambda reading: reading.best)
    if name == "cache":
        plateaus = found.plateaus
        said = [plural(len(plateaus), "plateau")]
        if len(plateaus) > 1:
            first, last = plateaus[0], plateaus[-1]
            ratio = figure(last.latency_ns / first.latency_ns)
            said.append(f"{last.level} takes {ratio}× as long as {first.level}")
    elif name == "matmul":
        loop, same = readings[:2]
        said = [rate(best), f"NumPy is {figure(same.best / loop.best)}× as fast as the loop"]
    elif name == "layout":
        said = [f"Loop: {_winner(*readings[:2])}", f"NumPy: {_winner(*readings[2:])}"]
    elif name == "simd":
        ratio = figure(readings[-1].best / readings[0].best)
        said = [f"{ratio}× the list loop", _core_peak(found.host)]
    else:
        said = [rate(best), best.case, f"over {binary_size(best.size_bytes)}"]
    return fact(TITLES[name], *said)


def rate(reading: Reading) -> str:
    return f"{figure(reading.best)} {reading.unit}"


def _winner(rows: Reading, columns: Reading) -> str:
    if rows.best >= columns.best:
        return f"rows {figure(rows.best / columns.best)}× as fast"
    return f"columns {figure(columns.best / rows.best)}× as fast"


def _core_peak(host: Host) -> str:
    if not (host.clock_ghz and host.core_peak_gflop_s):
        return (
            f"core peak unknown: the OS reports no {'vector width' if host.clock_ghz else 'clock'}"
        )
    units = f" × {plural(host.fma_units, 'FMA unit')}" if host.fma_units else " (FMA units unknown)"
    return (
        f"core peak {figure(host.core_peak_gflop_s)} GFLOP/s = "
        f"{figure(host.clock_ghz)} GHz × {host.fp32_lanes} lanes × 2{units}"
    )


def cautions(found: Measurements) -> Iterator[str]:
    if found.may_measure_a_cache:
        yield (
            f"Free memory held the arrays to {binary_size(found.array_bytes)}, "
            "which may measure a cache rather than DRAM."
        )
    if noisy := found.noisy_probes:
        yield f"The repeats of {', '.join(noisy)} differ widely; close other programs and rerun."


def reading_rows(readings: Sequence[Reading]) -> list[list[str]]:
    return [
        [x.case, rate(x), figure(x.median), figure(x.worst), percent(x.spread)] for x in readings
    ]


def plateau_rows(found: Measurements) -> list[list[str]]:
    return [
        [
            x.level,
            binary_size(x.from_bytes),
            binary_size(x.to_bytes),
            f"{figure(x.latency_ns)} ns",
            binary_size(x.os_bytes) if x.os_bytes else "" if x.level == "DRAM" else "unknown",
        ]
        for x in found.plateaus
    ]
