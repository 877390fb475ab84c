import json
import tempfile
from pathlib import Path

import pytest

from tests.support import ganformer, pixels

NOTEBOOK = Path(__file__).parents[1] / "examples/photos_to_database.ipynb"


@pytest.mark.hub
@pytest.mark.slow
def test_the_notebook_runs_in_memory_and_the_commands_read_what_it_saves(tmp_path, monkeypatch, quick_calibration):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "mkdtemp", lambda: "saved")
    *cells, saving = (
        "".join(cell["source"]) for cell in json.loads(NOTEBOOK.read_text())["cells"] if "outputs" in cell
    )
    names = {}
    exec("\n".join(cells), names)
    assert not list(tmp_path.iterdir())
    assert names["smile"].summary["verdict"] == "works"
    exec(saving, names)

    ganformer("audit", "saved/database", "--out", "again")
    from_files, in_memory = json.loads(Path("again/audit.json").read_text()), names["report"].summary
    (judge,) = in_memory["recognisers"]
    assert from_files["recognisers"][judge] == pytest.approx(in_memory["recognisers"][judge], abs=0.02)
    assert abs(pixels("saved/database/images/id0000000/id0000000_0003.png") - names["database"][0][2]).max() <= 1
    edit = ["edit", "--ckpt_path", "toy", "--direction", "saved/smile", "--projections", "saved/projections"]
    assert "48 images" in ganformer(*edit, "--out", "edited")
