"""Every container gives what the folder would."""

import pickle
import shutil
import tarfile
import zipfile

import imagecodecs
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from benchmarks.containers import CONTAINERS, pack
from trainables import SettingError
from trainables.data.images import load_images, load_labelled
from trainables.data.sources import archives, spans
from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.splits import load_splits

KINDS = [*CONTAINERS, "tar.xz", "tar.bz2", "tar.zst"]
LABELLED = [kind for kind in CONTAINERS if kind != "npy"]
PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype=np.uint8)


@pytest.fixture
def folder(tmp_path, write_images):
    for seed, name in enumerate(("cat", "dog")):
        write_images(tmp_path / "pets" / name, 10, (12, 20, 3), seed)
    return tmp_path / "pets"


def load(path, size=None):
    return load_images(str(path), size)


@pytest.mark.parametrize("size", [None, 8])
@pytest.mark.parametrize("kind", KINDS)
def test_a_container_has_the_folders_digest_and_is_not_unpacked(kind, size, folder, tmp_path, monkeypatch):
    expected, packed = load(folder, size), pack(folder, kind)
    shutil.rmtree(folder)
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))
    images = load(packed, size)
    assert (images.digest, images.name) == (expected.digest, expected.name)
    np.testing.assert_array_equal(images.labels, None if kind == "npy" else expected.labels)
    written = {path.name for path in tmp_path.rglob("*") if path.is_file()} - {packed.name}
    assert written <= {"lock", "members.json", "survey.json", "about.json", "labels.npy", "pixels.bin"}


@pytest.mark.parametrize("kind", LABELLED)
def test_gan_mae_trains_on_a_container_as_on_the_folder(kind, folder):
    def run(data, workers):
        config = GanMaeConfig(data=str(data), image_size=8, batch_size=8, micro_batch_size=2, workers=workers)
        config.prepare()
        return config.objective, config.build("cpu").train(2)

    assert run(pack(folder, kind), workers=2) == run(folder, workers=0)


