"""Constructor arguments of an official network, read so that none is dropped unseen."""

from collections.abc import Mapping
from typing import Any, NoReturn

from ganformer.errors import UserError, require
from ganformer.networks.config import Architecture, AttentionConfig

FILTER = [1, 3, 3, 1]
WHOLE_BATCH = 1024  # For a group size of None.
USUAL_REMEDY = "use this file with its own program, or train one without that setting"
REMEDIES = {
    "crop_ratio": "only square images are, so train without --ratio",
    "resolution": "the largest size is 1024 px, so take a smaller model",
    "synthesis_func": "of StyleGAN2's configs, take e or f",
    "img_channels": "only RGB images are, so train on those",
    "num_channels": "only RGB images are, so train on those",
}


class Settings:
    def __init__(self, owner: str, values: Mapping[str, Any]) -> None:
        self.owner = owner
        self.unread = dict(values)

    def take(self, names: str, default: Any = None) -> Any:
        """The value under any of the space-separated `names`, which official releases have renamed."""
        values = [self.unread.pop(name) for name in names.split() if name in self.unread]
        return values[0] if values else default

    def section(self, name: str) -> "Settings":
        return Settings(f"{self.owner} {name}", self.take(name, {}))

    def only(self, name: str, *supported: Any) -> None:
        value = self.take(name, supported[0])
        value = list(value) if isinstance(value, tuple) else value
        if value not in supported:
            self.refuse(name, value)

    def refuse(self, name: str, value: Any) -> NoReturn:
        raise UserError(f"{self.owner} setting {name}={value!r} is not supported; {REMEDIES.get(name, USUAL_REMEDY)}")

    def ignore(self, names: str) -> None:
        """For settings that do not change the function that the network computes."""
        self.take(names)

    def finish(self) -> None:
        for name, value in self.unread.items():
            self.refuse(name, value)

    def architecture(self, default: str) -> Architecture:
        names: dict[str, Architecture] = {"orig": "plain", "skip": "skip", "resnet": "resnet"}
        name = self.take("architecture", default)
        if name not in names:
            self.refuse("architecture", name)
        return names[name]

    def attention(self) -> AttentionConfig:
        """Both GANformer programs name the synthesis network's attention settings alike."""
        for name in ("ltnt_gate", "img_gate", "iterative"):
            self.only(name, False, None)
        self.only("pos_type", "sinus")
        self.only("pos_directions_num", 2)
        self.ignore("pos_init")
        kmeans, iterations = self.take("kmeans"), self.take("kmeans_iters", 1)
        require(kmeans or iterations == 1, f"{self.owner} setting kmeans_iters={iterations} needs kmeans")
        norm = self.take("norm")
        return AttentionConfig(
            kind="centroid" if kmeans else "simplex",
            heads=self.take("num_heads", 1),
            integration=self.take("integration", "add"),
            # The official code normalises as "layer" under every name but "instance".
            norm="none" if norm is None else "instance" if norm == "instance" else "layer",
            iterations=iterations,
            dropout=self.take("attention_dropout", 0.12),
            min_resolution=2 ** self.take("start_res", 0),
            max_resolution=2 ** self.take("end_res", 20) // 2,
            component_positions=bool(self.take("use_pos")),
            position_dim=self.take("pos_dim"),
        )
