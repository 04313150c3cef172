"""Sends each call to all workers of a group, and combines their replies into one."""

import textwrap
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from tuner.engine.group.rank import GROUP
from tuner.engine.group.team import MemberLost, Team
from tuner.engine.messages import BadCheckpoint, Divergence, Outage, Refusal, SlotBroken, Unfit
from tuner.engine.process import Usage
from tuner.policy.decisions import Failure
from tuner.support.lines import LineBuffer
from tuner.support.redact import redact

_TROUBLE = (Failure, Divergence, BadCheckpoint, Outage, SlotBroken, Unfit, Refusal)


def _is_crash(reply: object) -> bool:
    return isinstance(reply, Failure) and reply.kind == "crash"


def _naming(who: str, reply: Any) -> Any:
    if isinstance(reply, SlotBroken):
        return SlotBroken(_naming(who, reply.failure))
    return replace(reply, reason=f"{who}: {reply.reason}") if isinstance(reply, Failure | Unfit) else reply


class WorkerGroup:
    """Has the methods of a `WorkerProcess`. Trouble in one worker ends all, as the others may be waiting for it."""

    def __init__(self, team: Team, sources: dict[str, bytes]) -> None:
        self.has_ended = False
        self._team, self._places = team, team.ask("place")
        self._replies: dict[int, Any] = {}  # by rank
        self._awaited = 0
        self._outputs = [LineBuffer() for _ in range(team.size)]
        name = {GROUP: uuid4().hex}
        team.ask("start", sources, [variables | name for variables in team.rendezvous(self._places)])

    def call(self, method: str, *arguments: object) -> None:
        self._replies = {}
        self._awaited = sum(self._team.ask("call", method, arguments))

    def reply(self, seconds: float) -> Any:
        """Rank 0's reply once all have replied, or the first problem of any rank. None while waiting."""
        self._poll(seconds)
        if not self._troubled():
            return self._replies[0] if len(self._replies) == self._awaited else None
        self._poll(seconds)  # the error may result from another worker's crash, which this poll finds
        troubled = self._troubled()
        rank = next((rank for rank in troubled if _is_crash(self._replies[rank])), troubled[0])
        self.has_ended = True
        self._team.ask("end")  # raises `MemberLost` if the real cause is a lost node
        return _naming(f"process {rank} on {self._places[rank].hostname}", self._replies[rank])

    def _troubled(self) -> list[int]:
        """The ranks that replied with a problem, in the order of their replies."""
        return [rank for rank, reply in self._replies.items() if isinstance(reply, _TROUBLE)]

    def _poll(self, seconds: float) -> None:
        for rank, (reply, output) in enumerate(self._team.poll(seconds)):
            self._outputs[rank].add(output)
            if reply is not None:
                self._replies[rank] = reply

    def take_output(self) -> str:
        combined = ""
        for rank, output in enumerate(self._outputs):
            text = output.take(whole=self.has_ended or rank in self._replies)
            if rank > 0:  # mask first: a secret of several lines would not be found after indenting
                text = textwrap.indent(redact(text), f"[process {rank}] ")
            combined += text
        return combined

    def usage(self) -> Usage:
        return Usage(*map(sum, zip(*self._team.ask("usage"), strict=True)))

    def show_stack(self) -> None:
        self._team.ask("show_stack")
        self._poll(0)

    def end(self) -> None:
        self._team.first.end()
        with suppress(MemberLost):  # the next call finds that again
            self._team.ask("end")
