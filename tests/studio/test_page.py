"""The real command, in a real browser."""

import base64
import http.client
import io
import re
import shlex
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from ganformer.imaging.toy_attributes import ToyFace
from ganformer.imaging.toy_faces import render
from tests import support

playwright = pytest.importorskip("playwright.sync_api", reason="is left to `make browser`")
expect = playwright.expect
pytestmark = [pytest.mark.browser, pytest.mark.hub]
STORED = Path(__file__).parents[1] / "artifacts/stored/0.1"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def studio(browser, *flags, width=1280, **environment):
    """Its page. Whatever the test does, the page must stay on its own server, and neither side may report an error."""
    process = support.start("studio", "--port", 0, "--browser", "false", *flags, **environment)
    try:
        address = re.search(r"http://127\.0\.0\.1:[0-9]+", process.stdout.readline())[0]
        page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(address)
        expect(page.locator(".command").first).to_contain_text("generate")
        yield page
        assert all(url.startswith((address, "data:", "blob:")) for url in requests)
        assert not errors
        page.close()
    finally:
        process.terminate()
        output = support.finish(process, -signal.SIGTERM)
    assert "Traceback" not in output


def decoded(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))).astype(int)


def face(page):
    return decoded(page.get_by_alt_text("The face").get_attribute("src"))


def slide(page, name, share):
    track = page.get_by_role("slider", name=name, exact=True)
    track.click(position={"x": share * track.bounding_box()["width"], "y": 14})


def test_sliders_change_the_face_as_the_command_says_on_a_phone(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with studio(browser, "--ckpt_path", "toy-control", width=390) as page:
        command, first = page.locator(".command"), face(page)
        page.get_by_label("Seed", exact=True).fill("12")
        slide(page, "yaw", 0.9)
        slide(page, "Its finest styles", 0.3)
        page.get_by_role("checkbox", name="age").click()
        page.get_by_role("radio", name="layer3").click()
        expect(command).to_contain_text(re.compile(r"--seeds 12 --mix 1 .* age=@1 yaw=[0-9.]+ --overlay layer3"))
        _, *words = shlex.split(command.inner_text())
        support.ganformer(*words)
        assert abs(support.pixels(next(Path(words[-1]).glob("*.png"))) - face(page)).max() <= 1
        assert abs(first - face(page)).mean() > 5
        expect(page.get_by_alt_text("The face")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.get_by_role("button", name="Reset").click()
        expect(command).not_to_contain_text("yaw")


def test_a_photo_is_edited_and_downloaded_and_leaves_no_file(browser, smoke_run, tmp_path):
    (tmp_path / "temporary").mkdir()
    photo = io.BytesIO()
    Image.fromarray(render(ToyFace.numbered(3), 64).image).resize((1200, 1200)).save(photo, "BMP")  # Over 4 MiB.
    flags = ["--ckpt_path", STORED / "run", "--direction", STORED / "direction"]
    with studio(browser, *flags, TMPDIR=str(tmp_path / "temporary")) as page:

        def upload(name, content):
            page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "image/png", "buffer": content})

        upload("<b>notes.png", b"not a picture")
        expect(page.get_by_text("Cannot read photo <b>notes.png: not an image")).to_be_visible()
        upload("me.bmp", photo.getvalue())
        expect(page.get_by_text(re.compile("Calibrating|Searching"))).to_be_visible()
        assert all(path.stat().st_size < 10**6 for path in (tmp_path / "temporary").rglob("*"))
        expect(page.locator(".command")).to_contain_text("--photos me.bmp")
        projected = face(page)
        slide(page, "more smile", 0.95)
        expect(page.locator(".command")).to_contain_text("--move")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert (support.pixels(download.value.path()) == face(page)).all()
        assert (face(page) != projected).any()
        page.get_by_role("button", name="Back to the seed").click()
        expect(page.locator(".command")).to_contain_text("--seeds 0")


def test_a_real_photos_sketch_gives_way_to_the_picture_of_its_command(browser, london_photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    next(iter(london_photos.values()))("neutral_front").save("me.png")
    with studio(browser, "--ckpt_path", "faces") as page:
        command = page.locator(".command")
        page.locator("input[type=file]").set_input_files("me.png")
        expect(command).to_contain_text("--photos me.png")
        projected = face(page)
        page.get_by_alt_text("The face").evaluate(
            "face => { window.seen = []; face.onload = () => seen.push(face.src) }"
        )
        slide(page, "smile", 0.9)
        expect(command).to_contain_text("smile=0.9")
        page.wait_for_function("seen.length == 2")
        sketch = decoded(page.evaluate("seen[0]"))
        assert 0 < abs(sketch - face(page)).mean() < abs(projected - face(page)).mean()
        _, *words = shlex.split(command.inner_text())
        support.ganformer(*words)
        assert abs(support.pixels(next(Path(words[-1]).glob("*/01-*.png"))) - face(page)).max() <= 1


def test_checkpoints_stand_side_by_side_and_other_names_and_huge_uploads_are_refused(browser, smoke_run):
    with studio(browser, "--ckpt_path", smoke_run) as page:
        page.get_by_text("Checkpoints side by side").click()
        expect(page.locator(".checkpoint img")).to_have_count(2 * 3)
        page.get_by_label("Seed", exact=True).fill("4")
        expect(page.locator(".checkpoint .command").first).to_contain_text("best.ckpt --seeds 4-6")
        for headers, status in (({"Host": "studio.example"}, 400), ({"Content-Length": str(2**30)}, 413)):
            connection = http.client.HTTPConnection(urlsplit(page.url).netloc)
            connection.request("POST", "/", headers=headers)
            assert connection.getresponse().status == status
            connection.close()
