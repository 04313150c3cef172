"""A stored search keeps what it recorded when a release changes a default or a bundled space."""

import json

import pytest
from toy import Optimiser, ToyConfig

from tests.support.harness import TOY
from tuner.engine.upgrades import plan_and_folder
from tuner.errors import BadInput
from tuner.policy.samplers import _inside
from tuner.record.folder import Folder
from tuner.spec import bundled, trainers
from tuner.spec.load import load, load_request
from tuner.spec.model import Asha, Spec
from tuner.spec.plan import Request


@pytest.fixture
def release(monkeypatch):
    """Puts a later form of the toy trainer in its place."""
    return lambda config: monkeypatch.setattr("toy.ToyConfig", config)


class NewDefault(ToyConfig):
    y: float = 0.1


class NewSetting(ToyConfig):
    z: float = 0.5


def test_a_changed_default_stays_for_old_and_new_trials_and_the_search_says_so(lab, release):
    lab.write(search={"x": {"low": 0, "high": 1}}, trials=3)
    lab.drive(intervals=8)
    release(NewDefault)
    for trials in (4, 5):
        snapshot = lab.drive(f"trials={trials}")
        assert [trial.settings["y"] for trial in snapshot.trials] == [0.9] * trials
        assert lab.notes == ["config.y stays 0.9, as recorded. Its default is now 0.1."]
    assert "y: 0.9" in (lab.output / "best.yaml").read_text()
    with pytest.raises(BadInput, match=r"config\.y: was 0\.9 and is now 0\.1"):
        lab.drive("config.y=0.1")


def test_so_does_one_that_is_searched_nested_or_follows_another_setting(lab, release):
    class Later(NewDefault):
        optimiser: Optimiser = Optimiser(warmup=99)
        follows: float = 10.0

    lab.write(
        search={"y": {"low": 0, "high": 1}, "layers": [1, 2, 3]}, include=[{"layers": 1}, {"layers": 3}], trials=3
    )
    before = lab.drive().trials
    release(Later)
    after = lab.drive("trials=8").trials
    assert [trial.settings for trial in after[:3]] == [trial.settings for trial in before]
    assert all(trial.settings["follows"] == 10 * trial.settings["layers"] for trial in after)
    assert {trial.settings["optimiser.warmup"] for trial in after} == {7}


def test_a_line_that_the_user_removes_is_still_the_users_change(lab):
    lab.write(config={"layers": 5}, trials=2, sampler="random", max_hours=5)
    lab.drive()
    lab.write(config={"layers": 5}, trials=2)
    spec = lab.drive().spec
    assert (spec.sampler, spec.max_hours, lab.notes) == ("curves", None, [])
    lab.write(trials=2)
    with pytest.raises(BadInput, match=r"config\.layers: was 5 and is now 2"):
        lab.drive()


def test_changed_defaults_of_the_spec_stay_unless_the_user_sets_them(lab, release, monkeypatch):
    class Longer(ToyConfig):
        steps: int = 5000

    class Later(Spec):
        sampler: str = "random"
        asha: Asha | None = Asha(reduction_factor=5)

    lab.write(trials=2, steps=None, evaluate_every=None)
    before = lab.drive().spec
    release(Longer)
    monkeypatch.setattr("tuner.spec.load.Spec", Later)
    assert lab.drive().spec.to_data() == before.to_data()
    assert "sampler stays 'curves', as recorded. Its default is now 'random'." in lab.notes
    assert lab.drive("sampler=gp").spec.sampler == "gp"


def test_stored_trials_count_with_a_new_settings_default(lab, release):
    lab.drive("trials=6")
    release(NewSetting)
    with pytest.raises(BadInput, match=r"config\.z: was 0\.5 and is now 0\.7"):
        lab.drive("config.z=0.7")
    lab.drive("config.z=0.5", "trials=7", "search.z={low: 0, high: 1}")
    snapshot = Folder(str(lab.output)).read()
    assert [trial.setting("z") for trial in snapshot.trials[:6]] == [0.5] * 6
    assert len(_inside(snapshot, snapshot.spec.search)) == 7


def test_a_folder_in_format_1_keeps_a_default_too(lab, release):
    class Later(ToyConfig):
        layers: int = 4

    lab.unpack("run_finished")
    release(Later)
    lab.write(trials=4, steps=20)
    snapshot = lab.drive()
    assert [(trial.settings["layers"], trial.settings["follows"]) for trial in snapshot.trials] == [(2, 20)] * 4
    assert snapshot.spec.confirm is None  # which the user took out


@pytest.fixture
def ship(lab, monkeypatch):
    """Makes the lab's spec a bundled space, as a release ships it."""
    monkeypatch.setattr(bundled, "FOLDER", lab.path)
    monkeypatch.setitem(trainers.BUILT_IN, "toy", TOY["trainer"])

    def ship(**keys):
        lab.write(trainer="toy", **keys)
        (lab.path / "released.json").write_text(bundled.as_released())

    return ship


LATER = {"trials": 9, "steps": 500, "config": {"layers": 3}, "search": {"x": {"low": 0, "high": 2}}}


def test_a_changed_bundled_space_stays_while_set_and_edits_apply(lab, ship):
    ship(trials=3)
    before = lab.drive().spec
    ship(**LATER)
    assert lab.drive().spec == before
    assert "The bundled space toy has changed" in lab.notes[0]
    assert len(lab.drive("trials=4").trials) == 4
    lab.write(trainer="toy", **LATER | {"trials": 5, "search": {"x": {"low": -1, "high": 2}}})
    spec = lab.drive().spec
    assert (spec.trials, spec.steps, list(spec.search)) == (5, 60, ["x", "y"])
    assert (spec.search["x"].low, spec.search["x"].high) == (-1, 1)
    with pytest.raises(BadInput, match="steps: was 60 and is now 500"):
        lab.drive("steps=500")


def test_a_users_own_file_among_the_bundled_ones_is_all_theirs(lab, ship):
    (lab.path / "released.json").write_text("{}")
    for trials in (2, 3):
        lab.write(trainer="toy", trials=trials)
        snapshot = lab.drive()
        assert (len(snapshot.trials), snapshot.header.origin.released, lab.notes) == (trials, None, [])


def test_a_set_that_suits_only_the_earlier_space_is_accepted(lab, ship):
    ship(trials=2)
    lab.drive("search.y.high=2")
    ship(**LATER)
    plan, _ = plan_and_folder(Request("toy", ("search.y.high=2",)), "run", str(lab.output))
    assert plan.spec.search["y"].high == 2
    with pytest.raises(BadInput, match=r"search\.y\.low: is missing"):
        plan_and_folder(Request("toy", ("search.y.high=2",)), "run", str(lab.path / "new"))


@pytest.mark.parametrize("name", bundled.released("format_1.json"))
def test_each_space_of_format_1_still_loads_also_as_a_job_sends_it(name, tmp_path):
    earlier = bundled.released("format_1.json")[name]
    plan = load_request(Request(name), earlier)
    assert (list(plan.spec.search), plan.spec.steps) == (list(earlier.get("search", {})), earlier["steps"])
    (tmp_path / "sent.json").write_text(json.dumps(load(name).as_typed()))
    assert load_request(Request(str(tmp_path / "sent.json"), based_on=name), earlier).spec == plan.spec


def test_the_copy_of_the_bundled_spaces_is_current():
    assert (bundled.FOLDER / "released.json").read_text() == bundled.as_released(), "run make reference"
