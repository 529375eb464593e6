"""What users of other NPU models report, each tried on the command line."""

import csv
import os
import subprocess
import sys
from itertools import pairwise

import pytest

CONV = "Layer,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,Strides,\n"


@pytest.fixture
def run(systola):
    def report(workload, *settings):
        options = [word for setting in settings for word in ("--set", setting)]
        return systola("run", workload, *options, "--json").json()

    return report


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_large_layer_does_not_run_out_of_memory(run, tmp_path):
    (tmp_path / "net.csv").write_text(CONV + "big,1080,1920,3,3,32,8,1,\n")
    assert run("net.csv", "array.shape=256x256")["totals"]["macs"] == 4_763_759_616


def test_a_depthwise_layer_is_counted_once_a_channel(run, tmp_path):
    (tmp_path / "net.csv").write_text(CONV + "Conv_DP,9,9,3,3,8,8,1,\n")
    assert run("net.csv")["totals"]["macs"] == 3528


def test_a_gemm_file_needs_no_flag(run, tmp_path):
    (tmp_path / "net.csv").write_text("Layer,M,N,K,\nfc,2,3,5,\n")
    (layer,) = run("net.csv")["layers"]
    assert (layer["m"], layer["n"], layer["k"]) == (2, 3, 5)


def test_each_output_is_written_once(run):
    totals = run("4x4x4", "array.shape=4x4", "array.dataflow=os")["totals"]
    assert totals["dram_write_bytes"] == 16 * 4  # int32 sums


@pytest.mark.parametrize("dataflow", ["WS", "OS", "Is"])
def test_upper_case_picks_the_same_dataflow(systola, tmp_path, dataflow):
    (tmp_path / "chip.cfg").write_text(
        "[architecture_presets]\nArrayHeight: 8\nArrayWidth: 8\nIfmapSramSzkB: 64\n"
        f"FilterSramSzkB: 64\nOfmapSramSzkB: 64\nDataflow : {dataflow}\n"
    )
    report = systola("run", "8x8x8", "--npu", "chip.cfg", "--json").json()
    assert report["npu"]["array"]["dataflow"] == dataflow.lower()


def test_scale_sims_own_samples_do_not_crash(systola, shared_data):
    samples = table(shared_data / "scalesim" / "expected.csv")
    assert samples
    for sample in samples:
        path = shared_data / "scalesim" / "topologies" / sample["file"]
        outcome = systola("run", path, "--level", "roofline", "--json")
        if sample["macs"]:
            assert outcome.json()["totals"]["macs"] == int(sample["macs"]), path.name
        else:
            assert "line " in outcome.refusal()


def test_a_larger_memory_is_not_slower_and_utilisation_stays_within_one(run):
    totals = [run("512x512x512", f"sram.size_kib={kib}")["totals"] for kib in (16, 100, 128, 4096)]
    assert all(small["cycles"] >= large["cycles"] for small, large in pairwise(totals))
    assert all(0 < figures["pe_utilization"] <= 1 for figures in totals)


def test_two_runs_do_not_differ():
    command = [sys.executable, "-m", "systola", "run", "resnet18", "--json"]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second


def test_no_operator_is_dropped_or_miscounted_in_silence(systola, shared_data):
    models = [model for model in table(shared_data / "onnx" / "expected.csv") if model["macs"]]
    assert models
    for model in models:
        outcome = systola("run", shared_data / "onnx" / model["file"], "--level=roofline", "--json")
        assert outcome.json()["totals"]["macs"] == int(model["macs"]), model["file"]


def test_the_report_says_why_a_bigger_array_is_no_faster(systola, run):
    small, large = (run("1x4096x4096", f"array.shape={shape}") for shape in ("16x16", "256x256"))
    assert large["totals"]["cycles"] > 0.9 * small["totals"]["cycles"]
    assert large["layers"][0]["bound"] == "DRAM bandwidth"
    page = systola("run", "1x4096x4096", "--set", "array.shape=256x256").stdout
    assert "DRAM bandwidth" in page
    assert "Doubling the batch helps most" in page
    assert "array 1.00×" in page
