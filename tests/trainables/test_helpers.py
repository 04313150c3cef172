import numpy as np
import pytest
import torch

from trainables.checkpoint import load_checkpoint, save_checkpoint
from trainables.pictures import grid


def test_a_grid_enlarges_tiny_images_and_fills_rows_first():
    picture = grid(np.arange(5, dtype=np.uint8).reshape(5, 1, 1, 1).repeat(8, 1).repeat(8, 2), columns=3)
    assert picture.shape == (2 * 34 + 2, 3 * 34 + 2, 1)
    assert picture[2:-2:34, 2:-2:34, 0].tolist() == [[0, 1, 2], [3, 4, 128]]


def test_a_checkpoint_from_a_later_release_is_refused(tmp_path):
    save_checkpoint(tmp_path, {"format": 99, "weight": torch.ones(1)})
    with pytest.raises(ValueError, match="format 99"):
        load_checkpoint(tmp_path)
