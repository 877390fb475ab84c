"""`ganformer attention`."""

from collections.abc import Sequence
from pathlib import Path

from ganformer.artifacts.atomic import safe_name
from ganformer.artifacts.folders import output_folder
from ganformer.artifacts.tables import write_table
from ganformer.errors import require, require_positive
from ganformer.latents.seeds import parse_numbers
from ganformer.predictors.roles import optional_predictor, usual_predictor
from ganformer.progress import report
from ganformer.sampling.batches import default_batch_size
from ganformer.sampling.loading import load_generator
from ganformer.segmentation.attention import attention_maps, count_attention, describe_attention

MAX_SHOWN = 32


def attention(
    *,
    ckpt_path: Sequence[str],
    out: Path,
    parser: str | None = None,
    samples: int = 1000,
    seeds: str = "0-3",
    batch_size: int | None = None,
    device: str = "auto",
) -> None:
    """Draw a generator's attention and, with a parser, correlate its components with parts of the face.

    Args:
        ckpt_path: One checkpoint or run folder, or several to compare in one table.
        out: The folder to write.
        parser: segformer, a parser's run folder, a class path, or none. By default, toy for a generator of toy
            faces, faces for one of aligned photos, and none for others.
        samples: Faces behind the statistics.
        seeds: The faces to draw; the first also gets its probability maps.
        batch_size: Faces made at once.
        device: auto, cpu, cuda or cuda:N.
    """
    shown = parse_numbers(seeds)
    require(len(shown) <= MAX_SHOWN, f"at most {MAX_SHOWN} seeds can be drawn")
    require_positive(samples=samples, batch_size=batch_size)
    generators = [load_generator(path, device) for path in ckpt_path]
    for generator in generators:
        attention_maps(generator)
    usual = {usual_predictor(generator.training_data, framing=generator.framing) for generator in generators}
    judge = optional_predictor("parser", parser or (usual.pop() if len(usual) == 1 else "none"), generators[0].device)
    if judge is None:
        report("With --parser, the components would also be correlated with parts of the face")
    hashes = [generator.fingerprint() for generator in generators]
    settings = {
        "generators": hashes,
        "parser": judge.record.name if judge else None,
        "samples": samples,
        "seeds": shown,
    }

    with output_folder(out, "attention analysis", settings):
        rows = []
        for number, (path, generator) in enumerate(zip(ckpt_path, generators, strict=True), start=1):
            statistics = count_attention(generator, judge, range(samples), batch_size or default_batch_size(generator))
            analysis = describe_attention(generator, statistics, shown)
            folder = out if len(generators) == 1 else out / f"{number}-{safe_name(path)}"
            analysis.write(folder)
            shape = {
                "checkpoint": path,
                "components": generator.config.components,
                "latent_dim": generator.config.latent_dim,
            }
            rows.append(shape | {name: round(value, 4) for name, value in analysis.summary.items()})
            print(f"{path}: " + ", ".join(f"{name} {value:.3g}" for name, value in list(analysis.summary.items())[:4]))
        write_table(out / "summary.csv", list(rows[0]), [list(row.values()) for row in rows])
    print(f"Pictures and tables are in {out}")
