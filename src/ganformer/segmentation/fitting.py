"""Training a segmenter on one generator, and scoring it beside its baselines."""

from collections.abc import Callable

import torch
from torch import Tensor

from ganformer.imaging.parse_labels import IGNORED
from ganformer.latents.seeds import seeded
from ganformer.losses.supervised import mask_loss
from ganformer.metrics.attention import LABELS, dominant_components
from ganformer.metrics.masks import MaskAgreement, label_iou
from ganformer.networks.generator import Generator
from ganformer.networks.segmenter import Segmenter, segmenter_inputs
from ganformer.networks.synthesis import Trace
from ganformer.progress import progress_bar

BATCH, LEARNING_RATE = 8, 0.02
CACHE_BYTES = 2**30
MaskMaker = Callable[[Trace], Tensor]


def train_segmenter(generator: Generator, w: Tensor, masks: Tensor, features: bool, steps: int) -> Segmenter:
    """From latents and their faces' masks [N, H, W]."""
    generator = generator.unchecked()

    @torch.no_grad()
    def raw_maps(indices: Tensor) -> list[Tensor]:
        return segmenter_inputs(generator.trace(w[indices])[1], features)

    sample = raw_maps(torch.arange(min(len(w), BATCH)))
    means = [level.mean((0, 2, 3), keepdim=True) for level in sample]
    # A floor keeps a channel that happens to be flat in these few faces from being blown up.
    deviations = [level.std((0, 2, 3), keepdim=True).clamp_min(0.5 * float(level.std())) + 1e-6 for level in sample]

    def maps(indices: Tensor) -> list[Tensor]:
        return [
            (level - mean) / deviation
            for level, mean, deviation in zip(raw_maps(indices), means, deviations, strict=True)
        ]

    # Batches are fixed, so that as many as fit in memory need the generator only once.
    batches = torch.arange(len(w), device=w.device).split(BATCH)
    cached = [maps(batch) for batch in batches[: CACHE_BYTES // sum(level.nbytes for level in sample)]]
    with seeded(0), progress_bar("Fitting the segmenter", steps, unit="step") as bar:
        segmenter = Segmenter([level.shape[1] for level in sample], features).to(generator.device)
        optimizer = torch.optim.AdamW(segmenter.parameters(), weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1)
        for step in range(steps):
            number = step % len(batches)
            logits = segmenter(cached[number] if number < len(cached) else maps(batches[number]), masks.shape[-1])
            optimizer.zero_grad()
            mask_loss(logits, masks[batches[number]]).backward()
            optimizer.step()
            schedule.step()
            bar.update()
    segmenter.absorb(means, deviations)
    return segmenter.requires_grad_(False)


def _best_labels(counts: Tensor) -> tuple[Tensor, float]:
    """A label for each cell of `counts` [cells, labels], and their mIoU on those counts.

    A plain majority never picks a small label, which makes a feeble baseline, so several weightings compete.
    """
    choices = [(counts / counts.sum(0).clamp_min(1) ** power).argmax(1) for power in (0, 0.25, 0.5, 0.75, 1)]
    scores = [
        float(label_iou(counts.new_zeros(LABELS, LABELS).index_add(0, choice, counts)).nanmean()) for choice in choices
    ]
    return choices[scores.index(max(scores))], max(scores)


def _tally(cells: Tensor, masks: Tensor, cell_count: int) -> Tensor:
    counted = masks != IGNORED
    return (cells.expand_as(masks) * LABELS + masks)[counted].bincount(minlength=cell_count * LABELS).view(-1, LABELS)


@torch.no_grad()
def fit_baselines(generator: Generator, w: Tensor, masks: Tensor) -> dict[str, MaskMaker]:
    """Position alone, and the dominant component of the one layer that does best on the training faces."""
    size, components = masks.shape[-1], generator.config.components
    pixels = torch.arange(size * size, device=masks.device).view(size, size)
    by_pixel = _best_labels(_tally(pixels, masks, size * size))[0].view(size, size)
    baselines: dict[str, MaskMaker] = {"position alone": lambda trace: by_pixel.expand(len(trace.features[0]), -1, -1)}
    if components:
        counts = torch.zeros((), dtype=torch.long)
        for latents, labels in zip(w.split(BATCH), masks.split(BATCH), strict=True):
            dominant = dominant_components(generator.trace(latents)[1].attention, size)
            counts = counts + torch.stack([_tally(winners, labels, components) for winners in dominant.unbind(1)])
        best, (by_component, _) = max(enumerate(map(_best_labels, counts)), key=lambda layer: layer[1][1])
        name = f"arg-max of layer {best // generator.config.attention.heads + 1}"
        baselines[name] = lambda trace: by_component[dominant_components(trace.attention, size)[:, best]]
    return baselines


@torch.no_grad()
def score_masks(
    generator: Generator, w: Tensor, masks: Tensor, methods: dict[str, MaskMaker]
) -> dict[str, dict[str, float]]:
    agreements = {name: MaskAgreement().to(generator.device) for name in methods}
    for latents, labels in zip(w.split(BATCH), masks.split(BATCH), strict=True):
        trace = generator.trace(latents)[1]
        for name, method in methods.items():
            agreements[name].update(method(trace), labels.long())
    return {name: agreement.scores() for name, agreement in agreements.items()}
