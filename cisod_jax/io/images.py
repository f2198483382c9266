"""Images as arrays, from whatever holds them, and back to files."""

import io
import os
import zlib
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

from cisod_jax.errors import InputError
from cisod_jax.io import colour, decoding, deep
from cisod_jax.io.decoding import name_of
from cisod_jax.io.deep import eight_bits
from cisod_jax.io.files import write_whole
from cisod_jax.io.tags import Tags, read_tags

Photo = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]
Mask = Bool[np.ndarray, "height width"]
Source = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray

QUALITY = 95
_LONGEST_SIDE = {"jpg": 65500, "webp": 16383}
_LIBPNG_SIDE, _PNG_HEADER = 1_000_000, 33  # The most pixels that it takes; the bytes of signature and first chunk.


class Picture(NamedTuple):
    """A photo, and what a cut-out of it must keep besides."""

    photo: Photo  # Transparent parts are white.
    colours: Photo  # As they are stored, whatever their alpha.
    alpha: Grey | None = None
    tags: Tags = Tags()


def read_photo(source: Source) -> Photo:
    """Upright 8-bit RGB. Transparent parts become white."""
    return _pixels(open_image(source), source).photo


def read_picture(source: Source) -> Picture:
    image = open_image(source)
    return _pixels(image, source)._replace(tags=read_tags(image))


def snapshot(source: Source) -> Source:
    """What can be read later and more than once, even if the caller then closes its file or reuses its buffer."""
    if isinstance(source, str | os.PathLike | bytes):
        return source
    if isinstance(source, Image.Image):
        turned = decoding.upright(source)
        return turned.copy() if turned is source else turned
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase):
        raise InputError("an image file must be opened in binary mode, as with open(path, 'rb')")
    return source.read() if hasattr(source, "read") else np.array(source)


def _pixels(image: Image.Image, source: Source) -> Picture:
    profile = image.info.get("icc_profile") or b""
    if (image.mode, profile[16:20]) == ("CMYK", b"CMYK"):
        image = colour.convert(image, profile, None)
    if is_deep(image):
        try:
            image = Image.fromarray(deep.displayable(np.asarray(image)))
        except ValueError as error:
            raise InputError(f"{name_of(source)} cannot be read: {error}") from None
    if not image.has_transparency_data:
        photo = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        return Picture(photo, photo)
    image = image.convert("RGBA")
    flat, rgba = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"), np.asarray(image)
    return Picture(np.asarray(flat), rgba[..., :3], rgba[..., 3])


def read_measurement(source: Source) -> Photo:
    """Depth, thermal or flow as RGB. Grey ones are stretched to span 0..255, so that bit depth and units drop out."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        values = source
    elif is_deep(image := open_image(source)):
        values = np.asarray(image)
    elif np.ptp(photo := read_photo(image), axis=-1).any():
        return photo
    else:
        values = photo[..., 0]
    values = np.nan_to_num(values.astype(np.float64), nan=0, posinf=0, neginf=0)
    return np.dstack([to_grey((values - values.min()) / (np.ptp(values) or 1))] * 3)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear with half-pixel centres, antialiased when it shrinks."""
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def to_grey(probabilities: np.ndarray) -> Grey:
    scaled = np.multiply(probabilities, np.float32(255))
    return np.rint(scaled, out=scaled).astype(np.uint8)


def encode_png(pixels: np.ndarray) -> bytes:
    return encode(Image.fromarray(pixels), "png")


def write_png(path: Path, pixels: np.ndarray) -> None:
    write_whole(path, encode_png(pixels))


def encode(image: Image.Image, format: str, quality: int | None = None, tags: Tags | None = None) -> bytes:
    """As png, jpg or webp. WebP is lossless at quality 100, and for grey maps unless a quality is given."""
    if max(image.size) > (longest := _LONGEST_SIDE.get(format, 1 << 31)):
        raise InputError(f"it is {image.width} x {image.height}, and {format} holds {longest} pixels a side; use png")
    if format == "png" and image.mode in ("L", "RGB", "RGBA") and max(image.size) <= _LIBPNG_SIDE:
        return _quick_png(image, tags)
    return _by_pillow(image, format, quality, tags)


def _by_pillow(image: Image.Image, format: str, quality: int | None, tags: Tags | None) -> bytes:
    is_lossless, level = quality == 100 or (image.mode == "L" and not quality), quality or QUALITY
    options: dict[str, Any] = {
        "png": {"format": "PNG", "compress_level": 1, "compress_type": zlib.Z_RLE},
        "jpg": {"format": "JPEG", "quality": level, "subsampling": "4:4:4" if level >= 90 else "4:2:0"},
        "webp": {"format": "WEBP", "lossless": is_lossless, "quality": 0 if is_lossless else level, "method": 2},
    }
    buffer = io.BytesIO()
    image.save(buffer, **options[format], **{"icc_profile": None} | (tags.options() if tags else {}))
    return buffer.getvalue()


def _quick_png(image: Image.Image, tags: Tags | None) -> bytes:
    """One filter is three times as fast as Pillow's search among all. Pillow still makes the chunks of the tags."""
    import imagecodecs

    plain = bytes(imagecodecs.png_encode(np.asarray(image), level=1, strategy="rle", filter="paeth"))
    if not tags:
        return plain
    tagged, end = _by_pillow(Image.new(image.mode, (1, 1)), "png", None, tags), _PNG_HEADER
    while tagged[end + 4 : end + 8] != b"IDAT":
        end += 12 + int.from_bytes(tagged[end : end + 4])
    return plain[:_PNG_HEADER] + tagged[_PNG_HEADER:end] + plain[_PNG_HEADER:]


def open_image(source: Source) -> Image.Image:
    """Decoded and upright."""
    if isinstance(source, Image.Image):
        return decoding.upright(source)
    held = source if isinstance(source, np.ndarray) else snapshot(source)
    return decoding.decode(held) if isinstance(held, str | os.PathLike | bytes) else _from_array(np.asarray(held))


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.dtype.kind not in "biuf":
        raise InputError("an image is a path, bytes, a binary file, a PIL image or an array of numbers")
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise InputError(f"a picture has shape (height, width) or (height, width, 3 or 4), not {pixels.shape}")
    return Image.fromarray(eight_bits(pixels))


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))
