"""A file as users save it gives the same pixels as a clean one."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from imagecodecs import png_encode
from PIL import ExifTags, Image, ImageOps

from trainables import SettingError
from trainables.data import files
from trainables.data.files import Stored
from trainables.data.images import load_images
from trainables.data.resizing import centre
from trainables.data.sources import open_source
from trainables.data.survey import survey

COLOUR = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def read(path):
    """As one of its folder's images."""
    return np.asarray(files.decode(Stored(str(path)), survey(open_source(path.parent)).ranges))


def saved(image, path, **options):
    image.save(path, **options)
    return read(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.png", {}),
        ("a.BMP", {}),
        ("a.WebP", {"lossless": True}),
        ("a.TIF", {}),
        ("a.tiff", {"compression": "tiff_lzw"}),
    ],
)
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
    assert load_images(str(tmp_path)).pixels.shape[3] == 1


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


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("deep", [False, True])
def test_exif_rotation_is_applied(name, deep, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be shown turned clockwise
    stored = np.rot90(GREY) * np.uint16(257) if deep else np.rot90(GREY)
    np.testing.assert_array_equal(saved(Image.fromarray(stored), tmp_path / name, exif=exif)[..., 0], GREY)


def test_every_format_is_read_and_counted(tmp_path, capsys):
    for suffix in ("jpg", "png", "webp", "bmp", "tif", "ppm", "gif", "avif", "HEIC"):
        Image.new("RGB", (24, 16), (200, 30, 90)).save(tmp_path / f"a.{suffix}")
    Image.new("L", (16, 16), 99).save(tmp_path / "b.pgm")
    for name in ("a.CR2", "b.cr2", "README", ".DS_Store"):
        (tmp_path / name).touch()
    for _ in range(2):
        pixels = load_images(str(tmp_path)).pixels
    np.testing.assert_allclose(pixels[:, 8, 8], [(200, 30, 90)] * 9 + [(99, 99, 99)], atol=4)
    assert capsys.readouterr().err == (
        f"Read 10 colour images from {tmp_path} (2 PPM or PGM, 1 HEIC, 1 AVIF, 1 BMP, 1 GIF, 1 JPEG, 1 PNG, 1 TIFF, "
        "1 WebP): 16×16 to 24×16 pixels, cropped to the centre and resized to 16×16. "
        "Skipped: 2 .cr2, 1 hidden, 1 without a suffix.\n"
    )


@pytest.mark.parametrize("name", ["a.gif", "a.tif"])
def test_further_frames_are_not_dropped_in_silence(name, tmp_path, capsys):
    first, second = (Image.new("L", (8, 8), level) for level in (50, 200))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    assert (load_images(str(tmp_path)).pixels == 50).all()
    assert "of which the first image is read: 1." in capsys.readouterr().err


def _png(path, values):
    path.with_suffix(".png").write_bytes(png_encode(values))


def _tiff(path, values, **options):
    photometric = "rgb" if values.ndim == 3 else "minisblack"
    tifffile.imwrite(path.with_suffix(".tif"), values, photometric=photometric, **options)


def _planes(path, values):
    _tiff(path, *([np.moveaxis(values, 2, 0)] if values.ndim == 3 else [values]), planarconfig="separate")


def _netpbm(path, values):
    header = f"P{values.ndim + 3} {values.shape[1]} {values.shape[0]} 65535\n"
    path.with_suffix(".pnm").write_bytes(header.encode() + values.astype(">u2").tobytes())


def _lzw(path, values):
    _tiff(path, values, compression="lzw", byteorder=">")


RAMP = np.arange(256 * 3).reshape(16, 16, 3) % 256


@pytest.mark.parametrize("expected", [RAMP, RAMP[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize(
    ("write", "kind", "black", "white"),
    [
        *[(write, "uint16", 0, 4095) for write in (_png, _tiff, _planes, _lzw, _netpbm)],
        *[(_png, "uint16", 0, white) for white in (255, 1023, 16383, 65535)],
        *[(_tiff, "int32", 0, white) for white in (255, 10**6)],
        (_tiff, "int16", -1024, 3071),
        *[(_tiff, "float32", *ends) for ends in ((0, 1), (-1, 1), (0, 255), (0, 1e-3))],
        (_tiff, "float64", 0, 1),
    ],
)
def test_deep_images_run_from_black_to_white(expected, write, kind, black, white, tmp_path):
    values = black + expected / 255 * (white - black)
    write(tmp_path / "a", (values if "float" in kind else values.round()).astype(kind))
    np.testing.assert_array_equal(load_images(str(tmp_path)).pixels[0], np.atleast_3d(expected))


def test_a_dim_image_stays_dimmer_than_the_others_and_each_number_type_has_its_range(tmp_path, capsys):
    grey = RAMP[..., 0]
    _png(tmp_path / "a", np.uint16(grey * 16))
    _png(tmp_path / "b", np.uint16(grey * 4))
    _tiff(tmp_path / "c", np.float32(grey / 255))
    np.testing.assert_array_equal(load_images(str(tmp_path)).pixels[..., 0], [grey, grey // 4, grey])
    assert "In uint16 images, 0 is black and 4095 is white." in capsys.readouterr().err


def test_one_hot_pixel_does_not_blacken_a_folder_in_silence(tmp_path):
    for name in "ab":
        _png(tmp_path / name, np.uint16(RAMP * 16))
    _png(tmp_path / "hot", np.uint16(np.where(RAMP == 7, 65535, RAMP * 16)))
    with pytest.raises(
        SettingError, match=r"2 of 3 high-bit-depth images would be nearly black.*hot\.png reaches 65535"
    ):
        load_images(str(tmp_path))


def test_a_value_that_is_no_number_is_named(tmp_path):
    _tiff(tmp_path / "a", np.where(RAMP == 7, np.nan, RAMP))
    with pytest.raises(SettingError, match=r"a\.tif holds NaN"):
        load_images(str(tmp_path))


def test_photos_of_200_megapixels_are_read_within_a_gigabyte(tmp_path):
    write = """
from PIL import Image
photo, exif = Image.new("RGB", (16320, 12240), "red"), Image.Exif()
photo.paste("blue", (0, 0, 8160, 12240))
exif[0x112] = 6
photo.save("0.jpg", exif=exif)"""
    subprocess.run([sys.executable, "-c", write], cwd=tmp_path, check=True)
    for number in (1, 2):
        (tmp_path / f"{number}.jpg").hardlink_to(tmp_path / "0.jpg")
    load = f"""
from trainables.data.images import load_images
load_images({str(tmp_path)!r})
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])"""
    result = subprocess.run([sys.executable, "-Werror", "-c", load], capture_output=True, text=True, check=True)
    assert int(result.stdout) * 1024 < 10**9
    top_and_bottom = load_images(str(tmp_path)).pixels[2, [0, -1], 32]
    np.testing.assert_allclose(top_and_bottom, [(0, 0, 255), (255, 0, 0)], atol=3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "heic"])
def test_a_huge_image_is_read_at_an_eighth_of_its_side_in_any_format(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_WHOLE_PIXELS", 1000)
    image = Image.new("RGB", (128, 64), "red")
    image.paste("blue", (0, 0, 64, 64))
    pixels = saved(image, tmp_path / f"a.{suffix}")
    assert pixels.shape == (8, 16, 3)
    np.testing.assert_allclose(pixels[4, [1, -2]], [(0, 0, 255), (255, 0, 0)], atol=6)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [15_000, 60_000])
def test_a_larger_one_is_refused_from_its_header(side, tmp_path):
    (tmp_path / "a.ppm").write_text(f"P6 {side} {side} 255\n")
    with pytest.raises(SettingError, match=r"a\.ppm is too large: it has more than 220 megapixels"):
        load_images(str(tmp_path))


def test_the_centre_is_kept():
    image = Image.fromarray(COLOUR)
    np.testing.assert_array_equal(centre(image, 6), COLOUR[:, 2:8])
    np.testing.assert_array_equal(
        centre(ImageOps.flip(image.rotate(90, expand=True)), 6), COLOUR[:, 2:8].swapaxes(0, 1)
    )


def test_fine_stripes_shrink_to_grey():
    stripes = np.tile(np.uint8([0, 255]), (56, 28))
    np.testing.assert_allclose(centre(Image.fromarray(stripes), 8), 127.5, atol=15)


def test_listing_finds_nested_images_and_nothing_else(tmp_path):
    wanted = ["a/b/c.JPeG", "a/d.webp", "folder.png/é 1.Png", "z.bmp"]
    for name in [*wanted, "notes.txt", "a/._d.webp", ".thumbnails/t.png", "__MACOSX/z.bmp", "Thumbs.db"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert open_source(tmp_path).names == sorted(wanted)


def test_a_linked_folder_counts_once_and_under_its_real_name(tmp_path, write_images):
    for place in ("photos/real/deep", "elsewhere"):
        write_images(tmp_path / place, 1)
    links = {"a": "photos/real/deep", "real/up": "photos", "second": "elsewhere", "first": "elsewhere"}
    for name, target in links.items():
        (tmp_path / "photos" / name).symlink_to(tmp_path / target)
    source = open_source(tmp_path / "photos")
    assert (source.names, source.skipped) == (["first/000.png", "real/deep/000.png"], {"linked twice": 3})


@pytest.mark.parametrize("keep", [0, 0.1, 0.7])
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "bmp", "tif", "ppm", "gif", "avif", "heic"])
def test_a_damaged_image_is_named(suffix, keep, tmp_path):
    path = tmp_path / f"broken.{suffix}"
    Image.fromarray(np.tile(COLOUR, (8, 8, 1))).save(path)
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(SettingError, match=f"broken.{suffix}"):
        load_images(str(tmp_path))
