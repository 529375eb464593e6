"""The figures of docs/accuracy.md: `python benchmarks/accuracy.py FOLDER [SET]...`.

FOLDER holds the published tables of run times, which docs/contributing/measurements.md lists.
"""

import csv
import json
import re
import sys
from collections import defaultdict
from math import prod
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from systola import NPU, NPUConfig, load_workload, validate

GPU = {"columns": "m,n,k,time", "dtype": "bf16"}
V6E = {"npu": "tpu-v6e"}
V3 = {"npu": "tpu-v3", "time": "TPUv3", "unit": "cycles"}
GEMMINI = {
    "npu": "gemmini",
    "symmetric_padding": True,
    "fit_keys": "dram.efficiency,software.efficiency,software.result_ns",
}
ROOMY = {"sram.size_kib": 4096, "sram.banks": 16, "accumulator.size_kib": 4096}
"""The FPGA image has 4 MB of each memory, and the tiles decide how much of them is used."""
TILED = GEMMINI | {"overrides": ROOMY}
ONE_BANK = GEMMINI | {"overrides": ROOMY | {"sram.banks": 1}}
GEMMINI_FILE, V3_FILE = "gemmini_firesim_dosa.csv", "tpuv3_pytorchsim.csv"
ARRAY_SIDE = 16
BERT_WIDTHS = {"bert_base": 768, "bert_large": 1024, "bert_xlarge": 2048}


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def written(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def gemmini_row(row, time, sizes, order):
    """Round a tile of P × Q outputs, C inputs and K filters to one that systola can run."""
    height, width, channels, filters = sizes
    taps, stride = int(row["prob.R"]) * int(row["prob.S"]), int(row["prob.Wstride"])
    outputs = int(row["prob.Q"]) + (int(row["prob.S"]) % 2 == 0) // stride
    positions = height * width
    if positions > outputs:  # A tile is part of a row, or whole rows.
        positions = round(positions / outputs) * outputs
    return {heading: cell for heading, cell in row.items() if heading.startswith("prob.")} | {
        "tile_m": positions,
        "tile_k": -(-channels // ARRAY_SIDE) * ARRAY_SIDE * taps,
        "tile_n": -(-filters // ARRAY_SIDE) * ARRAY_SIDE,
        "order": order,
        "buffering": "streamed",
        "cycles": row[time],
    }


def gemminis_own_tiles(folder, scratch):
    rows = [
        gemmini_row(x, "target.gemmini_auto_cycle", map(int, sizes[2:6]), "mnk")
        for x in read(folder / GEMMINI_FILE)
        for sizes in [x["dse.auto_tiling"].split("_")]
    ]
    return written(scratch / "gemmini_own_tiles.csv", rows)


def dosas_tiles(folder, scratch):
    """The loops of a mapping's first level run over tiles, and all the others within one."""
    rows = []
    for row in read(folder / GEMMINI_FILE):
        outer, inner = row["mapping.mapping"].split(" - ", 1)
        sizes = [prod(map(int, re.findall(rf" {loop}(\d+)", inner))) for loop in "PQCK"]
        order = "nmk" if re.findall(r" ([KPQ])\d", outer)[:1] == ["K"] else "mnk"
        rows.append(gemmini_row(row, "target.gemmini_cycle", sizes, order))
    return written(scratch / "gemmini_dosa_tiles.csv", rows)


def v3_rows(folder, scratch, pattern):
    """Its BERTs are each one block on 512 tokens, with heads of 64."""
    rows = []
    for row in read(folder / V3_FILE):
        name, tokens = row["Workload"], ""
        if not re.match(pattern, name):
            continue
        if width := BERT_WIDTHS.get(name):
            keys = {"model_type": "bert", "num_hidden_layers": 1, "hidden_size": width}
            keys |= {"intermediate_size": 4 * width, "num_attention_heads": width // 64}
            name, tokens = f"{name}.json", 512
            (scratch / name).write_text(json.dumps(keys), "utf-8")
        rows.append({"workload": name, "prefill": tokens, "TPUv3": row["TPUv3"]})
    return written(scratch / "tpuv3.csv", rows)


SETS = {
    "dpu": ("dpu_b4096_kv260.csv", {"npu": "dpu-b4096"}),
    "llama-a100": (
        "llama2_tensorrt_llm.csv",
        {"npu": "a100", "fit_keys": "software.kv_reread_gb_s,software.layer_us"},
    ),
    "llama-h100": ("llama2_tensorrt_llm.csv", {"npu": "h100"}),
    "a100-llama-usual-keys": ("llama2_tensorrt_llm.csv", {"npu": "a100"}),
    "a100": ("a100_llmcompass.csv", {"npu": "a100", **GPU}),
    "mi210": ("mi210_llmcompass.csv", {"npu": "mi210", "overrides": {"clock_ghz": 1.4}, **GPU}),
    "tpu-v6e": ("tpuv6e_pytorchsim_subset.csv", {"time": "latency_ns", "dtype": "bf16", **V6E}),
    "tpu-v6e-loop": ("tpuv6e_scalesim_subset.csv", {"time": "latency_us_device", **V6E}),
    "tpu-v6e-call": (
        "tpuv6e_scalesim_subset.csv",
        {"time": "latency_us_wallclock", "overrides": {"dispatch_us": 130}, **V6E},
    ),
    "tpu-v3": (lambda *x: v3_rows(*x, "gemm|conv"), V3),
    "tpu-v3-all": (lambda *x: v3_rows(*x, ""), V3),
    "gemmini": (GEMMINI_FILE, {"time": "target.gemmini_auto_cycle", **GEMMINI}),
    "gemmini-own-tiles": (gemminis_own_tiles, TILED),
    "gemmini-dosa-tiles": (dosas_tiles, TILED),
    "gemmini-own-tiles-one-bank": (gemminis_own_tiles, ONE_BANK),
    "gemmini-dosa-tiles-one-bank": (dosas_tiles, ONE_BANK),
}
"""For each, its file or the function that makes one, and the arguments of `validate`."""
LISTED_ROWS = 22


def validated(folder, name, *, fit):
    table, arguments = SETS[name]
    with TemporaryDirectory() as scratch:
        path = table(folder, Path(scratch)) if callable(table) else folder / table
        return validate(path, fit=fit, **arguments | ({} if fit else {"fit_keys": ()}))


def kind_of_layer(layer):
    if not layer.axes:
        return "matrix products"
    if layer.input_channels < ARRAY_SIDE:
        return "1 or 3 input channels"
    if layer.taps == 1:
        return "1×1 convolutions"
    is_narrow = layer.axes[-1].outputs < ARRAY_SIDE
    return f"larger kernels, outputs {'under 16' if is_narrow else '16 or more'} wide"


def show_kinds(result):
    ratios = defaultdict(list)
    for measurement, row in zip(result.measurements.rows, result.rows, strict=True):
        kind = kind_of_layer(measurement.workload.layers[0])
        ratios[kind].append(row["measured_s"] / row["analytical_s"])
    for kind, x in ratios.items():
        print(
            f"  {kind}: {len(x)}, measured ÷ given {median(x):.2f} ({min(x):.2f} to {max(x):.2f})"
        )


def show(name, result):
    errors, own = result.errors, result.errors["fitted"]
    print(
        f"{name}: {len(result.rows)} rows, as given {errors['analytical'].mean_error:.1%}, "
        f"left out {own.mean_error:.1%}, worst {own.worst_error:.1%}, "
        f"rank {own.rank_correlation:.3f}, roofline {errors['roofline'].mean_error:.1%}, "
        f"fitted {errors['roofline_fitted'].mean_error:.1%}"
    )
    print("  " + ", ".join(f"{x.key} = {x.fitted}" for x in result.parameters))
    if name == "gemmini":
        show_kinds(result)
    for row in result.rows if len(result.rows) <= LISTED_ROWS else ():
        given = row["analytical_s"] / row["measured_s"] - 1
        print(f"  {row['shape']}: {row['measured_s']:.4g} s, {given:+.0%}, {row['error']:+.0%}")
    sys.stdout.flush()


def show_gemminis_spread(folder):
    repeats = defaultdict(list)
    for row in read(folder / GEMMINI_FILE):
        layer = tuple(cell for heading, cell in row.items() if heading.startswith("prob."))
        repeats[layer].append(float(row["target.gemmini_auto_cycle"]))
    print(f"gemmini: repeats differ by {median(max(x) / min(x) - 1 for x in repeats.values()):.1%}")


def show_area_and_power():
    for name in ("gemmini", "tpu-v1"):
        print(f"{name}: {NPU(NPUConfig.load(name)).estimate(load_workload('tiny')).totals.area}")
    totals = NPU(NPUConfig.load("tpu-v1")).estimate(load_workload("resnet50", batch=32)).totals
    static_w = totals.energy.static_pj * 1e-12 / totals.latency_s
    print(f"tpu-v1: {totals.area_mm2:.0f} mm², {totals.power_w:.1f} W, static {static_w:.1f} W")


def main(folder, *names):
    llama_errors = []
    for name in names or SETS:
        show(name, result := validated(Path(folder), name, fit=True))
        llama_errors += [abs(x["error"]) for x in result.rows if name.startswith("llama")]
    if llama_errors:
        print(f"Llama 2 on all {len(llama_errors)} rows, left out: {fmean(llama_errors):.1%}")
    if not names:
        show_gemminis_spread(Path(folder))
        show_area_and_power()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
