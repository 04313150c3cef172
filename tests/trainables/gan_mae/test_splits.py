import shutil
from pathlib import Path

import numpy as np
import pytest

from trainables import SettingError
from trainables.data import files
from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.splits import load_splits


def contents(split):
    return {split.image(index).tobytes() for index in range(len(split))}


def protocol(data, **settings):
    config = GanMaeConfig(data=str(data), **settings)
    config.prepare()
    return config.objective.protocol


def test_the_digits_fall_into_three_disjoint_splits():
    splits = load_splits("digits", 10_000)
    parts = [contents(split) for split in (splits.train, splits.validation, splits.test)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 1797


def test_a_small_probe_gets_ten_labels_of_each_class_give_or_take_one():
    fitted = load_splits("digits", 10_000).train[:100]
    assert set(np.bincount(fitted.labels[fitted.members], minlength=10)) <= {9, 10, 11}


def test_an_undivided_folder_gives_a_fifth_to_test_and_a_fifth_of_the_rest_to_validation(write_classes, tmp_path):
    splits = load_splits(write_classes(tmp_path, 25), 10_000)
    parts = [contents(split) for split in (splits.train, splits.validation, splits.test)]
    assert list(map(len, parts)) == [32, 8, 10]
    assert len(set.union(*parts)) == 50


def test_the_test_folder_is_read_only_to_test(build, write_classes, tmp_path, monkeypatch):
    write_classes(tmp_path / "train")
    write_classes(tmp_path / "val", 3, seed=1)
    trainer, opened, decode = build(data=str(tmp_path), image_size=8, workers=0), [], files.decode
    monkeypatch.setattr(
        files, "decode", lambda stored, ranges: opened.append(Path(stored.name)) or decode(stored, ranges)
    )
    trainer.train(2)  # one epoch
    trained_on = set(opened)
    trainer.evaluate()
    trainer.pictures()
    assert (len(trained_on), len(set(opened))) == (16, 20)
    assert {path.parent.parent.name for path in opened} == {"train"}
    assert trainer.test() == {"probe_accuracy": 1}
    assert sum(path.parent.parent.name == "val" for path in opened) == 6


def test_splits_do_not_depend_on_the_seed(build):
    first = build(seed=0).splits.validation
    assert contents(build(seed=1).splits.validation) == contents(first)


def test_the_protocol_follows_the_images_and_labels_and_not_their_place(write_classes, tmp_path):
    before = protocol(write_classes(tmp_path / "one"))
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    assert protocol(tmp_path / "two", seed=3) == before
    (tmp_path / "two/cat/9.png").rename(tmp_path / "two/dog/!.png")  # the same images in the same order
    assert protocol(tmp_path / "two") != before
    shutil.copy(tmp_path / "one/cat/0.png", tmp_path / "one/cat/1.png")
    assert protocol(tmp_path / "one") != before


def test_images_without_labels_are_refused(write_classes, tmp_path):
    write_classes(tmp_path)
    with pytest.raises(SettingError, match="data: labels need one folder per class"):
        protocol(tmp_path / "cat")


def test_a_class_missing_from_one_part_is_named(write_classes, tmp_path):
    write_classes(tmp_path / "train", classes=("cat", "dog", "eel"))
    write_classes(tmp_path / "test")
    with pytest.raises(SettingError, match=r"the class eel is in only one of"):
        protocol(tmp_path)


def test_a_broken_image_is_found_before_any_trial(write_classes, tmp_path):
    write_classes(tmp_path)
    broken = tmp_path / "dog/3.png"
    broken.write_bytes(broken.read_bytes()[:200])
    with pytest.raises(SettingError, match=r"3\.png"):
        protocol(tmp_path)


def test_too_few_images_are_refused(write_classes, tmp_path):
    with pytest.raises(SettingError, match="too few images"):
        protocol(write_classes(tmp_path, 2))
