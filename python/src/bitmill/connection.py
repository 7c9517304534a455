"""Sends commands through any redis-py client, and gives replies one shape."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from redis import Redis, RedisCluster
from redis.client import NEVER_DECODE

from .syntax import Request, with_keys_word
from .text import Word, to_bytes, to_text

Client = Redis | RedisCluster
Command = Sequence[Word]
# Nested lists, dicts, str, int, float and None, in the shape that the command reference gives.
Reply = Any
T = TypeVar("T")

# A client made with `decode_responses` would fail on a key name that is not UTF-8.
_AS_BYTES: dict[str, Any] = {NEVER_DECODE: True}
# A long report is no reason to give up, and RESP3 tells a map from an array.
_SETTINGS: dict[str, Any] = {"socket_connect_timeout": 10, "socket_timeout": None, "protocol": 3}


def connect(url: str) -> Client:
    """A client for the server at `url`, or for its whole cluster if it is in one."""
    server = Redis.from_url(url, **_SETTINGS)
    if as_map(send(server, "HELLO"))["mode"] != "cluster":
        return server
    server.close()
    return RedisCluster.from_url(url, **_SETTINGS)


def send(client: Client, name: str, *arguments: Word, **options: Any) -> Reply:
    execute: Any = client.execute_command
    return _decoded(execute(name, *map(to_bytes, arguments), **_AS_BYTES, **options))


def send_request(client: Client, request: Request) -> Reply:
    if not isinstance(client, RedisCluster):
        return send(client, request.command, *request.words)
    node = {}
    if not request.is_routable:
        # It has no keys, or is malformed. A server may still take its last word for one.
        node["target_nodes"] = client.get_node_from_key(to_bytes("".join(request.words[-1:])))
    return send(client, request.command, *with_keys_word(request), **node)


def send_all(client: Client, commands: Iterable[Command]) -> list[Reply]:
    """Pipelines the commands. An error stands in the list in place of its reply."""
    pipeline: Any = client.pipeline(transaction=False)
    for name, *arguments in commands:
        pipeline.execute_command(name, *map(to_bytes, arguments), **_AS_BYTES)
    return [_decoded(reply) for reply in pipeline.execute(raise_on_error=False)]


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


def _decoded(reply: Any) -> Reply:
    if isinstance(reply, list):
        return [_decoded(item) for item in reply]
    if isinstance(reply, dict):
        return {_decoded(name): _decoded(value) for name, value in reply.items()}
    return to_text(reply) if isinstance(reply, bytes) else reply
