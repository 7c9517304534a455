"""Gives replies one shape, and sends commands that a redis-py client may safely retry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from redis import Redis, RedisCluster
from redis.client import NEVER_DECODE

from .text import Word, to_bytes, to_text

Client = Redis | RedisCluster
Command = Sequence[Word]
# Nested lists, dicts, str, int, float and None, in the shape that the command reference gives.
Reply = Any
T = TypeVar("T")

# A client made with `decode_responses` would fail on a key name that is not UTF-8.
AS_BYTES: dict[str, Any] = {NEVER_DECODE: True}


def connect(url: str) -> Client:
    """`urls.connect`, where programs written for 0.2.0 look for it."""
    from . import urls

    return urls.connect(url)


def send(client: Client, name: str, *arguments: Word, **options: Any) -> Reply:
    execute: Any = client.execute_command
    return decoded(execute(name, *map(to_bytes, arguments), **AS_BYTES, **options))


def send_all(client: Client, commands: Iterable[Command]) -> list[Reply]:
    """Pipelines the commands. An error stands in the list in place of its reply."""
    pipeline: Any = client.pipeline(transaction=False)
    for name, *arguments in commands:
        pipeline.execute_command(name, *map(to_bytes, arguments), **AS_BYTES)
    return [decoded(reply) for reply in pipeline.execute(raise_on_error=False)]


def in_batches(items: Iterable[T], cost: Callable[[T], float], budget: float) -> Iterator[list[T]]:
    """Cuts `items` into pipelines, since a server may run a whole one before it serves others."""
    batch: list[T] = []
    spent = 0.0
    for item in items:
        if batch and spent + cost(item) > budget:
            yield batch
            batch, spent = [], 0.0
        batch.append(item)
        spent += cost(item)
    if batch:
        yield batch


def as_map(reply: Reply) -> dict[str, Reply]:
    """RESP2 sends a map as a flat array."""
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))


def as_reply(number: int) -> int | str:
    """A number as the module sends it: as text once it no longer fits 64 signed bits."""
    return number if -(2**63) <= number < 2**63 else str(number)


def decoded(reply: Any) -> Reply:
    if isinstance(reply, list):
        return [item if type(item) is int else decoded(item) for item in reply]
    if isinstance(reply, dict):
        return {decoded(name): decoded(value) for name, value in reply.items()}
    return to_text(reply) if isinstance(reply, bytes) else reply
