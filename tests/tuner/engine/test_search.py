"""The search's decisions, on the real study and with real workers, in this process."""

import json
import shutil
from contextlib import suppress

import optuna
import pytest
from optuna.storages import RDBStorage
from toy import ToyConfig, expected

from tests.support.harness import take_turn, updates
from tuner.errors import BadInput, RunFailed
from tuner.policy.asha import rungs
from tuner.record.folder import Folder
from tuner.spec.model import Asha, Spec


def outline(snapshot):
    return [(t.params, t.state, t.reason, [(e.step, e.value) for e in t.evaluations]) for t in snapshot.everything]


def points(*xs, **shared):
    return {"search": None, "trials": None, "include": [{"x": x} | shared for x in xs]}


@pytest.mark.parametrize(
    ("steps", "every", "grace", "wanted"),
    [(300_000, 10_000, 30_000, [30_000, 90_000]), (100, 10, 1, [10, 30]), (100, 10, 15, [20, 50]), (100, 10, 60, [])],
)
def test_rungs_lie_on_evaluations_within_the_first_half(steps, every, grace, wanted):
    assert rungs(Spec(steps=steps, evaluate_every=every, asha=Asha(grace_steps=grace))) == wanted


@pytest.mark.parametrize("mode", ["min", "max"])
def test_the_best_of_the_paused_trials_runs_to_the_end(lab, mode):
    lab.write(**points(1.5, 1.0, 0.5, 0.6, 0.55), config={"mode": mode}, steps=40, asha={"grace_steps": 10})
    states = [trial.state for trial in lab.drive().trials]
    assert states == ["completed", "stopped", "stopped", "completed", "stopped", "stopped"]
    assert lab.result()["best"]["trial"] == 3


def test_the_last_step_is_evaluated_and_the_best_checkpoint_is_from_the_best_step(lab):
    lab.write(**points(0.2), config={"noise": 5}, steps=85)
    lab.drive()
    result = lab.result()
    config = ToyConfig(noise=5, **result["best"]["params"])
    curve = {step: expected(config, step) for step in [*range(10, 90, 10), 85]}
    assert dict(result["trials"][result["best"]["trial"]]["history"]) == curve
    assert json.loads((lab.output / "best/state.json").read_text())["step"] == min(curve, key=curve.get) != 85


def test_a_failed_trial_is_never_best_but_a_diverged_one_may_be(lab):
    faults = [{"x": 0.2, "fault": "raise"}, {"x": 0.3, "fault": "diverge"}]
    lab.write(search=None, trials=None, include=faults, config={"fault_at": 30}, asha=False)
    lab.drive()
    assert (lab.result()["best"]["trial"], lab.result()["best"]["step"]) == (2, 30)


@pytest.mark.parametrize(
    ("keys", "state", "step"),
    [
        ({"asha": {"grace_steps": 20}}, "diverged", 20),
        ({"asha": False}, "completed", 60),
        ({"asha": {"grace_steps": 20}, "sampler": "grid"}, "completed", 60),
    ],
)
def test_a_collapse_ends_a_trial_only_where_asha_could(lab, keys, state, step):
    lab.write(**points(0.2), config={"fault": "collapse"}, **keys)
    assert [(trial.state, trial.step) for trial in lab.drive().trials] == [("completed", 60), (state, step)]


class Killed(BaseException):
    pass


def test_a_kill_before_any_write_to_the_study_changes_nothing_in_the_end(lab, monkeypatch):
    lab.write(trials=4, steps=20, asha={"grace_steps": 10}, config={"noise": 0.1}, confirm={"finalists": 1, "seeds": 2})
    undisturbed, result = outline(lab.drive()), lab.result()
    assert "stopped" in [state for _, state, _, _ in undisturbed]
    shutil.rmtree(lab.output)
    survived = set()

    def dying(name):
        write = getattr(RDBStorage, name)

        def die_once(storage, owner, *rest):
            kind = rest[0].user_attrs["trial"]["params"] if name == "create_new_trial" else str(rest[0]).split("_")[0]
            if (name, str(owner), str(kind)) not in survived:
                survived.add((name, str(owner), str(kind)))
                raise Killed
            return write(storage, owner, *rest)

        monkeypatch.setattr(RDBStorage, name, die_once)

    for name in ("new_study", "new_trial"):
        dying(f"create_{name}")
    for name in ("study_user_attr", "trial_user_attr", "trial_intermediate_value", "trial_state_values"):
        dying(f"set_{name}")
    snapshot = None
    while snapshot is None:
        with suppress(Killed):
            snapshot = lab.drive()
    assert len(survived) > 50
    assert outline(snapshot) == undisturbed
    assert lab.result() == result


def continues(later, earlier):
    """Whether each earlier trial is kept. One that was paused may have trained on."""
    pairs = zip(outline(later), outline(earlier), strict=False)
    return all((new[0], new[3][: len(old[3])]) == (old[0], old[3]) for new, old in pairs)


def test_more_trials_extend_a_search(lab):
    earlier, later = lab.drive("trials=6"), lab.drive("trials=10")
    assert continues(later, earlier)
    assert len({json.dumps(trial.params) for trial in later.trials}) == 10


