"""A callback that records what each rank holds, for the DDP tests."""

from pathlib import Path

import torch
from pytorch_lightning import Callback


class RankProbe(Callback):
    def __init__(self, folder: str):
        self.folder, self.latents, self.images = Path(folder), [], []

    def on_train_start(self, trainer, gan):
        gan.generator.mapping.register_forward_pre_hook(lambda _, inputs: self.latents.append(inputs[0].detach()))

    def on_train_batch_start(self, trainer, gan, batch, index):
        self.images.append(batch["images"])

    def on_train_end(self, trainer, gan):
        record = {"state": gan.state_dict(), "z": self.latents[0], "images": torch.cat(self.images)}
        record["moments"] = gan.anchoring and gan.anchoring.moments
        torch.save(record, self.folder / f"rank{trainer.global_rank}.pt")
