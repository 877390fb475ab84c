"""The thesis's analysis of attention, shared by the command and the callback."""

import math
from collections.abc import Sequence

import torch
from PIL import Image
from torch.nn import functional as F

from ganformer.errors import require
from ganformer.figures import attention as figures
from ganformer.figures.results import Results, Table
from ganformer.imaging.parse_labels import IGNORED, LABEL_NAMES
from ganformer.imaging.pixels import resize, to_arrays
from ganformer.metrics.attention import LABELS, AttentionStatistics, dominant_components, joint_counts
from ganformer.networks.generator import Generator
from ganformer.predictors.base import Predictor, parse
from ganformer.progress import progress_bar
from ganformer.sampling.batches import in_batches
from ganformer.sampling.ranks import ALONE, Ranks
from ganformer.sampling.rendering import map_seeds

MAX_PICTURE = 128


class Analysis(Results):
    kind = "attention analysis"


def attention_maps(generator: Generator) -> list[tuple[int, int, int]]:
    """The layer (from 1, as in the thesis), head and resolution of each map."""
    require(generator.config.components, "this generator is a StyleGAN2: it has no attention")
    sizes = [size for size in generator.synthesis.noise_sizes if generator.config.attends_at(size)]
    return [
        (layer, head, size) for layer, size in enumerate(sizes, 1) for head in range(generator.config.attention.heads)
    ]


@torch.no_grad()
def count_attention(
    generator: Generator, parser: Predictor | None, seeds: Sequence[int], batch_size: int, ranks: Ranks = ALONE
) -> AttentionStatistics:
    """The ranks share the seeds out, and all get the total."""
    components = generator.config.components
    counts = torch.zeros(len(attention_maps(generator)), components, LABELS + 1, dtype=torch.long)
    own = ranks.share(seeds)
    with progress_bar("Attention", len(own), ranks.first) as bar:
        for batch in in_batches(own, batch_size):
            images, trace = generator.trace(map_seeds(generator, batch))
            dominant = dominant_components(trace.attention, images.shape[-1])
            labels = torch.full_like(dominant[:, 0], IGNORED) if parser is None else parse(parser, images)
            counts += joint_counts(dominant, labels, components).cpu()
            bar.update(len(batch))
    return AttentionStatistics(ranks.join(counts[None], generator.device).sum(0))


@torch.no_grad()
def describe_attention(generator: Generator, statistics: AttentionStatistics, shown_seeds: Sequence[int]) -> Analysis:
    maps = attention_maps(generator)
    components = generator.config.components
    several_heads = generator.config.attention.heads > 1
    names = [f"layer {f'{layer}.{head}' if several_heads else layer}, {size} px" for layer, head, size in maps]
    size = min(generator.config.resolution, MAX_PICTURE)
    faces = []
    winners = []
    pictures: dict[str, Image.Image] = {}
    for seed in shown_seeds:
        image, trace = generator.trace(map_seeds(generator, [seed]))
        faces.append(resize(image, size))
        winners.append(dominant_components(trace.attention, size))
        if not pictures:
            probabilities = torch.cat([F.interpolate(layer[0], size) for layer in trace.attention]).cpu().numpy()
            pictures["probabilities"] = figures.probability_maps(to_arrays(faces[0])[0], probabilities)
    pictures["dominant"] = figures.dominant_maps(
        to_arrays(torch.cat(faces)), torch.cat(winners).cpu().numpy(), components, names
    )

    usage = zip(maps, statistics.active.tolist(), statistics.effective.tolist(), strict=True)
    rows: list[tuple[object, ...]] = [
        (*where, active, round(effective, 2), active == 1) for where, active, effective in usage
    ]
    tables: dict[str, Table] = {"layers": (("layer", "head", "resolution", "active", "effective", "empty"), rows)}
    summary = statistics.summary()
    if "best_correlation/mean" in summary:
        correlation = statistics.correlation
        shares = statistics.shares.tolist()
        pictures["correlation"] = figures.correlation_maps(correlation.numpy(), names)
        rows = [
            (
                *where[:2],
                component,
                "active" if share else "inactive",
                share,
                *(None if math.isnan(r) else round(r, 4) for r in values),
            )
            for where, map_shares, map_values in zip(maps, shares, correlation.tolist(), strict=True)
            for component, (share, values) in enumerate(zip(map_shares, map_values, strict=True))
        ]
        tables["correlation"] = (("layer", "head", "component", "status", "share", *LABEL_NAMES), rows)
    return Analysis({"generators": [generator.fingerprint()]}, summary, tables, pictures)
