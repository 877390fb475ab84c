import shutil

import torch

from ganformer.datamodules.images import ImageData, ImageStream
from tests.support import write_photos


def test_each_pass_shows_every_image_once_in_a_new_order(tmp_path):
    images = ImageData(str(write_photos(tmp_path, 12)), resolution=16).images
    first, second = ImageStream(images, seed=0, mirror=False)[range(24)]["images"].chunk(2)
    assert not torch.equal(first, second)
    assert torch.equal(first.unique(dim=0), second.unique(dim=0))
    assert len(first.unique(dim=0)) == 12
    mirrored = ImageStream(images, seed=0, mirror=True)[range(12)]["images"]
    flipped = (mirrored == first.flip(3)).flatten(1).all(1)
    assert 0 < flipped.sum() < 12
    assert torch.equal(mirrored[~flipped], first[~flipped])


def test_workers_read_one_zip_together(tmp_path):
    archive = shutil.make_archive(tmp_path / "photos", "zip", write_photos(tmp_path / "photos", 60))
    alone, together = (
        torch.cat([batch["images"] for batch in ImageData(archive, 16, workers=count).batches(list(range(60)), 4)])
        for count in (0, 2)
    )
    assert len(alone) == 60
    assert torch.equal(alone, together)
