import math
from dataclasses import astuple
from itertools import pairwise
from typing import get_args

import pytest

from systola import NPU, load_workload
from systola.config import NPUConfig, preset_names
from systola.config.dram import DramKind
from systola.dtypes import OperandDtype
from systola.model.cost.area import area
from systola.model.cost.prices import prices


def design(changes):
    return NPUConfig.load("reference", changes)


def rises(values):
    return all(low < high for low, high in pairwise(values))


@pytest.mark.parametrize(
    ("node", "dtype", "multiply_pj", "add_pj"),
    [
        ("45nm", "int8", 0.2, 0.1),
        ("45nm", "fp16", 1.1, 0.9),
        ("45nm", "fp32", 3.7, 0.9),
        ("7nm", "int8", 0.07, 0.03),
        ("7nm", "bf16", 0.21, 0.38),
    ],
)
def test_a_mac_is_the_published_multiply_and_32_bit_add(node, dtype, multiply_pj, add_pj):
    config = design({"technology.node": node, "array.dtype": dtype, "array.overflow": "wrap"})
    assert prices(config).mac_pj == pytest.approx(multiply_pj + add_pj)


@pytest.mark.parametrize(("size_kib", "pj_per_64_bits"), [(8, 10), (32, 20), (1024, 100)])
def test_memory_prices_are_the_published_ones(size_kib, pj_per_64_bits):
    price = prices(design({"sram.size_kib": size_kib, "accumulator.size_kib": 2 * 16 * size_kib}))
    assert 64 * price.sram_pj_per_bit == pytest.approx(pj_per_64_bits)
    assert 64 * price.accumulator_pj_per_bit == pytest.approx(pj_per_64_bits)
    assert 64 * price.dram_pj_per_bit == pytest.approx(1300, rel=0.001)


def test_gemmini_is_near_its_published_area():
    """Genc et al., DAC 2021, Fig. 6. The 22 nm table is interpolated, hence the margin."""
    silicon = area(NPUConfig.load("gemmini"))
    modelled = (silicon.array_mm2, silicon.sram_mm2, silicon.accumulator_mm2)
    assert modelled == pytest.approx((0.116, 0.544, 0.146), rel=0.3)


def test_tpu_v1_is_within_its_published_bounds():
    """Jouppi et al., ISCA 2017, give shares of a die of at most 331 mm²."""
    silicon = area(NPUConfig.load("tpu-v1"))
    shares = {0.24: silicon.array_mm2, 0.29: silicon.sram_mm2, 0.06: silicon.accumulator_mm2}
    for share, modelled_mm2 in shares.items():
        assert 0.5 < modelled_mm2 / (share * 331) <= 1


def test_a_7nm_bf16_pe_fits_the_floor_plan_of_tpu_v4i():
    config = design({"technology.node": "7nm", "array.dtype": "bf16"})
    assert 671 / 2 < area(config).array_mm2 * 1e6 / config.pes < 671


@pytest.mark.parametrize("preset", preset_names())
@pytest.mark.parametrize(
    ("key", "better_and_better"),
    [
        ("array.rows", [8, 9, 64]),
        ("array.cols", [8, 9, 64]),
        ("array.count", [1, 2, 3]),
        ("array.overlap", [False, True]),
        ("array.overflow", ["wrap", "saturate"]),
        ("array.dtype", ["int4", "int8", "int16"]),
        ("array.weight_dtype", ["int4", "int8", "int16"]),
        ("array.acc_dtype", ["int8", "int24", "int32", "int64"]),
        ("array.sparsity", [None, "2:4", "1:4"]),
        ("array.weight_group", [None, 32, 2]),
        ("sram.size_kib", [1, 64, 65536]),
        ("sram.banks", [1, 3, 4, 64]),
        ("sram.latency_cycles", [9, 4, 3, 2, 1]),
        ("accumulator.size_kib", [128, 256, 8192]),
        ("vector.lanes", [1, 2, 512]),
        ("dram.bandwidth_gb_s", [1, 1000, 5000]),
        ("dram.clock_mhz", ["auto", 100]),
        ("clock_ghz", [1, 2.1, 3]),
    ],
)
def test_nothing_that_a_sweep_can_raise_is_free(preset, key, better_and_better):
    # Integers, as the types above are, and so few lanes that a word feeds them at any width.
    integer = NPUConfig.load(preset, {"array.dtype": "int8", "vector.lanes": 4})
    # Multipliers that split would make a narrower type more arrays.
    integer = integer.replace({"array.multiplier_bits": None})
    integer = integer if integer.has_dram else integer.replace({"dram.kind": "flash"})
    configs = [integer.replace({key: value}) for value in better_and_better]
    assert rises(area(config).total_mm2 for config in configs)
    assert rises(prices(config).static_pj_per_cycle * config.clock_ghz for config in configs)


