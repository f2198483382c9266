"""Pictures as people really save them."""

import numpy as np
import pytest
from PIL import Image

from cisod_jax import InputError, images
from cisod_jax.data.scenes import draw_scene

PHOTO, MASK = (x[:48] for x in draw_scene(np.random.default_rng(3), 64))
WHITE = MASK * np.uint8(255)


def paletted(colours):
    image = Image.fromarray(MASK.astype(np.uint8)).convert("P")
    image.putpalette(colours)
    return image


MASKS = {
    "plain": Image.fromarray(WHITE),
    "one-bit": Image.fromarray(MASK),
    "zero-one": Image.fromarray(MASK.astype(np.uint8)),
    "zero-one in 16 bits": Image.fromarray(MASK.astype(np.uint16)),
    "numbered objects": Image.fromarray((MASK * (1 + np.arange(64) // 24)).astype(np.uint8)),
    "off-white": Image.fromarray(np.where(MASK, 251, 6).astype(np.uint8)),
    "16-bit": Image.fromarray(MASK * np.uint16(65535)),
    "rgb": Image.fromarray(WHITE).convert("RGB"),
    "rgba": Image.fromarray(WHITE).convert("RGBA"),
    "dark red palette": paletted([0, 0, 0, 128, 0, 0]),
    "black on transparent": Image.fromarray(np.dstack([0 * PHOTO, WHITE])),
    "cut-out": Image.fromarray(np.dstack([PHOTO, WHITE])),
}


@pytest.mark.parametrize("kind", MASKS)
def test_every_way_of_saving_a_mask_reads_the_same(kind, tmp_path):
    MASKS[kind].save(tmp_path / "mask.png")
    np.testing.assert_array_equal(images.read_mask(tmp_path / "mask.png"), MASK)


@pytest.mark.parametrize("ground", [0, 6])
def test_an_empty_mask_stays_empty(ground):
    assert not images.read_mask(np.full((8, 8), ground, np.uint8)).any()


def test_a_phone_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "phone.JPG", exif=exif, quality=98, subsampling=0)
    assert np.abs(images.read_photo(tmp_path / "phone.JPG") - PHOTO.astype(int)).mean() < 2


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "PNG"), ("RGB", "WEBP")])
def test_other_modes_and_formats_under_a_jpg_name(mode, format, tmp_path):
    Image.fromarray(PHOTO).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "a.jpg", format, quality=98)
    assert np.abs(images.read_photo(tmp_path / "a.jpg") - PHOTO.astype(int)).mean() < 4


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(PHOTO[..., 0] * np.uint16(257)).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(images.read_photo(tmp_path / "deep.png"), PHOTO[..., [0, 0, 0]])


def test_arrays():
    for array in (PHOTO / 255, PHOTO.astype(np.int64), PHOTO * np.uint16(257)):
        np.testing.assert_array_equal(images.read_photo(array), PHOTO)
    with pytest.raises(InputError, match=r"must lie in 0\.\.1"):
        images.read_photo(PHOTO.astype(np.float32))
    with pytest.raises(InputError, match="shape"):
        images.read_photo(PHOTO.transpose(2, 0, 1))
