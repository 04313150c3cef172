"""Decodes one image file to upright 8-bit pixels. A "deep" image is one with more than 8 bits per value."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError
from pillow_heif import open_heif, register_heif_opener

from trainables.data.depth import Ranges, to_8_bits
from trainables.data.resizing import Size, as_image, centre, fit
from trainables.protocol import SettingError

FORMAT_NAMES = "JPEG, PNG, WebP, BMP, TIFF, PPM, PGM, GIF, AVIF or HEIC"
_TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", *_TIFF_SUFFIXES),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".gif", ".avif", ".heic", ".heif", ".hif"),
)
# A downloaded file often has the wrong suffix, so every format is tried for every suffix.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")
_SHOWN_AS = {"MPO": "JPEG", "HEIF": "HEIC", "WEBP": "WebP", "PPM": "PPM or PGM"}
_DAMAGE = (OSError, ValueError, TypeError, LookupError, SyntaxError, EOFError, RuntimeError, struct.error, zlib.error)
_ORIENTATION = ExifTags.Base.Orientation
# (photometric interpretation, channels), where 1 is grey with 0 as black, and 2 is RGB.
_TIFF_LAYOUTS = ((1, 1), (1, 2), (1, 3), (2, 3), (2, 4))

MOST_PIXELS = 220_000_000
# Pillow holds 4 bytes a pixel, and twice that while it turns or crops. A larger image is read at an eighth of its side.
MOST_WHOLE_PIXELS = 110_000_000

register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow's default limit would refuse a photo of 200 megapixels
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


class Stored(NamedTuple):
    """One image, not yet decoded."""

    name: str
    content: bytes | NDArray[Any] | None = None  # a file's bytes, or (H, W, C) values; none if `name` is its path

    def file(self) -> str | io.BytesIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.name


class Raster(NamedTuple):
    """An image for which Pillow has no mode, or none that keeps all its bits."""

    values: NDArray[Any]  # (H, W, C): grey or colour, perhaps with alpha
    format: str
    orientation: int = 1
    has_frames: bool = False

    @property
    def colours(self) -> NDArray[Any]:
        return self.values[..., : 3 if self.values.shape[2] > 2 else 1]


class Header(NamedTuple):
    format: str
    size: tuple[int, int]
    is_grey: bool  # by its mode: one in a colour mode may be grey too
    is_turned: bool
    has_alpha: bool
    has_frames: bool
    deep: NDArray[Any] | None = None  # its values, unless they have 8 bits


def check_size(name: str, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> SettingError:
    limit = f"{MOST_PIXELS // 10**6} megapixels"
    return SettingError("data", f"the image {name} is too large: it has more than {limit}. Shrink or remove it.")


@contextmanager
def _opened(stored: Stored) -> Iterator[ImageFile.ImageFile | Raster]:
    if isinstance(stored.content, np.ndarray):
        yield Raster(stored.content, "array")
        return
    try:
        image = _identify(stored)
        if image is None:
            yield _tiff(stored)
            return
        with image:
            check_size(stored.name, *image.size)
            yield _raster(image, stored) or image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(stored.name) from error
    except SettingError:
        raise
    except _DAMAGE as error:
        cause = f"it is not a {FORMAT_NAMES}" if isinstance(error, UnidentifiedImageError) else str(error).strip()
        raise SettingError("data", f"cannot read the image {stored.name} ({cause}). Repair or remove it.") from error


def _identify(stored: Stored) -> ImageFile.ImageFile | None:
    """None for a TIFF that Pillow does not know, such as one of doubles."""
    try:
        return Image.open(stored.file(), formats=_FORMATS)
    except UnidentifiedImageError:
        if stored.name.lower().endswith(_TIFF_SUFFIXES):
            return None
        raise


def _raster(image: ImageFile.ImageFile, stored: Stored) -> Raster | None:
    """A deep image's values, else None. Pillow keeps only the top 8 bits, where 12-bit colour is nearly black."""
    if image.format == "TIFF":
        bits = np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1))
        return _tiff(stored) if bits > 8 and image.mode != "CMYK" else None
    if image.format == "PNG" and ";16" in str(image.tile[0].args):
        from imagecodecs import png_decode

        content = stored.content if isinstance(stored.content, bytes) else Path(stored.name).read_bytes()
        return Raster(np.atleast_3d(png_decode(content)), "PNG", _orientation(image))
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        assert image.fp
        image.fp.seek(image.tile[0].offset)
        values = np.frombuffer(image.fp.read(), ">u2", 3 * image.width * image.height)
        return Raster(values.reshape(image.height, image.width, 3), "PPM")
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, dtype=np.float32 if image.mode == "F" else np.uint16)
        return Raster(values[..., None], str(image.format), _orientation(image))
    return None


