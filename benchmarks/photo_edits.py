"""Whether projected, tuned and edited photos are still their person, for a recogniser that took no part.

    python benchmarks/photo_edits.py PATH/london.zip --only neutral_front --judge dlib --out results/

Each result is compared with its whole photo. The threshold is that of 0.1% FMR among the photos, which must all be of
different people. The folder also gets a sheet of the first few.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import ganformer
from ganformer.data.collection import ImageCollection
from ganformer.figures.sheets import save_png, titled_grid
from ganformer.imaging.pixels import from_arrays
from ganformer.metrics.verification import pair_scores, threshold_at

SHOWN = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--only", default="", help="a part of the names of the photos to use")
    parser.add_argument("--ckpt_path", default="faces")
    parser.add_argument("--judge", default="dlib")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    files = ImageCollection(options.photos)
    photos = {name: files.read(name) for name in files.names if options.only in name}
    editor = ganformer.Editor(ganformer.load_generator(options.ckpt_path))
    records = list(editor.project(photos, out=options.out / "projections"))

    def drawn(tuned: bool, **values: float) -> np.ndarray:
        editors = (editor.for_photo(record) if tuned else editor for record in records)
        pairs = zip(editors, records, strict=True)
        return np.concatenate([own.draw(own.set(record["w"][None], **values)) for own, record in pairs])

    results = {
        "photo": np.stack([record["target"].permute(1, 2, 0) for record in records]),
        "latent alone": drawn(False),
        "tuned": drawn(True),
        "smile=0.9": drawn(True, smile=0.9),
        "yaw=20": drawn(True, yaw=20),
        "age=55": drawn(True, age=55),
    }
    save_png(
        titled_grid(np.stack([*results.values()], 1)[:SHOWN].reshape(-1, *results["photo"].shape[1:]), [*results]),
        options.out / "sheet.png",
    )

    judge = ganformer.load_predictor("identity", options.judge)

    def embedded(faces: np.ndarray) -> Tensor:
        return torch.cat([judge(part) for part in from_arrays(faces).split(16)])

    people = embedded(np.stack(ganformer.align({one["file"]: photos[one["file"]] for one in records}, "ffhq", 256)))
    threshold = threshold_at(pair_scores(people, torch.arange(len(people)))[1], 0.001)
    smiles = ganformer.load_predictor("smile", "faces")
    print(f"{len(records)} photos; threshold {threshold:.4f}")
    print("| Picture | Match | Cosine | Read as smiling |\n|---|---|---|---|")
    for name, faces in results.items():
        scores = (embedded(faces) * people).sum(1)
        smiling = (smiles(from_arrays(faces)) > 0.5).float().mean()
        print(f"| {name} | {(scores > threshold).float().mean():.0%} | {scores.mean():.3f} | {smiling:.0%} |")


if __name__ == "__main__":
    main()
