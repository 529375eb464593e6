"""Any row of a sweep is what `run` gives, interpreted or compiled."""

import random
from dataclasses import asdict

import pytest
from cases import (
    alone,
    random_attention,
    random_design,
    random_fusion,
    random_layer,
    random_network,
)

from systola import NPU, NPUConfig, SystolaError, kernels, load_workload
from systola.kernels import arena
from systola.model.estimate import NOTHING_FITS
from systola.model.search import running
from systola.studies.sweep.evaluate import Study, evaluate, is_worth_compiling

NETWORKS = [load_workload("resnet18"), load_workload("mobilenet-v2")]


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


@pytest.mark.parametrize("compiled", [False, True])
def test_designs_that_are_searched_together_get_what_each_gets_alone(compiled):
    rng = random.Random(compiled)
    for case in range(120 if compiled else 3):
        keys, workload = random_fusion(rng, case % 4 == 1 and "sum")
        config = random_design(rng, **keys)
        if case % 3 == 0:
            config, workload = (
                NPUConfig.load("edge"),
                rng.choice(NETWORKS if compiled else [workload]),
            )
        points = [
            {
                "sram.size_kib": config.sram.size_kib * rng.choice([0.3, 0.5, 0.9, 1, 1.2, 2, 8]),
                "dram.bandwidth_gb_s": rng.choice([0.5, 0.5, 30]),
                "technology.node": rng.choice(["45nm", "7nm"]),
                "schedule.keep_weights": rng.random() < 0.2,
                "batch": rng.choice([1, 1, 1, 2]),
            }
            for _ in range(16)
        ]
        study = Study((workload,), (1,), config, objective=rng.choice(["latency"] * 4 + ["edp"]))
        alone_rows = [evaluate(study, [x], compiled=compiled).row(0) for x in points]
        assert evaluate(study, points, compiled=compiled).rows() == alone_rows, case


def test_a_report_and_its_advice_are_the_same_from_the_compiled_search(monkeypatch):
    npu, workload = NPU(NPUConfig.load("gemmini")), load_workload("resnet18", batch=2)

    def answers(patience_s):
        monkeypatch.setattr(kernels, "PATIENCE_S", patience_s)
        spent_s, report = running.runner.spent_s, npu.estimate(workload)
        return report, npu.advice(workload, report), running.runner.spent_s > spent_s

    monkeypatch.setattr(running, "COMPILE_S", 0)
    *interpreted, was_interpreted = answers(float("inf"))
    assert was_interpreted
    assert answers(0) == (*interpreted, False)


def test_the_kernel_gets_more_room_when_it_runs_out(monkeypatch):
    study = Study((load_workload("resnet18"),), (1,), NPUConfig.load("edge"))
    monkeypatch.setattr(arena, "FIRST_ARENA_BYTES", 1024)
    monkeypatch.setattr(arena, "_arenas", [])
    assert evaluate(study, [{}], compiled=True).equals(evaluate(study, [{}], compiled=False))
    assert len(arena._arenas[0][0]) > 1024


def test_a_large_sweep_compiles_even_if_its_work_is_small():
    study = Study((load_workload("tiny"),), (1,), NPUConfig.load())
    assert is_worth_compiling(study, 2500)
    assert not is_worth_compiling(study, 25)
