"""Charts of the latent space and of match scores."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from ganformer.figures.attention import component_colours
from ganformer.figures.charts import new_figure, to_image

MAX_LEGEND = 12


def histograms(series: Mapping[str, np.ndarray], axis_label: str) -> Image.Image:
    """Densities on shared bins, so that sets of very different sizes can be compared."""
    figure = new_figure(6.5, 3.6)
    axes = figure.add_subplot(xlabel=axis_label, ylabel="density")
    bins = np.histogram_bin_edges(np.concatenate(list(series.values())), 60)
    for name, values in series.items():
        axes.hist(
            values, bins.tolist(), density=True, alpha=0.55, label=f"{name} ({len(values):,}; mean {values.mean():.3g})"
        )
    axes.legend(fontsize=8)
    return to_image(figure)


def labelled_scatter(points: np.ndarray, labellings: Mapping[str, Sequence[str]]) -> Image.Image:
    """The same points [N, 2], once for each way of colouring them."""
    figure = new_figure(5 * len(labellings), 4.6)
    for number, (title, labels) in enumerate(labellings.items(), start=1):
        axes = figure.add_subplot(1, len(labellings), number, xticks=[], yticks=[], title=title)
        names, indices = np.unique(labels, return_inverse=True)
        colours = component_colours(len(names)) / 255
        axes.scatter(points[:, 0], points[:, 1], s=18, c=colours[indices])
        if 1 < len(names) <= MAX_LEGEND:
            marks = [axes.scatter([], [], color=colour) for colour in colours]
            for text in axes.legend(marks, [name or "(none)" for name in names], fontsize=8).get_texts():
                text.set_parse_math(False)  # A label is the user's text, dollar signs and all.
    return to_image(figure)


def coloured_scatters(panels: Mapping[str, tuple[np.ndarray, np.ndarray | None]]) -> Image.Image:
    """By title: points [N, 2], and their numbers [N], their colours [N, 3] or nothing."""
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = new_figure(3.4 * columns, 2.9 * rows)
    for number, (title, (points, colours)) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
        axes.set_title(title, parse_math=False, fontsize=9)
        marks = axes.scatter(points[:, 0], points[:, 1], s=3, c=colours, linewidths=0)
        if colours is not None and colours.ndim == 1:
            figure.colorbar(marks)
    return to_image(figure)