def test_ranges_lists_and_the_sampler_can_change_with_every_trial_kept(lab):
    kept = lab.drive("trials=7", "search.layers=[1, 2]")
    changes = [
        ["search.x={low: 0.1, high: 0.3, log: true}", "search.layers=[3, 4]", "sampler=cmaes"],
        ["search.x={low: -5, high: -4}", "search.layers={low: 5, high: 9}", "sampler=random"],
        ["search.x=[2, 3]", "search.y=null", "sampler=grid"],
    ]
    for count, change in zip((9, 11, 13), changes, strict=True):
        snapshot = lab.drive(f"trials={count}", *change)
        assert continues(snapshot, kept)
        kept = snapshot
    xs = [trial.params["x"] for trial in snapshot.trials[7:]]
    assert all(0.1 <= x <= 0.3 for x in xs[:2]) and all(-5 <= x <= -4 for x in xs[2:4]) and xs[4:] == [2, 3]
    assert len(optuna.load_study(study_name="toy", storage=f"sqlite:///{lab.output}/study.db").trials) == 13


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("steps=70", "steps: was 60 and is now 70"),
        ("seed=1", "seed: was 0"),
        ("evaluate_every=20", "evaluate_every: was 10"),
        ("config.noise=1", "config.noise: was 0.0 and is now 1.0"),
        ("config.x=0.5", "config.x: was 0.9"),
        ("config.optimiser.rate=3", "config.optimiser.rate: was 1.0"),
        ("config.follows=20", "config.follows: was"),  # the baseline's own value, but not that of every trial
        ("name=other", "name: .* holds the search 'toy'"),
    ],
)
def test_a_change_that_spoils_the_comparison_is_refused_and_loses_nothing(lab, change, key):
    lab.write(search={"layers": [1, 3]}, trials=2)
    before = outline(lab.drive())
    with pytest.raises(BadInput, match=key):
        lab.drive(change)
    assert outline(lab.drive("config.pause=0.001", "resources.cpus=2")) == before


def test_changed_data_is_refused(lab):
    (lab.path / "data").write_text("a")
    lab.write(config={"data": "data"}, trials=2)
    lab.drive()
    (lab.path / "data").write_text("b")
    with pytest.raises(BadInput, match="the data or the measurement has changed"):
        lab.drive()


@pytest.mark.parametrize("spoil", [lambda file: file.write_text("b"), lambda file: file.unlink()])
def test_data_that_changes_or_goes_during_a_search_stops_it_and_fails_no_trial(lab, spoil):
    (lab.path / "data").write_text("a")
    lab.write(config={"data": "data"}, trials=2)
    with pytest.raises(RunFailed, match="the data is not as it was"), lab.open() as (dispatcher, _, _):
        spoil(lab.path / "data")
        take_turn(dispatcher)
        dispatcher.require_slot(1)
    (lab.path / "data").write_text("a")
    assert [trial.state for trial in lab.drive().trials] == ["completed", "completed"]


def test_a_grid_runs_each_point_once_also_when_interrupted(lab):
    lab.write(sampler="grid", trials=None, search={"x": [0.9, 0.1], "layers": [2, 3]}, steps=20)
    lab.drive(intervals=3, slots=2)
    ran = [(trial.params["x"], trial.params["layers"], trial.state) for trial in lab.drive().trials]
    assert sorted(ran) == [(x, layers, "completed") for x in (0.1, 0.9) for layers in (2, 3)]


def test_five_failures_stop_the_search_and_a_mended_spec_starts_it_again(lab):
    with pytest.raises(RunFailed, match=r"(?s)first 5 trials all failed.*Traceback.*RuntimeError: boom"):
        lab.drive("config.fault=raise")
    assert [trial["state"] for trial in lab.result()["trials"]] == ["failed"] * 5
    assert lab.result()["best"] is None
    assert lab.drive().trials[0].state == "completed"


def test_a_lost_worker_is_retried_from_its_checkpoint_a_bounded_number_of_times(lab):
    with lab.open("trials=1") as (dispatcher, record, _):
        assignment, starts = take_turn(dispatcher), []
        for _ in range(4):
            dispatcher.lose(assignment, "gone")
            if (assignment := dispatcher.next_assignment()) and assignment.check_slot:
                dispatcher.report(assignment, next(updates(assignment)))
            starts.append(assignment and assignment.start.step)
    assert (starts, record.snapshot.trials[0].state) == ([10, 10, 10, None], "failed")


def test_the_disk_holds_only_the_running_the_baselines_and_the_few_best_checkpoints(lab):
    lab.write(trials=25, steps=30, asha=False)
    snapshot = lab.drive(slots=2, intervals=63)
    running = {f"trial-{trial.number}" for trial in snapshot.trials if not trial.ending and trial.evaluations}
    finished = sorted((t for t in lab.result()["trials"] if t["state"] == "completed"), key=lambda t: t["value"])
    kept = [path.name.partition("_")[0] for path in (lab.output / "checkpoints").iterdir()]
    assert running
    assert set(kept) == running | {"trial-0"} | {f"trial-{trial['number']}" for trial in finished[:3]}
    assert len(kept) <= 2 * len(running) + 4


def test_a_moved_folder_continues(lab):
    lab.drive(intervals=3)
    lab.output = lab.output.rename(lab.path / "100% moved? yes #1")
    assert lab.drive().trials[0].state == "completed"
    assert Folder(str(lab.output)).read().trials[0].step == 60


def test_a_folder_with_someone_elses_files_is_not_taken(lab):
    (lab.output / "best").mkdir(parents=True)
    with pytest.raises(BadInput, match="already holds best"):
        lab.drive()


def test_a_folder_whose_study_is_gone_is_not_overwritten(lab):
    lab.drive("trials=1")
    (lab.output / "study.db").unlink()
    with pytest.raises(BadInput, match=r"\(study.db\) is missing"):
        lab.drive()


def test_a_later_format_is_refused(lab):
    lab.drive("trials=1")
    owner = lab.output / "owner.json"
    owner.write_text(owner.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(BadInput, match="by a later release"):
        lab.drive()
