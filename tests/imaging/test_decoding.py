import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from ganformer.imaging.decoding import UnreadableImage, centre_square, decode

COLOURS = np.kron([[[200, 40, 40], [40, 200, 40]], [[40, 40, 200], [220, 220, 220]]], np.ones((16, 16, 1))).astype(
    np.uint8
)
GREYS = COLOURS[..., 0]


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    file.seek(0)
    return file


def error(file, expected):
    expected = expected if expected.ndim == 3 else expected[..., None]
    return np.abs(np.asarray(decode(file)).astype(int) - expected).mean()


@pytest.mark.parametrize(
    ("image", "kind", "expected"),
    [
        (Image.fromarray(GREYS), "PNG", GREYS),
        (Image.fromarray(GREYS).convert("LA"), "PNG", GREYS),
        (Image.fromarray(GREYS.astype(np.uint16) * 257), "PNG", GREYS),
        (Image.fromarray(GREYS.astype(np.uint16) * 257), "TIFF", GREYS),
        (Image.fromarray(GREYS.astype(np.uint16) * 257), "PPM", GREYS),
        (Image.fromarray(GREYS.astype(np.float32) / 255), "TIFF", GREYS),
        (Image.fromarray(COLOURS).quantize(4), "PNG", COLOURS),
        (Image.fromarray(COLOURS).quantize(4), "GIF", COLOURS),
        (Image.fromarray(COLOURS).convert("CMYK"), "JPEG", COLOURS),
        (Image.fromarray(COLOURS).convert("RGBA"), "PNG", COLOURS),
    ],
    ids=lambda value: getattr(value, "mode", value if isinstance(value, str) else ""),
)
def test_every_mode_gives_the_same_picture(image, kind, expected):
    assert error(saved(image, kind), expected) < 1


def test_transparent_pixels_are_white_whatever_lies_under_them():
    alpha = np.where(GREYS > 100, 255, 0).astype(np.uint8)
    assert error(saved(Image.fromarray(np.dstack([COLOURS, alpha]))), np.where(alpha[..., None], COLOURS, 255)) == 0


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(3, np.rot90(COLOURS, 2)), (6, np.rot90(COLOURS)), (8, np.rot90(COLOURS, -1)), (2, COLOURS[:, ::-1])],
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied_and_then_dropped(orientation, stored, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert error(saved(Image.fromarray(stored), kind, exif=exif), COLOURS) < 5
    assert not decode(saved(Image.fromarray(stored), kind, exif=exif)).info


@pytest.mark.parametrize(
    "profile", [ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"broken"], ids=["sRGB", "broken"]
)
def test_a_neutral_or_broken_colour_profile_changes_nothing(profile):
    assert error(saved(Image.fromarray(COLOURS), icc_profile=profile), COLOURS) < 0.5


def test_a_wide_image_is_cropped_not_squeezed():
    wide = np.pad(COLOURS, ((0, 0), (20, 20), (0, 0)))
    assert np.array_equal(centre_square(Image.fromarray(wide), 32), COLOURS)


def test_truncated_and_oversized_files_say_why():
    with pytest.raises(UnreadableImage, match=r"(?i)truncated"):
        decode(io.BytesIO(saved(Image.effect_noise((64, 64), 50), "JPEG").read()[:1000]))
    with pytest.raises(UnreadableImage, match="pixels"):
        decode(io.BytesIO(b"P5 20000 20000 255 "))
