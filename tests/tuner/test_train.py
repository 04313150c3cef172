import signal

import pytest
from toy import ToyConfig, expected

from tests.support.harness import wait_for

TRAIN = ("-m", "tuner.train", "toy.yaml", "--output", "runs/toy")
LOADING = """
from multiprocessing import Process
from pathlib import Path
from toy import ToyConfig

class LoadingConfig(ToyConfig):
    def build(self, device):
        loader = Process(target=lambda: Path(__file__).with_name("loaded").touch())
        loader.start()
        loader.join()
        return super().build(device)
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGHUP, 129)])
def test_training_continues_where_it_was_stopped(lab, number, status):
    lab.write(search=None, trials=None, steps=200, config={"pause": 0.2, "trace": "trace.jsonl"})
    process = lab.start(*TRAIN)
    wait_for(lab.evaluations)
    process.send_signal(number)
    lab.finish(process, status)
    assert lab.result()["trials"][0]["state"] == "unfinished"
    lab.python(*TRAIN, "--set", "config.pause=0")
    assert lab.result()["trials"][0]["history"] == [[step, expected(ToyConfig(), step)] for step in range(10, 210, 10)]
    assert sum(event["event"] == "begin" for event in lab.events()) <= 21
    assert "steps: was 200" in lab.python(*TRAIN, "--set", "steps=300", status=2)


def test_a_run_without_a_result_exits_1_and_says_why(lab):
    assert "diverged: boom" in lab.python(*TRAIN, "--set", "config.fault=diverge", status=1)
    assert lab.result()["best"] is None


def test_it_does_not_write_into_a_searchs_folder(lab):
    lab.drive("trials=1")
    assert "belongs to tuner.run" in lab.python(*TRAIN, status=2)


@pytest.mark.parametrize("wrapper", ["exec nohup", "exec >&-;"])
def test_neither_a_hangup_under_nohup_nor_a_closed_output_stops_it(lab, wrapper):
    lab.write(config={"trace": "trace.jsonl"})
    lab.trace.with_suffix(".hold").touch()
    process = lab.start(*TRAIN, wrapper=["sh", "-c", f'{wrapper} "$@"', "sh"])
    wait_for(lab.events)
    if "nohup" in wrapper:
        process.send_signal(signal.SIGHUP)
    lab.trace.with_suffix(".hold").unlink()
    lab.finish(process)
    assert lab.result()["trials"][0]["state"] == "completed"


def test_a_plug_ins_own_processes_take_what_cannot_be_pickled(lab):
    """As its DataLoader does with a lambda among the transforms."""
    (lab.path / "loading.py").write_text(LOADING)
    lab.write(trainer="loading:LoadingConfig", steps=10)
    lab.python(*TRAIN)
    assert (lab.path / "loaded").exists()


def test_a_plug_in_may_choose_how_its_processes_start(lab):
    choice = "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n"
    (lab.path / "spawning.py").write_text(f"{choice}from toy import ToyConfig")
    lab.write(trainer="spawning:ToyConfig", steps=10)
    lab.python(*TRAIN)
    assert lab.result()["trials"][0]["state"] == "completed"
