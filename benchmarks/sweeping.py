"""Time `systola sweep` as whole processes: a design against ZigZag, two cores against one.

With --million it also sweeps a million designs, which takes a few minutes.
"""

import argparse
import sys
import tempfile
from math import prod
from pathlib import Path

import peer_tools
from peer_tools import CAVEAT, ZIGZAG
from process import SYSTOLA, Usage, describe_machine, time_process, verdict

ZIGZAG_GOAL = 200_000
SCALING_GOAL = 1.7
MILLION_GOAL_MB = 1000

KINDS = {"array.dtype": ["int4", "int8", "fp16", "fp32"], "array.dataflow": ["ws", "os", "is"]}
SMALL = {"array.shape": ["8x8", "16x16", "32x32", "64x64"], **KINDS}


def space(sides: int, memories: int, bandwidths: int) -> dict[str, list]:
    return {
        "array.rows": [8 + 120 * i // (sides - 1) for i in range(sides)],
        "array.cols": [8 + 120 * i // (sides - 1) for i in range(sides)],
        "sram.size_kib": [round(128 * 128 ** (i / (memories - 1))) for i in range(memories)],
        "dram.bandwidth_gb_s": [round(4 * 64 ** (i / (bandwidths - 1))) for i in range(bandwidths)],
        **KINDS,
    }


def timed(workload: list[str], keys: dict[str, list], workers: int) -> tuple[Usage, int]:
    varied = [f"--vary={key}={','.join(map(str, values))}" for key, values in keys.items()]
    with tempfile.TemporaryDirectory() as folder:
        out = ["--out", Path(folder, "sweep.parquet"), "--workers", str(workers)]
        usage, _ = time_process([SYSTOLA, "sweep", *workload, *varied, *out])
    designs = prod(map(len, keys.values()))
    print(
        f"{' '.join(workload):26}{designs:>10,} designs, {workers} worker(s): {usage.wall_s:7.1f} s"
        f"{1e6 * usage.wall_s * workers / designs:8,.0f} µs of a core each"
        f"{usage.peak_rss_mb:6.0f} MB"
    )
    return usage, designs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true")
    million = parser.parse_args().million
    print(describe_machine())
    timed(["resnet18"], SMALL, 1)
    timed(["resnet18"], space(9, 5, 3), 1)  # fills the compiler's cache
    alone, designs = timed(["resnet18"], space(16, 8, 4), 1)
    both, _ = timed(["resnet18"], space(16, 8, 4), 2)
    timed(["mobilenet-v2"], space(9, 5, 3), 1)
    timed(["llama-3-8b", "--decode", "1024"], space(9, 5, 3), 1)
    peer_tools.install(ZIGZAG)
    with tempfile.TemporaryDirectory() as folder:
        model = peer_tools.zigzag_inputs() / "workload" / "resnet18.onnx"
        zigzag_s = peer_tools.run_zigzag(model, Path(folder)).usage.cpu_s
    ratio, scaling = zigzag_s * designs / alone.cpu_s, alone.wall_s / both.wall_s
    goals = [
        (f"ZigZag's {zigzag_s:.1f} s is {ratio:,.0f}× a design ({CAVEAT})", ratio >= ZIGZAG_GOAL),
        (f"two cores give {scaling:.2f}× one", scaling >= SCALING_GOAL),
    ]
    if million:
        usage, _ = timed(["resnet18"], space(31, 11, 8), 2)
        goals.append(
            (f"largest process: {usage.peak_rss_mb:.0f} MB", usage.peak_rss_mb < MILLION_GOAL_MB)
        )
    for text, met in goals:
        print(f"{text}: {verdict(met)}")
    return int(not all(met for _, met in goals))


if __name__ == "__main__":
    sys.exit(main())
