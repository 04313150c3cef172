"""The policy alone: records are built by hand, and no file, process or clock is involved."""

import math

import pytest

from trainables import Objective, TrainerConfig
from tuner.policy.decisions import Close, Create, End, EngineState, Failure, GiveUp, GoBack, Reopen, Run
from tuner.policy.retention import expendable
from tuner.policy.schedule import after_evaluation, next_decision
from tuner.policy.stalls import Limits, Pace
from tuner.record.model import Ending, Evaluation, Header, ScoreKey, Snapshot, Trial
from tuner.spec.model import Asha, Spec
from tuner.spec.plan import Plan, Request
from tuner.spec.space import Range

ERROR, CRASH = Failure("error", "boom"), Failure("crash", "killed")


class Config(TrainerConfig):
    x: float = 0.5

    @property
    def objective(self):
        return Objective("loss", "min")

    def build(self, device):
        raise AssertionError("a policy builds no trainer")


def trial(number, *values, state=None, conditions=None, checksums=(), **fields):
    evaluations = [
        Evaluation(
            step=step,
            value=value,
            metrics={},
            checkpoint=f"trial-{number}_step-{step}_a",
            checksums=None if checksums is None else {},
            pictures={},
            time=0,
            seconds=1,
        )
        for step, value in enumerate(values, 1)
    ]
    params = {"x": 0.5 + number / 100}
    ending = state and Ending(state=state, time=0, conditions=conditions)
    return Trial(
        number=number, uid="", params=params, settings=params, time=0, evaluations=evaluations, ending=ending, **fields
    )


def record(*trials, count=None):
    search = {"x": Range(low=0.0, high=1.0)}
    spec = Spec(search=search, trials=count or len(trials), steps=4, asha=Asha(grace_steps=1))
    header = Header(id="", spec=spec, objective=Objective("loss", "min"), checkpoints=None, versions={})
    return Snapshot(header=header, trials=trials)


def decide(snapshot, **state):
    return next_decision(Plan(Request(""), snapshot.spec, Config), snapshot, EngineState(**state))


def closed(snapshot):
    close = decide(snapshot)
    assert isinstance(close, Close)
    return snapshot.model_copy(update={"closed": close.mark})


DONE = trial(0, 4, 3, 2, 1, state="completed")


def test_the_baseline_comes_first_and_the_winners_test_last():
    assert decide(record(count=2)) == Create({"x": 0.5}, {"steps": 4, "seed": 0, "x": 0.5})
    assert decide(record(trial(0), count=2)) == Run(trial(0), until=4)
    assert decide(record(trial(0)), running={"trial-0"}) is None
    assert decide(closed(record(DONE))) == Run(DONE, ScoreKey("trial-0_step-4_a", "test"))


def test_the_same_record_gives_the_same_decision():
    snapshot = record(DONE, *(trial(n, 9 - n, state="stopped") for n in range(1, 8)), count=9)
    assert isinstance(decide(snapshot), Create)
    assert decide(snapshot) == decide(snapshot)


def test_a_weak_trial_stops_unless_it_had_passed_that_rung_before_going_back():
    others = DONE, trial(1, 5, 4, 3, 2, state="completed")
    weak, gone_back = trial(2, 6), trial(2, 6, reached=3)
    assert decide(closed(record(*others, weak))) == End(weak, "stopped", "ranked 3 of 3 at step 1", was_paused=True)
    assert decide(record(*others, gone_back)) == Run(gone_back, until=3)


@pytest.mark.parametrize(("failure", "checks"), [(ERROR, [False, True]), (CRASH, [False, True, True])])
def test_a_trial_is_blamed_only_after_its_slot_has_been_checked(failure, checks):
    failing = trial(1, 3)
    *retries, last = (
        decide(record(DONE, failing), failures={"trial-1": (failure,) * count}, conditions="now")
        for count in range(1, len(checks) + 2)
    )
    assert retries == [Run(failing, check_slot=check, until=4) for check in checks]
    assert (last.state, last.conditions) == ("failed", "now")


