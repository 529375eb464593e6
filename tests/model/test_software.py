"""What a design's software adds: worked by hand, and the same at every level."""

import json
from dataclasses import astuple
from itertools import pairwise

import pytest
from levels import assert_levels_agree

from systola import NPU, Network, NPUConfig, load_workload
from systola.studies.sweep.evaluate import Study, evaluate
from systola.studies.timeline import timeline

COSTS = {"layer_us": 0.5, "result_ns": 0.25, "efficiency": 0.8, "kv_reread_gb_s": 4}
BARE = NPUConfig.load("reference", {"dispatch_us": 1})
SLOW = BARE.replace({"software": COSTS})
HEADS, KV_HEADS, HEAD_SIZE, BLOCKS = 8, 2, 16, 4


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    keys = {"hidden_size": HEADS * HEAD_SIZE, "intermediate_size": 96, "vocab_size": 256}
    keys |= {"num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS}
    path = tmp_path_factory.mktemp("model") / "small.json"
    path.write_text(json.dumps({"model_type": "llama", "num_hidden_layers": BLOCKS, **keys}))
    return path


def network():
    net = Network("small", input=(8, 8, 8))
    net.conv(net.conv(net.input, 16, kernel=3), 8, kernel=1)
    return net.workload()


def added(keys, workload, level="analytical"):
    bare, slow = (NPU(x).estimate(workload, level).totals for x in (BARE, BARE.replace(keys)))
    assert slow.cycles - bare.cycles == slow.causes.software_cycles
    assert slow.chip_cycles == bare.chip_cycles
    return slow.causes.software_cycles


@pytest.mark.parametrize("level", ["roofline", "analytical"])
@pytest.mark.parametrize(
    ("key", "cycles"),
    [("layer_us", 500), ("result_ns", 64 * 16 // 4), ("efficiency", 64 * 32 * 16 // 256 // 4)],
)
def test_each_key_worked_by_hand(level, key, cycles):
    assert added({f"software.{key}": COSTS[key]}, load_workload("64x32x16"), level) == cycles


def test_only_a_new_token_fetches_the_cache_again(model):
    again = {"software.kv_reread_gb_s": 4}
    reread_bytes = BLOCKS * (HEADS - KV_HEADS) * 100 * 2 * HEAD_SIZE
    assert added(again, load_workload(model, decode=100)) == reread_bytes // 4
    assert added(again, load_workload(model, prefill=100)) == 0
    assert added(again, load_workload("gpt2", decode=100), "roofline") == 0


def test_only_a_language_model_pays_for_its_own_runtime(model):
    costs = [{f"software.{key}": 0.25} for key in ("language_result_ns", "result_ns")]
    for tokens in ({"prefill": 9}, {"decode": 9}, {"prefill": 9, "generate": 5}):
        workload = load_workload(model, **tokens)
        assert added(costs[0], workload) == added(costs[1], workload) > 0
    assert added(costs[0], network()) == 0


def test_the_newer_gpu_is_the_quicker_on_images():
    workload = load_workload("resnet18", batch=63)
    a100, h100 = (NPU(NPUConfig.load(x)).estimate(workload).totals for x in ("a100", "h100"))
    assert h100.latency_s < a100.latency_s


def test_the_textbook_has_no_software():
    assert added({"software": COSTS}, network(), "textbook") == 0


def test_the_clocked_chip_adds_the_same():
    assert assert_levels_agree(SLOW, network()).totals.causes.software_cycles > 1000


@pytest.mark.parametrize("level", ["roofline", "analytical"])
def test_a_timeline_has_it_before_each_layer(level):
    workload = network()
    report = NPU(SLOW).estimate(workload, level)
    slices = [x for x in timeline(workload, report) if x.track == "layers"]
    first, second = (x.name for x in report.layers)
    assert [x.name for x in slices] == ["dispatch", "software", first, "software", second]
    assert all(a.start_cycle + a.cycles == b.start_cycle for a, b in pairwise(slices))
    assert sum(x.cycles for x in slices) == report.totals.cycles


@pytest.mark.parametrize(
    ("chips", "parallelism", "tokens"),
    [
        (1, "auto", {"decode": 9}),
        (1, "auto", {"generate": 9}),
        (2, "tensor", {"generate": 9}),
        (4, "pipeline", {"generate": 9}),
    ],
)
def test_breakdowns_add_up_and_a_sweep_agrees(model, chips, parallelism, tokens):
    config = SLOW.replace({"system": {"chips": chips, "parallelism": parallelism}})
    workload = load_workload(model, batch=8, prefill=20, **tokens)
    report = NPU(config).estimate(workload)
    totals, layers = report.totals, report.layers
    assert totals.cycles == sum(astuple(totals.causes)) == sum(x.cycles for x in layers)
    assert totals.causes.software_cycles == sum(x.causes.software_cycles for x in layers) > 0
    assert totals.energy_pj == pytest.approx(sum(x.energy_pj for x in layers), rel=1e-12)
    [row] = evaluate(Study((workload,), (1,), config), [{}], compiled=False).to_dicts()
    assert (row["cycles"], row["energy_pj"]) == (totals.cycles, totals.energy_pj)
    assert row["tokens_per_s"] == report.language.tokens_per_s


def test_an_exchange_starts_as_a_layer_does_and_chips_run_side_by_side(model):
    config = SLOW.replace({"system": {"chips": 2, "parallelism": "tensor"}})
    layers = {x.name: x for x in NPU(config).estimate(load_workload(model, decode=9)).layers}
    assert layers["layer0.ffn_sum"].causes.software_cycles == BLOCKS * 500
    query = layers["layer0.query"]
    assert (query.repeats, query.repeats_in_turn) == (2 * BLOCKS, BLOCKS)


def test_wide_multipliers_split_for_narrow_operands():
    wide = NPUConfig.load("reference", {"array.dtype": "bf16", "array.multiplier_bits": 16})
    types = ({"dtype": "fp32"}, {}, {"weight_dtype": "int4"}, {"dtype": "fp8"}, {"dtype": "int4"})
    assert [wide.replace({"array": x}).pes // 256 for x in types] == [1, 1, 1, 2, 4]
    split = NPU(wide.replace({"array.dtype": "int8"})).estimate(network())
    doubled = NPU(NPUConfig.load("reference", {"array.count": 2})).estimate(network())
    assert split.totals == doubled.totals
