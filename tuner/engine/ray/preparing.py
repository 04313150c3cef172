"""Slots on the cluster for the preflight and the preparation, which come before Tune."""

from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from tuner.engine.messages import Preflight, Preparation, Refusal, Unfit, Update
from tuner.engine.ray.actors import POLL_SECONDS, cause_of_loss, new_slot
from tuner.engine.ray.capacity import nodes_by_kind
from tuner.engine.ray.cards import reserve
from tuner.policy.decisions import Failure
from tuner.spec.model import Spec

_MOST_OTHER_CARDS = 7


class Preparer:
    def __init__(self, work: Preflight | Preparation) -> None:
        self._slot = new_slot()
        self._slot.begin(work)

    def poll(self) -> Update:
        update = self._slot.poll(POLL_SECONDS)
        if update.outcome:
            self._slot.close()
        return update


class PreparingSlots:
    """A slot that refuses is held until `release`, so that the next attempt gets another."""

    def __init__(self, spec: Spec, watch: Callable[[], None]) -> None:
        self.unfit_cards: list[PlacementGroup] = []
        self._spec, self._watch = spec, watch
        self._wanted = spec.worker_resources  # one process does this work, also for a group
        self._refusing: list[Any] = []
        self._preparer: Any = ray.remote(Preparer)

    def attempt(self, work: Preflight | Preparation) -> Iterator[Update]:
        """Do the work on any slot, waiting until one is free."""
        actor = self._preparer.options(num_cpus=self._wanted["CPU"], num_gpus=self._wanted["GPU"]).remote(work)
        while True:
            (update,) = self._poll([actor])
            if isinstance(update.outcome, Refusal):
                self._refusing.append(actor)
            elif update.outcome:
                ray.kill(actor)
            yield update

    def on_each_kind(self, work: Preflight) -> list[Update]:
        """The preflight's result on each kind of node that has room now. A kind fails only with all its free cards."""
        kinds = nodes_by_kind(self._spec).values()
        share = self._wanted["GPU"]
        cards = [(nodes, reserve({"GPU": 1}, nodes) or reserve({"GPU": share}, nodes)) for nodes in kinds]
        free = [(nodes, card) for nodes, card in cards if card]
        results = []
        for (nodes, _), first in zip(free, self._on_cards(work, [card for _, card in free]), strict=True):
            others: list[PlacementGroup] = []
            while _is_unfit(first) and len(others) < _MOST_OTHER_CARDS and (card := reserve({"GPU": 1}, nodes)):
                others.append(card)
            updates = [first, *self._on_cards(work, others)]
            results.append(next((update for update in updates if not _is_unfit(update)), first))
        return [update for update in results if not isinstance(update.outcome, Failure)]  # its node was lost

    def release(self) -> None:
        """Free the slots and GPUs that are held. After an error, closing the connection does that."""
        for actor in self._refusing:
            ray.kill(actor)
        for card in self.unfit_cards:
            remove_placement_group(card)

    def _on_cards(self, work: Preflight, cards: list[PlacementGroup]) -> list[Update]:
        """Run the preflight on all these GPUs at once. It reserves no CPUs, because there may be too few."""
        options = {"num_cpus": 0, "num_gpus": self._wanted["GPU"]}
        actors = [
            self._preparer.options(**options, scheduling_strategy=PlacementGroupSchedulingStrategy(card)).remote(work)
            for card in cards
        ]
        ended: dict[int, Update] = {}
        while busy := [index for index in range(len(actors)) if index not in ended]:
            updates = self._poll([actors[index] for index in busy])
            ended |= {index: update for index, update in zip(busy, updates, strict=True) if update.outcome}
        for index, card in enumerate(cards):
            ray.kill(actors[index])
            if _is_unfit(ended[index]):
                self.unfit_cards.append(card)
            else:
                remove_placement_group(card)
        return [ended[index] for index in range(len(actors))]

    def _poll(self, actors: list[Any]) -> list[Update]:
        futures = [actor.poll.options(name=f"{self._spec.name}: prepare").remote() for actor in actors]
        pending = futures
        while pending:
            _, pending = ray.wait(futures, num_returns=len(futures), timeout=0.2)
            self._watch()
        return [_answer(future) for future in futures]


def _is_unfit(update: Update) -> bool:
    return isinstance(update.outcome, Unfit)


def _answer(future: Any) -> Update:
    try:
        update: Update = ray.get(future)
    except ray.exceptions.RayError as error:
        return Update("", Failure("crash", cause_of_loss(repr(error))))
    return update
