import shutil

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

from tests.conftest import ROOT

pytestmark = pytest.mark.system

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("has_key", [False, True], ids=["no key", "stand-in"])
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_its_results_survive_conversion(path, has_key, tmp_path, request):
    standin = request.getfixturevalue("standin") if has_key else None
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    (folder := tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    widgets = [
        output for output in outputs if "application/vnd.jupyter.widget-view+json" in output.get("data", {})
    ]
    assert len(widgets) == sum("explore()" in cell.source for cell in notebook.cells)
    page = HTMLExporter(exclude_input=True).from_notebook_node(notebook)[0]
    assert ("No model read the" in page) != has_key
    assert not has_key or (standin.requests and "Skipped:" not in page)
