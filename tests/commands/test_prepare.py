import csv
import shutil
import zipfile

from PIL import Image

from tests.support import ganformer, pixels, refusal, write_photos


def manifest(out):
    with (out / "manifest.csv").open(encoding="utf-8") as file:
        return {row["source"]: row for row in csv.DictReader(file)}


def test_a_messy_folder_and_its_zip_give_the_same_images(tmp_path):
    source = write_photos(tmp_path / "mes photos é", 2)
    Image.new("RGB", (40, 20), "red").save(write_photos(source / "sub", 1) / "WIDE.JPG")
    shutil.copy(source / "001.png", source / "=cmd.png")
    (source / "broken.jpg").write_bytes(b"\xff\xd8\xff junk")
    for clutter in ("._000.png", ".DS_Store", "Thumbs.db", "__MACOSX/a.png", "@eaDir/b.jpg", "notes.txt"):
        (source / clutter).parent.mkdir(exist_ok=True)
        (source / clutter).write_text("clutter")
    results = []
    for name, path in (("folder", source), ("zip", shutil.make_archive(tmp_path / "photos", "zip", source))):
        output = ganformer("prepare", path, "--out", tmp_path / name, "--resolution", 16)
        assert "Skipping broken.jpg" in output
        assert "5 images" in output
        assert "1 skipped" in output
        rows = manifest(tmp_path / name)
        assert list(rows) == ["000.png", "001.png", "'=cmd.png", "broken.jpg", "sub/000.png", "sub/WIDE.JPG"]
        results.append([pixels(tmp_path / name / row["file"]).tolist() for row in rows.values() if not row["problem"]])
    assert results[0] == results[1]
    assert results[0][0] == pixels(source / "000.png").tolist()


def test_a_rerun_does_only_what_changed(tmp_path):
    source, out = write_photos(tmp_path / "photos", 4), tmp_path / "out"
    ganformer("prepare", source, "--out", out, "--resolution", 16)
    files = {name: out / row["file"] for name, row in manifest(out).items()}
    untouched = files["000.png"].stat().st_ino
    files["001.png"].unlink()
    (source / "002.png").unlink()
    Image.new("RGB", (16, 16), "blue").save(source / "003.png")
    ganformer("prepare", source, "--out", out, "--resolution", 16)
    assert files["000.png"].stat().st_ino == untouched
    assert set(out.rglob("*.png")) == {files["000.png"], files["001.png"], out / manifest(out)["003.png"]["file"]}
    assert pixels(out / manifest(out)["003.png"]["file"])[0, 0].tolist() == [0, 0, 255]
    assert "resolution" in refusal("prepare", source, "--out", out, "--resolution", 32)


def test_names_in_a_zip_cannot_leave_the_output_folder(tmp_path):
    photo = write_photos(tmp_path / "photos", 1) / "000.png"
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("../../escaped.png", photo.read_bytes())
    ganformer("prepare", tmp_path / "photos.zip", "--out", tmp_path / "deep/out", "--resolution", 16)
    assert [path.parents[2] for path in tmp_path.rglob("escaped*")] == [tmp_path / "deep/out"]


def test_useless_sources_are_explained(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    assert "no images" in refusal("prepare", tmp_path / "empty", "--out", tmp_path / "out")
    assert "whole zip" in refusal("prepare", tmp_path / "cut.zip", "--out", tmp_path / "out")
    assert "inside the source" in refusal("prepare", tmp_path, "--out", tmp_path / "out")
