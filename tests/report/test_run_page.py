import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from systola.config import NPUConfig
from systola.model.results import Doubling, Stalls
from systola.npu import NPU
from systola.report import text
from systola.report.html.run import BOUND_COLOURS
from systola.report.html.run import run_page as html_page
from systola.report.terminal.run import advice_lines, run_page
from systola.report.view.layers import layers_that_matter, stretches
from systola.workload import load_workload


@pytest.fixture(scope="module")
def report():
    config = NPUConfig.load("reference", {"dispatch_us": 50})
    return NPU(config).estimate(load_workload("resnet18"))


def render(renderable, width=100):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(renderable)
    return console.file.getvalue()


def with_name(report, name):
    return replace(report, workload=name, layers=(replace(report.layers[0], name=name),))


def test_time_by_bound_adds_up_with_dispatch_apart(report):
    cycles = report.totals.causes.by_bound()
    assert cycles["dispatch"] == 50_000
    assert sum(cycles.values()) == report.totals.cycles


def test_every_layer_is_in_a_shown_group_or_in_the_rest(report):
    shown, rest = layers_that_matter(report.layers)
    listed = [layer for group in shown for layer in group] + rest
    assert sorted(layer.name for layer in listed) == sorted(layer.name for layer in report.layers)
    times = [sum(layer.cycles for layer in group) for group in shown]
    assert times == sorted(times, reverse=True)
    assert max(layer.cycles for layer in rest) <= times[-1]


@pytest.mark.parametrize("name", ["[bold]x[/bold]", "[/oops]", ":smile:"])
def test_markup_in_a_name_stays_text(report, name):
    assert render(run_page(with_name(report, name), {None: ()})).count(name) == 2


def test_a_long_name_keeps_both_ends(report):
    name = "/encoder" + "/block" * 40 + "/layer.11/MatMul"
    row = render(run_page(with_name(report, name), {None: ()})).split("\n\n")[3].splitlines()[1]
    assert row.startswith("/encoder")
    assert "/layer.11/MatMul " in row
    assert row.endswith(report.layers[0].bound)


@given(name=st.text(max_size=150), width=st.integers(50, 100))
def test_any_name_fits_any_terminal_and_leaves_the_bound_in_view(report, name, width):
    lines = render(run_page(with_name(report, name), {None: ()}), width).split("\n")
    assert all(line.isprintable() and cell_len(line) <= width for line in lines)
    assert lines[-4].endswith(report.layers[0].bound)


def test_a_row_of_like_layers_gives_the_time_of_one():
    report = NPU().estimate(load_workload("bert-base"))
    [stretch] = stretches(report)
    row = dict(zip((x.title for x in stretch.columns), stretch.main_rows()[0].cells, strict=True))
    first = next(layer for layer in report.layers if layer.name == row["Layer"])
    assert int(row["Runs"]) >= 12
    assert row["Each"] == text.duration(first.latency_s / first.repeats)


def test_runs_side_by_side_do_not_shorten_the_time_of_one():
    def row(chips):
        config = NPUConfig.load("edge", {"system.chips": chips})
        [stretch] = stretches(NPU(config).estimate(load_workload("resnet18", batch=chips)))
        return dict(
            zip((x.title for x in stretch.columns), stretch.main_rows()[0].cells, strict=True)
        )

    one, two = row(1), row(2)
    assert int(two["Runs"]) == 2 * int(one["Runs"])
    assert two["Each"] == one["Each"] != ""


def test_each_bound_has_a_colour_of_its_own():
    assert len(set(BOUND_COLOURS.values())) == len(BOUND_COLOURS)


def test_a_short_last_bar_of_sram_is_as_high_as_its_layers(report):
    page = html_page(replace(report, layers=report.layers[:1] * 201), {})
    [[chart]] = (x.blocks for x in page.sections if x.title == "SRAM by layer")
    tops = {row["x"]: row["y2"] for row in chart.to_dict(validate=False)["datasets"].popitem()[1]}
    assert len(tops) == 101
    assert len(set(tops.values())) == 1


def test_prompt_and_decoding_have_tables_of_their_own_with_whole_names(systola):
    system = "--npu=h100", "--set=system.chips=8", "--prefill=1024", "--generate=256"
    sections = systola("run", "llama-3-70b", *system).stdout.split("\n\n")
    prompt, decoding = (section for section in sections if "M×K×N" in section)
    assert prompt.startswith("Prompt")
    assert "1024×8192×3584" in prompt
    assert "1024×8192×3584" not in decoding
    assert "layer0.attention_sum 40,960 all-reduce" in " ".join(decoding.split())
    assert "…" not in prompt + decoding


def test_a_larger_batch_is_compared_for_each_input():
    assert "0.90× the energy for each input" in render(advice_lines([doubling("batch", 2)], None))


def doubling(what, speedup):
    return Doubling(
        what, f"Doubling the {what}", f"--try {what}", speedup, energy_ratio=0.9, area_ratio=1.25
    )


def test_advice_names_the_best_doubling_and_its_price():
    first, second = render(
        advice_lines([doubling("SRAM", 1.5), doubling("array", 0.98)], None)
    ).splitlines()
    assert all(words in first for words in ("SRAM", "1.50×", "0.90× the energy", "1.25× the area"))
    assert "--try SRAM" in second
    assert "array 0.98×" in second


def test_advice_admits_when_nothing_helps():
    words = render(advice_lines([doubling("SRAM", 1.002), doubling("array", 0.9)], None))
    assert "No single doubling helps" in words
    assert "--try" not in words


def test_stalls_account_for_every_cycle_the_longest_first(report):
    assert "stalled" not in render(run_page(report, {None: ()}))
    stalls = Stalls(sram_port_cycles=100, dram_latency_cycles=2500)
    totals = replace(report.totals, cycles=10_000, dispatch_cycles=400, stalls=stalls)
    grid = render(run_page(replace(report, totals=totals), {None: ()})).split("\n\n")[3]
    assert [" ".join(line.rstrip("━╸ ").split()) for line in grid.splitlines()[1:]] == [
        "taking a vector 7,000 70%",
        "stalled: DRAM latency 2,500 25%",
        "stalled: dispatch 400 4.0%",
        "stalled: SRAM port 100 1.0%",
    ]
