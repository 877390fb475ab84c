"""The thesis's pictures of attention."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ganformer.figures.charts import new_figure, to_image
from ganformer.figures.sheets import titled_grid
from ganformer.imaging.parse_labels import LABEL_NAMES


def component_colours(count: int) -> np.ndarray:
    """Steps of the golden angle keep neighbouring numbers apart, for any count."""
    colours = [
        colorsys.hsv_to_rgb(index * 0.382 % 1, (0.8, 0.5)[index % 2], (0.95, 0.95, 0.6)[index % 3])
        for index in range(count)
    ]
    return (np.array(colours) * 255).astype(np.uint8)


def overlaid(faces: np.ndarray, colours: np.ndarray) -> np.ndarray:
    return (0.45 * colours + 0.55 * faces).astype(np.uint8)


def dominant_maps(images: np.ndarray, dominant: np.ndarray, components: int, names: Sequence[str]) -> Image.Image:
    """Fig. 2. For each image [H, W, 3], a row of its maps [maps, H, W], and a row of them laid over it."""
    maps, faces = component_colours(components)[dominant], images[:, None]
    overlays = overlaid(faces, maps)
    rows = np.stack([np.concatenate([faces, part], axis=1) for part in (maps, overlays)], axis=1)
    return titled_grid(rows.reshape(-1, *images.shape[1:]), ["face", *names])


def probability_maps(image: np.ndarray, probabilities: np.ndarray) -> Image.Image:
    """Fig. 6. A row for each of `probabilities` [maps, components, H, W], from black at 0 to white at its highest."""
    greys = (
        (probabilities * (255 / probabilities.max((1, 2, 3), keepdims=True)))
        .round()
        .astype(np.uint8)[..., None]
        .repeat(3, axis=-1)
    )
    rows = np.concatenate([np.broadcast_to(image, (len(greys), 1, *image.shape)), greys], axis=1)
    return titled_grid(
        rows.reshape(-1, *image.shape), ["face", *(f"component {index}" for index in range(greys.shape[1]))]
    )


def correlation_maps(correlation: np.ndarray, names: Sequence[str]) -> Image.Image:
    """Fig. 5, for each map of `correlation` [maps, components, labels]. Inactive components are grey."""
    columns = min(len(names), 3)
    components = correlation.shape[1]
    rows = -(-len(names) // columns)
    figure = new_figure(4.4 * columns, (1.3 + 0.19 * components) * rows)
    for number, (values, name) in enumerate(zip(correlation, names, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, number, title=name, facecolor="0.8")
        axes.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        axes.set_xticks(range(len(LABEL_NAMES)), LABEL_NAMES, rotation=60, ha="right", fontsize=8)
        axes.set_yticks(range(components), map(str, range(components)), fontsize=7)
        for row, column in np.argwhere(np.abs(values) > 0.1).tolist():
            value = values[row, column]
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(
                column, row, f"{value:.2f}", ha="center", va="center", fontsize=6.5, color=colour, in_layout=False
            )
    figure.supylabel("component")
    return to_image(figure)
