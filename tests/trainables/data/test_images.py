import errno
import gzip
import hashlib
import os
import pickle
import shutil
import struct
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from torchvision import datasets

from trainables import SettingError
from trainables.data import files
from trainables.data.batches import Order
from trainables.data.images import load_images, load_labelled
from trainables.metrics.sets import open_set


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """An empty cache, in which torchvision takes small files in the real formats for the real ones."""
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path))
    for module in (datasets.cifar, datasets.stl10):
        monkeypatch.setattr(module, "check_integrity", lambda path, md5: os.path.isfile(path))  # noqa: PTH113
    for source in (datasets.CIFAR10, datasets.CIFAR100, datasets.STL10):
        monkeypatch.setattr(source, "url", "no address")
    return tmp_path / "downloads"


def write_cifar(root, source, key):
    planes = np.random.default_rng(0).integers(256, size=(2, 3, 32, 32), dtype=np.uint8)
    folder = root / source.base_folder
    folder.mkdir(parents=True)
    for batches, labels in ((source.train_list, [3, 7]), (source.test_list, [1, 2])):
        for file, _ in batches:
            (folder / file).write_bytes(pickle.dumps({"data": planes.reshape(2, -1), key: labels}))
    (folder / source.meta["filename"]).write_bytes(pickle.dumps({source.meta["key"]: []}))
    return planes


def test_the_digits_are_scikit_learns():
    images, digits = load_images("digits"), load_digits()
    np.testing.assert_allclose(images.pixels[..., 0] / 255, digits.images / 16, atol=0.51 / 255)
    np.testing.assert_array_equal(images.labels, digits.target)


@pytest.mark.parametrize(
    ("name", "source", "key"), [("cifar10", datasets.CIFAR10, "labels"), ("cifar100", datasets.CIFAR100, "fine_labels")]
)
def test_cifar_is_read_from_its_batches(name, source, key, downloads):
    planes = write_cifar(downloads, source, key)
    train, test = load_labelled(name)
    assert (train.name, len(load_images(name))) == (name, 2 * len(source.train_list))
    assert (train.labels[:2].tolist(), test.labels.tolist()) == ([3, 7], [1, 2])
    np.testing.assert_array_equal(test.pixels, planes.transpose(0, 2, 3, 1))


def test_stl10_trains_on_its_unlabelled_split_upright_at_48_pixels(downloads):
    folder = downloads / "stl10_binary"
    folder.mkdir(parents=True)
    columns = np.zeros((3, 96, 96), dtype=np.uint8)  # stored column by column
    columns[0, :, :48] = 255
    for split, count in (("unlabeled", 3), ("train", 2), ("test", 1)):
        (folder / f"{split}_X.bin").write_bytes(columns.tobytes() * count)
        (folder / f"{split}_y.bin").write_bytes(bytes([10] * count))
    images = load_images("stl10")
    assert (images.pixels.shape, images.labels) == ((3, 48, 48, 3), None)
    assert images.pixels[0, [0, 0, -1], [0, -1, 0]].tolist() == [[255, 0, 0], [255, 0, 0], [0, 0, 0]]
    assert [part.labels.tolist() for part in load_labelled("stl10")] == [[9, 9], [9]]


@pytest.mark.parametrize(("name", "source"), [("mnist", datasets.MNIST), ("fashion_mnist", datasets.FashionMNIST)])
def test_mnist_is_read_from_its_archives_at_32_pixels(name, source, downloads, monkeypatch):
    top_half = np.zeros((28, 28), dtype=np.uint8)
    top_half[:14] = 255
    contents = []
    for labels in ([3, 7], [1]):
        contents.append(struct.pack(">4i", 2051, len(labels), 28, 28) + top_half.tobytes() * len(labels))
        contents.append(struct.pack(">2i", 2049, len(labels)) + bytes(labels))
    archives = {file: gzip.compress(content) for (file, _), content in zip(source.resources, contents, strict=True)}
    (downloads / name).mkdir(parents=True)
    for file, content in archives.items():
        (downloads / name / file).write_bytes(content)
    monkeypatch.setattr(source, "mirrors", ["no address"])
    monkeypatch.setattr(source, "resources", [(file, hashlib.md5(data).hexdigest()) for file, data in archives.items()])
    train, test = load_labelled(name)
    assert (train.name, train.pixels.shape, train.pixels[0, [0, -1], 0, 0].tolist()) == (name, (2, 32, 32, 1), [255, 0])
    assert (train.labels.tolist(), test.labels.tolist()) == ([3, 7], [1])


