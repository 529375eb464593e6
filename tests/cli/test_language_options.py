import csv
import json
from pathlib import Path

import pytest


def test_run_reports_both_phases(systola):
    command = "run", "gpt2", "--prefill", "32", "--decode", "64", "--batch", "2"
    report = json.loads(systola(*command, "--json").stdout)
    language = report["language"]
    both_s = language["time_to_first_token_s"] + 2 / language["tokens_per_s"]
    assert both_s == pytest.approx(report["totals"]["latency_s"], rel=0.01)
    assert report["memory"]["fits"]
    page = systola(*command).stdout
    assert all(words in page for words in ("prompt of 32 tokens", "tokens/s", "KV cache"))
    assert "Warning" not in page


def test_any_workload_that_does_not_fit_is_warned_of(systola):
    assert "does not fit" in systola("run", "resnet50", "--set", "dram.size_gib=0.01").stdout


def test_inspect_lists_attention_and_the_cache(systola):
    command = "inspect", "llama-3-8b", "--decode", "1024"
    totals = json.loads(systola(*command, "--json").stdout)["totals"]
    assert totals["kv_bytes_per_token_fp16"] == 131_072
    assert totals["active_parameters"] == totals["parameters"]
    assert "4×256×1024 (8)" in systola(*command, "--out", "layers.csv").stdout
    rows = csv.DictReader(Path("layers.csv").read_text().splitlines())
    assert (
        sum(int(r["m"]) * int(r["k"]) * int(r["n"]) * int(r["count"]) for r in rows)
        == (totals["macs"])
    )
