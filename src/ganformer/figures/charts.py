"""What all charts share."""

import io

from matplotlib.figure import Figure
from PIL import Image


def new_figure(width: float, height: float) -> Figure:
    """Made without pyplot, so it needs no screen and holds no global state."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def to_image(figure: Figure) -> Image.Image:
    file = io.BytesIO()
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 0})
    return Image.open(file).convert("RGB")
