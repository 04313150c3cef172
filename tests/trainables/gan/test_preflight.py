"""The choice of `cuda_graph: auto`, with a pretended graph and a pretended clock."""

import itertools

import pytest
import torch

from trainables import SettingError
from trainables.gan import GanConfig, preflight
from trainables.gan.loop import Loop

SMALL = {"architecture": "dcgan", "width": 1 / 32, "batch_size": 4, "image_size": 8}


@pytest.fixture
def pretend(monkeypatch):
    """Takes what replaying does, and the seconds of the eager steps and of the graphed ones."""

    def set_up(replay, seconds):
        begin = Loop.__init__

        def graphed_as_asked(loop, config, *rest):
            begin(loop, config, *rest)
            loop.graphed = config.cuda_graph

        monkeypatch.setattr(Loop, "__init__", graphed_as_asked)
        monkeypatch.setattr(Loop, "_replay", replay)
        monkeypatch.setattr(preflight, "perf_counter", iter([0, seconds[0], 0, seconds[1]]).__next__)

    return set_up


def faithful(loop, kind):
    loop._step()


def with_the_first_batch_frozen_in(loop, kind):
    loop.draws.move_to(0)
    loop._step()


def with_nan(loop, kind):
    next(iter(loop.parameters["generator"])).data.fill_(torch.nan)


@pytest.mark.parametrize(
    ("replay", "seconds", "chosen"),
    [
        (faithful, (2, 1), True),
        (faithful, (1, 2), False),
        (with_the_first_batch_frozen_in, (2, 1), False),
        (with_nan, (2, 1), False),
    ],
)
def test_the_graph_is_chosen_only_if_it_gives_the_same_weights_sooner(replay, seconds, chosen, pretend):
    pretend(replay, seconds)
    assert GanConfig(**SMALL).speed_settings("cpu") == {"cuda_graph": chosen}


@pytest.mark.parametrize("method", ["distgan", "ssgan", "rpgan"])
def test_every_kind_of_step_is_captured_and_replayed(method, pretend):
    kinds = []
    pretend(lambda loop, kind: kinds.append(kind), (2, 1))
    GanConfig(**SMALL, method=method, loss="hinge", d_steps=1).speed_settings("cpu")
    counts = [len(list(same)) for _, same in itertools.groupby(sorted(kinds[: preflight.STEPS]))]
    assert len(counts) == (1 if method == "ssgan" else 2)
    assert min(counts) >= 5  # three to warm up, the capture, and a replay


@pytest.mark.parametrize("choice", [True, False])
def test_the_users_choice_stands(choice):
    assert GanConfig(**SMALL, cuda_graph=choice).speed_settings("cpu") == {}


def test_the_steps_have_the_folders_size_and_touch_neither_the_cache_nor_the_network(
    tmp_path, write_images, monkeypatch
):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))
    write_images(tmp_path / "photos", shape=(16, 16))
    shapes, run = [], Loop.run
    monkeypatch.setattr(
        Loop, "run", lambda loop, *steps: shapes.append(loop.draws.pixels.shape[1:]) or run(loop, *steps)
    )
    for data in (str(tmp_path / "photos"), "stl10"):
        GanConfig(data=data, method="rpgan", width=1 / 32).preflight("cpu")
    assert shapes == [(16, 16, 1), (48, 48, 3)]
    assert not (tmp_path / "cache").exists()
    with pytest.raises(SettingError, match="missing"):
        GanConfig(data=str(tmp_path / "missing")).preflight("cpu")
