import json
import re

import pytest

import systola
from systola.cli import main
from systola.config.machine import machine_of
from systola.errors import CheckFailedError
from systola.model.cost.energy import tiled_events
from systola.model.cost.moves import Move
from systola.model.cost.traffic import EdgeCounts, Traffic
from systola.model.planning import plan_of
from systola.program.format import INSTRUCTION_BYTES
from systola.report.view.dataflows import reason
from systola.sim.array.row_stationary import RowStationaryArray
from systola.sim.chip.run import run_program
from systola.simulation.level import simulate
from systola.studies import dataflows, row_stationary
from systola.workload import product
from systola.workload.layers import Axis, Product, Workload

SMALL = systola.NPUConfig.load().replace({"array.rows": 4, "array.cols": 3})


@pytest.mark.parametrize("sizes", [(1, 1, 1), (9, 13, 7), (2, 21, 10)])
def test_counts_equal_those_of_the_clocked_chip(sizes):
    workload = product(*sizes)
    for flow in dataflows.compare(workload, SMALL).flows.values():
        design = flow.report.npu
        [layer] = plan_of(design, workload, "latency").layers
        counts = simulate(design, workload, "cycle", "latency").outcome.counts
        (cycles, read, written), edges = (
            counts[-1, :3].tolist(),
            EdgeCounts(*counts[-1, -3:].tolist()),
        )
        read -= len(counts) * INSTRUCTION_BYTES
        a, b, c = flow.operands.values()
        assert (a.edge_reads, b.edge_reads, c.edge_writes) == edges
        assert a.dram_bytes + b.dram_bytes == read
        assert (a.dram_bytes, c.dram_bytes) == (sizes[0] * sizes[1], written)
        assert flow.report.totals.cycles - flow.report.totals.dispatch_cycles == cycles
        none = Move(0, 0)
        traffic = Traffic(Move(0, read), none, none, none, Move(0, written))
        events = tiled_events(machine_of(design), layer.job, sizes[0], edges, 0, traffic)
        assert 8 * (a.hops + b.hops) + 32 * c.hops == events.hop_bits
        assert 8 * (a.sram_bytes + b.sram_bytes + c.sram_bytes) == events.sram_bits


@pytest.mark.parametrize(
    ("sizes", "winner"), [((1024, 16, 16), "ws"), ((16, 1024, 16), "os"), ((16, 16, 1024), "is")]
)
def test_each_dataflow_wins_where_it_streams_the_long_side(sizes, winner):
    config = SMALL.replace({"array.cols": 4, "array.overlap": False})
    assert dataflows.compare(product(*sizes), config).winners("cycles") == [winner]


def test_a_wrong_c_fails_the_check(monkeypatch):
    def faulty(design, *arguments, **options):
        outcome = run_program(design, *arguments, **options)
        return outcome._replace(memory=outcome.memory + (design.array.dataflow == "is"))

    monkeypatch.setattr(dataflows, "run_program", faulty)
    with pytest.raises(CheckFailedError):
        dataflows.compare(product(4, 4, 4), SMALL)


def test_the_command_and_the_function_agree(capsys, tmp_path):
    page = tmp_path / "page.html"
    assert main(["dataflows", "8x9x10", "--json", "--html", str(page)]) == 0
    flows = json.loads(capsys.readouterr().out)["dataflows"]
    shown = systola.dataflows("8x9x10")
    assert shown.table["cycles"].to_list() == [x["totals"]["cycles"] for x in flows.values()]
    assert shown._repr_html_().count("<img") == len(shown.chart.to_dict()["concat"])
    assert "Row-stationary" in page.read_text("utf-8")


def test_a_crop_and_a_stand_in_are_named(capsys):
    assert main(["dataflows", "512x512x512", "--npu", "tpu-v1"]) == 0
    assert "cropped to 8×8×8 on a small stand-in" in " ".join(capsys.readouterr().out.split())


def convolution(name, channels, filters, groups=1, axes=2):
    sides = (Axis(6, 6, 3, padding=1),) * axes
    return Product(name, "conv", 6**axes, 3**axes * channels, filters, groups, axes=sides)


def test_row_stationary_is_compared_on_the_same_layers():
    plain, dense = convolution("plain", 3, 5), Product("dense", "gemm", 1, 20, 10)
    others = convolution("depthwise", 1, 1, groups=16), convolution("solid", 1, 2, axes=3)
    alone = systola.dataflows(Workload("alone", (plain,)), SMALL)
    mixed = systola.dataflows(Workload("mixed", (dense, *others, plain)), SMALL)
    assert mixed.row_stationary["layer"].to_list() == ["depthwise", "plain"]
    assert mixed.convolutions.equals(alone.convolutions)
    assert alone.convolutions["dataflow"].to_list() == ["ws", "os", "is", "rs"]
    assert alone.convolutions["input_reads"][:3].equals(alone.table["a.edge_reads"])
    assert alone.convolutions["weight_reads"][:3].equals(alone.table["b.edge_reads"])
    assert (alone.convolutions["sum_writes"] - alone.convolutions["sum_reads"] == 36 * 5).all()


def test_every_form_has_row_stationary(capsys, tmp_path):
    layers, page = tmp_path / "layers.csv", tmp_path / "page.html"
    layers.write_text("conv2, 31, 31, 5, 5, 48, 256, 1,\n")
    command = ["dataflows", str(layers), "--set", "array.shape=12x14"]
    assert main([*command, "--json", "--html", str(page)]) == 0
    rows = json.loads(capsys.readouterr().out)["row_stationary"]
    assert [x["busy_pes"] for x in rows["layers"]] == [135]
    assert rows["accesses"]["rs"]["weight_reads"] == 5 * 5 * 48 * 256
    assert main(command) == 0
    for shown in (capsys.readouterr().out, page.read_text("utf-8")):
        assert shown.index("weight-stationary (ws)") < shown.index("row-stationary (rs)")
        assert shown.index("row-stationary (rs)") < shown.index("Loop orders")


@pytest.mark.parametrize(
    "spoil", [lambda y, counts: (y + 1, counts), lambda y, counts: (y, counts._replace(steps=0))]
)
def test_a_wrong_stepped_array_fails_the_check(monkeypatch, spoil):
    run = RowStationaryArray.run
    monkeypatch.setattr(RowStationaryArray, "run", lambda *x: spoil(*run(*x)))
    [layer] = row_stationary.row_layers(Workload("x", (convolution("x", 2, 2),)), 4, 4).values()
    with pytest.raises(CheckFailedError):
        row_stationary.check_stepped(layer)


def test_a_tie_has_its_reason():
    comparison = dataflows.compare(product(1, 1, 1), SMALL.replace({"array.cols": 4}))
    assert {"ws", "is"} <= set(comparison.winners("cycles"))
    assert reason(comparison, "cycles").startswith("a tie, because each moves 3 elements")


def test_a_reason_quotes_no_more_cycles_than_there_are():
    layers = convolution("depthwise", 1, 1, groups=256), convolution("plain", 3, 5)
    comparison = dataflows.compare(Workload("x", layers), SMALL)
    totals = [flow.report.totals for flow in comparison.flows.values()]
    assert any(x.ideal_cycles > x.cycles for x in totals)
    quoted = re.findall(r"([\d,]+) cycles", reason(comparison, "cycles"))
    assert max(int(x.replace(",", "")) for x in quoted) <= max(x.cycles for x in totals)
