"""A group on Ray: one bundle of the slot's placement group for each process. Ray grants all of them, or none."""

from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from tuner.engine.group.member import Member
from tuner.engine.group.placement import Place
from tuner.engine.group.team import MemberLost, Team
from tuner.engine.ray import internals
from tuner.support import network
from tuner.support.privacy import restore_home

_ANSWER_SECONDS = 300  # the first answer waits for the actor to start


class GroupMember(Member):
    def __init__(self, rank: int) -> None:
        restore_home()
        card = next(map(str, ray.get_gpu_ids()), None)
        address = ray.util.get_node_ip_address()
        place = Place(card, ray.get_runtime_context().get_node_id(), address, network.through(address))
        super().__init__(rank, place, internals.memory_is_short)


class RayTeam(Team):
    """Made by the slot's actor, which has the first bundle. The other actors end with it."""

    def __init__(self, group: PlacementGroup) -> None:
        super().__init__(GroupMember(0), group.bundle_count)
        member: Any = ray.remote(GroupMember)
        self._others = [
            member.options(
                num_cpus=bundle["CPU"],
                num_gpus=bundle.get("GPU", 0),
                scheduling_strategy=PlacementGroupSchedulingStrategy(group, rank),
            ).remote(rank)
            for rank, bundle in enumerate(group.bundle_specs)
            if rank
        ]

    def ask(self, method: str, *arguments: object) -> list[Any]:
        futures = [getattr(member, method).remote(*arguments) for member in self._others]
        own = getattr(self.first, method)(*arguments)
        try:
            return [own, *ray.get(futures, timeout=_ANSWER_SECONDS)]
        except ray.exceptions.RayError as error:
            raise MemberLost("A member of the group does not answer.") from error


def dissolve_broken(groups: list[PlacementGroup]) -> list[PlacementGroup]:
    """Remove the groups that have lost a node, and return the others.

    After the loss of a node, Ray keeps a group's other bundles until it can replace the lost ones. Two such groups
    could wait for each other for ever.
    """
    left = []
    for group in groups:
        state = placement_group_table(group).get("state", "REMOVED")
        if state == "RESCHEDULING":
            remove_placement_group(group)
        elif state != "REMOVED":
            left.append(group)
    return left
