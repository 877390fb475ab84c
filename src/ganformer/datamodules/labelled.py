"""Labelled faces for training a predictor."""

from functools import cached_property

from ganformer.data.image_sets import TOY
from ganformer.data.labelled_sets import MAX_HELD_OUT, Kind, LabelledSet, ToyLabels, split_files
from ganformer.datamodules.images import ImageData
from ganformer.errors import require
from ganformer.imaging.alignment import Template
from ganformer.imaging.parse_labels import MaskValues

TOY_TRAINING_SIZE = 1_000_000
TOY_HELD_OUT_SEED, TOY_TRAINING_SEED = 1, 2  # GANs train on seed 0, so no predictor has seen their faces.


class LabelledData(ImageData):
    """A labelled folder or zip, or the built-in toy faces.

    Args:
        path: The folder or zip, or `toy`. For a parser it holds images/NAME.jpg and masks/NAME.png.
        kind: What to train.
        labels: A table with a file column; by default the labels.csv among the images, or else their folders' names.
        columns: The table's columns to learn.
        mask_values: Whose numbering of the labels the masks use.
        held_out: The share of images, or of identities where known, kept for scoring; at most about 2,000 images.
        resolution: Images are cropped to their central square and resized to this.
        batch_size: Images per step, over all devices.
        workers: Loading processes per device; by default up to 8 for a GPU, and none for the CPU.
        seed: Decides the order of the images.
        framing: The template that the faces lie on, if the set does not say. The model remembers it.
    """

    def __init__(
        self,
        path: str = TOY,
        kind: Kind = "regressor",
        labels: str | None = None,
        columns: tuple[str, ...] | str = (),
        mask_values: MaskValues = "ganformer",
        held_out: float = 0.2,
        resolution: int = 128,
        batch_size: int = 32,
        workers: int | None = None,
        seed: int = 0,
        framing: Template | None = None,
    ) -> None:
        super().__init__(path, resolution, batch_size, False, workers, seed, framing, labels=labels)
        require(0 < held_out < 1, "held_out must be between 0 and 1")
        self.kind = kind
        self.mask_values = mask_values
        self.held_out_share = held_out
        self.columns = columns.split(",") if isinstance(columns, str) else columns

    @cached_property
    def sets(self) -> tuple[LabelledSet, LabelledSet]:
        """For training, and held out."""
        if self.path != TOY:
            return split_files(
                self.path, self.kind, self.labels, self.columns, self.resolution, self.mask_values, self.held_out_share
            )
        return (
            ToyLabels(self.kind, self.columns, self.resolution, TOY_TRAINING_SEED + self.seed, TOY_TRAINING_SIZE),
            ToyLabels(self.kind, self.columns, self.resolution, TOY_HELD_OUT_SEED, MAX_HELD_OUT),
        )

    @cached_property
    def images(self) -> LabelledSet:
        return self.sets[0]
