import pytest

from tests.support.harness import take_turn
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.views import progress


def test_status_follows_a_search_from_its_start_to_its_verdict(lab, command):
    with pytest.raises(BadInput, match="is not the output folder"):
        command("status", lab.output)
    include = [{"fault": "raise", "message": "[red]no \x1b[2J way"}]
    lab.write(include=include, config={"noise": 0.001}, confirm={"seeds": 2})
    with lab.open() as (dispatcher, _, _):
        assert command("status", lab.output).startswith("toy: starting\n1/8 trials")
        take_turn(dispatcher)
        progress.write(Folder(str(lab.output)), dispatcher.forecast())
        running = command("status", lab.output)
    assert running.startswith("toy: running\n1/8 trials | trial 0 (baseline) at step 10 | best so far 0.9")
    assert " left | " in running

    stopped = command("status", lab.output)
    assert stopped.startswith("toy: not running, and not finished") and "at step" not in stopped

    snapshot = lab.drive()
    before = {file: file.read_bytes() for file in lab.output.iterdir() if file.is_file()}
    finished = command("status", lab.output)
    assert finished.startswith("toy: finished\n8 trials | 3/3 confirmation runs") and " left" not in finished
    rows = [line.split()[0] for line in finished.splitlines() if line.rstrip().endswith(("completed", "stopped"))]
    assert rows[:5] == [str(trial.number) for trial in snapshot.ranking()[:5]]
    assert "Better: trial" in finished and "trial 1 failed: RuntimeError: [red]no  [2J way." in finished
    assert before == {file: file.read_bytes() for file in lab.output.iterdir() if file.is_file()}


@pytest.mark.parametrize(
    ("name", "state"),
    [("run_finished", "finished"), ("run_interrupted", "not running"), ("train_finished", "finished")],
)
def test_a_folder_of_the_first_release_has_a_status(lab, command, name, state):
    lab.unpack(name)
    assert command("status", lab.output).startswith(f"toy: {state}")
