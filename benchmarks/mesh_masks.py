"""The masks that the packaged parser learns from, drawn from MediaPipe's face mesh and its outline of the person.

    python benchmarks/mesh_masks.py PATH/fairface112.zip --out parsed/ --count 5000

It needs only `pip install mediapipe==0.10.14`, whose wheel holds both networks (Apache-2.0), and so Python 3.12. The
photos must be in FairFace's framing. Hair, ears, neck and clothes are told apart by place and colour, so are rough.
"""

import argparse
import io
import zipfile
from pathlib import Path

import numpy as np
from mediapipe.python.solutions import face_mesh, selfie_segmentation
from PIL import Image, ImageDraw, ImageFilter

BACKGROUND, SKIN, NOSE, EYES, BROWS, EARS, MOUTH, UPPER_LIP, LOWER_LIP, NECK, HAIR, CLOTHES = range(12)
IGNORED = 255
SIZE, MARGIN, SAVED_SIZE = 256, 96, 128
# Outlines, by the numbers of the mesh's points.
INNER_UPPER = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308]
INNER_LOWER = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308]
OUTLINES = [
    (BROWS, [70, 63, 105, 66, 107, 55, 65, 52, 53, 46]),
    (BROWS, [300, 293, 334, 296, 336, 285, 295, 282, 283, 276]),
    (EYES, [33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7]),
    (EYES, [263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249]),
    (NOSE, [168, 193, 188, 174, 198, 209, 129, 98, 97, 2, 326, 327, 358, 429, 420, 399, 412, 417]),
    (MOUTH, INNER_UPPER + INNER_LOWER[::-1]),
    (UPPER_LIP, [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, *INNER_UPPER[::-1]]),
    (LOWER_LIP, [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, *INNER_LOWER[::-1]]),
]
BROW_TOPS, NOSE_BASE, CHIN, EYE_CORNERS, SIDES, JAW = [105, 334], 2, 152, [33, 263], [234, 454], [172, 397]
SKIN_SPREAD = 3.5  # Deviations from the cheeks' colour within which a pixel outside them may be skin.


def mesh_of(photo: Image.Image, mesh: face_mesh.FaceMesh) -> np.ndarray | None:
    """Points [468, 3] in the pixels of a photo of SIZE. The margin is for a face that fills it."""
    padded = np.pad(np.asarray(photo), ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), "edge")
    found = mesh.process(padded).multi_face_landmarks
    if not found:
        return None
    return np.array([(point.x, point.y, point.z) for point in found[0].landmark]) * len(padded) - [MARGIN, MARGIN, 0]


def skin_coloured(photo: Image.Image, cheeks: np.ndarray) -> np.ndarray:
    colours = np.asarray(photo.filter(ImageFilter.GaussianBlur(3)).convert("YCbCr"), float)
    centred = colours - colours[cheeks].mean(0)
    precision = np.linalg.inv(np.cov(centred[cheeks].T) + np.diag([60, 4, 4]))
    return np.einsum("hwi,ij,hwj->hw", centred, precision, centred) < SKIN_SPREAD**2


def mask_of(photo: Image.Image, points: np.ndarray, person: np.ndarray) -> Image.Image:
    def filled(outline: list[int]) -> np.ndarray:
        sheet = Image.new("1", (SIZE, SIZE))
        ImageDraw.Draw(sheet).polygon([tuple(point) for point in points[outline, :2]], 1)
        return np.asarray(sheet)

    following = dict(face_mesh.FACEMESH_FACE_OVAL)
    oval = [10]
    while len(oval) < len(following):
        oval.append(following[oval[-1]])
    face = filled(oval)
    y, x = np.mgrid[:SIZE, :SIZE]
    eye_line, nose_line, chin_line = points[EYE_CORNERS, 1].mean(), points[NOSE_BASE, 1], points[CHIN, 1]
    skin = skin_coloured(photo, face & (y > eye_line + 10) & (y < nose_line))
    forehead = y < points[BROW_TOPS, 1].mean()
    left, right = points[SIDES, 0]
    jaw_left, jaw_right = points[JAW, 0]

    # Beside the jaw, long hair and shoulders cannot be told apart by their place.
    labels = np.select([~person, y < nose_line, y < chin_line], [BACKGROUND, HAIR, IGNORED], CLOTHES)
    labels[person & skin & (y > nose_line) & (x > jaw_left - 8) & (x < jaw_right + 8)] = NECK
    labels[person & skin & (y > eye_line - 10) & (y <= nose_line + 8) & (x > left - 24) & (x < right + 24)] = EARS
    labels[face] = SKIN
    labels[face & forehead & ~skin] = HAIR
    labels[person & forehead & skin & (x > left) & (x < right)] = SKIN
    labels = np.array(Image.fromarray(labels.astype(np.uint8)).filter(ImageFilter.ModeFilter(9)))
    for label, outline in OUTLINES:
        labels[filled(outline)] = label
    return Image.fromarray(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a zip of photos")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--count", type=int)
    options = parser.parse_args()

    mesh, outliner = face_mesh.FaceMesh(static_image_mode=True), selfie_segmentation.SelfieSegmentation()
    for folder in ("images", "masks"):
        (options.out / folder).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(options.data) as archive:
        for name in [name for name in archive.namelist() if name.endswith(".jpg")][: options.count]:
            content = archive.read(name)
            photo = Image.open(io.BytesIO(content)).convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC)
            if (points := mesh_of(photo, mesh)) is None:
                continue
            mask = mask_of(photo, points, outliner.process(np.asarray(photo)).segmentation_mask > 0.5)
            (options.out / "images" / Path(name).name).write_bytes(content)
            small = mask.resize((SAVED_SIZE, SAVED_SIZE), Image.Resampling.NEAREST)
            small.save(options.out / "masks" / f"{Path(name).stem}.png")


if __name__ == "__main__":
    main()
