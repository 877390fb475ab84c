"""Before anchored training starts: the encoder, and every photo's code, made by all ranks together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from pytorch_lightning import Trainer
from torch import Tensor

from ganformer.artifacts.cache import read_cache, write_cache
from ganformer.artifacts.tensor_files import weights_hash
from ganformer.data.image_sets import random_subset
from ganformer.errors import require
from ganformer.imaging.jitter import Jitter
from ganformer.imaging.pixels import from_uint8
from ganformer.latents.codes import Encoder
from ganformer.latents.seeds import seeded
from ganformer.lightning_modules.photo_reader import OPTION, PhotoReader
from ganformer.lightning_modules.plain_data import PlainData
from ganformer.losses.anchored import Anchored, Anchors
from ganformer.losses.matching import Moments, starting_moments
from ganformer.networks.config import GeneratorConfig
from ganformer.networks.generator import Generator
from ganformer.predictors.extractors import Extractor
from ganformer.predictors.roles import storable_name
from ganformer.progress import progress_bar
from ganformer.sampling.ranks import ALL_RANKS
from ganformer.sampling.rendering import full_precision

TYPICAL_PHOTOS, FITTED_PHOTOS = 128, 4096
TURNING_FACES_PER_COORDINATE = 8


class Anchoring:
    """Not a module, so that its frozen networks stay out of checkpoints.

    Attributes:
        state: The encoder and the backbones' statistics, which a checkpoint keeps so that no code ever changes.
        moments: Under the matched network's name, the tensors of its `Moments`, which a checkpoint keeps too.
        inherited: The generator that is being fine-tuned, if any.
        codes: [photos, 2, d] in float16, the mirror image's second. Nothing else grows with the number of photos.
    """

    state: dict[str, Tensor] | None = None
    inherited: Generator | None = None
    codes: Tensor | None

    def __init__(self, options: Anchors, generator: GeneratorConfig) -> None:
        for part in options.predictors:
            require(
                part in generator.parts,
                f"{part} has a predictor, but the generator's parts are {list(generator.parts)}; "
                f"set `{OPTION}.{part}=` to none",
            )
        require(
            not generator.parts or generator.parts.keys() - options.predictors.keys(),
            "one of the generator's parts must have no predictor, so that it can hold the appearance",
        )
        require(generator.modulate, "the anchored loss puts its codes in the global latent, so it needs modulate")
        self.options = replace(options, predictors={k: storable_name(v) for k, v in options.predictors.items()})
        self.generator = generator
        self.moments: dict[str, dict[str, Tensor]] = {}

    @cached_property
    def reader(self) -> PhotoReader:
        return PhotoReader(self.options, self.generator)

    def save_to(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(encoder=self.state, moments=self.moments)

    def load_from(self, checkpoint: dict[str, Any]) -> None:
        self.state = checkpoint.get("encoder")
        self.moments = checkpoint.get("moments", {})

    @torch.no_grad()
    def objective(
        self, trainer: Trainer, data: Any, images_to_see: float, batch_size: int, dtype: torch.dtype
    ) -> Anchored:
        self.trainer = trainer
        self.batch_size = batch_size
        self.data = data
        self.device = trainer.strategy.root_device
        reader = self.reader
        reader.networks.to(self.device)
        chosen = random_subset(len(self.data.images), TYPICAL_PHOTOS)
        typical = [from_uint8(batch["images"].to(self.device)) for batch in self.data.batches(chosen, batch_size)]
        require(typical, f"none of the {len(chosen)} images tried in {self.data.path} can be read")
        with torch.autocast(self.device.type, enabled=False), full_precision():
            if reader.recogniser is not None:
                reader.recogniser.fix_framing(typical)
            self.state = self.state or self._fit(typical)
            reader.backbones.statistics.copy_(self.state["statistics"])
            encoder = Encoder(**{name: tensor for name, tensor in self.state.items() if name != "statistics"})
            self.encoder = encoder.to(self.device)
            # A short run on a large set meets each photo at most once, so nothing is gained by encoding all of them.
            repeats = not isinstance(data, PlainData) and images_to_see > len(data.images) * (2 if data.mirror else 1)
            self.codes = self._encode(self.encoder) if repeats else None
            matched = (reader.matched, self._moments(reader.matched, typical[0])) if reader.matched else None
        return Anchored(self.options, self.encoder, reader.backbones, reader.recogniser, dtype, matched)

    @torch.no_grad()
    def codes_for(self, batch: Any, images: Tensor, labels: Tensor | None) -> Tensor:
        """From the table if there is one. A user's own DataLoader has none, as it does not number its photos."""
        if self.codes is not None:
            return self.codes[batch["indices"], batch["mirrored"].long()].float()
        with torch.autocast(self.device.type, enabled=False), full_precision():
            return self.encoder.codes(self.reader(images), labels)

    def _fit(self, typical: list[Tensor]) -> dict[str, Tensor]:
        """Rank 0's result counts, as principal axes can differ between machines."""
        self.reader.backbones.calibrate(typical)
        chosen = random_subset(len(self.data.images), FITTED_PHOTOS)
        widths = [block.shape[1] for block in self.reader.blocks(typical[0][:1])]
        own, rows = [], [torch.empty(0, dtype=torch.long)]
        for indices, images in self._own_photos(chosen, "Fitting the codes"):
            own.append(self.reader(images))
            rows.append(indices.repeat(len(images) // len(indices)))
        labels = self._labels(ALL_RANKS.join(torch.cat(rows), self.device))
        readings = ALL_RANKS.join(torch.cat([typical[0].new_empty(0, sum(widths)), *own]), self.device)
        del own
        state = {}
        if self.trainer.is_global_zero:
            encoder = self.reader.fit(list(readings.split(widths, dim=1)), labels)
            if self.inherited is not None:
                encoder = self._turned(encoder, self.inherited)
            state = vars(encoder) | {"statistics": self.reader.backbones.statistics}
        return self.trainer.strategy.broadcast({name: tensor.cpu().clone() for name, tensor in state.items()})

    def _moments(self, extractor: Extractor, typical: Tensor) -> Moments:
        """Of photos with the jitter that generated images get."""
        extractor.to(self.device)
        stored = self.moments.get(extractor.name)
        if stored is None:
            chosen = random_subset(len(self.data.images), FITTED_PHOTOS)
            own = [extractor.summaries(typical[:1])[:0]]
            with seeded(ALL_RANKS.rank, self.device):
                for _, images in self._own_photos(chosen, "Measuring the photos' moments"):
                    own.append(extractor.summaries(Jitter(images)(images)))
            starting = starting_moments(ALL_RANKS.join(torch.cat(own), self.device))
            stored = ALL_RANKS.from_first({name: tensor.cpu() for name, tensor in starting.items()})
        fields = {name: tensor.to(self.device, copy=True) for name, tensor in stored.items()}
        self.moments = {extractor.name: fields}
        return Moments(**fields, spread=self.options.spread)

    def _encode(self, encoder: Encoder) -> Tensor:
        """From the cache, if every rank has them there. An unreadable photo's codes are 0, and never used."""
        networks = self.reader.networks.state_dict() | vars(encoder)
        key = ("codes", self.data.path, self.data.images.fingerprint(), self.data.mirror, weights_hash(networks))
        stored = read_cache(key)
        left_out = (~stored["codes"].flatten(1).any(1)).nonzero()[:, 0].tolist() if stored else []
        if left_out and list(self.data.batches(left_out, self.batch_size)):  # They were only out of reach at the time.
            stored = None
        missing = ALL_RANKS.join(torch.tensor([float(stored is None)]), self.device)
        if stored is not None and not missing.any():
            return stored["codes"].to(self.device, copy=True)
        everything = range(len(self.data.images))
        share = ALL_RANKS.share(everything)
        codes = torch.zeros(len(share), 2, len(encoder.signal), dtype=torch.float16, device=self.device)
        for indices, images in self._own_photos(everything, "Encoding the photos"):
            labels = self._labels(indices.repeat(len(images) // len(indices)))
            sides = encoder.codes(self.reader(images), labels).unflatten(0, (-1, len(indices)))
            codes[indices - share[0]] = sides.transpose(0, 1).half()
        codes = ALL_RANKS.join(codes, self.device)
        if self.trainer.local_rank == 0:
            write_cache(key, {"codes": codes})
        return codes

    def _labels(self, indices: Tensor) -> Tensor | None:
        if not self.generator.classes:
            return None
        return torch.from_numpy(self.data.images.labels)[indices].to(self.device)

    def _own_photos(self, chosen: Sequence[int], title: str) -> Iterator[tuple[Tensor, Tensor]]:
        """This rank's share, as indices and images; if training mirrors, the mirror images follow the others."""
        own = list(ALL_RANKS.share(chosen))
        with progress_bar(title, len(own), self.trainer.is_global_zero) as bar:
            for batch in self.data.batches(own, max(self.batch_size // 2, 1)):
                images = from_uint8(batch["images"].to(self.device))
                yield batch["indices"], torch.cat([images, images.flip(3)]) if self.data.mirror else images
                bar.update(len(images))

    def _turned(self, encoder: Encoder, generator: Generator) -> Encoder:
        """Fine-tuning keeps what each coordinate means, without any need for the earlier run's encoder."""
        count = round(TURNING_FACES_PER_COORDINATE * len(encoder.signal))
        stream = torch.Generator().manual_seed(0)
        z = torch.randn(count, *generator.latent_shape, generator=stream).to(self.device)
        codes = []
        with progress_bar("Matching the codes to the generator", count) as bar:
            for part in z.split(self.batch_size):
                labels = generator.classes_at(torch.rand(len(part), generator=stream, dtype=torch.float64))
                codes.append(encoder.codes(self.reader(generator(part, labels=labels).clamp(-1, 1)), labels))
                bar.update(len(part))
        return encoder.turned_to(z[:, -1], torch.cat(codes))
