"""The data card of a synthetic database."""

import json
import shlex
from importlib.metadata import version
from typing import Any

from ganformer.databases.drawn_faces import FIRST_FACE, FULL_ATTEMPTS
from ganformer.databases.selection import Selection
from ganformer.predictors.weights import WeightsRecord
from ganformer.scoring.real_faces import RealFaces

CARD = """# Data card

{found:,} synthetic identities of the {identities:,} asked for, with {images} images each, from {tried:,} candidates.
They inherit the biases and the terms of the generator's training set.

No two neutral faces have a cosine above {limit:.4f} ({basis}).
The recogniser was {recogniser} (licence: {licence}).

{checks}

{leakage}

## To make it again

This needs ganformer-lightning {release} on torch {torch}, the same recogniser, and the generator whose weights hash
to {generator}. In this folder, run:

    ganformer synthesize --ckpt_path CKPT --identity RECOGNISER --out NEW_FOLDER {flags}

## Settings

    {settings}
"""


def data_card(
    settings: dict[str, Any],
    limits: dict[str, Any],
    selection: Selection,
    real: RealFaces | None,
    recogniser: WeightsRecord,
) -> str:
    leakage = "Identities were **not** checked against the training set, which was not at hand or was turned off."
    if real is not None:
        leakage = (
            f"Identities were checked against {len(real.names):,} of the {len(real.images):,} training faces.\n"
            f"{selection.too_real:,} were rejected for a cosine above {limits['leak_threshold']:.4f} with one."
        )
    # The card travels with the database, so it leaves out where the training set lay.
    shared = {name: value for name, value in settings.items() if name != "training_set"}
    images = settings["images"] or len(settings["variations"])
    counts = {"found": len(selection.accepted), "tried": selection.tried, "images": images}
    return CARD.format(
        **shared | counts,
        limit=limits["threshold"],
        basis=limits["basis"],
        licence=recogniser.licence,
        checks="\n".join([*_checks(limits, selection, images), *_draws(settings, selection)]),
        leakage=leakage,
        release=version("ganformer-lightning"),
        torch=version("torch"),
        flags=_flags(settings),
        settings=json.dumps(shared),
    )


def _checks(limits: dict[str, Any], selection: Selection, images: int) -> list[str]:
    lines = ["Pictures were **not** checked for a face."]
    if limits.get("faces_only"):
        lines = [f"A face was found in every picture; {selection.faceless:,} candidates were rejected for lack of one."]
    if limits.get("match_threshold") is not None:
        lines.append(
            f"Every variation scores above {limits['match_threshold']:.4f} with its neutral face; "
            f"{selection.mismatched:,} candidates were rejected for one that did not."
        )
    elif images > 1:
        lines.append("Variations were **not** checked against their neutral face.")
    return lines


def repeated_images(selection: Selection) -> int:
    """Drawn images for which no attempt passed."""
    return 0 if selection.attempts is None else int((selection.attempts[:, 1:] == FIRST_FACE).sum())


def _draws(settings: dict[str, Any], selection: Selection) -> list[str]:
    lines = []
    if selection.shifts is not None:
        pushed = int(selection.shifts.any(1).sum())
        lines.append(f"{pushed:,} identities were pushed away from others, or from training faces.")
    if selection.attempts is not None:
        attempts = selection.attempts[:, 1:]
        lines.append(
            f"{int((attempts > 0).sum()):,} images failed a check and were drawn again, "
            f"{int((attempts >= FULL_ATTEMPTS).sum()):,} of them closer to their identity's first face; "
            f"{repeated_images(selection):,} repeat it."
        )
    if selection.groups:
        lines.append(f"The groups in the manifest are balanced, and model-labelled by {settings['balance']}.")
    return lines


def _flags(settings: dict[str, Any]) -> str:
    drawing = ("images", "spread", "other_truncation")
    plain = ("identities", *drawing, "seed", "truncation", "fmr", "threshold", "patience", "training_faces")
    flags = {name: settings.get(name) for name in plain} | dict.fromkeys(settings["folders"][1:], "true")
    flags["repel"] = settings["repel"] or 0
    flags["balance"] = settings["balance"] and "CLASSIFIER"
    scales = settings.get("scales") or [scale for _, scale in settings["variations"][1:] if scale is not None]
    flags["scales"] = ",".join(dict.fromkeys(map(str, scales)))
    listed = ("set", "neutral", "keep", "skip_checks", "classes")
    flags |= {name: shlex.join(settings.get(name) or ()) for name in listed}
    if settings["controls"]:  # The values have been checked, or insisted on, once.
        flags |= {"controls": "controls.pt", "extrapolate": "true"}
    flags["direction"] = " ".join(f"directions/{number + 1}.pt" for number in range(len(settings["directions"])))
    flags["training_set"] = "TRAINING_SET" if settings["training_set"] else "none"
    return " ".join(f"--{name} {value}" for name, value in flags.items() if value not in (None, ""))
