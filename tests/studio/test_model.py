import io
import shlex
import socket
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ganformer
from ganformer.errors import UserError
from ganformer.studio.model import Model, View
from tests import support

STORED = Path(__file__).parents[1] / "artifacts/stored/0.1"
DIRECTION = str(STORED / "direction")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def made_by(command):
    """The pictures that a command of the page writes."""
    _, *words = shlex.split(command)
    support.ganformer(*words)
    paths = [*Path(words[-1]).glob("seed*.png"), *Path(words[-1]).glob("*/0?-*.png")]
    return [support.pixels(path) for path in sorted(paths)]


@pytest.mark.parametrize(
    ("opened", "view"),
    [
        (["faces"], View(seed=7, truncation=0.7, other=3, parts=["pose", "other"], overlay="layer2")),
        (["toy-control"], View(cut=4, values={"yaw": -12.5, "smile": 0.9})),
        (
            [str(STORED / "run"), [DIRECTION], None, str(STORED / "segmenter")],
            View(moves={DIRECTION: 1.5}, overlay="masks"),
        ),
    ],
)
def test_the_command_makes_the_same_picture(opened, view):
    model = Model(*opened)
    picture = np.asarray(model.draw(view)[0])
    assert abs(made_by(model.command(view))[0] - picture).max() <= 1
    assert (picture != np.asarray(model.draw(View(seed=view.seed))[0])).any()


@pytest.mark.hub
@pytest.mark.slow
def test_a_photo_is_projected_as_its_command_does_it_and_tells_its_progress(quick_calibration):
    (path,) = support.write_toy_faces(Path("photos"), 1).iterdir()
    path = path.rename("it's me.png")
    model, heard = Model(str(STORED / "run"), [DIRECTION]), []
    with ganformer.watch_progress(lambda *news: heard.append(news)):
        view = View(photo=model.project(path.name, path.read_bytes()), moves={DIRECTION: 1})
    assert abs(made_by(model.command(view))[-1] - np.asarray(model.draw(view)[0])).max() <= 1
    assert any(stage == "Searching" and 0 < share <= 1 for stage, share in heard)


@pytest.mark.hub
def test_a_bad_upload_is_explained(published_weights):
    model, blank = Model("faces"), io.BytesIO()
    Image.new("RGB", (80, 80), "teal").save(blank, "PNG")
    for content, cause in (
        (b"%PDF", "not an image"),
        (blank.getvalue()[:60], "truncated"),
        (blank.getvalue(), "no face"),
    ):
        with pytest.raises(UserError, match=f"mine.png.*{cause}"):
            model.project("mine.png", content)


def test_it_offers_what_the_checkpoint_has(smoke_run):
    controlled, trained = Model("toy-control"), Model(str(smoke_run))
    assert {"yaw", "age"} <= controlled.ranges.keys()
    assert (controlled.checkpoints, trained.ranges, "masks" in trained.overlays) == ([], {}, False)
    assert [path.stem for path in trained.checkpoints] == ["best", "last"]
    faces, command = trained.draw_from(trained.checkpoints[0], View(seed=5), 2)
    assert abs(np.stack(made_by(command)) - np.stack(faces)).max() <= 1


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in support.refusal("studio", "--ckpt_path", "toy", "--port", taken.getsockname()[1])
