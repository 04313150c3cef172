"""A file as users save it gives the same pixels as a clean one."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from trainables import SettingError
from trainables.data.files import count_channels, decode, list_images, square

COLOUR = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def saved(image, path, **options):
    image.save(path, **options)
    return np.asarray(decode(path))


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.BMP", {}), ("a.WebP", {"lossless": True})])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colour_is_the_same_in_every_lossless_form(name, options, mode, tmp_path):
    image = Image.fromarray(COLOUR).convert(mode)
    if mode == "P":  # with an entry for each pixel, since Pillow's quantiser merges close colours
        image.putdata(range(COLOUR.size // 3))
        image.putpalette(COLOUR.tobytes())
    np.testing.assert_array_equal(saved(image, tmp_path / name, **options), COLOUR)


@pytest.mark.parametrize(
    "image",
    [Image.fromarray(GREY).convert(mode) for mode in ("L", "LA", "RGB")] + [Image.fromarray(GREY * np.uint16(257))],
    ids=lambda image: image.mode,
)
def test_grey_is_the_same_in_every_mode_and_depth(image, tmp_path):
    np.testing.assert_array_equal(saved(image, tmp_path / "a.png"), np.stack([GREY] * 3, axis=2))
    assert count_channels([tmp_path / "a.png"]) == 1


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_jpeg_keeps_its_colour(mode, tmp_path):
    pixels = saved(Image.new("RGB", (8, 8), (200, 30, 90)).convert(mode), tmp_path / "a.JPG", quality=95)
    np.testing.assert_allclose(pixels[4, 4], (200, 30, 90), atol=3)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (Image.new("RGBA", (2, 2), (9, 99, 0, 0)), {}),
        (Image.new("P", (2, 2), 0), {"transparency": 0}),
        (Image.new("I;16", (2, 2), 700), {"transparency": 700}),
    ],
)
def test_what_is_transparent_becomes_white(image, options, tmp_path):
    assert (saved(image, tmp_path / "a.png", **options) == 255).all()


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be shown turned clockwise
    np.testing.assert_array_equal(saved(Image.fromarray(np.rot90(COLOUR)), tmp_path / "a.png", exif=exif), COLOUR)


def test_the_centre_is_kept():
    image = Image.fromarray(COLOUR)
    np.testing.assert_array_equal(square(image, 6), COLOUR[:, 2:8])
    np.testing.assert_array_equal(
        square(ImageOps.flip(image.rotate(90, expand=True)), 6), COLOUR[:, 2:8].swapaxes(0, 1)
    )


def test_fine_stripes_shrink_to_grey():
    stripes = np.tile(np.uint8([0, 255]), (56, 28))
    np.testing.assert_allclose(square(Image.fromarray(stripes), 8), 127.5, atol=15)


def test_listing_finds_nested_images_and_nothing_else(tmp_path):
    wanted = ["a/b/c.JPeG", "a/d.webp", "folder.png/é 1.Png", "z.bmp"]
    for name in [*wanted, "notes.txt", "a/._d.webp", ".thumbnails/t.png", "__MACOSX/z.bmp", "Thumbs.db"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    (tmp_path / "linked").symlink_to(tmp_path / "a" / "b")
    assert list_images(tmp_path) == sorted([*wanted, "linked/c.JPeG"])


@pytest.mark.parametrize("keep", [0, 0.1, 0.7])
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "bmp"])
def test_a_damaged_image_is_named(suffix, keep, tmp_path):
    path = tmp_path / f"broken.{suffix}"
    Image.fromarray(np.tile(COLOUR, (8, 8, 1))).save(path)
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(SettingError, match=f"broken.{suffix}"):
        decode(path)
