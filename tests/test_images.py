"""Pictures as people really save them."""

import io
import re
import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from cisod_jax import InputError
from cisod_jax.data.scenes import draw_scene
from cisod_jax.io import images
from cisod_jax.io.tags import Tags

PHOTO, MASK = (x[:48] for x in draw_scene(np.random.default_rng(3), 64))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_random_photos_come_upright_from_every_orientation(format, tmp_path):
    for orientation in range(1, 9):
        random, exif = np.random.default_rng(orientation), Image.Exif()
        photo, exif[0x0112] = random.integers(0, 256, (*random.integers(1, 40, 2), 3), np.uint8), orientation
        # The EXIF standard: 2, 3, 6 and 7 store the photo's columns from the right, 3, 4, 7 and 8 its rows from below.
        stored = photo[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
        stored = stored.swapaxes(0, 1) if orientation > 4 else stored
        Image.fromarray(stored).save(tmp_path / "photo", format, exif=exif, lossless=True)
        np.testing.assert_array_equal(images.read_photo(tmp_path / "photo"), photo)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF", "AVIF", "HEIF"])
def test_a_file_cut_anywhere_is_named_or_read_whole_and_no_damage_gives_a_traceback(format, tmp_path):
    path, random = tmp_path / "photo", np.random.default_rng(0)
    Image.fromarray(PHOTO).save(path, format)
    whole, expected = path.read_bytes(), images.read_photo(path)
    for place in (*random.integers(len(whole), size=30), *random.integers(200, size=60)):
        for is_cut in (True, False):
            path.write_bytes(whole[:place] + (b"" if is_cut else random.bytes(1) + whole[place + 1 :]))
            try:
                photo = images.read_photo(path)
            except InputError as error:
                assert str(path) in str(error)
            else:
                assert np.array_equal(photo, expected) if is_cut else photo.shape[2] == 3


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


def test_mistyped_tags_do_not_stop_a_photo_from_coming_upright(tmp_path):
    """A resolution as text, where a fraction belongs."""
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4)
    for format in ("JPEG", "PNG", "WEBP"):
        Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "a", format, exif=exif)
        for source in (tmp_path / "a", Image.open(tmp_path / "a")):
            assert images.read_picture(source).photo.shape == PHOTO.shape
    Image.fromarray(PHOTO).save(tmp_path / "a", "PNG", exif=b"Exif\0\0no tags at all")
    np.testing.assert_array_equal(images.read_picture(tmp_path / "a").photo, PHOTO)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_without_its_end_marker_is_read_only_if_every_pixel_is_there(options):
    Image.fromarray(PHOTO).save(buffer := io.BytesIO(), "JPEG", **options)
    whole = buffer.getvalue()
    for end in (-1, -2):
        np.testing.assert_array_equal(images.read_photo(whole[:end]), images.read_photo(whole))
    markers = [x.start() + shift for x in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", whole) for shift in (0, 2)]
    for end in (-5, -40, *markers):
        with pytest.raises(InputError):
            images.read_photo(whole[:end])


@pytest.mark.parametrize("name", ["depth.png", "depth.tif", "depth.ppm"])
def test_depth_in_sixteen_bit_rgb_keeps_its_low_byte(name, tmp_path):
    millimetres = 1024 + PHOTO[..., 0].astype(np.uint16)
    cv2.imwrite(tmp_path / name, np.dstack([millimetres] * 3))
    np.testing.assert_array_equal(images.read_measurement(tmp_path / name), images.read_measurement(millimetres))
    cv2.imwrite(tmp_path / name, PHOTO[..., ::-1] * np.uint16(257))
    np.testing.assert_array_equal(images.read_photo(tmp_path / name), PHOTO)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (np.float32(PHOTO / 255), {}),
        (np.float32(PHOTO), {"compression": "lzw", "predictor": True}),
        (np.float16(PHOTO / 255), {"compression": "zlib"}),
        (np.moveaxis(PHOTO / 255, 2, 0), {"planarconfig": "separate"}),
        (np.dstack([PHOTO / 255, np.ones((48, 64))]).astype(">f4"), {"extrasamples": ["assocalpha"]}),
        (np.rot90(np.float32(PHOTO / 255)), {"extratags": [(0x0112, "H", 1, 6)]}),
        (np.rot90(PHOTO * np.uint16(257)), {"extratags": [(0x0112, "H", 1, 6)]}),
    ],
)
def test_deep_rgb_tiff_is_read_whole(samples, options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", resolution=(300, 300), **options)
    picture = images.read_picture(tmp_path / "a.tif")
    np.testing.assert_array_equal(picture.photo, PHOTO)
    assert picture.tags.dpi == (300, 300)


def test_floats_of_an_unknown_range_are_a_measurement_but_no_photo(tmp_path):
    metres = np.float32(400 + PHOTO[..., 0].astype(int))
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([metres] * 3), photometric="rgb")
    np.testing.assert_array_equal(images.read_measurement(tmp_path / "a.tif"), images.read_measurement(metres))
    with pytest.raises(InputError, match=r"a\.tif cannot be read: float32 pixels must lie in 0\.\.1"):
        images.read_photo(tmp_path / "a.tif")


def test_the_preview_in_a_tiff_is_no_second_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(PHOTO[::4, ::4], subfiletype=1)
        tiff.write(PHOTO)
    np.testing.assert_array_equal(images.read_photo(tmp_path / "a.tif"), PHOTO)


def test_a_png_with_a_large_xmp_block_is_read(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<rdf:li>ancestor</rdf:li>" * 200_000, zip=True)
    Image.fromarray(PHOTO).save(tmp_path / "a.png", pnginfo=text)
    np.testing.assert_array_equal(images.read_picture(tmp_path / "a.png").photo, PHOTO)


@pytest.mark.parametrize("shape", [(1, 1), (40, 30), (40, 30, 3), (40, 30, 4), (1, 1_000_001)])
def test_a_png_keeps_its_pixels_and_its_tags(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    content = images.encode(Image.fromarray(pixels), "png", tags=Tags(dpi=(254, 254), credits=((315, b"Ada"),)))
    Image.open(io.BytesIO(content)).verify()
    read = Image.open(io.BytesIO(content))
    assert np.array_equal(read, pixels)
    assert (read.info["dpi"], read.getexif()[315]) == (pytest.approx((254, 254)), "Ada")
