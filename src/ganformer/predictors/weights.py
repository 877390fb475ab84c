"""Where a pretrained network comes from, and on what terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ganformer.errors import UserError, require


@dataclass(frozen=True)
class WeightsRecord:
    """Attributes:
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

    def local_file(self, location: str | Path) -> Path:
        """The weights that the user points to, as the file itself or its folder."""
        path = Path(location).expanduser()
        path = path / self.filename if path.is_dir() else path
        require(path.is_file(), f"the weights for {self.name} are not at {path}")
        return path

    def hub_file(self, location: str | Path | None) -> Path:
        from huggingface_hub import hf_hub_download  # Slow to import, and most commands never download.

        if location is not None:
            return self.local_file(location)
        with self.loading():
            return Path(hf_hub_download(self.source, self.filename))

    @contextmanager
    def loading(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # Each library has its own errors for a failed download or a damaged file.
            cause = str(error).strip().splitlines()[0][:160] if str(error).strip() else type(error).__name__
            raise UserError(
                f"cannot load {self.name} ({cause}); fetch {self.filename} from {self.source}, "
                "and give its folder as the weights option"
            ) from error


def timm_record(model: str) -> WeightsRecord:
    return WeightsRecord(
        model, f"timm/{model}", "model.safetensors", "resized to the model's size", "see the model's page"
    )
