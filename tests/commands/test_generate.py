import numpy as np
import pytest
import torch

from ganformer import load_generator
from tests.support import ganformer, pixels, refusal


def generate(run, out, *flags, run_with=ganformer):
    return run_with("generate", "--ckpt_path", run, "--out", out, *flags)


def tiles(path):
    """A sheet as [rows, columns, 16, 16, 3]."""
    sheet = np.pad(pixels(path), ((0, 2), (0, 2), (0, 0)))
    return sheet.reshape(len(sheet) // 66, 66, -1, 66, 3)[:, :64:4, :, :64:4].swapaxes(1, 2)


@pytest.fixture(scope="module")
def faces(smoke_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("faces")
    generate(smoke_run, out, "--seeds", "0-5")
    return np.stack([pixels(path) for path in sorted(out.glob("*.png"))])


def test_a_seed_is_one_face_at_any_batch_size(smoke_run, faces, tmp_path):
    generate(smoke_run, tmp_path, "--seeds", "5,2", "--batch_size", 1)
    assert abs(pixels(tmp_path / "seed000005.png") - faces[5]).max() <= 1
    z = torch.from_numpy(np.random.RandomState(2).randn(1, 5, 8)).float()
    expected = (load_generator(smoke_run)(z)[0].permute(1, 2, 0).numpy() * 127.5 + 127.5).clip(0, 255)
    assert abs(pixels(tmp_path / "seed000002.png") - expected).max() < 0.51


@pytest.mark.parametrize("space", ["w", "z"])
def test_interpolations_run_from_each_seed_to_the_next(space, smoke_run, faces, tmp_path):
    sheet = tiles(
        generate(
            smoke_run, tmp_path, "--seeds", "0-2", "--sheet", "interpolation", "--steps", 4, "--space", space
        ).strip()
    )
    assert sheet.shape[:2] == (2, 4)
    assert abs(sheet[:, 0] - faces[:2]).max() <= 1
    assert abs(sheet[:, -1] - faces[1:3]).max() <= 1


@pytest.mark.parametrize("kind", ["style_mixing", "component_mixing"])
def test_mixing_sheets_cross_the_two_halves(kind, smoke_run, faces, tmp_path):
    sheet = tiles(generate(smoke_run, tmp_path, "--seeds", "0-4", "--sheet", kind, "--cut", 1).strip())
    assert abs(sheet[1:, 0] - faces[:2]).max() <= 1
    assert abs(sheet[0, 1:] - faces[2:5]).max() <= 1
    generator = load_generator(smoke_run)
    row, column = generator.map(
        torch.tensor(np.stack([np.random.RandomState(seed).randn(5, 8) for seed in (1, 4)])).float()
    )
    w_plus = column.repeat(1, generator.style_count, 1, 1)
    w_plus[0, 0 if kind == "style_mixing" else slice(None), slice(None) if kind == "style_mixing" else 0] = (
        row if kind == "style_mixing" else row[0]
    )
    expected = (generator.synthesize(w_plus)[0].permute(1, 2, 0).numpy() * 127.5 + 127.5).clip(0, 255)
    assert abs(sheet[2, 3] - expected).max() <= 1


def test_full_truncation_gives_one_face(smoke_run, faces, tmp_path):
    sheet = tiles(generate(smoke_run, tmp_path, "--seeds", "0-3", "--sheet", "grid", "--truncation", 0).strip())
    assert abs(sheet - sheet[0, 0]).max() <= 1 < abs(faces - faces[0]).max()


def test_results_and_other_files_are_not_mixed(smoke_run, tmp_path):
    generate(smoke_run, tmp_path / "out", "--seeds", "1")
    assert "truncation" in generate(smoke_run, tmp_path / "out", "--truncation", 0.5, run_with=refusal)
    assert "other files" in generate(smoke_run, tmp_path, run_with=refusal)


@pytest.mark.parametrize(
    "flags", [["--seeds", "9-3"], ["--seeds", "a"], ["--device", "abacus"], ["--sheet", "grid", "--seeds", "0-999999"]]
)
def test_bad_options_write_nothing(flags, smoke_run, tmp_path):
    generate(smoke_run, tmp_path / "out", *flags, run_with=refusal)
    assert not (tmp_path / "out").exists()
