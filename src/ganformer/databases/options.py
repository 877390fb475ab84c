"""The options of `synthesize`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ganformer.data.memory import Photos
from ganformer.errors import require, require_positive
from ganformer.latents.seeds import MAX_SEED
from ganformer.predictors.roles import PredictorChoice
from ganformer.segmentation.segment import FittedSegmenter

MAX_IDENTITIES, MAX_IMAGES_EACH, MAX_IMAGES = 1_000_000, 200, 10_000_000
MAX_SPREAD = 3
LOWEST_FMR = 1e-8  # It takes 25,000 faces to show.


@dataclass
class DatabaseOptions:
    """What a database holds, and how its identities are chosen.

    Args:
        identities: How many are wanted.
        images: Draw this many images of each, every one by itself. Without it, all have the same variations.
        spread: How far drawn images differ. At 1, all but the identity part is drawn anew, which is the default if
            there is such a part; otherwise it is 0.3.
        keep: Parts of the latent that an identity's drawn images share, beside its identity part.
        other_truncation: For drawn images, a further truncation of the part named other, whose extremes of light
            and colour hide who a face is. By default 0.6, if there is an identity part too.
        repel: At most this many pushes move a candidate away from faces that it is too like. By default 10 if images
            are drawn and the recogniser has gradients, and otherwise 0.
        balance: A classifier, whose groups get equal numbers of identities.
        classes: For a conditional model: the class of the identities, or several; by default all, as often as in
            training.
        scales: The variations along each direction. A drawn image lies anywhere from 0 to the farthest.
        set: For a controlled model: values, grids and ranges, such as yaw=-20,20. Each combination is a variation.
        neutral: The values of each identity's first image, such as smile=0 and yaw=0, which its variations start from.
        controls: The folder from `ganformer control`, if it is not the one beside the checkpoint.
        extrapolate: Allow values that training never saw.
        identity: The recogniser; by default toy for toy faces, and otherwise edgeface.
        fmr: Two identities must not match at this false match rate, measured on the training set if that is large
            enough, or else on generated faces. A lower rate is more lenient, and leaves room for more identities.
        threshold: The cosine above which two faces are one person, instead of a rate.
        training_set: The faces to stay away from; by default the checkpoint's own, if they are still there; or none.
        training_faces: Use only this many of them.
        skip_checks: `face` keeps pictures in which no face is found, as a generator of animals needs; `match` keeps
            variations that do not match their identity.
        masks: Also write parse masks.
        segmenter: A result of `fit_segmenter` or its folder, if it is not the one beside the checkpoint.
        arcface: Also write 112 px crops, aligned to the ArcFace template.
        truncation: Below 1, faces are more typical and less varied.
        seed: Decides the candidates and the pair lists.
        patience: Stop when this many candidates in a row are rejected.
    """

    identities: int = 100
    images: int | None = None
    spread: float | None = None
    keep: Sequence[str] = ()
    other_truncation: float | None = None
    repel: int | None = None
    balance: PredictorChoice | None = None
    scales: str | Sequence[float] = "0.5,1"
    set: Sequence[str] = ()
    neutral: Sequence[str] = ()
    controls: str | Path | None = None
    extrapolate: bool = False
    identity: PredictorChoice | None = None
    fmr: float = 0.001
    threshold: float | None = None
    training_set: Photos | None = None
    training_faces: int | None = None
    skip_checks: Sequence[Literal["face", "match"]] = ()
    masks: bool = False
    segmenter: FittedSegmenter | str | Path | None = None
    arcface: bool = False
    truncation: float = 1.0
    seed: int = 0
    patience: int = 2000
    classes: Sequence[str] = ()

    def __post_init__(self) -> None:
        require_positive(identities=self.identities, patience=self.patience, training_faces=self.training_faces)
        require(self.identities <= MAX_IDENTITIES, f"at most {MAX_IDENTITIES:,} identities can be made at once")
        require(LOWEST_FMR <= self.fmr < 1, f"fmr must be from {LOWEST_FMR:g}, the lowest that can be measured, to 1")
        require(0 <= self.seed <= MAX_SEED, f"seed must be from 0 to {MAX_SEED}")
        require(self.repel is None or self.repel >= 0, "repel must not be negative")
        self._check_images()
        for name in ("set", "neutral", "keep", "skip_checks", "classes"):
            require(not isinstance(getattr(self, name), str), f"{name} takes a list, not one string")
        require({*self.skip_checks} <= {"face", "match"}, "skip_checks takes face, match or both")

    def _check_images(self) -> None:
        if self.images is None:
            require(self.spread is None and not self.keep, "`spread=` and `keep=` are for drawn images; set `images=`")
            require(self.other_truncation is None, "`other_truncation=` is for drawn images; set `images=`")
            return
        require(0 <= (self.other_truncation or 0) <= 2, "other_truncation must be from 0 to 2")
        require(1 <= self.images <= MAX_IMAGES_EACH, f"images must be from 1 to {MAX_IMAGES_EACH}")
        require(self.identities * self.images <= MAX_IMAGES, f"a database holds at most {MAX_IMAGES:,} images")
        require(self.spread is None or 0 <= self.spread <= MAX_SPREAD, f"spread must be from 0 to {MAX_SPREAD}")
