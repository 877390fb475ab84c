"""Agreement between masks."""

import torch
from torch import Tensor
from torchmetrics.classification import MulticlassConfusionMatrix

from ganformer.imaging.parse_labels import IGNORED, LABEL_NAMES


class MaskAgreement(MulticlassConfusionMatrix):
    """IoU over all pixels of all images. A label that neither side ever shows has none, and is left out of the mean."""

    def __init__(self) -> None:
        super().__init__(len(LABEL_NAMES), ignore_index=IGNORED, validate_args=False, sync_on_compute=False)

    def scores(self) -> dict[str, float]:
        iou = label_iou(self.compute())
        return {"miou": float(iou.nanmean())} | dict(zip(LABEL_NAMES, iou.tolist(), strict=True))


def label_iou(confusion: Tensor) -> Tensor:
    overlap = confusion.diagonal().to(torch.float64)
    return overlap / (confusion.sum(0) + confusion.sum(1) - overlap)
