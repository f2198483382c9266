"""Training images without an object."""

import numpy as np

from cisod_jax.data.augment import Augment


def test_an_object_free_sample_has_an_empty_mask_and_nothing_of_the_object():
    random, mask = np.random.default_rng(0), np.zeros((64, 64), np.uint8)
    mask[24:44, 30:50] = 255
    image = np.where(mask[..., None], [255, 0, 0], [0, 0, 255]).astype(np.uint8)
    samples = [Augment(empty_share=1)(image, mask, None, random)[:2] for _ in range(100)]
    assert all(x.shape == image.shape and not empty.any() for x, empty in samples)
    crops = [x for x, _ in samples if (x == [0, 0, 255]).all(-1).any()]
    assert 50 < len(crops) < 90  # The others are pages of text.
    assert not any(x[..., 0].any() for x in crops)