@pytest.mark.parametrize(
    ("kind", "bandwidth_gb_s", "area_mm2"),
    [
        *(("hbm2e", gb_s, 10.45) for gb_s in (1.6, 6.4, 460.8)),
        ("hbm2e", 2039, 5 * 10.45),  # the five stacks of an A100
        ("hbm3", 3350, 5 * 10.45),  # and of an H100
        ("lpddr4", 12.8, 1.45),
        ("lpddr4", 12.9, 1.5 * 1.45),
    ],
)
def test_a_dram_interface_comes_in_whole_channels_or_stacks(kind, bandwidth_gb_s, area_mm2):
    silicon = area(design({"dram.kind": kind, "dram.bandwidth_gb_s": bandwidth_gb_s}))
    assert silicon.dram_interface_mm2 == pytest.approx(area_mm2, rel=0.001)


def test_an_accumulator_costs_what_one_column_does_however_many_there_are():
    narrow, wide = (prices(design({"array.cols": cols})) for cols in (4, 256))
    assert narrow.accumulator_pj_per_bit == wide.accumulator_pj_per_bit
    energy = NPU(NPUConfig.load("edge")).estimate(load_workload("resnet50")).totals.energy
    assert energy.accumulator_pj < 0.15 * sum(astuple(energy))


def test_the_tpu_v6e_is_not_priced_as_overclocked():
    config = NPUConfig.load("tpu-v6e")
    assert config.peak_tops == pytest.approx(918, rel=0.001)
    assert prices(config).mac_pj == prices(config.replace({"clock_ghz": 1})).mac_pj


def test_each_node_is_smaller_and_cheaper_than_the_last():
    nodes = [design({"technology.node": f"{nm}nm"}) for nm in (3, 5, 7, 16, 22, 28, 45)]
    assert rises(area(config).array_mm2 for config in nodes)
    assert rises(prices(config).mac_pj for config in nodes)


def test_size_and_speed_cost_energy():
    sizes_kib = [1, 8, 31, 32, 33, 1024, 2**24]
    assert rises(prices(design({"sram.size_kib": kib})).sram_pj_per_bit for kib in sizes_kib)
    assert rises(prices(design({"sram.latency_cycles": n})).sram_pj_per_bit for n in (4, 3, 1))
    slow, usual, fast = (prices(design({"clock_ghz": ghz})) for ghz in (0.5, 1, 2))
    assert slow.mac_pj == usual.mac_pj < fast.mac_pj
    assert slow.static_pj_per_cycle == 2 * usual.static_pj_per_cycle
    assert fast.dram_pj_per_bit == usual.dram_pj_per_bit


@pytest.mark.parametrize(
    "changes",
    [
        *({"array.dtype": dtype} for dtype in get_args(OperandDtype)),
        *({"dram.kind": kind} for kind in get_args(DramKind) if kind != "none"),
        {"array.dtype": "bf16", "array.weight_dtype": "fp8", "array.acc_dtype": "fp16"},
        {"array.shape": "1x1", "sram.size_kib": 2**-10, "clock_ghz": 0.001},
        {"array.shape": "4096x4096", "array.count": 1024, "clock_ghz": 100},
    ],
)
def test_every_cost_is_positive_and_the_areas_add_up(changes):
    config = design(changes).replace({"array.sparsity": "1:2", "array.weight_group": 32})
    silicon = area(config)
    energies = [price for name, price in prices(config)._asdict().items() if "_pj" in name]
    for cost in (*energies, *astuple(silicon)):
        assert type(cost) is float
        assert 0 < cost < math.inf
    assert silicon.total_mm2 == pytest.approx(sum(astuple(silicon)))
