"""Where a pretrained network comes from, and on what terms."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from urllib.request import urlopen

import platformdirs
from huggingface_hub import constants as hub_settings

from ganformer.artifacts.atomic import atomic_file
from ganformer.artifacts.unpickle import read_torch_file
from ganformer.errors import UserError, require

WEIGHTS_VARIABLE = "GANFORMER_WEIGHTS"
# In seconds. Behind a mirror, people set the hub's timeout to decades, and past 24 days its HTTP client overflows.
LONGEST_WAIT = 20 * 24 * 3600


@dataclass(frozen=True)
class WeightsRecord:
    """A network's provenance.

    Attributes:
        name: What scores made with the network are called.
        source: A Hugging Face repository, or an address.
        filename: The file there, and in a user's folder.
        preprocessing: What is done to an image before the network sees it.
        licence: The terms of the weights.
    """

    name: str
    source: str
    filename: str
    preprocessing: str
    licence: str

    def local_folder(self, location: str | Path | None) -> Path | None:
        """The folder that the user names, or else this network's folder under GANFORMER_WEIGHTS, if it has one."""
        if location:
            require(
                Path(location).expanduser().is_dir(), f"the weights for {self.name} are not in a folder at {location}"
            )
            return Path(location).expanduser()
        folder = Path(os.environ.get(WEIGHTS_VARIABLE, ""), self.name).expanduser()
        return folder if os.environ.get(WEIGHTS_VARIABLE) and folder.is_dir() else None

    def local_file(self, location: str | Path | None) -> Path | None:
        """The same for one file, which the user may also name directly."""
        if location and Path(location).expanduser().is_file():
            return Path(location).expanduser()
        folder = self.local_folder(location)
        require(not folder or (folder / self.filename).is_file(), f"{folder} does not hold {self.filename}")
        return folder and folder / self.filename

    def brought_file(self, location: str | Path | None) -> Path:
        """For a network that is on no hub."""
        path = self.local_file(location)
        if path is None:
            raise UserError(
                f"{self.name} is not on a hub: fetch {self.filename} from {self.source}, "
                f"and name it as {self.name}:FOLDER"
            )
        return path

    def downloaded_file(self, location: str | Path | None) -> Path:
        """For a `source` that is the address of a folder. The PyTorch file is fetched once, and cached."""
        with self.loading():
            if local := self.local_file(location):
                return local
            path = platformdirs.user_cache_path("ganformer") / "weights" / self.filename
            if not path.exists():
                with urlopen(f"{self.source}/{self.filename}", timeout=60) as reply, atomic_file(path) as file:
                    file.write(reply.read())
                    file.flush()
                    read_torch_file(Path(file.name))  # A proxy's page of excuses must not be kept.
            return path

    def hub_file(self, location: str | Path | None) -> Path:
        from huggingface_hub import hf_hub_download  # Slow to import, and most commands never download.

        with self.loading():
            return self.local_file(location) or Path(hf_hub_download(self.source, self.filename))

    @contextmanager
    def loading(self) -> Iterator[None]:
        hub_settings.HF_HUB_ETAG_TIMEOUT = min(hub_settings.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # Each library has its own errors for a failed download or a damaged file.
            cause = str(error).strip().splitlines()[0][:160] if str(error).strip() else type(error).__name__
            raise UserError(
                f"cannot load {self.name} ({cause}); fetch {self.filename} from {self.source}, "
                f"and name its folder, or put it in ${WEIGHTS_VARIABLE}/{self.name}/"
            ) from error


def timm_record(model: str) -> WeightsRecord:
    return WeightsRecord(
        model, f"timm/{model}", "model.safetensors", "resized to the model's size", "see the model's page"
    )


def extra_module(name: str, extra: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise UserError(
            f'this predictor needs {name}: run `pip install ".[{extra}]"` in the ganformer checkout'
        ) from None