def test_while_nothing_has_worked_a_failing_trial_waits_for_the_others():
    snapshot, twice = record(trial(0), trial(1)), {"trial-1": (ERROR, ERROR)}
    assert decide(snapshot, running={"trial-0"}, failures=twice) is None
    checked = decide(record(trial(0, 4), trial(1)), running={"trial-0"}, failures=twice)
    assert checked == Run(trial(1), check_slot=True, until=1)


def test_without_any_check_a_trial_fails_in_the_end_but_is_not_blamed():
    assert decide(record(trial(0)), failures={"trial-0": (ERROR,) * 2}) == Run(trial(0), until=4)
    assert decide(record(trial(0)), failures={"trial-0": (ERROR,) * 3}, conditions="now").conditions is None


@pytest.mark.parametrize(
    ("conditions", "state", "reopened"),
    [
        ("now", {}, False),
        ("other code", {}, True),
        (None, {}, True),
        ("now", {"retry_failed": True}, True),
        (None, {"failed": {"trial-1"}}, False),
    ],
)
def test_which_failed_trials_get_another_try(conditions, state, reopened):
    failed = trial(1, 3, state="failed", conditions=conditions)
    assert (decide(record(DONE, failed), conditions="now", **state) == Reopen(failed)) == reopened


def test_five_failures_without_a_result_end_the_search_and_fewer_move_it_away():
    failed = [trial(number, state="failed") for number in range(5)]
    keys = {item.key for item in failed}
    assert decide(record(*failed, count=9), failed=keys) == GiveUp(tuple(failed))
    assert abs(decide(record(*failed[:2], count=9), failed=keys).params["x"] - 0.5) > 0.4


@pytest.mark.parametrize(("checksums", "kind"), [(None, GoBack), ((), End)])
def test_a_checkpoint_that_never_loads_counts_as_damaged_only_without_checksums(checksums, kind):
    failures = {"trial-1": (Failure("load", "cut off"),) * 3}
    assert isinstance(decide(record(DONE, trial(1, 3, checksums=checksums)), failures=failures), kind)


@pytest.mark.parametrize("state", [None, "failed"])
@pytest.mark.parametrize(("values", "deleted"), [((3, 2, 1), [1]), ((1, 2, 3), [2])])
def test_a_trial_that_may_go_on_keeps_two_checkpoints(state, values, deleted):
    names = [f"trial-0_step-{step}_a" for step in (1, 2, 3)]
    found = expendable(record(trial(0, *values, state=state)), [*names, "notes.txt"])
    assert found == [names[step - 1] for step in deleted]


@pytest.mark.parametrize(("baseline", "goes_on"), [(trial(0, 1, state="completed"), True), (DONE, False)])
@pytest.mark.parametrize("limit", [{"asha": Asha(grace_steps=1)}, {"asha": None, "max_hours": 0.001}])
def test_a_script_is_not_ended_after_what_may_be_its_last_value(baseline, goes_on, limit):
    snapshot = record(baseline, trial(1, 9))
    spec = snapshot.spec.model_copy(update={"trainer": "script", **limit})
    snapshot = snapshot.model_copy(update={"header": snapshot.header.model_copy(update={"spec": spec})})
    state = EngineState(running={"trial-1"}, goals={"trial-1": 4})
    assert (after_evaluation(snapshot, state, snapshot.trials[1]) is True) == goes_on


def test_a_value_that_a_script_prints_before_training_sets_no_time_limit():
    first, second = trial(0, 2, 1).evaluations
    script = Pace(is_script=True).after(first)
    assert (Pace().after(first).for_interval().total, script.for_interval().total) == (600, math.inf)
    assert script.after(second).for_interval() == Limits(total=3600, idle=600)


def test_a_slot_check_gives_a_scripts_first_value_as_long_as_a_trial_would():
    assert Pace(others=1).as_known_good().for_interval() == Limits(total=600)
    assert Pace(others=1, is_script=True).as_known_good().for_interval() == Limits(total=3600, idle=600)
