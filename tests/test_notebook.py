"""The notebook runs in a real kernel, and its results show as tables and charts."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).resolve().parents[1] / "examples" / "tour.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))


def test_each_result_shows_as_its_tags_say(tmp_path, monkeypatch):
    # A kernel that the user has installed as python3 must not stand in for this environment's.
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    marks = {"table": ("<table",), "chart": ("<img", "<svg", "vegaEmbed")}
    for cell in code_cells(notebook)[1:]:  # The first holds the imports.
        (result,) = (output for output in cell.outputs if output.output_type == "execute_result")
        assert cell.metadata.tags
        for tag in cell.metadata.tags:
            assert any(mark in result.data["text/html"] for mark in marks[tag]), (tag, cell.source)
