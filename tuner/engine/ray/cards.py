"""Steers Ray's choice of a card. Left alone, it fills a card that is partly taken before it starts on an idle one."""

import time
from collections.abc import Mapping, Sequence

import ray
from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group

from tuner.spec.model import Resources

_ANSWER_SECONDS = 5
_START_SECONDS = 10


def kind_of(labels: Mapping[str, object]) -> str:
    """Nodes are of one kind if they have the same card and, where an autoscaler made them, the same group."""
    return " ".join(str(labels.get(key, "")) for key in ("ray.io/accelerator-type", "ray.io/node-group"))


def reserve(bundle: dict[str, float], nodes: Sequence[str] = ()) -> PlacementGroup | None:
    """Takes the resources at once, on one of `nodes` if any are given, or else not at all."""
    selector = [{"ray.io/node-id": f"in({','.join(nodes)})"}] if nodes else None
    group: PlacementGroup = placement_group([bundle], bundle_label_selector=selector)
    deadline = time.monotonic() + _ANSWER_SECONDS
    while time.monotonic() < deadline:
        described = placement_group_table(group)
        if described["state"] == "CREATED":
            return group
        if described["stats"]["scheduling_state"] in ("NO_RESOURCES", "INFEASIBLE"):
            break
        time.sleep(0.005)
    remove_placement_group(group)
    return None


class Spreader:
    """Gives the next slot an idle card, by holding all other free shares until that slot has started.

    So Ray still makes the choice and keeps the count, also where other jobs share the cluster.
    """

    def __init__(self, wanted: Resources) -> None:
        self._wanted = wanted
        self._held: list[PlacementGroup] = []
        self._until = 0.0

    def is_ready(self) -> bool:
        """Whether another slot may be asked for. One that does not start in time is waited for no longer."""
        if time.monotonic() < self._until:
            return False
        self.release()
        return True

    def make_way(self, slots: int) -> None:
        """For one more slot beside `slots`."""
        share = self._wanted.gpus
        cards = ray.cluster_resources().get("GPU", 0) if 0 < share < 1 else 0
        if cards < 2:
            return
        if idle := reserve({"CPU": self._wanted.cpus, "GPU": 1}):
            for size in (1, share):
                while group := reserve({"GPU": size}):
                    self._held.append(group)
            remove_placement_group(idle)
        if idle or slots < cards:
            self._until = time.monotonic() + _START_SECONDS

    def release(self) -> None:
        self._until = 0.0
        while self._held:
            remove_placement_group(self._held.pop())
