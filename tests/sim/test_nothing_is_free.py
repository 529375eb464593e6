"""Law 7: the clocked chip has the design's memories and no more, and a breach stops the run."""

import numpy as np
import pytest

from systola import NPU, NPUConfig, kernels, load_workload
from systola.compiler import tiled
from systola.compiler.image import compile_program
from systola.errors import CheckFailedError
from systola.model.planning import plan_of
from systola.model.search import plan, searches
from systola.program.format import FIELDS
from systola.sim.chip.run import run_program
from systola.sim.numerics.seeded import seeded_values
from systola.simulation.benches import damaged
from systola.simulation.chips import datapath_for
from systola.workload.layers import Axis, Operand, Product, Workload

SMALL = NPUConfig.load(
    "reference", {"array.shape": "4x4", "dram.latency_ns": 2, "sram.size_kib": 1, "sram.banks": 4}
)
CONV = Product("conv", "conv", 16, 36, 4, axes=(Axis(4, 4, 3, padding=1),) * 2)


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", float("inf"))


def test_a_mapper_without_its_fit_test_overruns_the_sram(monkeypatch):
    workload, npu = load_workload("24x40x24"), NPU(SMALL.replace({"sram.size_kib": 0.25}))
    npu.estimate(workload, "cycle")
    real = searches.map_layer
    roomy = lambda *given: real(*given[:-1], given[-1]._replace(free_granules=99))  # noqa: E731
    monkeypatch.setattr(searches, "map_layer", roomy)
    with pytest.raises(CheckFailedError, match="outside the SRAM"):
        npu.estimate(workload, "cycle")


def test_a_tile_that_is_loaded_over_the_one_in_use_stops_the_run(monkeypatch):
    workload = load_workload("12x100x12")
    NPU(SMALL).estimate(workload, "cycle")
    monkeypatch.setattr(tiled, "buffer_place", lambda tiling, tiles, operand: (0, True))
    with pytest.raises(CheckFailedError, match="in use while the DMA works on it"):
        NPU(SMALL).estimate(workload, "cycle")


def test_a_resident_tensor_under_the_buffers_spoils_the_result(monkeypatch):
    layers = [Product("fc", "gemm", 9, 8, 8, a=Operand(sources=(x,))) for x in (-1, 0, 1)]
    workload, npu = Workload("chain", tuple(layers)), NPU(SMALL.replace({"sram.banks": 1}))
    assert npu.estimate(workload, "cycle").layers[1].mapping.a == "resident"
    real = plan.room_of
    monkeypatch.setattr(plan, "room_of", lambda *given: real(*given)._replace(starts=[0] * 3))
    with pytest.raises(CheckFailedError, match=r"differ from NumPy|in use while"):
        npu.estimate(workload, "cycle")


def outcome_of(damage, config=SMALL, layer=CONV):
    workload = Workload("one", (layer,))
    mapped, values = plan_of(config, workload, "latency"), seeded_values(config, workload)
    program = damaged(compile_program(mapped, values), damage)
    before = program.image.copy()
    return run_program(config, program, datapath_for(mapped, values), compiled=False), before


def test_a_port_that_is_asked_for_two_words_stops_the_run():
    """A KV cache of 16 bits takes two passes, each of which reads half of a row."""
    config = SMALL.replace({"array.kv_dtype": "int16"})
    layer = Product("scores", "matmul", 4, 4, 4, b=Operand("kv"))
    assert not outcome_of(lambda instructions: None, config, layer)[0].error
    at_once, _ = outcome_of(lambda instructions: instructions["passes"].fill(1), config, layer)
    assert "more than a word" in at_once.error


def test_streams_that_share_a_bank_stop_the_run_before_anything_is_stored():
    def together(instructions):
        instructions["b_address"] = instructions["a_address"]

    outcome, before = outcome_of(together)
    assert "met in one bank" in outcome.error
    np.testing.assert_array_equal(outcome.memory, before)


@pytest.mark.parametrize("dataflow", ["ws", "is", "os"])
def test_no_damaged_field_makes_the_chip_leave_its_memories(dataflow):
    """The interpreter would raise IndexError. A run may also end well, with other values."""
    config, rng, stopped = SMALL.replace({"array.dataflow": dataflow}), np.random.default_rng(0), 0
    layer = Product("fc", "gemm", 2, 5, 3, bias=True, fused=("tanh",))
    for field in FIELDS:
        value = rng.choice([0, 3, 40]) if "address" not in field.name else 2**30
        value = min(value, 2 ** (field.width - field.signed) - 1)
        outcome, _ = outcome_of(lambda x, f=field, v=value: x[f.name].fill(v), config, layer)
        stopped += bool(outcome.error)
    assert stopped > 20


def test_a_ring_that_is_one_row_short_spoils_the_result(monkeypatch):
    same = (Axis(96, 96, 3, padding=1), Axis(32, 32, 3, padding=1))
    layers = [
        Product("conv", "conv", 3072, 36, 4, a=Operand(sources=(x,)), axes=same) for x in (-1, 0)
    ]
    keys = {"sram.banks": 1, "sram.size_kib": 10, "dram.bandwidth_gb_s": 0.1}
    workload, npu = Workload("chain", tuple(layers)), NPU(SMALL.replace(keys))
    assert npu.estimate(workload, "cycle").layers[1].mapping.a == "ring"
    real = plan.ring_rows
    monkeypatch.setattr(plan, "ring_rows", lambda *given: real(*given) - 1)
    with pytest.raises(CheckFailedError, match="differ from NumPy"):
        npu.estimate(workload, "cycle")
