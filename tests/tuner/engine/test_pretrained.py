"""A search that starts from an earlier one keeps its start weights, whatever happens to the earlier one."""

import hashlib
import shutil
from pathlib import Path

import pytest
from toy import ToyConfig

from trainables import Objective
from tuner.errors import RunFailed


@pytest.fixture
def later(lab, monkeypatch):
    """Runs an earlier search. Then `lab` is a later one, which notes the weights that each trial starts from."""

    class Config(ToyConfig):
        pretrained: Path | None = None
        in_protocol: bool = False  # as in GAN-MAE. The GAN has `start_digests`

        def _weights(self):
            places = (self.pretrained / "best/state.json", self.pretrained / "state.json", self.pretrained)
            return next(place for place in places if place.is_file()).read_bytes()

        def _digest(self):
            return hashlib.sha256(self._weights()).hexdigest()[:16]

        @property
        def objective(self):
            return Objective("score", "min", self._digest() if self.in_protocol else None)

        def start_digests(self):
            return {str(self.pretrained): self._digest()} if self.pretrained and not self.in_protocol else {}

        def build(self, device):
            if self.pretrained:
                lab.starts_from.add(self._weights())
            return super().build(device)

    monkeypatch.setattr("toy.ToyConfig", Config)
    lab.write(steps=20)
    lab.drive("trials=1")
    lab.earlier, lab.output, lab.starts_from = lab.output, lab.path / "later", set()
    lab.weights = (lab.earlier / "best/state.json").read_bytes()
    return lab


def extend_earlier(lab):
    later, lab.output = lab.output, lab.earlier
    lab.drive("trials=2", "include=[{x: 0.2, y: 0.3}]")
    lab.output = later
    assert (lab.earlier / "best/state.json").read_bytes() != lab.weights


@pytest.mark.parametrize("in_protocol", [False, True])
@pytest.mark.parametrize("inside", ["", "best", "best/state.json"])
def test_it_continues_after_the_earlier_search_is_extended_or_deleted(later, inside, in_protocol):
    options = [f"config.pretrained={later.earlier / inside}", f"config.in_protocol={in_protocol}"]
    later.drive("trials=1", *options)
    extend_earlier(later)
    later.drive("trials=2", *options)
    shutil.rmtree(later.earlier)
    later.output = later.output.rename(later.path / "moved")
    snapshot = later.drive("trials=3", *options)
    assert [trial.has_result for trial in snapshot.trials] == [True] * 3
    assert later.starts_from == {later.weights}
    assert snapshot.trials[2].settings["pretrained"] == str(later.earlier / inside)


def test_a_searched_folder_is_copied_too(later):
    option = f"search.pretrained=[{later.earlier}]"
    later.drive("trials=2", option)
    extend_earlier(later)
    assert later.drive("trials=3", option).trials[2].has_result
    assert later.starts_from == {later.weights}


def test_without_a_copy_other_weights_are_neither_used_nor_copied(later):
    option, copies = f"config.pretrained={later.earlier}", later.output / "start-weights"
    later.drive("trials=1", option)
    extend_earlier(later)
    shutil.rmtree(copies)
    with pytest.raises(RunFailed, match="has changed since earlier trials started from it"):
        later.drive("trials=2", option)
    assert not copies.exists()
    (later.earlier / "best/state.json").write_bytes(later.weights)
    later.drive("trials=2", option)
    assert [file.read_bytes() for file in copies.glob("*/best/state.json")] == [later.weights]


def test_a_search_without_results_takes_the_present_weights(later):
    option = f"config.pretrained={later.earlier}"
    later.drive("trials=1", option, intervals=0)
    extend_earlier(later)
    later.drive("trials=1", option)
    assert later.starts_from == {(later.earlier / "best/state.json").read_bytes()}
