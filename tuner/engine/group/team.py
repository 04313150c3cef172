"""How a slot reaches the members of its group. Rank 0's member lives in the slot's own process."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from tuner.engine.group import placement
from tuner.engine.group.member import Member
from tuner.errors import RunFailed


class MemberLost(RunFailed):
    """A member is gone, not only its worker, as when its node dies. The slot cannot be used any more."""


class Team(ABC):
    def __init__(self, first: Member, size: int) -> None:
        self.first, self.size = first, size

    @abstractmethod
    def ask(self, method: str, *arguments: object) -> list[Any]:
        """Calls every member, and returns their answers by rank. Raises `MemberLost`."""

    def poll(self, seconds: float) -> list[tuple[Any, str]]:
        return self.ask("poll", seconds)

    def rendezvous(self, places: list[placement.Place]) -> list[dict[str, str]]:
        """For each of the next workers, the variables by which it finds the others."""
        store = self.first.open_store(places)
        return [store | placement.variables(places, rank) for rank in range(self.size)]


class LocalTeam(Team):
    """All on this machine, without Ray."""

    def __init__(self, cards: Sequence[str | None]) -> None:
        self._members = [Member(rank, placement.Place(card)) for rank, card in enumerate(cards)]
        super().__init__(self._members[0], len(cards))

    def ask(self, method: str, *arguments: object) -> list[Any]:
        return [getattr(member, method)(*arguments) for member in self._members]

    def poll(self, seconds: float) -> list[tuple[Any, str]]:
        return super().poll(seconds / self.size)  # they wait one after another
