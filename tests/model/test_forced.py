"""Forced mappings, and the rivals that `explain` lists."""

import random
from dataclasses import asdict, fields

import pytest
from cases import (
    alone,
    random_attention,
    random_block_design,
    random_circuit,
    random_design,
    random_fusion,
    random_layer,
    random_network,
)
from levels import assert_levels_agree

from systola import NPU, NPUConfig, SystolaError, kernels, load_workload
from systola.model.results import Mapping
from systola.studies.explanation import explain
from systola.workload.layers import Forced, Product
from systola.workload.mappings import with_forced

OBJECTIVES = {
    "latency": lambda x: x.cycles,
    "energy": lambda x: x.energy_pj,
    "edp": lambda x: x.cycles * x.energy_pj,
}


@pytest.fixture(autouse=True)
def _compiled(monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", 0)


def as_forced(mapping):
    return Forced(*(asdict(mapping)[x.name] for x in fields(Forced)))


def feasible(rng, count, make):
    while count:
        config, workload = make(rng)
        try:
            report = NPU(config).estimate(workload)
        except SystolaError:
            continue
        if report.totals.cycles < 300_000:
            count -= 1
            yield config, workload, report


def any_case(rng):
    if rng.random() < 0.2:
        keys, workload = random_fusion(rng)
        return random_design(rng, **keys), workload
    config = rng.choice([random_design, random_design, random_block_design])(rng)
    layers = random_layer(rng, 40), random_layer(rng, 40), random_attention(rng)
    return config, rng.choice([random_network(rng), *map(alone, layers)])


def test_forcing_what_the_search_chose_changes_nothing():
    for config, workload, report in feasible(random.Random(0), 150, any_case):
        layers = enumerate(report.layers)
        chosen = {at: as_forced(x.mapping) for at, x in layers if isinstance(x.mapping, Mapping)}
        forced = NPU(config).estimate(with_forced(workload, chosen))
        assert (forced.totals, forced.layers) == (report.totals, report.layers), (config, workload)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_each_rival_costs_what_is_listed_and_none_is_better(objective):
    def one_product(rng):
        layer = random_layer(rng, 60)
        return (
            (random_design(rng), alone(layer)) if isinstance(layer, Product) else one_product(rng)
        )

    score, tried = OBJECTIVES[objective], 0
    for config, workload, _ in feasible(random.Random(objective), 40, one_product):
        npu = NPU(config.replace({"array.count": 1, "accumulator.size_kib": "auto"}))
        try:
            found = explain(npu.config, workload, 0, "analytical", objective)
        except SystolaError:
            continue
        report = found.report
        for rival in found.rivals:
            forced = with_forced(workload, {0: as_forced(rival.mapping)})
            if not rival.fits:
                with pytest.raises(SystolaError, match=r"needs [\d.,]+ KiB of SRAM"):
                    npu.estimate(forced, objective=objective)
                continue
            totals, tried = npu.estimate(forced, objective=objective).totals, tried + 1
            assert totals.cycles - report.totals.cycles == rival.more_cycles
            assert totals.energy_pj == pytest.approx(report.totals.energy_pj + rival.more_energy_pj)
            assert score(totals) >= score(report.totals) * (1 - 1e-12)
    assert tried > 50


def with_random_tiles(rng, config, workload):
    """Return it with a tile of no ladder on some product, or None if ten tries all fail."""
    products = [at for at, x in enumerate(workload.layers) if isinstance(x, Product)]
    for _ in range(10 * bool(products)):
        layer = workload.layers[index := rng.choice(products)]
        row = layer.axes[-1].outputs if layer.axes else 1
        forced = Forced(
            rng.choice([rng.randint(1, layer.m), row * rng.randint(1, 5)]),
            layer.taps * rng.randint(1, layer.k // layer.taps + 1),
            rng.randint(1, layer.n + 1),
            rng.choice([None, rng.randint(1, layer.count)]),
            rng.choice([None, "mnk", "nmk"]),
            *rng.choices([None, "streamed", "whole"], k=2),
        )
        candidate = with_forced(workload, {index: forced})
        try:
            report = NPU(config).estimate(candidate)
        except SystolaError:
            continue
        mapping = report.layers[index].mapping
        assert (mapping.tile_k, mapping.tile_n) == (
            min(layer.k, forced.tile_k),
            min(layer.n, forced.tile_n),
        )
        assert layer.second or mapping.tile_m == min(layer.m, forced.tile_m)
        if report.totals.cycles < 300_000:
            return candidate
    return None


def test_the_clocked_chip_agrees_on_any_tile():
    rng, tried = random.Random(1), 0
    for config, workload, _ in feasible(rng, 300, any_case):
        if forced := with_random_tiles(rng, config, workload):
            assert_levels_agree(config, forced)
            tried += 1
    assert tried > 100


def test_so_does_the_circuit():
    rng = random.Random(2)
    config = random_circuit(rng, **{"array.rows": 4, "array.cols": 3, "sram.size_kib": 8})
    workload, npu = load_workload("19x14x10"), NPU(config)
    searched = npu.estimate(workload).totals.cycles
    rtl, model = (npu.estimate(workload, x, mappings={"0": "7x6x4"}) for x in ("rtl", "analytical"))
    assert rtl.totals.cycles == model.totals.cycles > searched


def test_a_tile_that_needs_the_room_of_resident_tensors_gets_it():
    npu, workload = (
        NPU(NPUConfig.load("edge", {"sram.size_kib": 384})),
        load_workload("mobilenet-v2"),
    )
    name = "stage2.0.expand"
    before = next(x for x in npu.estimate(workload).layers if x.name == name)
    roomy = NPU(npu.config.replace({"accumulator.size_kib": 2048}))
    report = roomy.estimate(workload, mappings={name: "2240x16x32"})
    after = next(x for x in report.layers if x.name == name)
    assert before.mapping.c == "ring"
    assert (after.mapping.tile_m, after.mapping.c) == (2240, "streamed")
    assert report.memory.peak_sram_bytes <= 384 * 1024
    assert roomy.doublings(workload, report) == roomy.doublings(workload, roomy.estimate(workload))
