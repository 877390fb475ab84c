"""How well `faces` follows --set, and the packaged predictors real photos, by judges that took no part.

    python benchmarks/set_values.py PATH/fairface112.zip PATH/london.zip

Identity is dlib's match with the face before the change, at 0.1% FMR among FairFace's photos.
"""

import argparse

import numpy as np
import torch
from judges import SIZE, Age, LondonSmile, Smile, Yaw
from torch import Tensor

import ganformer
from ganformer.data.collection import ImageCollection
from ganformer.data.image_sets import FileImages
from ganformer.data.labelled_sets import labels_for
from ganformer.imaging.pixels import from_arrays
from ganformer.metrics.distribution import frechet_distance
from ganformer.sampling.rendering import judge_latents, unseen_latents
from ganformer.scoring.real_faces import real_faces
from ganformer.scoring.real_images import RealImages


def london_scores(path: str) -> None:
    """The predictor itself, against the labels that people gave."""
    files = ImageCollection(path)
    table = labels_for(files, None)
    ages = dict(zip(table.texts("file"), table.numbers("age"), strict=True))
    names = [name for name in files.names if "front" in name]
    faces = from_arrays(np.stack(ganformer.align(list(map(files.read, names)), "fairface", 112)))
    smile, age = (ganformer.load_predictor(role, "faces")(faces)[:, 0].numpy() for role in ("smile", "age"))
    right = np.mean((smile > 0.5) == ["smiling" in name for name in names])
    by_name = dict(zip(names, smile, strict=True))
    ordered = np.mean(
        [by_name[name] > by_name[name.replace("smiling", "neutral")] for name in names if "smiling" in name]
    )
    print(f"A person's smiling photo reads higher than the neutral one for {ordered:.1%}")
    error = np.nanmean(np.abs(age - [ages[name] for name in names]))
    print(f"On London's {len(names)} frontal photos, smile is right on {right:.1%}, and age is off by {error:.1f}")


def verdict(name: str, asked: Tensor, read: Tensor) -> str:
    if name == "smile":
        return f"smile right {((read > 0.5) == (asked > 0.5)).float().mean():.1%}"
    return f"{name} off by {(read - asked).abs().mean():.1f}, slope {np.polyfit(asked, read, 1)[0]:.2f}"


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fairface")
    parser.add_argument("london")
    parser.add_argument("--models", nargs="+", default=["faces"], help="each a checkpoint, or CHECKPOINT=CONTROLS")
    parser.add_argument("--faces", type=int, default=300)
    options = parser.parse_args()

    london_scores(options.london)
    judges = {"yaw": Yaw(options.fairface), "age": Age(options.fairface), "smile": Smile(options.fairface)}
    strict = LondonSmile(options.london)
    recogniser = ganformer.load_predictor("identity", "dlib")
    photos = RealImages(FileImages(options.fairface, SIZE), torch.device("cpu"))
    threshold = real_faces(photos, recogniser).match_threshold(0.001)
    shares = torch.rand(3, options.faces, generator=torch.Generator().manual_seed(0))
    asked = {"yaw": 50 * shares[0] - 25, "age": 24 + 40 * shares[1], "smile": torch.where(shares[2] < 0.5, 0.05, 0.95)}

    def features(faces: Tensor) -> Tensor:
        return torch.tensor(judges["age"].features(faces))

    real = photos.read(features, "Real photos", options.faces)[1]
    for model in options.models:
        checkpoint, _, controls = model.partition("=")
        controller = ganformer.load_controller(checkpoint, controls or None, extrapolate=True)
        generator = controller.generator
        w = unseen_latents(generator, options.faces, first=10_000)
        (people,) = judge_latents(generator, w, [recogniser])
        known = [name for name in asked if name in controller.controls.names]
        print(f"\n{model}\n| Set | Result | Keep their identity | DINOv2 distance |\n|---|---|---|---|")
        for names in dict.fromkeys([*((name,) for name in known), ("yaw", "smile"), tuple(known)]):
            changed = controller.set(w, **{name: asked[name] for name in names})
            after, drawn, *readings = judge_latents(generator, changed, [recogniser, features, *map(judges.get, names)])
            results = "; ".join(
                verdict(name, asked[name], read[:, 0]) for name, read in zip(names, readings, strict=True)
            )
            kept = ((after * people).sum(1) > threshold).float().mean()
            print(f"| {', '.join(names)} | {results} | {kept:.1%} | {frechet_distance(real, drawn):.0f} |", flush=True)
        (read,) = judge_latents(generator, controller.set(w, smile=asked["smile"]), [strict])
        smiling = [(read[asked["smile"] == value] > 0.5).float().mean() for value in (0.05, 0.95)]
        print(f"By London's standard, {smiling[0]:.0%} smile at 0.05, and {smiling[1]:.0%} at 0.95")


if __name__ == "__main__":
    main()
