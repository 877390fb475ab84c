"""The page that `ganformer demo` ends with."""

import json
from collections.abc import Sequence
from pathlib import Path

from ganformer.callbacks.run_folder import read_metrics
from ganformer.figures.report import Section, report_page

AUDIT_FIGURES = ("identities", "images", "eer", "d_prime", "consistency", "separability")


def demo_page(out: Path, sweeps: Sequence[str]) -> str:
    audited = json.loads((out / "audit/audit.json").read_bytes())
    scores = {name: value for _, name, value in read_metrics(out / "training") if name.startswith(("quality", "smile"))}
    sections = [
        Section("Samples", "Seeds 0 to 35, untruncated.", sorted(out.glob("samples/*.png"))),
        Section(
            "Set values",
            "Each face as it was drawn, and then at five values.",
            [path for name in sweeps for path in out.glob(f"{name}/*.png")],
        ),
        Section(
            "Attention and masks",
            "Masks read from the generator's own layers; the component that dominates each pixel; and how components "
            "correlate with parts of the face.",
            [*out.glob("masks/*.png"), out / "attention/dominant.png", out / "attention/correlation.png"],
        ),
        Section(
            "Projection and editing",
            "Two generated faces stand in for photos. Each is found again from its pixels alone, and then edited.",
            [out / "projections/sheets/0001.png", *sorted(out.glob("edits/*/strip.png"))],
        ),
        Section(
            "A database, and its audit",
            "A row for each identity. The recogniser that chose them also judges them here, which flatters them.",
            [out / "audit/examples.png", out / "audit/scores.png"],
            {name: audited[name] for name in AUDIT_FIGURES} | audited["appearance"],
        ),
        Section(
            "Training",
            "What the callbacks logged after a little fine-tuning, on generated faces in place of your photos.",
            [max(paths) for name in ("samples", "smile") if (paths := list(out.glob(f"training/{name}/*.png")))],
            scores,
        ),
    ]
    return report_page("A tour of ganformer-lightning", sections)
