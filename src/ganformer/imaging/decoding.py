"""From an image file, however it was saved, to upright 8-bit sRGB."""

import io
import warnings
from typing import IO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF", "JPEG2000", "HEIF")
MAX_PIXELS = 178_000_000  # Just under the size at which Pillow itself refuses.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pi_heif.register_heif_opener()


class UnreadableImage(Exception):
    """A file that is not a usable image; the message says why."""


def decode(file: IO[bytes], shortest_side: int | None = None, *, raw: bool = False) -> Image.Image:
    """With `shortest_side`, a large JPEG is decoded at a fraction of its size that stays well above it.

    `raw` keeps the stored values, for masks.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(file, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if shortest_side:
                image.draft(None, (2 * shortest_side, 2 * shortest_side))
            image.load()
            return upright(image, raw=raw)
    except Image.DecompressionBombError:
        raise UnreadableImage(f"more than {MAX_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise UnreadableImage("not an image in a supported format") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnreadableImage(str(error)) from error


def upright(image: Image.Image, *, raw: bool = False) -> Image.Image:
    """It may change `image` itself."""
    # Pillow's `exif_transpose` also writes the EXIF data back, which fails if any other field is malformed.
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation))  # type: ignore[arg-type]
    if turn is not None:
        image = image.transpose(turn)
    return image if raw else _to_srgb(image)


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white instead of scaling them.
        values = np.asarray(image, np.float32)
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            image = ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        except (ImageCms.PyCMSError, OSError):
            pass  # Viewers, too, show an image with a broken profile as sRGB.
    image = image.convert("RGB")
    image.info.clear()  # Camera and location data must not travel into derived files.
    return image


def centre_square(image: Image.Image, resolution: int) -> Image.Image:
    return ImageOps.fit(image, (resolution, resolution), Image.Resampling.LANCZOS)
