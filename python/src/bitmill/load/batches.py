"""Checks the keys that a load will write, and sends their ids in batches of bounded cost."""

from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy
from pyroaring import BitMap, BitMap64
from redis import ResponseError

from ..connection import Client, Command, Reply, as_map, in_batches, send_all
from ..errors import InputError, ServerError
from ..keys import escape
from ..text import quoted, to_text
from .spool import Ids, Spool

# The server's time on a batch follows its ids, and the containers of 65,536 ids that they touch.
_MOST_IDS = 32_768
_MOST_CONTAINERS = 1024
# A plain key grows by 8 KiB for each container, however few ids fall in it.
_MOST_PLAIN_CONTAINERS = 128
_CONTAINER_BITS = 16
_COMMANDS_AT_ONCE = 128
_PLAIN_ID_LIMIT = 2**32
# Plain keys of these lengths are created whole. Longer ones are not worth the traffic.
_PRESIZED_BYTES = range(2 << 20, 128 << 20)


@dataclass(frozen=True)
class _Batch:
    commands: list[Command]
    # Its cost, as a share of what the server is given at once.
    weight: float
    # The rows of input that it accounts for.
    rows: float


def encodings(client: Client, keys: Iterable[str]) -> dict[str, str]:
    """The encoding of each key that exists. One that cannot take ids is an error."""
    found = {}
    for names in in_batches(keys, lambda _: 1, _COMMANDS_AT_ONCE):
        replies = send_all(client, [("BM.EXPLAIN", "OR", escape(name)) for name in names])
        for name, reply in zip(names, replies, strict=True):
            if isinstance(reply, ResponseError):
                raise ServerError(f"cannot load into {quoted(name)}: {reply}") from reply
            for key in as_map(as_map(reply)["names"][0])["keys"]:
                found[name] = as_map(key)["encoding"]
    return found


def default_encoding(client: Client) -> str:
    """A hosted server may not tell. It then refuses an id that is too large when that is sent."""
    try:
        settings: Any = client.config_get("bitmill.new-key-encoding")
    except ResponseError:
        return "sparse"
    return to_text(next(iter(settings.values()), "sparse"))


def check_fit(highest: Mapping[str, int], plain_keys: Iterable[str]) -> None:
    for key in plain_keys:
        if highest[key] >= _PLAIN_ID_LIMIT:
            raise InputError(
                f"{quoted(key)} would need bit {highest[key]}, but a plain key ends at 2^32-1; "
                "load into sparse keys, or add --dict KEY"
            )


def send_spool(
    client: Client,
    spool: Spool,
    plain_keys: set[str],
    existing: Container[str],
    ttl: int | None,
    report: Callable[[float], None],
) -> None:
    """`report` is told how many rows have been sent. Sending anything twice does no harm."""

    def batches() -> Iterator[_Batch]:
        for key in sorted(spool.highest):
            length = spool.highest[key] // 8 + 1
            if key in plain_keys and key not in existing and length in _PRESIZED_BYTES:
                yield _zeros(key, length, ttl)
            yield from _batches(spool, key, key in plain_keys, ttl)

    sent = 0.0

    def send(group: list[_Batch]) -> None:
        nonlocal sent
        commands = [command for batch in group for command in batch.commands]
        _raise_first_error(commands, send_all(client, commands))
        sent += sum(batch.rows for batch in group)
        report(sent)

    # The next group is made while the server works on this one.
    with ThreadPoolExecutor(1) as sender:
        on_its_way = sender.submit(report, sent)
        for group in in_batches(batches(), lambda batch: batch.weight, 1):
            on_its_way.result()
            on_its_way = sender.submit(send, group)
        on_its_way.result()


def _zeros(key: str, length: int, ttl: int | None) -> _Batch:
    """A growing string is copied now and then, in one go. An argument is read a piece at a time."""
    expiry: Command = [] if ttl is None else ["EX", ttl]
    return _Batch([["SET", key, bytes(length), "NX", *expiry]], weight=1, rows=0)


def _batches(spool: Spool, key: str, is_plain: bool, ttl: int | None) -> Iterator[_Batch]:
    merge: Command = ["BM.IMPORT", escape(key), *(["PLAIN"] if is_plain else []), "MERGE"]
    expire: list[Command] = [] if ttl is None else [["EXPIRE", key, ttl, "NX"]]
    for ids, rows in spool.rounds(key):
        start = 0
        while start < len(ids):
            batch, weight = _leading_batch(ids[start : start + _MOST_IDS], is_plain)
            commands: list[Command] = [[*merge, *_as_roaring(batch)], *expire]
            yield _Batch(commands, weight, rows * len(batch) / len(ids))
            start += len(batch)


def _leading_batch(ids: Ids, is_plain: bool) -> tuple[Ids, float]:
    """As many of the ids as make one batch, and its weight."""
    containers = ids >> _CONTAINER_BITS
    # For each id, how many containers the batch has passed before that id's own.
    if is_plain:
        most, passed = _MOST_PLAIN_CONTAINERS, containers - containers[0]
    else:
        most, passed = (
            _MOST_CONTAINERS,
            (numpy.diff(containers, prepend=containers[:1]) > 0).cumsum(),
        )
    count = int(passed.searchsorted(most))
    weight = max(count / _MOST_IDS, (int(passed[count - 1]) + 1) / most, 1 / _COMMANDS_AT_ONCE)
    return ids[:count], weight


def _as_roaring(ids: Ids) -> tuple[str, bytes]:
    # Only an `array` reaches the library without a Python object for each id.
    if ids[-1] < 2**32:
        return "ROARING32", BitMap(array("I", ids.astype("u4").tobytes())).serialize()
    return "ROARING64", BitMap64(array("Q", ids.tobytes())).serialize()


def _raise_first_error(commands: list[Command], replies: list[Reply]) -> None:
    for command, reply in zip(commands, replies, strict=True):
        if isinstance(reply, Exception):
            raise ServerError(
                f"the load stopped at {quoted(command[1])}: {reply}. What it wrote is sound, so "
                "run it again once that is mended"
            ) from reply
