import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from hypothesis import settings

from ganformer.predictors.weights import LONGEST_WAIT
from tests.support import CONTROL, CPU, DRAWN, ganformer

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a CUDA device"))


def pytest_collection_finish():
    gc.freeze()  # Or every collection of garbage searches all the imported libraries.


def pytest_unconfigure():
    gc.unfreeze()  # Or Triton reports its frozen objects as leaks.


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the user's W&B login or feature cache. Downloaded weights stay shared."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
        patch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        for name in ("XDG_CACHE_HOME", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        yield


@pytest.fixture(scope="session", autouse=True)
def few_sampled_faces():
    """These counts only steady an estimate, and rendering that many would be most of the suite's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ganformer.databases.inspection.THRESHOLD_FACES", 128)
        patch.setattr("ganformer.directions.study.CALIBRATION_FACES", 16)
        yield


@pytest.fixture(params=["32-true", "bf16-mixed"])
def precision(request, monkeypatch):
    """Each default in turn, as on a CPU without and with bfloat16. Other tests get the first, on any machine."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: request.param == "bf16-mixed")
    return request.param


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory, private_environment):
    """A finished run, which tests must not change."""
    folder = tmp_path_factory.mktemp("smoke") / "run"
    ganformer("fit", "-c", "smoke", "--run_dir", folder, *CPU)
    return folder


@pytest.fixture(scope="session")
def controlled_run(tmp_path_factory, private_environment):
    folder = tmp_path_factory.mktemp("controlled") / "run"
    ganformer(*CONTROL, "--run_dir", folder)
    return folder


@pytest.fixture(scope="session")
def drawn_database(tmp_path_factory, private_environment):
    """Six toy identities of five drawn images, which tests must not change."""
    folder = tmp_path_factory.mktemp("drawn") / "database"
    ganformer(*DRAWN, "--identities", 6, "--images", 5, "--out", folder)
    return folder


@pytest.fixture
def published_weights(tmp_path_factory, monkeypatch):
    """YuNet, 3DDFA_V2 and the recognisers, from a `shared/weights` folder beside the checkout."""
    shared, folder = SHARED / "weights", tmp_path_factory.mktemp("weights")
    if not shared.is_dir():
        pytest.skip("needs the published weights in ../shared/weights")
    for name in ("yunet", "3ddfa", "edgeface", "intel"):
        (folder / name).symlink_to(shared)
    monkeypatch.setenv("GANFORMER_WEIGHTS", str(folder))


@pytest.fixture
def london_photos(published_weights):
    """The London Set: for each person, a function from a look, such as "neutral_front", to that photo."""
    from ganformer.data.collection import ImageCollection

    if not (SHARED / "faces/london.zip").is_file():
        pytest.skip("needs ../shared/faces/london.zip")
    files = ImageCollection(SHARED / "faces/london.zip")
    people = sorted({name.split("/")[0] for name in files.names})
    return {person: lambda look, own=person: files.read(f"{own}/{look}.jpg") for person in people}


@pytest.fixture
def london(london_photos):
    """Twelve of its people, neutral and smiling, framed as FairFace is: [2, 12, 3, 64, 64]."""
    from ganformer import align
    from ganformer.imaging.pixels import from_arrays

    people = list(london_photos.values())[:12]
    photos = [person(f"{look}_front") for look in ("neutral", "smiling") for person in people]
    return from_arrays(np.stack(align(photos, "fairface", 64))).unflatten(0, (2, 12))


@pytest.fixture
def quick_calibration(monkeypatch):
    monkeypatch.setattr("ganformer.projection.calibration.CURVATURE_SAMPLES", 64)
    monkeypatch.setattr("ganformer.projection.calibration.ENCODER_SAMPLES", 384)


@pytest.fixture
def run_copy(smoke_run, tmp_path):
    return shutil.copytree(smoke_run, tmp_path / "run")
