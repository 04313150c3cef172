"""The environment variables with which a group's processes find each other and their GPUs."""

import socket
from dataclasses import dataclass, field

from tuner.support.network import LOOPBACK, ON_LOOPBACK


@dataclass(frozen=True)
class Place:
    card: str | None = None  # as CUDA_VISIBLE_DEVICES names it
    node: str = ""
    address: str = LOOPBACK  # by which other machines reach it
    network: dict[str, str] = field(default_factory=dict)  # the variables that make gloo and NCCL use that address
    hostname: str = field(default_factory=socket.gethostname)


def is_one_machine(places: list[Place]) -> bool:
    return len({place.address for place in places}) == 1


def variables(places: list[Place], rank: int) -> dict[str, str]:
    """The variables of one process, as torchrun would set them."""
    own = places[rank]
    on_this_node = [other for other, place in enumerate(places) if place.node == own.node]
    nodes = list(dict.fromkeys(place.node for place in places))
    cards = [place.card for place in places if place.node == own.node and place.card]
    return {
        "RANK": str(rank),
        "WORLD_SIZE": str(len(places)),
        "GROUP_RANK": str(nodes.index(own.node)),
        "LOCAL_RANK": str(on_this_node.index(rank)),
        "LOCAL_WORLD_SIZE": str(len(on_this_node)),
        # NCCL takes the fast links only between cards that a process can see.
        "CUDA_VISIBLE_DEVICES": ",".join(cards),
        **(ON_LOOPBACK if is_one_machine(places) else own.network),
    }
