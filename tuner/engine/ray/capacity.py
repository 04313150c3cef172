"""How many trials the cluster can hold, now or after scaling up."""

import socket
import time
from collections.abc import Callable, Mapping

import ray

from tuner.engine.ray.cards import kind_of
from tuner.engine.ray.internals import autoscaled_nodes, local_resources
from tuner.errors import BadInput, RunFailed
from tuner.spec.model import Resources
from tuner.spec.plan import Plan

_JOIN_SECONDS = 15  # a cluster that has just started may still be gaining its nodes
_LOST_SECONDS = 3600
_REFRESH_SECONDS = 2


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def spans_machines() -> bool:
    hosts = {node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")}
    return bool(hosts - {socket.gethostname()} or autoscaled_nodes())


def _on_one_card(wanted: Resources) -> int:
    return int(1 / wanted.gpus + 1e-9)


def _fit(node: Mapping[str, float], wanted: Resources) -> int:
    by_cpu = int(node.get("CPU", 0) / wanted.cpus + 1e-9)
    return min(by_cpu, int(node.get("GPU", 0)) * _on_one_card(wanted)) if wanted.gpus else by_cpu


def nodes_by_kind(wanted: Resources) -> dict[str, list[str]]:
    """The ids of the nodes that can hold a trial."""
    kinds: dict[str, list[str]] = {}
    for node in ray.nodes():
        if node["Alive"] and _fit(node["Resources"], wanted):
            kinds.setdefault(kind_of(node["Labels"]), []).append(node["NodeID"])
    return kinds


def _refusal(plan: Plan, nodes: list[dict[str, float]], where: str) -> BadInput:
    wanted = plan.spec.resources
    if wanted.gpus and not (nodes := [node for node in nodes if node.get("GPU")]):
        return BadInput(plan.no_gpu(where)).within(plan.source)
    most = max((node.get("CPU", 0) for node in nodes), default=0)
    cause = f"a trial asks for {wanted.cpus:g}, but {where} can give one at most {most:g}"
    return BadInput(f"{plan.source}: resources.cpus: {cause}")


def refuse_beyond_this_machine(plan: Plan) -> None:
    """Counts as a local Ray will, so that the answer need not wait for it."""
    node = local_resources()
    if not _fit(node, plan.spec.resources):
        raise _refusal(plan, [node], "this machine")


def local_slots(plan: Plan) -> tuple[int, int]:
    """How many trials this machine holds, and how many of them share one card, or else the CPU."""
    refuse_beyond_this_machine(plan)
    wanted = plan.spec.resources
    slots = _fit(local_resources(), wanted)
    return slots, min(slots, _on_one_card(wanted)) if wanted.gpus else slots


def refuse_beyond_cluster(plan: Plan) -> None:
    deadline = time.monotonic() + _JOIN_SECONDS
    while not any(_fit(node, plan.spec.resources) for node in _nodes() + autoscaled_nodes()):
        if time.monotonic() >= deadline:
            raise _refusal(plan, _nodes() + autoscaled_nodes(), "the cluster")
        time.sleep(1)


class Capacity:
    def __init__(self, resources: Resources, say: Callable[[str], None]) -> None:
        self.present = 0  # how many slots the nodes had when `wanted` last counted
        self._resources, self._say = resources, say
        self._slots, self._counted = 0, -float("inf")
        self._empty_since: float | None = None

    def to_reach_two_cards(self) -> int:
        """How many slots must be held until one lies on another card than the first, which may be full."""
        if not self._resources.gpus:
            return 1
        on_one_card = _on_one_card(self._resources)
        return on_one_card + 1 if sum(_fit(node, self._resources) for node in _nodes()) > on_one_card else 1

    def wanted(self) -> int:
        """How many slots to ask Ray for: one more than fit if the cluster can grow, as that is what makes it grow."""
        now = time.monotonic()
        if now - self._counted >= _REFRESH_SECONDS:
            self.present = present = sum(_fit(node, self._resources) for node in _nodes())
            can_grow = any(_fit(node, self._resources) for node in autoscaled_nodes())
            if present:
                self._empty_since = None
            elif self._empty_since is None:
                self._empty_since = now
                self._say(f"No node fits a trial now. Waiting for {'the cluster to scale up' if can_grow else 'one'}.")
            elif now - self._empty_since > _LOST_SECONDS:
                raise RunFailed("No node has fitted a trial for an hour. The same command continues.")
            self._slots, self._counted = max(1, present + can_grow), now
        return self._slots
