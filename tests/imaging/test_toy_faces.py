from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ganformer.imaging.parse_labels import Label
from ganformer.imaging.toy_attributes import Identity, ToyFace
from ganformer.imaging.toy_faces import render

NEUTRAL = ToyFace(Identity.numbered(0))


def test_faces_are_seeded_and_share_identities_in_fours():
    assert np.array_equal(render(ToyFace.numbered(5), 32).image, render(ToyFace.numbered(5), 32).image)
    assert ToyFace.numbered(4).identity == ToyFace.numbered(7).identity != ToyFace.numbered(8).identity
    assert ToyFace.numbered(4, seed=1).identity != ToyFace.numbered(4).identity


@given(number=st.integers(0, 10**6))
def test_landmarks_lie_on_their_parts(number):
    rendering = render(ToyFace.numbered(number), 128)
    x, y = rendering.landmarks.round().astype(int).T
    assert rendering.mask[y[:3], x[:3]].tolist() == [Label.EYES, Label.EYES, Label.NOSE]
    rows, columns = np.nonzero(np.isin(rendering.mask, (Label.UPPER_LIP, Label.LOWER_LIP)))
    assert all(np.hypot(columns - x[corner], rows - y[corner]).min() < 3 for corner in (3, 4))


def test_a_smiling_face_shows_all_twelve_labels():
    assert np.unique(render(replace(NEUTRAL, smile=1), 64).mask).tolist() == list(range(12))


def test_each_attribute_shows_as_it_should():
    def drawn(**changes):
        return render(replace(NEUTRAL, **changes), 64)

    areas = [(drawn(smile=smile).mask == Label.MOUTH).sum() for smile in (0, 0.5, 1)]
    assert areas[0] == 0 < areas[1] < areas[2]
    assert drawn(yaw=20).landmarks[2, 0] > 35 > 28 > drawn(yaw=-20).landmarks[2, 0]
    assert drawn(pitch=10).landmarks[2, 1] < drawn().landmarks[2, 1]
    across, down = np.diff(drawn(roll=10).landmarks[:2], axis=0)[0]
    assert abs(np.degrees(np.arctan2(down, across)) - 10) < 0.1
    red = drawn(hair_colour=(0.8, 0.2, 0.2))
    assert np.abs(red.image[red.mask == Label.HAIR].mean(0) / 255 - (0.8, 0.2, 0.2)).max() < 0.15
    lit = drawn(light=1).image.astype(int)
    assert lit[36, 44].sum() > lit[36, 19].sum() + 30
    assert (
        drawn(age=80).image[drawn().mask == Label.SKIN].mean() < drawn(age=18).image[drawn().mask == Label.SKIN].mean()
    )
