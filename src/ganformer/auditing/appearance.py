"""What the pictures show besides identity: light, background, and whatever predictors read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.metrics import variety
from ganformer.predictors.head_model import EXPRESSION_COLUMNS
from ganformer.predictors.roles import SMILE_NAMES

THUMBNAIL = 8
LIGHT = ("face_brightness", "side_light")


def thumbnails(images: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(images, THUMBNAIL).flatten(1)


@dataclass
class Appearance:
    """`readings` has each predictor's output names and values."""

    thumbnails: Tensor
    readings: Sequence[tuple[Sequence[str], Tensor]]
    people: Tensor

    def attributes(self) -> dict[str, Tensor]:
        """By name. Light needs no predictor: it is read from the middle of the picture."""
        middle = self._tiles()[:, :, 2:6, 2:6].mean((1, 2))
        light = torch.stack([middle.mean(1), middle[:, 2:].mean(1) - middle[:, :2].mean(1)], dim=1)
        columns = dict(zip(LIGHT, light.T, strict=True))
        for names, values in self.readings:
            columns |= zip(names, values.T, strict=True)
        return {name: values for name, values in columns.items() if name not in EXPRESSION_COLUMNS}

    def figures(self) -> dict[str, Any]:
        people = self.people
        if people.bincount().max() < 2:
            return {}
        within, whole = variety.within_variance(self.thumbnails, people).sum(), self.thumbnails.var(0).sum()
        corners = self._tiles()[:, :, 0, [0, -1]].flatten(1)
        found, by_chance = variety.identification_rate(corners, people) or (None, None)
        figures = {
            "diversity": float(within / whole) if whole else 0.0,
            "identified_by_corners": found,
            "identified_by_chance": by_chance,
        }
        for name, values in self.attributes().items():
            known = ~values.isnan()
            own = people[known].unique(return_inverse=True)[1]
            if len(own) == len(own.unique()):
                continue
            variance = variety.within_variance(values[known, None], own)
            figures[f"{name}_deviation_within_identity"] = float(variance.sqrt())
            is_share = 0 <= values[known].min() <= values[known].max() <= 1
            if name in SMILE_NAMES or (is_share and name not in (*LIGHT, "brightness")):
                figures[f"{name}_share_with_both"] = variety.share_on_both_sides(values[known] > 0.5, own)
        return figures

    def groups(self) -> dict[str, Tensor]:
        """Which pictures belong to each class of a classifier, and to each third of any other attribute."""
        groups: dict[str, Tensor] = {}
        for names, values in self.readings:
            if len(names) > 1 and (values.sum(1) - 1).abs().max() < 1e-3:
                groups |= {name: values.argmax(1) == index for index, name in enumerate(names)}
        for name, values in self.attributes().items():
            if name in groups:
                continue
            low, high = values.nanquantile(torch.tensor([1 / 3, 2 / 3])).tolist()
            groups[f"{name} to {low:.3g}"] = values <= low
            groups[f"{name} between"] = (values > low) & (values <= high)
            groups[f"{name} over {high:.3g}"] = values > high
        return groups

    def _tiles(self) -> Tensor:
        return self.thumbnails.unflatten(1, (3, THUMBNAIL, THUMBNAIL))
