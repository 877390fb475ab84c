"""`ganformer audit`."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ganformer.artifacts.atomic import write_text
from ganformer.artifacts.folders import RECORD, output_folder, read_record
from ganformer.artifacts.tables import write_table
from ganformer.artifacts.tensor_files import load_tensors
from ganformer.errors import require, require_positive
from ganformer.figures.curves import det_curve
from ganformer.figures.latent_space import histograms
from ganformer.figures.sheets import save_png
from ganformer.imaging.image_sets import FileImages
from ganformer.inference.devices import choose_device
from ganformer.inference.loading import is_at_hand
from ganformer.inference.real_faces import RealFaces, embed_images, real_faces
from ganformer.metrics import verification
from ganformer.predictors.roles import load_predictor
from ganformer.progress import report

FALSE_MATCH_RATES = (0.01, 0.001, 0.0001)
Summary = dict[str, Any]


def audit(
    database: Path,
    *,
    out: Path,
    identity: str | None = None,
    training_set: str | None = None,
    training_faces: int | None = None,
    device: str = "auto",
) -> None:
    """Measure how well a database's identities hold together, stay apart, and keep away from the training set.

    Args:
        database: A folder from `ganformer synthesize`, or any folder or zip with one subfolder for each identity.
        out: The folder to write.
        identity: The recogniser; by default toy for toy faces, and otherwise arcface. One that took no part in
            making the database is the fairer judge.
        training_set: The faces to look for; by default those that `synthesize` used; or none.
        training_faces: Use only this many of them; by default as many as `synthesize` did.
        device: auto, cpu, cuda or cuda:N.
    """
    require_positive(training_faces=training_faces)
    made = read_record(database, "database") if (database / RECORD).exists() else {}
    require(
        not made or (database / "manifest.csv").exists(), f"{database} is unfinished; run its synthesize command again"
    )
    data = training_set or (made["training_set"] if is_at_hand(made.get("training_set")) else "none")
    where = choose_device(device)
    recogniser = load_predictor("identity", identity or ("toy" if made.get("toy") else None), where)
    resolution = made.get("resolution", 256)
    images = FileImages(database / "images" if made else database, resolution)
    training_faces = training_faces or made.get("training_faces")
    settings = {
        "database": str(database.resolve()),
        "recogniser": recogniser.record.name,
        "training_set": data,
        "training_faces": training_faces,
    }

    with output_folder(out, "audit", settings):
        indices, embeddings = embed_images(images, list(range(len(images))), recogniser, where, "Embedding")
        folders = [str(PurePosixPath(images.files.names[index]).parent) for index in indices.tolist()]
        names, first, people = np.unique(folders, return_index=True, return_inverse=True)
        require(len(names) >= 2, f"{database} needs one subfolder for each identity, and at least two of them")
        mated, non_mated = verification.sampled_scores(embeddings, torch.from_numpy(people))
        summary: Summary = {"recogniser": recogniser.record.name, "identities": len(names), "images": len(embeddings)}
        summary |= _verification(mated, non_mated, out)

        # Under another recogniser, a duplicate is a pair as alike as all but the worst 5% of one person's pictures.
        threshold = float(np.quantile(mated, 0.05)) if len(mated) else None
        if made.get("recogniser") == recogniser.record.name:
            threshold = load_tensors(database / "selection.pt", "database")["limits"]["threshold"]
        if threshold is not None:
            summary |= _duplicates(embeddings[first], names, threshold, out)
        if data == "none":
            report("The training set is not at hand, so leakage is not measured; --training_set names it")
        else:
            summary |= _leakage(
                embeddings, people, names, real_faces(data, resolution, recogniser, where, training_faces), out
            )
        write_text(out / "audit.json", json.dumps(summary, indent=2))
    print(
        "\n".join(
            f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}"
            for name, value in summary.items()
        )
    )


def _verification(mated: np.ndarray, non_mated: np.ndarray, out: Path) -> Summary:
    series = {name: scores for name, scores in (("mated", mated), ("non-mated", non_mated)) if len(scores)}
    save_png(histograms(series, "cosine of identity embeddings"), out / "scores.png")
    summary: Summary = {"mated_pairs": len(mated), "non_mated_pairs": len(non_mated)}
    if len(mated):
        save_png(det_curve(*verification.error_rates(mated, non_mated)), out / "det.png")
        summary["eer"] = verification.equal_error_rate(mated, non_mated)
        for rate in FALSE_MATCH_RATES:  # A rate that the pairs are too few to show is left empty.
            measurable = len(non_mated) * rate >= 1
            summary[f"fnmr_at_fmr_{rate:g}"] = (
                float((mated <= verification.threshold_at(non_mated, rate)).mean()) if measurable else None
            )
    return summary


def _duplicates(references: Tensor, names: np.ndarray, threshold: float, out: Path) -> Summary:
    own = torch.arange(len(references))
    scores, others = verification.nearest(references, references, own, own)
    rows = [
        (str(names[index]), str(names[others[index]]), float(scores[index]))
        for index in own[scores > threshold].tolist()
    ]
    write_table(out / "duplicates.csv", ("identity", "nearest_identity", "score"), rows)
    return {"duplicate_threshold": threshold, "identities_with_a_duplicate": len(rows)}


def _leakage(embeddings: Tensor, people: np.ndarray, names: np.ndarray, real: RealFaces, out: Path) -> Summary:
    """Over all of an identity's pictures. The training faces are named, and never shown."""
    scores, sources = (part.numpy() for part in verification.nearest(embeddings, real.embeddings))
    order = np.argsort(-scores, kind="stable")
    closest = order[np.sort(np.unique(people[order], return_index=True)[1])]
    rows = [(str(names[people[index]]), real.names[sources[index]], float(scores[index])) for index in closest]
    write_table(out / "leakage.csv", ("identity", "nearest_training_face", "score"), rows)
    baseline, threshold = real.baseline(), real.leak_threshold()
    series = {
        "identity to the nearest training face": scores[closest],
        "training face to the nearest other person": baseline,
    }
    save_png(histograms(series, "cosine of identity embeddings"), out / "leakage.png")
    return {
        "training_faces": len(real.names),
        "nearest_training_face_median": float(np.median(scores[closest])),
        "real_to_real_median": float(np.median(baseline)),
        "leak_threshold": threshold,
        "identities_above_leak_threshold": int((scores[closest] > threshold).sum()),
    }
