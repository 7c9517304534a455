"""What a method asks of the server, apart from how it is sent.

A *plan* is a generator. It yields a round of requests, is sent their replies, and so on until it
returns its result. So one plan serves the blocking client, asyncio and pipelines alike.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from .connection import Reply
from .errors import UnknownOutcomeError
from .syntax import Request

T = TypeVar("T")


class Round(NamedTuple):
    """Requests that are sent together. Among their replies, an error stands in place."""

    requests: Sequence[Request]
    # Whether the plan has more to ask after this round, so that later plans must wait for it.
    prepares: bool = False
    seconds_to_wait: float = 0


Plan = Generator[Round, list[Reply], T]


def ask_all(requests: Sequence[Request]) -> Plan[list[Reply]]:
    return checked((yield Round(requests))) if requests else []


def ask_one(request: Request, prepares: bool = False) -> Plan[Reply]:
    return checked((yield Round([request], prepares)))[0]


def at_once(result: T) -> Plan[T]:
    """The plan for an empty list of members, which the server would refuse."""
    yield from ()
    return result


def then(plan: Plan[Any], read: Callable[[Any], T]) -> Plan[T]:
    return read((yield from plan))


def checked(replies: list[T]) -> list[T]:
    """Raises the first error, unless the outcome of a write is unknown, which matters more."""
    if errors := [reply for reply in replies if isinstance(reply, Exception)]:
        raise next((e for e in errors if isinstance(e, UnknownOutcomeError)), errors[0])
    return replies


def in_order(plans: Iterable[Plan[Any]]) -> Plan[list[Any]]:
    """Each plan's result or error. They share rounds, and take effect in the order given."""
    runs, waiting = [], []
    for plan in plans:
        runs.append(run := Run(plan))
        waiting.append(run)
        while run.round and run.round.prepares:
            waiting = yield from _advance(waiting)
    while waiting:
        waiting = yield from _advance(waiting)
    return [run.outcome for run in runs]


class Run(Generic[T]):
    """A plan under way. `round` is what it waits for, or None once it has an `outcome`."""

    def __init__(self, plan: Plan[T]):
        self.plan = plan
        self.outcome: Any = None
        self.resume(None)

    def resume(self, replies: Any) -> None:
        self.round: Round | None = None
        try:
            self.round = self.plan.send(replies)
        except StopIteration as end:
            self.outcome = end.value
        except Exception as error:
            self.outcome = error

    def result(self) -> T:
        if isinstance(self.outcome, Exception):
            raise self.outcome
        result: T = self.outcome
        return result


def _advance(runs: list[Run[Any]]) -> Plan[list[Run[Any]]]:
    """Takes each run one round further, and gives those that have not ended."""
    rounds = {run: run.round for run in runs if run.round}
    requests = [request for round in rounds.values() for request in round.requests]
    wait = max((round.seconds_to_wait for round in rounds.values()), default=0)
    replies = iter((yield Round(requests, seconds_to_wait=wait)))
    for run, round in rounds.items():
        run.resume([next(replies) for _ in round.requests])
    return [run for run in runs if run.round]
