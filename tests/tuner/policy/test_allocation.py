"""Pausing, promoting and budgets: whole searches over curves with a closed form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulate import Simulation
from tests.support.harness import Lab
from tuner.analysis.confirmation import assess
from tuner.analysis.ranking import leader
from tuner.errors import BadInput
from tuner.policy.asha import Ladder, expected_steps
from tuner.policy.retention import KEPT_PAUSED, expendable, most_kept


def bowl(trial, step):
    """The settings matter more than the training."""
    return (trial.setting("x") - 0.2) ** 2 + (trial.setting("y") - 0.3) ** 2 + 0.001 / step


def steep(trial, step):
    """The training matters more than the settings, as in a GAN."""
    return bowl(trial, step) + 1000 / step


def steps_of(snapshot):
    return sum(trial.step for trial in snapshot.everything)


@pytest.fixture
def simulate(lab):
    def simulate(curve=bowl, workers=1, **keys):
        lab.write(**{"steps": 120} | keys)
        return Simulation(lab.plan(), curve, workers)

    return simulate


def test_a_trial_waits_at_a_rung_and_resumes_once_it_has_come_to_lead(simulate):
    points = [{"x": x, "y": 0.3} for x in (0.3, 0.9, 0.8, 0.7, 0.6)]
    order, before = [], [0] * 6
    for snapshot in simulate(steep, search=None, trials=None, include=points).intervals():
        order += [trial.number for trial in snapshot.trials if trial.step > before[trial.number]]
        before = [trial.step for trial in snapshot.trials] + [0] * 6
    assert order[12:16] == [1, 2, 3, 4]  # after the baseline, each runs one interval
    assert order.count(1) == 12
    assert order.count(2) == 1


def test_only_the_best_paused_trials_keep_checkpoints_and_all_end_as_stopped(simulate):
    simulation, names = simulate(trials=60, workers=2), set()
    for snapshot in simulation.intervals():
        assert sum(not trial.ending for trial in snapshot.trials) <= KEPT_PAUSED + 2 * 2
        names |= {item.checkpoint for trial in snapshot.trials for item in trial.evaluations}
    final = simulation.snapshot
    assert {trial.state for trial in final.trials} == {"completed", "stopped"}
    assert all(trial.reason.startswith("ranked ") for trial in final.trials if trial.state == "stopped")
    kept = names - set(expendable(final, names))
    resumable = [trial for trial in final.trials if trial.can_resume]
    assert len(resumable) > KEPT_PAUSED / 2
    assert {trial.evaluations[-1].checkpoint for trial in resumable} <= kept
    assert len(kept) <= most_kept(final.spec, 60, 2)


def test_more_trials_finish_where_early_values_say_little(simulate):
    telling, slow = (simulate(curve, trials=40).run() for curve in (bowl, steep))
    assert Ladder(slow, {}).trust < 0.2 < 0.8 < Ladder(telling, {}).trust
    completed = [sum(trial.state == "completed" for trial in snapshot.trials) for snapshot in (telling, slow)]
    assert completed[1] >= 2 * completed[0]
    assert steps_of(slow) == pytest.approx(120 + expected_steps(slow.spec, 39), rel=0.2)


def test_a_long_search_finishes_some_trials_on_the_way(simulate):
    simulation = simulate(steep, trials=70)
    halfway = next(snapshot for snapshot in simulation.intervals() if len(snapshot.trials) == 50)
    assert any(trial.state == "completed" for trial in halfway.trials[1:])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    spare=st.integers(0, 500),
    workers=st.sampled_from([1, 2, 5]),
    steps=st.sampled_from([10, 45, 120]),
    asha=st.sampled_from([True, False, {"grace_steps": 10, "reduction_factor": 2}]),
    confirm=st.sampled_from([None, {"seeds": 2}]),
    curve=st.sampled_from([bowl, steep]),
)
def test_total_steps_is_never_exceeded_and_holds_the_baseline_a_leader_and_the_verdict(
    tmp_path_factory, spare, workers, steps, asha, confirm, curve
):
    lab, total = Lab(tmp_path_factory.mktemp("lab")), steps * (5 if confirm else 2) + spare * steps // 120
    lab.write(trials=None, total_steps=total, steps=steps, asha=asha, confirm=confirm)
    snapshot = Simulation(lab.plan(), curve, workers).run()
    assert total - steps < steps_of(snapshot) <= total
    assert all(trial.ending for trial in snapshot.everything)
    assert snapshot.baseline.state == leader(snapshot).state == "completed"
    assert (assess(snapshot) is not None) == bool(confirm)


@pytest.mark.parametrize(("workers", "hours"), [(1, 130), (1, 177), (2, 100), (3, 71), (8, 40)])
@pytest.mark.parametrize("curve", [bowl, steep])
def test_max_hours_is_met_with_a_verdict(simulate, workers, hours, curve):
    simulation = simulate(curve, workers, trials=None, max_hours=hours, confirm=True, sampler="random")
    snapshot = simulation.run()
    assert 0.95 * hours - 1 <= simulation.hours <= hours + 1
    assert snapshot.baseline.state == leader(snapshot).state == "completed"
    assert assess(snapshot)


def test_one_evaluation_a_run_still_gets_its_verdict(simulate):
    assert assess(simulate(trials=None, steps=5, total_steps=50, confirm=True).run())


def test_trials_still_bounds_a_search_with_a_budget(simulate):
    snapshot = simulate(trials=5, total_steps=100_000).run()
    assert (len(snapshot.trials), leader(snapshot).state) == (5, "completed")


def test_a_budget_goes_to_further_trials_while_all_diverge(simulate):
    def curve(trial, step):
        return None if 0 < trial.number < 4 else bowl(trial, step)

    assert leader(simulate(curve, trials=None, total_steps=240).run()).state == "completed"


@pytest.mark.parametrize(("confirm", "least"), [(None, "240"), (True, "1,080")])
def test_too_few_steps_are_refused_with_the_least_that_would_do(simulate, confirm, least):
    with pytest.raises(BadInput, match=f"total_steps: 239 is too small .* at least {least}"):
        simulate(total_steps=239, confirm=confirm)


def test_a_grid_within_a_budget_runs_the_points_that_fit(simulate):
    snapshot = simulate(sampler="grid", trials=None, search={"x": [0.1, 0.2, 0.3, 0.4]}, total_steps=400).run()
    assert [trial.step for trial in snapshot.trials] == [120] * 3
