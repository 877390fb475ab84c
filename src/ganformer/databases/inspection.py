"""The tests that every image of a database must pass, and their limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ganformer.databases.faces import DatabaseFaces
from ganformer.databases.identities import Identities
from ganformer.databases.options import DatabaseOptions
from ganformer.databases.selection import FAULTS
from ganformer.metrics.verification import faces_for, nearest, threshold_among
from ganformer.predictors.base import Predictor, Reader
from ganformer.sampling.rendering import judge_latents
from ganformer.scoring.real_faces import RealFaces

THRESHOLD_FACES = 1024
MATCH_FMR = 0.001


@dataclass
class Inspector:
    """`is_face` is None if the user has turned that test off."""

    faces: DatabaseFaces
    recogniser: Predictor
    is_face: Reader | None
    real: RealFaces | None

    def limits(self, options: DatabaseOptions) -> dict[str, Any]:
        threshold_for = cache(self._threshold)
        threshold, basis = threshold_for(options.fmr) if options.threshold is None else (options.threshold, "given")
        varied = options.images is not None or len(self.faces.variations) > 1
        return {
            "threshold": threshold,
            "basis": basis,
            "leak_threshold": None if self.real is None else self.real.leak_threshold(),
            "match_threshold": threshold_for(MATCH_FMR)[0] if varied and "match" not in options.skip_checks else None,
            "faces_only": self.is_face is not None,
        }

    def inspect(
        self, w: Tensor, limits: dict[str, Any], firsts: Tensor | None = None, also: Sequence[Reader] = ()
    ) -> tuple[Tensor, ...]:
        """Of [n, images, k, d]: the embedding of each row's first face, and whether the row has each of the FAULTS.

        Args:
            firsts: Those embeddings, if the first faces are not among the images.
            also: More readers of the same images, whose results follow.
        """
        face_tests = [self.is_face] if self.is_face and limits.get("faces_only") else []
        results = judge_latents(self.faces.generator, w.flatten(0, 1), [self.recogniser, *face_tests, *also])
        embeddings, *rest = (part.cpu() for part in results)
        rows = embeddings.unflatten(0, w.shape[:2])
        others = rows[:, 1:] if firsts is None else rows
        firsts = rows[:, 0] if firsts is None else firsts
        faults = {name: torch.zeros(len(w), 1, dtype=torch.bool) for name in FAULTS}
        if face_tests:
            faults["faceless"] = rest.pop(0) == 0
        if limits.get("match_threshold") is not None:
            faults["mismatched"] = (others * firsts[:, None]).sum(2) <= limits["match_threshold"]
        if self.real is not None:
            faults["too_real"] = nearest(embeddings, self.real.embeddings)[0] > limits["leak_threshold"]
        return firsts, torch.stack([images.view(len(w), -1).any(1) for images in faults.values()], dim=1), *rest

    def embeddings(self, count: int) -> Tensor:
        """Of the first candidates' first faces."""
        w = self.faces.neutral(Identities(range(count)))
        return judge_latents(self.faces.generator, w, [self.recogniser])[0].cpu()

    def _threshold(self, rate: float) -> tuple[float | None, str]:
        """From the training faces if they are enough to show the rate, or else from enough generated ones."""
        if self.real is not None and (threshold := self.real.match_threshold(rate)) is not None:
            return threshold, f"a false match rate of {rate:g} among training faces"
        count = max(faces_for(rate), THRESHOLD_FACES)
        threshold = threshold_among(self.embeddings(count), torch.arange(count), rate)
        return threshold, f"a false match rate of {rate:g} among {count:,} generated faces"
