"""Laws 1 and 2: the clocked chip takes the closed form's cycles and gives the right bits."""

import os
import random
from dataclasses import astuple

import numpy as np
import pytest
from cases import (
    alone,
    fusion_with,
    random_design,
    random_fusion,
    random_layer,
    random_network,
    random_size,
)
from levels import assert_levels_agree
from plain import graph_results

from systola import NPU, NPUConfig, SystolaError, kernels, load_workload
from systola.compiler.layout import Layout
from systola.dtypes import is_integer
from systola.model.cost import moves, step
from systola.model.planning import plan_of
from systola.program.elements import NUMPY_TYPES, integer_range
from systola.sim.chip import dma, drain, feeder, sequencer
from systola.sim.numerics.order import ordered_product
from systola.sim.numerics.seeded import seeded_values
from systola.simulation.level import simulate

CASES = int(os.environ.get("SYSTOLA_CYCLE_CASES", 1200))
PARTS = 4


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", 0)


@pytest.fixture
def interpreted(monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", float("inf"))


def feasible_cases(rng, count, largest):
    while count:
        config, kind = random_design(rng), rng.random()
        if kind < 0.4:
            workload = random_network(rng, largest // 2 + 1, counted=kind < 0.1)
        else:
            workload = alone(random_layer(rng, largest))
        try:
            NPU(config).estimate(workload)
        except SystolaError:
            continue
        count -= 1
        yield config, workload


@pytest.mark.usefixtures("compiled")
def test_whole_graphs_equal_a_plain_evaluation():
    rng, compared, resident = random.Random(7), 0, 0
    while compared < 150:
        dtypes = {
            key: rng.choice(["int8", "int16"]) for key in ("array.dtype", "array.weight_dtype")
        }
        config, workload = random_design(rng, **dtypes), random_network(rng)
        try:
            _, program, outcome = simulate(config, workload, "cycle", "latency")
        except SystolaError:
            continue
        expected = graph_results(config, workload, seeded_values(config, workload))
        for index, region in program.results.items():
            np.testing.assert_array_equal(region.read(outcome.memory), expected[index])
        compared, resident = compared + 1, resident + (len(program.results) < len(expected))
    assert resident > 50


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("seed", range(PARTS))
def test_random_layers_and_networks(seed):
    for config, workload in feasible_cases(random.Random(seed), CASES // PARTS, 60):
        assert_levels_agree(config, workload)


@pytest.mark.usefixtures("interpreted")
def test_the_interpreted_chip_agrees_too():
    for config, workload in feasible_cases(random.Random(99), 40, 6):
        assert_levels_agree(config, workload)


@pytest.mark.parametrize(("name", "preset"), [("resnet18", "edge"), ("mobilenet-v2", "kv260")])
def test_whole_networks(name, preset):
    assert "NumPy" in assert_levels_agree(NPUConfig.load(preset), load_workload(name)).notes[-1]


def random_matrix(rng, shape, dtype):
    if is_integer(dtype):
        low, high = integer_range(dtype)
        return rng.integers(low, high + 1, shape)
    return (rng.standard_normal(shape) * rng.choice([1, 50])).astype(NUMPY_TYPES[dtype])


@pytest.mark.usefixtures("compiled")
def test_real_matrices_give_the_same_bits_at_both_levels():
    """With narrow accumulators, so that sums saturate, wrap and round."""
    rng, values = random.Random(1), np.random.default_rng(1)
    overflows = runs = 0
    while runs < 400:
        config = random_design(rng)
        sums = (
            ["int8", "int16", "int24", "int64"]
            if is_integer(config.acc_dtype)
            else ["fp8", "fp16", "bf16"]
        )
        m, k, n = (random_size(rng, 50) for _ in range(3))
        a = random_matrix(values, (m, k), config.activation_dtype)
        b = random_matrix(values, (k, n), config.weight_dtype)
        shift = rng.choice([None, None, 0, 1, 7])
        try:
            npu = NPU(config.replace({"array.acc_dtype": rng.choice(sums)}))
            quick = npu.run(a, b, requantise=shift)
        except SystolaError:
            continue
        clocked = npu.run(a, b, "cycle", requantise=shift)
        np.testing.assert_array_equal(clocked.C, quick.C, strict=True)
        assert (clocked.overflow, clocked.cycles) == (quick.overflow, quick.cycles)
        if is_integer(config.acc_dtype) and shift is None and not clocked.overflow:
            np.testing.assert_array_equal(clocked.C, a @ b)
        overflows, runs = overflows + clocked.overflow, runs + 1
    assert 40 < overflows < 360


@pytest.mark.parametrize("dtype", ["bf16", "fp32"])
def test_fp32_sums_round_in_the_order_of_the_array(dtype):
    rng = np.random.default_rng(0)
    a, b = (random_matrix(rng, shape, dtype) for shape in ((5, 37), (37, 6)))
    npu = NPU(NPUConfig.load("reference", {"array.shape": "4x4", "array.dtype": dtype}))
    in_order = ordered_product(a, b, 4, np.ndarray.__iadd__, np.float32)
    np.testing.assert_array_equal(npu.run(a, b, "cycle").C, in_order)


SMALL = {"array.shape": "8x4", "dram.latency_ns": 0}


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    ("module", "constant"),
    [
        (sequencer, "BARRIER_CYCLES"),
        (dma, "FIRST_REQUEST_CYCLES"),
        (dma, "FIRST_WRITE_CYCLES"),
        (feeder, "FEED_STAGES"),
        (drain, "SUM_STAGES"),
        (step, "FEED_CYCLES"),
        (moves, "READ_CYCLES"),
    ],
)
def test_a_constant_broken_in_one_level_is_noticed(monkeypatch, module, constant):
    monkeypatch.setattr(kernels, "PATIENCE_S", float("inf"))
    # With so slow an SRAM, no transfer hides a stage.
    config = NPUConfig.load("reference", SMALL | {"sram.latency_cycles": 40})
    workload = load_workload("9x9x4")
    assert_levels_agree(config, workload)
    monkeypatch.setattr(module, constant, getattr(module, constant) + 2)
    with pytest.raises(AssertionError):
        assert_levels_agree(config, workload)


@pytest.mark.parametrize(
    ("shape", "keys", "cause"),
    [
        ("1x256x256", {"array.shape": "32x8", "dram.bandwidth_gb_s": 99}, "weight_loading"),
        ("1x256x256", {"dram.bandwidth_gb_s": 1}, "dram_bandwidth"),
        ("8x8x8", {"dram.latency_ns": 1000}, "dram_latency"),
        ("256x16x256", {"vector.lanes": 1}, "vector_unit"),
        ("16x256x256", {"array.overlap": False}, "fill_and_drain"),
        ("1x256x256", {"dram.bandwidth_gb_s": 99, "dram.bus_bits": 32}, "sram_port"),
    ],
)
def test_the_largest_stall_has_the_cause_that_was_built_in(shape, keys, cause):
    npu = NPU(NPUConfig.load("reference", keys))
    stalls = npu.estimate(load_workload(shape), "cycle").totals.stalls
    assert getattr(stalls, f"{cause}_cycles") == max(astuple(stalls))


def test_progress_rises_to_one():
    seen = []
    NPU().estimate(
        load_workload("512x512x512"), "cycle", progress=lambda _, done: seen.append(done)
    )
    assert len(seen) > 2
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_a_layer_too_large_to_clock_is_refused():
    with pytest.raises(SystolaError, match="analytical level gives the same"):
        NPU().estimate(load_workload("65536x65536x65536"), "cycle")


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("feature", ["rings", "second rings", "copies", "parts", "kept"])
def test_stripes_parts_of_a_batch_and_kept_weights(feature):
    rng = random.Random(feature)
    for _ in range(CASES // 200):
        assert_levels_agree(*fusion_with(rng, feature, random_design, 10**6))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("kind", ["flash", "none"])
def test_the_image_fits_the_part_of_the_sram_that_is_set_aside_for_it(kind):
    rng, ran = random.Random(kind), 0
    while ran < 25:
        keys, workload = random_fusion(rng)
        config = random_design(
            rng, **keys | {"dram.kind": kind, "sram.size_kib": rng.choice([8, 96])}
        )
        try:
            plan = plan_of(config, workload, "latency")
        except SystolaError:
            continue
        report, layout, ran = assert_levels_agree(config, workload), Layout(plan), ran + 1
        on_chip = layout.tensor_bytes - plan.machine.beat_bytes
        if kind == "none" and not config.schedule.keep_weights:
            on_chip = layout.size_bytes
        assert on_chip <= report.layers[0].placement.image_bytes
        assert report.memory.peak_sram_bytes <= config.sram_bytes
        assert report.totals.dram_write_bytes == 0
        assert (
            (report.totals.dram_read_bytes > 0)
            == (report.totals.energy.dram_pj > 0)
            == (kind == "flash")
        )
