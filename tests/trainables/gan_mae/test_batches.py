import multiprocessing

import pytest
import torch

from trainables.data import files
from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.batches import Batches
from trainables.gan_mae.parallel import Group
from trainables.gan_mae.splits import load_splits


def stream(data, updates, **settings):
    config = GanMaeConfig(**{"data": data, "image_size": 8, "batch_size": 6, "workers": 0} | settings)
    passes = [piece.positions for piece in Group().pieces(config.batch_size, config.micro_batch_size)]
    return Batches(load_splits(data, 10).train, config, torch.device("cpu")).for_updates(updates, passes)


def images(updates):
    return torch.cat([batch.images for batches in updates for batch in batches])


def test_workers_and_micro_batches_do_not_change_the_images(write_classes, tmp_path):
    data, children = write_classes(tmp_path), set(multiprocessing.active_children())
    alone = images(stream(data, range(4)))
    assert torch.equal(images(stream(data, range(2, 4), workers=2, micro_batch_size=4)), alone[12:])
    assert set(multiprocessing.active_children()) <= children


def test_every_visit_to_an_image_crops_it_anew(write_classes, tmp_path):
    data = write_classes(tmp_path)
    assert len(images(stream(data, range(6), crop_scale=1, flip=False)).unique(dim=0)) == 13
    assert len(images(stream(data, range(6))).unique(dim=0)) == 36


def test_labels_belong_to_their_images(write_classes, tmp_path):
    ((batch,),) = stream(write_classes(tmp_path), range(1))
    assert torch.equal(batch.images.mean(dim=(2, 3)).argmax(dim=1), batch.labels)


def test_only_the_images_of_the_current_micro_batch_are_decoded(write_classes, tmp_path, monkeypatch):
    updates, opened, decode = stream(write_classes(tmp_path), range(10**9), micro_batch_size=4), [], files.decode
    monkeypatch.setattr(files, "decode", lambda stored, ranges: opened.append(stored) or decode(stored, ranges))
    next(next(updates))
    assert len(opened) == 4


def test_workers_share_the_images_and_get_no_copy(monkeypatch):
    monkeypatch.setattr(Batches, "__reduce_ex__", lambda *_: pytest.fail("the images were pickled"))
    assert torch.equal(images(stream("digits", range(1), workers=1)), images(stream("digits", range(1))))