@pytest.fixture
def cifar10_on(server, downloads, tmp_path, monkeypatch):
    """A server with a small archive in CIFAR-10's format, which stands for the real one."""
    write_cifar(tmp_path / "source", datasets.CIFAR10, "labels")
    server.content = Path(shutil.make_archive(tmp_path / "archive", "gztar", tmp_path / "source")).read_bytes()
    monkeypatch.setattr(datasets.CIFAR10, "url", server.url)
    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", hashlib.md5(server.content).hexdigest())
    return server


def test_a_failed_download_says_where_the_archive_goes_and_the_next_run_resumes_it(cifar10_on, downloads):
    cifar10_on.script = [1000, "refuse"]
    with pytest.raises(
        SettingError, match=f"data: cannot get cifar10: 404.* put cifar-10-python.tar.gz in {downloads}"
    ):
        load_images("cifar10")
    assert len(load_images("cifar10")) == 10
    assert cifar10_on.starts == [0, 1000, 1000]


def test_an_archive_that_was_put_into_the_cache_needs_no_network(cifar10_on, downloads):
    downloads.mkdir()
    (downloads / "cifar-10-python.tar.gz").write_bytes(cifar10_on.content)
    assert (len(load_images("cifar10")), cifar10_on.starts) == (10, [])


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([(32, 32, 3)], (32, 32, 3)),
        ([(48, 48)], (48, 48, 1)),
        ([(28, 28)], (32, 32, 1)),
        ([(33, 33, 3)], (48, 48, 3)),
        ([(32, 100, 3)], (32, 32, 3)),
        ([(32, 32), (48, 48, 3)], (48, 48, 3)),
        ([(100, 100)], (64, 64, 1)),
        ([(128, 128)], (128, 128, 1)),
        ([(128, 130)], (64, 64, 1)),
        ([(256, 256)], (64, 64, 1)),
    ],
)
def test_the_default_size_shrinks_no_image_below_64_pixels(shapes, expected, tmp_path, write_images):
    for index, shape in enumerate(shapes):
        write_images(tmp_path / str(index), 2, shape)
    assert load_images(str(tmp_path)).pixels.shape[1:] == expected


def test_trials_that_start_together_decode_a_folder_once(tmp_path, write_images, monkeypatch):
    pixels, calls, read = write_images(tmp_path), [], files.read_pixels
    monkeypatch.setattr(files, "read_pixels", lambda stored, **rest: calls.append(1) or read(stored, **rest))
    with ThreadPoolExecutor(4) as pool:
        for images in pool.map(load_images, [str(tmp_path)] * 4):
            np.testing.assert_array_equal(images.pixels, pixels)
    assert len(calls) == len(pixels)


def test_a_changed_file_is_seen_even_with_its_old_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "images" / "a.bmp"
    path.parent.mkdir()
    for colour in ((1, 2, 3), (4, 5, 6)):
        changed = path.stat().st_ctime_ns if path.exists() else None
        while not path.exists() or path.stat().st_ctime_ns == changed:  # a file system's clock may be coarse
            Image.new("RGB", (8, 8), colour).save(path)
            os.utime(path, ns=(0, 0))
        assert tuple(load_images(str(path.parent)).pixels[0, 0, 0]) == colour
    assert len(list((tmp_path / "cache").rglob("pixels.bin"))) == 1


def test_the_name_follows_the_pixels_and_not_the_path(tmp_path, write_images):
    write_images(tmp_path / "here")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    name = load_images(str(tmp_path / "here")).name
    assert load_images(str(tmp_path / "there")).name == name
    write_images(tmp_path / "there", 1, seed=1)
    assert load_images(str(tmp_path / "there")).name != name


