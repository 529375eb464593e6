from pathlib import Path

import pytest
from rich.cells import cell_len
from rich.console import Console

from systola.config import NPUConfig, preset_names
from systola.report.terminal.design import design_page

LARGEST = {
    "array.shape": "4096x4096",
    "array.count": 1024,
    "array.dtype": "fp32",
    "sram.size_kib": 2**24,
    "dram.clock_mhz": 12345.678,
    "vector.lanes": 2**20,
}


def test_list_has_every_preset(systola):
    names = {"reference", "edge", "kv260", "mcu", "gemmini", "tpu-v1"}
    names |= {"tpu-v3", "tpu-v6e", "a100", "h100", "mi210", "phone", "dpu-b4096"}
    presets = systola("npu", "list", "--json").json()["presets"]
    assert {preset["npu"]["name"] for preset in presets} == names
    assert names < {line.split()[0] for line in systola("npu", "list").stdout.splitlines() if line}


def test_show_gives_peak_ridge_area_and_diagram(systola):
    page = systola("npu", "show").stdout
    for text in ("0.512 TOPS", "32.0 operations per byte", "mm²", "┌─ PE array", "Approximated"):
        assert text in page


def test_show_as_json_follows_the_settings(systola):
    shown = systola("npu", "show", "--set", "array.shape=32x32", "--json").json()
    assert (shown["peak_tops"], shown["ridge_ops_per_byte"]) == (2.048, 128)
    assert shown["npu"]["vector"]["lanes"] == 32
    assert shown["area_mm2"] == pytest.approx(sum(shown["area"].values()))


def test_show_takes_one_design_by_argument_or_option(systola):
    assert systola("npu", "show", "edge") == systola("npu", "show", "--npu", "EDGE")
    assert "two designs" in systola("npu", "show", "edge", "--npu", "kv260").refusal()


@pytest.mark.parametrize("width", [100, 60])
@pytest.mark.parametrize("changes", [{}, {"array.shape": "1x1"}, LARGEST])
def test_the_diagram_is_never_wrapped(width, changes):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(design_page(NPUConfig.load("reference", changes), {}))
    lines = capture.get().splitlines()
    assert max(map(cell_len, lines)) <= width
    assert sum(line.count("┌") for line in lines) == 5
    assert all(line.count("┌") == line.count("┐") for line in lines)


@pytest.mark.parametrize("preset", preset_names())
def test_new_loads_back_as_the_same_design(systola, preset):
    assert systola("npu", "new", "--npu", preset, "--set", "clock_ghz=0.123456789").status == 0
    assert NPUConfig.load("npu.toml") == NPUConfig.load(preset, {"clock_ghz": 0.123456789})


@pytest.mark.parametrize("name", ['a"\n[array]\nrows = 1 # \\', "[red]x[/] :smile: 😀 é 芯片"])
def test_a_name_stays_text(systola, name):
    assert systola("npu", "new", "mine", "--set", f"name={name}").status == 0
    assert NPUConfig.load("mine.toml") == NPUConfig.load("reference", {"name": name})
    assert " ".join(name.split()) in systola("npu", "show", "mine.toml").stdout


def test_new_keeps_a_table_beside_it_when_the_folder_moves(systola):
    Path("chip").mkdir()
    Path("chip/fab.toml").write_text('based_on = "7nm"')
    systola("npu", "new", "chip/npu.toml", "--set", "technology.node=chip/fab.toml")
    Path("chip").rename("moved")
    assert Path(NPUConfig.load("moved/npu.toml").technology.node).samefile("moved/fab.toml")


def test_new_replaces_a_file_only_when_forced(systola):
    Path("npu.toml").write_text("# my work")
    assert "--force" in systola("npu", "new").refusal()
    assert Path("npu.toml").read_text() == "# my work"
    assert systola("npu", "new", "--force").status == 0
    assert NPUConfig.load("npu.toml") == NPUConfig.load()


@pytest.mark.parametrize("arguments", [["--set", "array.rows=0"], ["absent/x.toml"], ["."], [".."]])
def test_new_writes_nothing_on_bad_input(systola, arguments):
    systola("npu", "new", *arguments).refusal()
    assert list(Path().iterdir()) == []


def test_a_design_without_dram_does_not_wait_for_it(systola):
    assert "waits for DRAM" in systola("npu", "show", "edge").stdout
    assert "waits for DRAM" not in systola("npu", "show", "mcu").stdout
