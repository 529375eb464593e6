"""Laws 1 and 2 down to the circuit: `rtl`, `cycle` and `analytical` on the same networks."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest
from cases import INTEGERS, fusion_with, random_design, random_network, random_size
from plain import graph_results

from systola import NPU, NPUConfig, SystolaError, kernels, load_workload
from systola.compiler.image import compile_program
from systola.errors import CheckFailedError
from systola.model.cost import step
from systola.model.planning import plan_of
from systola.program.elements import integer_range
from systola.program.image import COUNTERS
from systola.rtl.run.simulation import SIMULATOR_VARIABLE, run_circuit
from systola.sim.numerics.seeded import seeded_values
from systola.simulation.benches import damaged
from systola.simulation.level import simulate
from systola.workload import product
from systola.workload.layers import Operand, Product, VectorLayer, Workload

DESIGNS = int(os.environ.get("SYSTOLA_RTL_DESIGNS", 12))
CASES = int(os.environ.get("SYSTOLA_RTL_CASES", 3))
MOST_CYCLES = int(os.environ.get("SYSTOLA_RTL_CYCLES", 5000))


@pytest.fixture(autouse=True)
def _under_icarus_with_a_compiled_cycle_level(monkeypatch):
    monkeypatch.setenv(SIMULATOR_VARIABLE, os.environ.get(SIMULATOR_VARIABLE, "icarus"))
    monkeypatch.setattr(kernels, "PATIENCE_S", 0)


def random_circuit(rng, **fixed):
    dtypes = rng.choice(INTEGERS), rng.choice(INTEGERS)
    sums = ["int16", "int24", "int32", "int48"] + ["int8"] * ("int16" not in dtypes)
    keys = {
        "array.rows": rng.choice([1, 2, 3, 4, 5, 8, 8]),
        "array.cols": rng.choice([1, 2, 3, 4, 7]),
        "array.dataflow": rng.choice(["ws", "is"]),
        "array.dtype": dtypes[0],
        "array.weight_dtype": dtypes[1],
        "array.acc_dtype": rng.choice(sums),
        "array.count": 1,
        "sram.size_kib": rng.choice([0.25, 0.5, 1, 3, 8]),
        "sram.banks": rng.choice([1, 1, 3, 4, 7]),
        "accumulator.size_kib": rng.choice([0.25, 0.5, 1, 4]),
        "dram.latency_ns": rng.choice([0, 1, 3, 20]),
        "dram.bandwidth_gb_s": rng.choice([2.5, 7, 200]),
    }
    config = random_design(rng, **keys | fixed)
    try:
        NPU(config).estimate(load_workload("9x9x9"))
    except SystolaError:
        return random_circuit(rng, **fixed)
    return config


def random_products(rng, config, count):
    """Yield arguments of `NPU.run`, with values both small and large enough to saturate."""
    values = np.random.default_rng(rng.randrange(2**32))

    def matrix(shape, dtype):
        low, high = integer_range(dtype)
        most = rng.choice([2, high])
        return values.integers(max(low, -most - 1), most + 1, shape)

    while count:
        m, k, n = (random_size(rng, 48) for _ in range(3))
        a, b = matrix((m, k), config.activation_dtype), matrix((k, n), config.weight_dtype)
        options = {
            "bias": rng.choice([None, matrix(n, config.acc_dtype)]),
            "relu": rng.random() < 0.3,
            "requantise": rng.choice([None, None, 0, 1, 6, 63]),
            "objective": rng.choice(["latency", "energy"]),
        }
        try:
            closed = NPU(config).run(a, b, **options)
        except SystolaError:
            continue
        if closed.cycles <= MOST_CYCLES:
            count -= 1
            yield a, b, options, closed


def random_networks(rng, config, count):
    """Yield networks in which no row of half bytes is read as part of a longer one."""
    for _ in range(100 * count):
        workload = random_network(rng, rng.choice([6, 12, 24]))
        try:
            plan, closed = plan_of(config, workload, "latency"), NPU(config).estimate(workload)
        except SystolaError:
            continue
        is_exact = all(view.is_exact for links in plan.wiring.links for view in links)
        if is_exact and closed.totals.cycles <= MOST_CYCLES and (count := count - 1) >= 0:
            yield workload, closed
        if not count:
            return


def assert_three_levels_agree(config, workload):
    closed = NPU(config).estimate(workload)
    circuit, clocked = (simulate(config, workload, x, "latency") for x in ("rtl", "cycle"))
    np.testing.assert_array_equal(
        circuit.outcome.counts, clocked.outcome.counts[:, : len(COUNTERS)]
    )
    for counted, predicted in zip(circuit.report.layers, closed.layers, strict=True):
        assert replace(counted, stalls=None, analytical_cycles=None) == predicted
    assert circuit.outcome.overflow == clocked.outcome.overflow
    expected = graph_results(config, workload, seeded_values(config, workload))
    for index, region in circuit.program.results.items():
        found = region.read(circuit.outcome.memory)
        np.testing.assert_array_equal(found, region.read(clocked.outcome.memory))
        if not circuit.outcome.overflow:
            np.testing.assert_array_equal(found, expected[index])


@pytest.mark.parametrize("seed", range(DESIGNS))
def test_three_levels_agree_on_networks(seed):
    rng = random.Random(seed)
    config = random_circuit(rng)
    workloads = [workload for workload, _ in random_networks(rng, config, CASES)]
    assert workloads
    for workload in workloads:
        assert_three_levels_agree(config, workload)


def test_three_levels_agree_where_the_look_up_table_is_one_beat():
    keys = {"array.shape": "32x1", "array.dtype": "int4", "sram.size_kib": 1, "dram.latency_ns": 1}
    config = NPUConfig.load("reference", keys)
    assert config.bus_bytes == 16
    layer = Product("product", "gemm", 24, 2, 2, fused=("sigmoid",))
    assert_three_levels_agree(config, Workload("table", (layer,)))


@pytest.mark.parametrize("seed", range(DESIGNS // 3))
def test_three_levels_agree_on_stripes_parts_of_a_batch_and_kept_weights(seed):
    rng = random.Random(seed)
    feature = ["second rings", "copies", "parts", "kept"][seed % 4]
    config, workload = fusion_with(rng, feature, random_circuit, 4 * MOST_CYCLES)
    assert_three_levels_agree(config, workload)


@pytest.mark.parametrize("seed", range(DESIGNS))
def test_three_levels_agree_on_matrices(seed):
    rng = random.Random(seed)
    config = random_circuit(rng)
    for a, b, options, closed in random_products(rng, config, CASES):
        circuit, clocked = (NPU(config).run(a, b, level, **options) for level in ("rtl", "cycle"))
        case = config, a.shape, b.shape, options
        assert replace(circuit.report.totals, analytical_cycles=None) == clocked.report.totals, case
        assert replace(clocked.report.totals, stalls=None) == closed.report.totals, case
        for other in (clocked, closed):
            np.testing.assert_array_equal(circuit.C, other.C, strict=True)
            assert circuit.overflow == other.overflow, case
        if not circuit.overflow and options["requantise"] is None:
            sums = a @ b + (0 if options["bias"] is None else options["bias"])
            np.testing.assert_array_equal(circuit.C, sums.clip(0 if options["relu"] else None))


def test_those_cases_reach_every_kind_of_schedule():
    seen = set()
    for seed in range(DESIGNS):
        rng = random.Random(seed)
        config = random_circuit(rng)
        for *_, closed in random_products(rng, config, CASES):
            [layer] = closed.report.layers
            tile = layer.mapping
            seen |= {tile.order, tile.a, tile.b, ("overflow", closed.overflow)}
    assert seen >= {"mnk", "nmk", "panel", "whole", "streamed"}
    assert seen >= {("overflow", True), ("overflow", False)}


def test_a_product_with_every_loop_tiled():
    keys = {"array.shape": "4x4", "sram.size_kib": 0.25, "accumulator.size_kib": 0.25}
    npu = NPU(NPUConfig.load("reference", keys | {"sram.banks": 1, "dram.latency_ns": 0}))
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (19, 45)), rng.integers(-128, 128, (45, 11))
    circuit, closed = npu.run(a, b, "rtl"), npu.run(a, b)
    tile = closed.report.layers[0].mapping
    assert (tile.tile_m < 19, tile.tile_k < 45, tile.tile_n < 11) == (True, True, True)
    assert circuit.cycles == closed.cycles
    np.testing.assert_array_equal(circuit.C, a @ b)


@pytest.mark.parametrize("bus_mhz", [None, 250, 900])
@pytest.mark.parametrize("stall_percent", [0, 40])
def test_results_survive_the_crossing_and_random_stalls(bus_mhz, stall_percent):
    rng = random.Random(f"{bus_mhz} {stall_percent}")
    config = random_circuit(rng, clock_ghz=0.4, **{"dram.clock_mhz": bus_mhz})
    [(workload, closed)] = random_networks(rng, config, 1)
    values = seeded_values(config, workload)
    program = compile_program(plan_of(config, workload, "latency"), values)
    outcome = run_circuit(config, program, "icarus", 10**6, stall_percent=stall_percent)
    clocked = simulate(config, workload, "cycle", "latency").outcome
    for region in program.results.values():
        np.testing.assert_array_equal(region.read(outcome.memory), region.read(clocked.memory))
    cycles, read_bytes = outcome.counts[-1, :2]
    assert (read_bytes, outcome.error) == (closed.totals.dram_read_bytes, "")
    assert (cycles == closed.totals.cycles) == (not bus_mhz and not stall_percent)


@pytest.mark.parametrize("preset", ["reference", "kv260"])
@pytest.mark.parametrize("level", ["roofline", "textbook", "analytical", "cycle", "rtl"])
def test_presets_run_at_every_level(preset, level):
    a, b = np.arange(-20, 20).reshape(2, 20), np.arange(60).reshape(20, 3) % 15 - 7
    np.testing.assert_array_equal(NPU(NPUConfig.load(preset)).run(a, b, level).C, a @ b)


SMALL = NPUConfig.load("reference", {"array.shape": "3x2", "dram.latency_ns": 2, "sram.banks": 3})


def test_verilator_agrees_on_transfers_of_many_bursts(monkeypatch):
    monkeypatch.setenv(SIMULATOR_VARIABLE, "verilator")
    totals = NPU(SMALL).estimate(load_workload("150x70x90"), "rtl").totals
    assert totals.cycles == totals.analytical_cycles


def test_a_model_that_is_off_by_a_cycle_fails_the_run(monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", float("inf"))
    monkeypatch.setattr(step, "FEED_CYCLES", 400)
    with pytest.raises(CheckFailedError, match="the circuit took"):
        NPU(SMALL).estimate(product(3, 3, 3), "rtl")


def test_streams_that_share_a_bank_stop_the_circuit_before_anything_is_stored():
    def together(instructions):
        instructions["b_address"] = instructions["a_address"]

    workload = product(9, 9, 9)
    plan, values = plan_of(SMALL, workload, "latency"), seeded_values(SMALL, workload)
    program = damaged(compile_program(plan, values), together)
    before = program.image.copy()
    assert "error flag" in run_circuit(SMALL, program, "icarus", 10**5).error
    np.testing.assert_array_equal(program.image, before)


def test_what_the_circuit_lacks_is_listed_and_the_rest_runs():
    first = Product("first", "gemm", 3, 4, 5)
    softmax = VectorLayer("softmax", "softmax", 75, 15, 15, a=Operand(sources=(0,)))
    last = Product("last", "gemm", 3, 5, 2, a=Operand(sources=(1,)))
    report = NPU(SMALL).estimate(Workload("net", (first, softmax, last)), "rtl")
    assert [layer.name for layer in report.layers] == ["first", "last"]
    assert [entry.op for entry in report.unmodelled] == ["softmax"]
    assert report.totals.cycles == report.totals.analytical_cycles


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("array.dataflow", "os"),
        ("array.dtype", "fp16"),
        ("array.count", 2),
    ],
)
def test_a_design_that_cannot_be_built_is_refused_by_its_key(key, value):
    with pytest.raises(SystolaError, match=key):
        NPU(SMALL.replace({key: value})).estimate(product(1, 1, 1), "rtl")