@pytest.mark.parametrize("kind", ["tar.gz", "parquet"])
def test_gan_mae_reads_what_memory_would_not_hold_from_the_cache(kind, folder, monkeypatch):
    monkeypatch.setattr(spans, "MOST_IN_MEMORY", 0)
    expected, train = (load_splits(str(data), 2).train for data in (folder, pack(folder, kind)))
    assert len(pickle.dumps(train)) < 2000
    assert [train.image(n).tobytes() for n in range(10)] == [expected.image(n).tobytes() for n in range(10)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_container_that_has_changed_is_read_again(kind, folder):
    load(pack(folder, kind))
    (folder / "cat/000.png").unlink()
    assert len(load(pack(folder, kind))) == 19


@pytest.mark.parametrize("keep", [0, 0.3, 0.7])
@pytest.mark.parametrize("kind", KINDS)
def test_a_container_that_is_cut_off_is_named(kind, keep, folder):
    packed = pack(folder, kind)
    packed.write_bytes(packed.read_bytes()[: int(keep * packed.stat().st_size) // 512 * 512])
    with pytest.raises(SettingError, match=f"cannot read {packed}"):
        load(packed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [*KINDS, "tif", "png"])
def test_a_changed_byte_never_gives_a_traceback(kind, tmp_path, write_images):
    write_images(tmp_path / "pets/cat", 2)
    (tmp_path / "one").mkdir()
    file = pack(tmp_path / "pets", kind) if kind in KINDS else tmp_path / f"one/a.{kind}"
    if kind not in KINDS:
        imagecodecs.imwrite(file, PIXELS[0] * np.uint16(16))
    whole, refused, rng = file.read_bytes(), 0, np.random.default_rng(0)
    for trial, place in enumerate(rng.integers(-120, 120, size=40)):
        changed = bytearray(whole)
        changed[place] = rng.integers(256)
        copy = tmp_path / str(trial) / file.name
        copy.parent.mkdir()
        copy.write_bytes(changed)
        try:
            load(copy if kind in KINDS else copy.parent)
        except SettingError as error:
            refused += file.name in str(error)
    assert refused


def test_a_damaged_member_in_zstandard_is_named(tmp_path):
    packed = tmp_path / "a.zip"
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("a.png", imagecodecs.png_encode(PIXELS[0]))
    packed.write_bytes(packed.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops"))
    with pytest.raises(SettingError, match=f"cannot read {packed}"):
        load(packed)


def test_a_damaged_header_does_not_end_a_tar_in_silence(folder):
    packed = pack(folder, "tar")
    with tarfile.open(packed) as archive:
        middle = archive.getmembers()[10].offset
    with packed.open("r+b") as file:
        file.seek(middle)
        file.write(b"damage")
    with pytest.raises(SettingError, match="it is damaged"):
        load(packed)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archives_test_folder_is_never_trained_on(kind, tmp_path, write_images):
    for seed, (place, count) in enumerate((("Train/a", 3), ("Train/b", 3), ("val/a", 1), ("val/b", 1))):
        write_images(tmp_path / "in" / "top" / place, count, seed=seed)
    (tmp_path / "in" / "README.md").touch()
    packed = shutil.make_archive(tmp_path / "all", kind, tmp_path / "in")
    expected = [part.digest for part in load_labelled(str(tmp_path / "in/top"))]
    assert [part.digest for part in (*load_labelled(packed), load(packed))] == [*expected, expected[0]]


def test_a_zip_from_macos_or_powershell_is_read_as_it_unpacks(tmp_path, write_images, monkeypatch, capsys):
    names = ["é/000.png", "漢/000.png"]  # which sort otherwise when they are taken for code page 437
    for seed, name in enumerate(names):
        write_images((tmp_path / "in" / name).parent, 1, seed=seed)
    monkeypatch.setattr(zipfile.ZipInfo, "_encodeFilenameFlags", lambda entry: (entry.filename.encode(), 0))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in names:
            archive.writestr(name.replace("/", "\\"), (tmp_path / "in" / name).read_bytes())
            archive.writestr(f"__MACOSX/._{name}", b"")
    assert load(tmp_path / "a.zip").digest == load(tmp_path / "in").digest
    assert "Skipped: 2 hidden." in capsys.readouterr().err


def _tar_with(tmp_path, folder, *entries):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.add(folder, ".")
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    return tmp_path / "a.tgz"


def test_a_tars_links_are_followed_within_it(folder, tmp_path):
    links = [("dog/x.png", tarfile.SYMTYPE, "../cat/001.png"), ("dog/y.png", tarfile.LNKTYPE, "./cat/002.png")]
    pixels = load(_tar_with(tmp_path, folder, *links, ("pets", tarfile.SYMTYPE, "cat"))).pixels
    np.testing.assert_array_equal(pixels[20:], pixels[1:3])


def test_a_tars_link_never_leads_out_of_it(folder, tmp_path):
    with pytest.raises(SettingError, match=r"x\.png is a link"):
        load(_tar_with(tmp_path, folder, ("x.png", tarfile.SYMTYPE, str(folder / "cat/000.png"))))


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_MEMBERS", "more than 19 members"), ("MOST_BYTES", "unpacks to more"), ("MOST_FILE_BYTES", "too large")],
)
def test_an_archive_past_a_limit_is_refused(kind, limit, message, folder, monkeypatch):
    monkeypatch.setattr(archives, limit, 19)
    with pytest.raises(SettingError, match=message):
        load(pack(folder, kind))


def test_a_size_that_a_tar_only_claims_is_refused_at_once(tmp_path):
    entry = tarfile.TarInfo("a.png")
    entry.size = 2**40
    (tmp_path / "a.tar").write_bytes(entry.tobuf())
    with pytest.raises(SettingError, match="unpacks to more than 256 GB"):
        load(tmp_path / "a.tar")


@pytest.mark.parametrize(
    "values",
    [
        PIXELS.transpose(0, 3, 1, 2),
        np.asfortranarray(PIXELS),
        np.pad(PIXELS, [(0, 0)] * 3 + [(0, 1)], constant_values=255),
        PIXELS.astype(np.int64),
        PIXELS.astype(">f4"),
        np.float16(PIXELS / 255),
        PIXELS.transpose(0, 3, 1, 2) / 127.5 - 1,
    ],
    ids=["channels first", "fortran", "alpha", "int64", "0 to 255", "0 to 1", "-1 to 1"],
)
def test_an_array_gives_the_same_pixels_in_any_layout_and_range(values, tmp_path):
    np.save(tmp_path / "a.npy", values)
    np.testing.assert_array_equal(load(tmp_path / "a.npy").pixels, PIXELS)


@pytest.mark.parametrize("kind", [bool, np.int64, np.float32])
def test_zeros_and_ones_are_black_and_white(kind, tmp_path):
    np.save(tmp_path / "a.npy", (PIXELS[..., 0] > 127).astype(kind))
    np.testing.assert_array_equal(load(tmp_path / "a.npy").pixels, 255 * (PIXELS[..., :1] > 127))


@pytest.mark.parametrize(
    "keys", [("x_train", "y_train", "x_test", "y_test"), ("train_images", "train_labels", "val_images", "val_labels")]
)
def test_an_npz_is_divided_by_its_names(keys, tmp_path):
    arrays = (PIXELS[:3], np.uint8([[4], [9], [9]]), PIXELS[3:], np.uint8([[9], [4], [4]]))
    np.savez(tmp_path / "a.npz", **dict(zip(keys, arrays, strict=True)))
    train, test = load_labelled(str(tmp_path / "a.npz"))
    np.testing.assert_array_equal([train.pixels, test.pixels], [PIXELS[:3], PIXELS[3:]])
    assert (train.labels.tolist(), test.labels.tolist()) == ([0, 1, 1], [1, 0, 0])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": PIXELS, "b": PIXELS}, r"holds a \(6, 8, 8, 3\), b .* named images"),
        ({"x": PIXELS.reshape(6, -1)}, r"has the shape \(6, 192\)"),
        ({"x": PIXELS[0]}, r"has the shape \(8, 8, 3\)"),
        ({"x": PIXELS[:, :3]}, r"has the shape \(6, 3, 8, 3\)"),
        ({"x": PIXELS[:0]}, r"has the shape \(0, 8, 8, 3\)"),
        ({"x": np.array([print, print])}, "holds object values"),
        ({}, "holds no array"),
    ],
)
def test_arrays_that_are_not_clearly_images_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(SettingError, match=message):
        load(tmp_path / "a.npz")


def test_a_dataset_as_hugging_face_lays_it_out(folder, tmp_path):
    table = parquet.read_table(pack(folder, "parquet"))
    secret = table.set_column(1, "label", pa.array([-1] * 20))
    shards = {
        "train-00000-of-00002": table[:12],
        "train-00001-of-00002": table[12:],
        "test": secret,
        "val": table[9:11],
    }
    (tmp_path / "hub/data").mkdir(parents=True)
    (tmp_path / "hub/README.md").touch()
    for name, rows in shards.items():
        parquet.write_table(rows, tmp_path / f"hub/data/{name}.parquet")
    train, test = load_labelled(str(tmp_path / "hub"))
    assert (train.digest, test.labels.tolist()) == (load(folder).digest, [0, 1])
    assert load_splits(str(tmp_path / "hub"), 2).classes == ["cat", "dog"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": ["a"]}, "has the columns text. It needs one column of image files"),
        ({"a": [b""], "b": [b""]}, "has the columns a, b"),
        ({"image": [{"bytes": b"no image"}]}, "cannot read the image 0 in"),
        ({"image": pa.array([{"bytes": None}], pa.struct({"bytes": pa.binary()}))}, "row 0 of .* only its path"),
    ],
)
def test_parquet_without_images_is_refused(columns, message, tmp_path):
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.raises(SettingError, match=message):
        load(tmp_path / "a.parquet")


def test_a_folder_of_archives_says_what_it_holds(folder, tmp_path):
    pack(folder, "zip")
    shutil.rmtree(folder)
    with pytest.raises(SettingError, match=r"only these: 1 \.zip\. For an archive or an array, give its own path"):
        load(tmp_path)
