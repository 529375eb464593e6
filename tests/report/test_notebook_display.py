from dataclasses import replace

import pytest

import systola


def test_a_report_shows_its_totals_layers_and_charts():
    report = systola.NPU().estimate(systola.load_workload("32x48x64"))
    shown = systola.display(replace(report, workload="<script>"))
    html = shown._repr_html_()
    assert f"{report.totals.cycles:,} cycles" in html
    assert "32×48×64" in html
    assert "<script>" not in html
    assert html.count("<img") == len(shown.chart.to_dict()["concat"]) > 3
    assert shown.table["cycles"].sum() == report.totals.cycles


def test_only_a_report_is_shown():
    with pytest.raises(systola.SystolaError, match="not a report"):
        systola.display("resnet50")
