"""Any row of a sweep is what `run` gives, interpreted or compiled."""

import random
from dataclasses import asdict

import pytest
from cases import alone, random_attention, random_design, random_layer, random_network

from systola import NPU, NPUConfig, SystolaError, load_workload
from systola.model.estimate import NOTHING_FITS
from systola.studies.sweep.evaluate import Study, evaluate


def run_row(config, workload, level="analytical", objective="latency"):
    report = NPU(config).estimate(workload, level, objective=objective)
    totals = asdict(report.totals)
    del totals["stalls"], totals["analytical_cycles"], totals["causes"]
    for record in ("energy", "area"):
        totals |= {f"{record}.{part}": value for part, value in totals.pop(record).items()}
    tokens = report.language and report.language.tokens_per_s
    return totals | {"tokens_per_s": tokens, "fits_dram": report.memory.fits, "error": None}


@pytest.mark.parametrize("compiled", [False, True])
def test_rows_equal_runs_to_the_last_bit(compiled):
    rng = random.Random(compiled)
    named = [load_workload("mobilenet-v2"), load_workload("gpt2", prefill=40, decode=70)]
    for case in range(150):
        config = random_design(rng, dispatch_us=rng.choice([0, 0.7]))
        if case % 4 == 0:
            config = config.replace({"software": {"layer_us": 0.3, "efficiency": 0.7}})
        small = [random_network(rng), alone(random_layer(rng)), alone(random_attention(rng))]
        workload = rng.choice(named if case % 10 == 0 else small)
        objective = rng.choice(["latency", "latency", "energy", "edp"])
        study = Study((workload,), (1,), config, objective=objective)
        [row] = evaluate(study, [{}], compiled=compiled).to_dicts()
        try:
            expected = run_row(config, workload, objective=objective)
        except SystolaError:
            expected = {"error": NOTHING_FITS, "cycles": None}
        assert {name: row[name] for name in expected} == expected, (config, workload)


@pytest.mark.parametrize("level", ["roofline", "textbook"])
def test_the_other_levels(level):
    workload, config = load_workload("gpt2", decode=9), NPUConfig.load("edge")
    [row] = evaluate(Study((workload,), (1,), config, level), [{}], compiled=False).to_dicts()
    assert row | run_row(config, workload, level) == row


def test_weights_count_runs_and_batch_multiplies():
    config, first, second = NPUConfig.load(), load_workload("tiny"), load_workload("attention")
    [row] = evaluate(
        Study((first, second), (3, 1), config), [{"batch": 2}], compiled=False
    ).to_dicts()
    a, b = (NPU(config).estimate(load_workload(n, batch=2)).totals for n in ("tiny", "attention"))
    assert row["cycles"] == 3 * a.cycles + b.cycles
    assert row["inputs_per_s"] == pytest.approx(2 / (3 * a.latency_s + b.latency_s))


def test_counts_past_64_bits_are_a_reason_and_not_a_wrapped_number():
    study = Study((load_workload("2000000x2000000x2000000"),), (1,), NPUConfig.load())
    slow = {"array.shape": "1x1", "dram.bandwidth_gb_s": 0.001}
    assert "64-bit" in evaluate(study, [slow], compiled=True)["error"][0]
