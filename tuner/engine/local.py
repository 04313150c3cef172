"""Gives a trial its CPUs and GPUs on this machine, for commands that run without Ray."""

import os

from tuner.engine.group import torchrun
from tuner.engine.group.team import LocalTeam
from tuner.engine.group.workers import WorkerGroup
from tuner.engine.process import WorkerProcess
from tuner.engine.slot import NewWorker
from tuner.spec.model import Spec


def first_cards(count: int) -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(card) for card in range(count)]


def take_resources(spec: Spec) -> NewWorker:
    os.environ.update(spec.worker_variables)
    if torchrun.size() > 1:
        team = torchrun.TorchrunTeam(spec.worker_variables)
        return lambda sources: WorkerGroup(team, sources)
    cards = first_cards(int(spec.resources.gpus))
    if spec.workers > 1:
        return lambda sources: WorkerGroup(LocalTeam(cards or [None] * spec.workers), sources)
    if len(cards) > 1:  # a script, which counts the cards that it sees
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(cards)
    return WorkerProcess
