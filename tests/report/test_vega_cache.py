import pytest

from systola.report.html import page


@pytest.mark.parametrize(("folder", "bundlings"), [("cache", 1), ("file/cache", 2)])
def test_the_chart_library_is_bundled_once_if_it_can_be_kept(
    monkeypatch, tmp_path, folder, bundlings
):
    calls = []

    def bundle(**options):
        calls.append(options)
        return "µ\r\n"

    (tmp_path / "file").touch()
    monkeypatch.setattr(page, "user_cache_path", lambda _: tmp_path / folder)
    monkeypatch.setattr(page.vl_convert, "javascript_bundle", bundle)
    assert [page._vega.__wrapped__() for _ in range(2)] == ["µ\r\n"] * 2
    assert len(calls) == bundlings