def test_a_damaged_image_leaves_nothing_cached(tmp_path, write_images, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))
    write_images(tmp_path / "images")
    last = tmp_path / "images" / "005.png"
    last.write_bytes(last.read_bytes()[:100])
    with pytest.raises(SettingError, match=r"005\.png"):
        load_images(str(tmp_path / "images"))
    assert not list((tmp_path / "cache").rglob("pixels.bin"))


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "file"))
    for name in ("digits", "cifar10"):
        with pytest.raises(SettingError, match="TUNER_CACHE"):
            load_images(name)


@pytest.fixture
def spare(tmp_path, monkeypatch):
    """The folder that stands in for a home in which nothing can be made, even by root."""
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for variable in ("TUNER_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"gan-tuner-{os.getuid()}"


def test_without_a_home_the_cache_is_a_private_temporary_folder(spare):
    load_images("digits")
    assert (len(list(spare.rglob("pixels.bin"))), spare.stat().st_mode & 0o777) == (1, 0o700)


@pytest.mark.parametrize("kind", ["open to others", "a link"])
def test_a_temporary_folder_that_someone_else_may_have_filled_is_not_used(kind, spare, tmp_path):
    if kind == "a link":
        spare.symlink_to(tmp_path)
    else:
        spare.mkdir()
        spare.chmod(0o777)
    with pytest.raises(SettingError, match="is not yours alone"):
        load_images("digits")


def test_class_folders_give_labels_and_a_fifth_is_held_out(tmp_path, write_images):
    cats, dogs = write_images(tmp_path / "cat", 10), write_images(tmp_path / "dog" / "deep", 5, seed=1)
    train, test = load_labelled(str(tmp_path))
    assert (np.bincount(train.labels).tolist(), np.bincount(test.labels).tolist()) == ([8, 4], [2, 1])
    found = {(image.tobytes(), label) for s in (train, test) for image, label in zip(s.pixels, s.labels, strict=True)}
    assert found == {(image.tobytes(), label) for label, kind in enumerate((cats, dogs)) for image in kind}


def test_a_test_folder_is_never_trained_on_and_must_have_the_same_classes(tmp_path, write_images):
    for place, count in (("train/a", 3), ("train/b", 3), ("val/a", 1), ("val/b", 1)):
        write_images(tmp_path / place, count)
    assert [len(images) for images in (load_images(str(tmp_path)), *load_labelled(str(tmp_path)))] == [6, 6, 2]
    write_images(tmp_path / "val" / "c", 1)
    with pytest.raises(SettingError, match="the class c is in only one"):
        load_labelled(str(tmp_path))


def test_an_unreadable_test_folder_is_not_replaced_by_another_split(tmp_path, write_images):
    for place in ("train/a", "train/b", "val/a", "val/b"):
        write_images(tmp_path / place, 3)
    (tmp_path / "test").symlink_to("x" * 300)  # a name too long to look up, which fails even for root
    with pytest.raises(SettingError, match=r"cannot read .*test: File name too long"):
        load_labelled(str(tmp_path))
    assert len(load_images(str(tmp_path))) == 6


def test_an_unreadable_subfolder_is_named_in_the_error(tmp_path, write_images):
    write_images(tmp_path)
    (tmp_path / "more").symlink_to("x" * 300)
    with pytest.raises(SettingError, match=r"cannot read .*more: File name too long"):
        load_images(str(tmp_path))


def test_an_unreadable_folder_is_not_replaced_by_the_dataset_of_the_same_name(monkeypatch):
    def lstat(path):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(SettingError, match="cannot read digits: Input/output error"):
        patch.setattr(os, "lstat", lstat)
        open_set("digits")


def test_an_order_shows_every_image_once_an_epoch_from_wherever_it_resumes():
    whole = Order(7, seed=1).take(0, 21)
    assert [sorted(epoch) for epoch in whole.reshape(3, 7)] == [list(range(7))] * 3
    assert len({tuple(epoch) for epoch in whole.reshape(3, 7)}) == 3
    np.testing.assert_array_equal(Order(7, seed=1).take(5, 11), whole[5:16])
