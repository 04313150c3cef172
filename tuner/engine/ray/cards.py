"""Steers Ray's choice of a GPU. By default, Ray fills a partly used GPU before it uses an idle one."""

import time
from collections.abc import Callable, Mapping, Sequence

import ray
from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group

NODE_GROUP = "ray.io/node-group"
_ANSWER_SECONDS = 3
_POLL_SECONDS = 0.005
# The last comes from a node whose free shares add up to the request, but are on several GPUs.
_NO_ROOM = ("NO_RESOURCES", "INFEASIBLE", "FAILED_TO_COMMIT_RESOURCES")


def kind_of(labels: Mapping[str, object]) -> str:
    """Nodes are of one kind if they have the same card and, where an autoscaler made them, the same group."""
    return " ".join(str(labels.get(key, "")) for key in ("ray.io/accelerator-type", NODE_GROUP))


def reserve(bundle: dict[str, float], nodes: Sequence[str] = ()) -> PlacementGroup | None:
    """Reserve the resources now, on one of `nodes` if any are given. Returns None if they are not free."""
    selector = [{"ray.io/node-id": f"in({','.join(nodes)})"}] if nodes else None
    group: PlacementGroup = placement_group([bundle], bundle_label_selector=selector)
    if _is_placed(group, unless=_NO_ROOM):
        return group
    remove_placement_group(group)
    return None


def _is_placed(group: PlacementGroup, unless: Sequence[str] = ()) -> bool:
    deadline = time.monotonic() + _ANSWER_SECONDS
    while (described := placement_group_table(group))["state"] != "CREATED":
        if described["stats"]["scheduling_state"] in unless or time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _await_free(gpus: float) -> None:
    """Wait until Ray counts released GPUs as free, which takes a moment."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    while ray.available_resources().get("GPU", 0) < gpus - 1e-3 and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def on_an_idle_card(bundle: dict[str, float], place: Callable[[], PlacementGroup]) -> PlacementGroup:
    """Calls `place`, which asks Ray for the bundle, while all free shares but those of one idle card are held.

    So Ray still makes the choice and keeps the count, also where other jobs use the cluster.
    """
    share = bundle.get("GPU", 0)
    has_choice = 0 < share <= 0.5 and ray.cluster_resources().get("GPU", 0) > 1
    idle = reserve(bundle | {"GPU": 1}) if has_choice else None
    if idle is None:
        return place()
    held = []
    while other := reserve({"GPU": share}):
        held.append(other)
    remove_placement_group(idle)
    group = place()
    _is_placed(group)
    for other in held:
        remove_placement_group(other)
    _await_free(1 + (len(held) - 1) * share)
    return group
