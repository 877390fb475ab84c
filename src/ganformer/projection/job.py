"""`ganformer.project`, and the job behind it, whose batches the command shares out among ranks."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ganformer.artifacts.folders import output_folder
from ganformer.data.image_sets import FileImages
from ganformer.data.memory import Photos, open_photos
from ganformer.errors import UserError, require, require_positive
from ganformer.imaging.pixels import to_uint8
from ganformer.networks.generator import Generator
from ganformer.options import with_changes
from ganformer.predictors.base import Predictor, has_gradients
from ganformer.predictors.perceptual import Lpips
from ganformer.predictors.presence import require_suited, shows_toy_faces
from ganformer.predictors.roles import PACKAGED_FRAMING, optional_predictor, usual_predictor
from ganformer.progress import progress_bar, report
from ganformer.projection.framing import Alignment, photo_aligner
from ganformer.projection.photos import LabelledPhotos, Labels
from ganformer.projection.projector import Method, Projector
from ganformer.projection.resemblance import Resemblance, resemblance
from ganformer.projection.results import Projections
from ganformer.projection.store import FolderStore, MemoryStore, Record, Store
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.devices import FEATURE_DTYPES, fast_precision
from ganformer.sampling.ranks import ALONE, Ranks

USUAL_IDENTITY_WEIGHT = 0.5


@dataclass
class ProjectionOptions:
    """All but the search itself, which a `Method` describes.

    Args:
        align: `auto` brings each face to where the generator's own faces lie; for toy faces, that is the whole
            picture. `none` takes the central square.
        identity: A recogniser, for the identity loss and each result's similarity to its photo. By default toy for toy
            faces, edgeface for a generator in FairFace's framing, and otherwise none.
        batch_size: Photos at once on each device; by default as many as suit the generator's size.
        lpips_weights: A folder with VGG16's weights, instead of a download.
        detector_weights: A folder with YuNet's weights, instead of a download.
        seed: Decides the noise of the search, where the method has any.
    """

    align: Alignment = "auto"
    identity: str | Predictor | None = None
    batch_size: int | None = None
    lpips_weights: str | None = None
    detector_weights: str | None = None
    seed: int = 0


def project(
    generator: Generator,
    photos: Photos,
    method: Method | None = None,
    options: ProjectionOptions | None = None,
    *,
    labels: Labels | None = None,
    out: str | Path | None = None,
    **changes: Any,
) -> Projections:
    """Finds the latent of each photo.

    Args:
        generator: From `load_generator`.
        photos: A folder, zip or file; or a list or dict of paths, PIL images, uint8 arrays [H, W, 3] or tensors
            [3, H, W], which are uint8 or in [-1, 1].
        method: How a latent is searched for. Any field of it or of `options` can also be given as a keyword.
        options: A `ProjectionOptions`.
        labels: A table with a file column, or a dict for each photo, such as {"identity": 7, "expression": "smile"}.
        out: If given, each result is written there as it finishes, and a second call does only what is missing.
    """
    own = {name: changes.pop(name) for name in list(changes) if hasattr(ProjectionOptions, name)}
    job = ProjectionJob(
        generator,
        LabelledPhotos(open_photos(photos), labels),
        with_changes(method or Method(), changes),
        with_changes(options or ProjectionOptions(), own),
        out,
    )
    with job.claimed():
        passes = job.pending()
        with progress_bar("Projecting", sum(map(len, passes))) as bar:
            for batch in job.batches(passes):
                job.solve(batch, FEATURE_DTYPES[fast_precision(generator.device)])
                bar.update(len(batch["records"]))
        return job.finish()


class ProjectionJob:
    """A bad table or a missing network shows when it is made, before anything is written."""

    def __init__(
        self,
        generator: Generator,
        photos: LabelledPhotos,
        method: Method,
        options: ProjectionOptions,
        out: str | Path | None,
        ranks: Ranks = ALONE,
    ) -> None:
        require_positive(batch_size=options.batch_size)
        needs_parts = method.space.startswith("parts")
        require(generator.config.parts or not needs_parts, f"the space {method.space} needs a controlled model")
        self.generator = generator
        self.photos = photos
        self.options = options
        self.ranks = ranks
        self.store: Store = MemoryStore() if out is None else FolderStore(out)
        inside = out is not None and Path(out).expanduser().resolve().is_relative_to(photos.files.origin)
        require(not inside, "`out=` must not be inside the folder of photos")
        usual = usual_predictor(generator.training_data)
        self.align = "none" if usual == "toy" and options.align == "auto" else options.align
        real_faces = generator.framing == PACKAGED_FRAMING
        self.identity = optional_predictor("identity", options.identity or ("edgeface" if real_faces else usual))
        images = FileImages(photos.files, generator.config.resolution)
        if self.identity is not None and options.identity:
            require_suited(self.identity, images)
        elif usual == "toy" and not real_faces and not shows_toy_faces(images):
            self.identity = None
        if method.identity_weight is None:
            guided = real_faces and self.identity is not None and has_gradients(self.identity)
            method = replace(method, identity_weight=USUAL_IDENTITY_WEIGHT if guided else 0.0)
        self.method = replace(method.suited_to(generator), tuning=method.tuning or None)  # No steps is no tuning.
        require(self.identity or not method.identity_weight, "identity_weight needs a recogniser: give `identity=`")
        self.lpips = Lpips(options.lpips_weights)
        self.starts = photos.neutral_photos() if method.from_neutral else {}
        self.aligner = photo_aligner(generator, self.align, options.detector_weights)
        self._projector: Projector | None = None

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {
            "generator": self.generator.fingerprint(),
            "source": self.photos.files.origin,
            "align": self.align,
            "identity": self.identity.record.name if self.identity else None,
            "seed": self.options.seed,
        } | {f"method.{name}": value for name, value in asdict(self.method).items()}

    @cached_property
    def _resemblance(self) -> Resemblance:
        return resemblance(self.generator, self.lpips, self.identity)

    def claimed(self) -> AbstractContextManager[None]:
        if isinstance(self.store, FolderStore):
            return output_folder(self.store.folder, "projections", self.settings)
        return nullcontext()

    def pending(self) -> list[list[str]]:
        """This rank's unfinished photos, in two passes: one that starts from another follows it, on the same rank."""
        leaders = [name for name in self.photos.files.names if name not in self.starts]
        leaders = leaders[self.ranks.rank :: self.ranks.count]
        own = set(leaders)
        followers = [name for name, start in self.starts.items() if start in own]
        return [[name for name in names if not self._has_finished(name)] for names in (leaders, followers)]

    def batches(self, passes: list[list[str]]) -> Iterator[dict[str, Any]]:
        size = self.options.batch_size or default_batch_size(self.generator, "project")
        for names in passes:
            yield from self.photos.batches(names, size, self.generator.config.resolution, self.aligner)

    def solve(self, batch: dict[str, Any], dtype: torch.dtype) -> None:
        """Projects a batch, searching in `dtype`, and stores its records."""
        usable = [record for record in batch["records"] if not record["problem"]]
        device = self.generator.device
        if usable:
            with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
                self._fill(usable, batch["images"].to(device, copy=True), dtype)
        for record in batch["records"]:
            if record["problem"]:
                report(f"Skipping {record['file']}: {record['problem']}")
            self.store.write(record | {"generator": self.settings["generator"]})

    def finish(self) -> Projections:
        """Brings the records in line with today's photos and labels."""
        names = self.photos.files.names
        for name in names:
            record = self.store.read(name)
            labels = self.photos.labels.get(name, {})
            if record is not None and record["labels"] != labels:
                self.store.write(record | {"labels": labels})
        projections = Projections(self.settings, self.store, names)
        if isinstance(self.store, FolderStore):
            projections.write_overview(self.store.folder)
        if not next(iter(projections), None):
            name, problem = next(iter(projections.problems.items()))
            raise UserError(f"none of the {len(names)} photos could be projected ({name}: {problem})")
        if unlike := projections.unlike:
            report(
                f"{len(unlike):,} of the {len(names):,} projections do not resemble their photos, such as "
                f"{unlike[0]}: the generator cannot draw them, or the search needs more steps"
            )
        return projections

    def _has_finished(self, name: str) -> bool:
        """A photo that has changed is done again, and so is one that had a problem, which may have been passing."""
        record = self.store.read(name)
        version = self.photos.files.versions[name]
        return record is not None and record["file_version"] == version and not record["problem"]

    def _fill(self, records: list[Record], targets: Tensor, dtype: torch.dtype) -> None:
        if self._projector is None:
            identity = None if self.identity is None else self.identity.to(targets.device)
            lpips = self.lpips.to(targets.device)
            self._projector = Projector(self.generator, lpips, self.method, identity, dtype, self.ranks.first)
        seeds = [zlib.crc32(ascii((self.options.seed, record["file"])).encode()) for record in records]
        neutral = [self.starts.get(record["file"]) for record in records]
        starts = [(self.store.read(name) or {}).get("w") if name else None for name in neutral]
        result = self._projector.project(targets, seeds, starts)
        fields = {"w": result.w, "target": to_uint8(targets), "result": to_uint8(result.images)}
        scores = {"lpips": result.lpips, "mahalanobis": result.mahalanobis}
        if self.identity is not None:
            fields |= {"target_embedding": self.identity(targets), "result_embedding": self.identity(result.images)}
            scores["similarity"] = (fields["target_embedding"] * fields["result_embedding"]).sum(1)
        resembles = self._resemblance.holds(scores).tolist()
        for index, record in enumerate(records):
            record["resembles"] = resembles[index]
            # A row is cloned, or the file would hold the whole batch.
            record |= {name: values[index].cpu().clone() for name, values in fields.items()}
            record |= {name: float(values[index]) for name, values in scores.items()}
            record["tuning"] = result.tunings and result.tunings[index]
            record["space"] = self.method.space
            record["noise"] = result.noise and [level[index].cpu().clone() for level in result.noise]
