"""How many trials the cluster can hold, now or after scaling up."""

import socket
import time
from collections.abc import Callable, Mapping

import ray

from tuner.errors import BadInput, RunFailed
from tuner.spec.plan import Plan

_JOIN_SECONDS = 15  # a cluster that has just started may still be gaining its nodes
_LOST_SECONDS = 3600
_REFRESH_SECONDS = 2


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _promised_nodes() -> list[dict[str, float]]:
    """The kinds of node that an autoscaler may add."""
    config = ray._private.state.state.get_cluster_config()
    return [dict(group.resources) for group in config.node_group_configs if group.max_count != 0] if config else []


def spans_machines() -> bool:
    hosts = {node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")}
    return bool(hosts - {socket.gethostname()} or _promised_nodes())


class Capacity:
    def __init__(self, plan: Plan, local: bool, say: Callable[[str], None]) -> None:
        self._plan, self._local, self._say = plan, local, say
        self._slots, self._counted = 0, -float("inf")
        self._empty_since: float | None = None

    def _fit(self, node: Mapping[str, float]) -> int:
        wanted = self._plan.spec.resources
        by_cpu = int(node.get("CPU", 0) / wanted.cpus + 1e-9)
        return min(by_cpu, int(node.get("GPU", 0)) * int(1 / wanted.gpus + 1e-9)) if wanted.gpus else by_cpu

    def _can_grow(self) -> bool:
        return not self._local and any(self._fit(node) for node in _promised_nodes())

    def _present(self) -> int:
        return sum(self._fit(node) for node in _nodes())

    def refuse_impossible(self) -> None:
        deadline = time.monotonic() + (0 if self._local else _JOIN_SECONDS)
        while not self._present() and not self._can_grow():
            if time.monotonic() >= deadline:
                raise BadInput(self._refusal()).within(self._plan.source)
            time.sleep(1)

    def _refusal(self) -> str:
        spec, nodes = self._plan.spec, _nodes() + _promised_nodes()
        if spec.resources.gpus:
            nodes = [node for node in nodes if node.get("GPU")]
            if not nodes:
                return self._plan.no_gpu("this machine" if self._local else "the cluster")
        most = max((node.get("CPU", 0) for node in nodes), default=0)
        where = "this machine has" if self._local else "the largest node that fits otherwise has"
        return f"resources.cpus: a trial asks for {spec.resources.cpus:g}, but {where} {most:g}"

    def slots(self) -> int:
        """How many jobs to keep with Ray: one more than fit if the cluster can grow, as that is what makes it grow."""
        now = time.monotonic()
        if now - self._counted >= _REFRESH_SECONDS:
            present, can_grow = self._present(), self._can_grow()
            if present:
                self._empty_since = None
            elif self._empty_since is None:
                self._empty_since = now
                self._say(f"No node fits a trial now. Waiting for {'the cluster to scale up' if can_grow else 'one'}.")
            elif now - self._empty_since > _LOST_SECONDS:
                raise RunFailed("No node has fitted a trial for an hour. The same command continues.")
            self._slots, self._counted = max(1, present + can_grow), now
        return self._slots
