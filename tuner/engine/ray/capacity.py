"""How many trials the cluster can hold, now or after scaling up."""

import socket
import time
from collections.abc import Callable, Mapping

import ray

from tuner.engine.ray.cards import NODE_GROUP, kind_of
from tuner.engine.ray.internals import autoscaled_nodes, local_resources
from tuner.errors import BadInput, RunFailed
from tuner.spec.model import Spec
from tuner.spec.plan import Plan

_JOIN_SECONDS = 15  # a cluster that has just started may still be gaining its nodes
_LOST_SECONDS = 3600
_REFRESH_SECONDS = 2


Node = Mapping[str, float]  # its resources


def _nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _nodes_when_grown(spec: Spec) -> list[Node]:
    """The fixed nodes, plus as many nodes as the autoscaler could add for one trial."""
    kinds = autoscaled_nodes()
    alive = [node for node in ray.nodes() if node["Alive"]]
    nodes: list[Node] = [node["Resources"] for node in alive if node["Labels"].get(NODE_GROUP) not in kinds]
    for resources, most in kinds.values():
        nodes += [resources] * int(min(most, spec.workers))
    return nodes


def spans_machines() -> bool:
    hosts = {node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")}
    return bool(hosts - {socket.gethostname()} or autoscaled_nodes())


def _on_one_card(spec: Spec) -> int:
    return max(1, int(1 / spec.resources.gpus + 1e-9))


def _workers_on(node: Node, spec: Spec) -> int:
    wanted = spec.worker_resources
    by_cpu = int(node.get("CPU", 0) / wanted["CPU"] + 1e-9)
    if not wanted["GPU"]:
        return by_cpu
    return min(by_cpu, int(node.get("GPU", 0) // max(1, wanted["GPU"])) * _on_one_card(spec))


def _trials_on(nodes: list[Node], spec: Spec) -> int:
    return sum(_workers_on(node, spec) for node in nodes) // spec.workers


def nodes_by_kind(spec: Spec) -> dict[str, list[str]]:
    """The ids of the nodes that can hold one of a trial's workers."""
    kinds: dict[str, list[str]] = {}
    for node in ray.nodes():
        if node["Alive"] and _workers_on(node["Resources"], spec):
            kinds.setdefault(kind_of(node["Labels"]), []).append(node["NodeID"])
    return kinds


def _refusal(plan: Plan, nodes: list[Node], where: str) -> str:
    spec, wanted = plan.spec, plan.spec.resources
    if wanted.gpus:
        cards = [int(node.get("GPU", 0)) for node in nodes]
        if sum(cards) < wanted.gpus:
            return plan.too_few_gpus(where, max(cards, default=0) if spec.is_script else sum(cards))
        if spec.is_script and max(cards) < wanted.gpus:
            return plan.too_few_gpus("a script runs on one node, and the largest", max(cards))
        nodes = [node for node in nodes if node.get("GPU", 0) >= spec.worker_resources["GPU"]]
    if spec.workers > 1:
        room = sum(_workers_on(node, spec) for node in nodes)
        asked = f"a trial asks for {wanted.cpus:g}, shared by {spec.workers} processes"
        return f"resources.cpus: {asked}, but {where} has the cores for only {room} of them. Ask for fewer of either."
    most = max((node.get("CPU", 0) for node in nodes), default=0)
    return f"resources.cpus: a trial asks for {wanted.cpus:g}, but {where} can give one at most {most:g}"


def refuse_beyond_this_machine(plan: Plan) -> None:
    """Refuse a trial that does not fit on this machine, without waiting for the local Ray to start."""
    node = local_resources()
    if not _trials_on([node], plan.spec):
        raise BadInput(_refusal(plan, [node], "this machine")).within(plan.source)


def local_slots(plan: Plan) -> tuple[int, int]:
    """How many trials this machine holds, and how many of them share one card, or else the CPU."""
    refuse_beyond_this_machine(plan)
    slots = _trials_on([local_resources()], plan.spec)
    sharing = min(slots, _on_one_card(plan.spec)) if plan.spec.resources.gpus else slots
    return slots, sharing


def refuse_beyond_cluster(plan: Plan) -> None:
    deadline = time.monotonic() + _JOIN_SECONDS
    while not _trials_on(nodes := _nodes_when_grown(plan.spec), plan.spec):
        if time.monotonic() >= deadline:
            raise BadInput(_refusal(plan, nodes, "the cluster")).within(plan.source)
        time.sleep(1)


class Capacity:
    def __init__(self, spec: Spec, say: Callable[[str], None]) -> None:
        self.present = 0  # how many slots the nodes had when `wanted` last counted
        self._spec, self._say = spec, say
        self._slots, self._counted = 0, -float("inf")
        self._empty_since: float | None = None

    def to_reach_two_cards(self) -> int:
        """How many workers it takes to be sure that one is on a second GPU. The first GPU may be full."""
        if not self._spec.resources.gpus:
            return 1
        on_one_card = _on_one_card(self._spec)
        return on_one_card + 1 if sum(_workers_on(node, self._spec) for node in _nodes()) > on_one_card else 1

    def wanted(self) -> int:
        """How many slots to ask Ray for: one more than fit if the cluster can grow, as that is what makes it grow."""
        now = time.monotonic()
        if now - self._counted >= _REFRESH_SECONDS:
            self.present = present = _trials_on(_nodes(), self._spec)
            can_grow = any(_workers_on(node, self._spec) for node, _ in autoscaled_nodes().values())
            if present:
                self._empty_since = None
            elif self._empty_since is None:
                self._empty_since = now
                awaited = "the cluster to scale up" if can_grow else "a node"
                self._say(f"There is no room for a trial now. Waiting for {awaited}.")
            elif now - self._empty_since > _LOST_SECONDS:
                raise RunFailed("There has been no room for a trial for an hour. The same command continues.")
            self._slots, self._counted = max(1, present + can_grow), now
        return self._slots