def _tiff(stored: Stored) -> Raster:
    import tifffile

    with tifffile.TiffFile(stored.file()) as file:
        if not file.pages:
            raise ValueError("it holds no image")
        page = file.pages.first
        check_size(stored.name, page.imagewidth, page.imagelength)
        if (page.photometric, page.samplesperpixel) not in _TIFF_LAYOUTS:
            raise ValueError("its channels are neither grey, with 0 as black, nor RGB")
        values = page.asarray()
        values = np.moveaxis(values, 0, 2) if page.axes == "SYX" else np.atleast_3d(values)
        is_flat = values.shape == (page.imagelength, page.imagewidth, page.samplesperpixel)
        if not (is_flat and values.size and values.dtype.kind in "buif"):
            raise ValueError("it is not a two-dimensional image of real numbers")
        return Raster(values, "TIFF", int(page.tags.valueof("Orientation", 1)), file.pages.is_multipage)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, from the header only. Pillow would decode a whole PNG to look for it."""
    if "exif" not in image.info and image.format != "TIFF":
        return 1
    orientation = image.getexif().get(_ORIENTATION, 1)
    return int(orientation) if orientation in range(2, 9) else 1


def read_header(stored: Stored) -> Header:
    """The pixels are decoded only for a deep image."""
    with _opened(stored) as image:
        shown = _SHOWN_AS.get(str(image.format), str(image.format))
        if isinstance(image, Raster):
            height, width, channels = image.values.shape
            deep = None if image.values.dtype == np.uint8 else image.colours
            is_turned, has_alpha = image.orientation > 1, channels in (2, 4)
            return Header(shown, (width, height), channels < 3, is_turned, has_alpha, image.has_frames, deep)
        # A phone's JPEG may have a preview or a depth map as its second frame.
        has_frames = shown != "JPEG" and getattr(image, "is_animated", False)
        is_grey = image.mode in ("1", "L", "LA")
        return Header(shown, image.size, is_grey, _orientation(image) > 1, image.has_transparency_data, has_frames)


def decode(stored: Stored, ranges: Ranges) -> Image.Image:
    """An upright 8-bit RGB image of its own size. Transparent parts become white."""
    with _opened(stored) as opened:
        image = _from_raster(opened, ranges) if isinstance(opened, Raster) else opened
        if image.width * image.height > MOST_WHOLE_PIXELS:
            image = _an_eighth(image, stored)
        ImageOps.exif_transpose(image, in_place=True)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image if image.mode == "RGB" else image.convert("RGB")


def _an_eighth(image: Image.Image, stored: Stored) -> Image.Image:
    if image.format == "HEIF":  # Pillow would hold a copy beside the decoder's own
        pixels = np.asarray(open_heif(stored.file(), remove_stride=False))
        return Image.fromarray(pixels[::8, ::8])
    size = (max(1, image.width // 8), max(1, image.height // 8))
    image.draft(None, size)  # so a JPEG is never held whole
    return image.resize(size, Image.Resampling.NEAREST)  # the one filter that makes no copy in any mode


def _from_raster(raster: Raster, ranges: Ranges) -> Image.Image:
    image = as_image(to_8_bits(raster.values, ranges))
    if raster.orientation > 1:
        image.getexif()[_ORIENTATION] = raster.orientation
    return image


def read_pixels(stored: Stored, ranges: Ranges, size: Size | None, channels: int) -> NDArray[np.uint8]:
    """(H, W, channels): the whole image, or with `size` its centre."""
    values = stored.content
    if isinstance(values, np.ndarray) and values.shape[2] == channels:  # skips Pillow, which takes ten times as long
        pixels = to_8_bits(values, ranges)
        return fit(pixels[None], size, channels)[0] if size else pixels
    image = decode(stored, ranges)
    pixels = centre(image, size) if size else np.asarray(image)
    return pixels[..., :channels]
