"""Gives names their ids from the server's dictionary, and notices a dictionary's misuse."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from redis import RedisCluster, ResponseError

from ..catalogue.contents import dictionaries_among
from ..connection import Client, send
from ..errors import InputError
from ..keys import escape
from ..text import quoted, to_bytes, to_text

# A new name costs the server some microseconds, and more if it is long.
_NAMES_AT_ONCE = 200
_BYTES_AT_ONCE = 1 << 18
_SCAN_COUNT = 1000
# Only a warning depends on finding dictionaries, so a vast database is not searched to its end.
_MOST_SCANS = 100
_MOST_HASHES = 5000


class Numbering:
    """With no `client`, names get made-up numbers, which serve to check a dry run's sums."""

    def __init__(self, client: Client | None, key: str, report: Callable[[float, float], None]):
        self._client, self._key, self._report, self._done = client, escape(key), report, 0
        if client:
            send(client, "BM.DICTCREATE", self._key)

    def __call__(self, names: list[bytes], total: int) -> list[int]:
        numbers: list[int] = []
        size = max(1, min(_NAMES_AT_ONCE, _BYTES_AT_ONCE // max(map(len, names))))
        for batch in (names[at : at + size] for at in range(0, len(names), size)):
            if self._client:
                numbers += send(self._client, "BM.DICTASSIGN", self._key, *batch)
            else:
                numbers += range(self._done, self._done + len(batch))
            self._done += len(batch)
            self._report(total, self._done)
        return numbers


def check_is_not_lost(client: Client, key: str, is_own_key: Callable[[str], bool]) -> None:
    """A new dictionary starts at 0, so it would give away the ids in keys of an earlier load."""
    if client.exists(to_bytes(key)):
        return
    names = client.scan_iter(count=_SCAN_COUNT, _type="string", NEVER_DECODE=True)
    if earlier := next(filter(is_own_key, map(to_text, names)), None):
        raise InputError(
            f"there is no dictionary at {quoted(key)}, though keys such as {quoted(earlier)} "
            "exist, and a new one would give their ids to other names. Restore it or check "
            "its name; if it is meant to be new, create it with BM.DICTCREATE"
        )


def forgotten_dictionary_warnings(client: Client, ids: Sequence[int]) -> Iterator[str]:
    """`ids` are some of those that are being loaded as they are."""
    with suppress(ResponseError):  # The user may not be allowed to look around.
        for key in _dictionaries(client):
            numbers = send(client, "BM.DICTIDS", escape(key), *ids)
            pairs = zip(ids, numbers, strict=True)
            for id, number in [(id, n) for id, n in pairs if n not in (None, id)][:1]:
                yield (
                    f"the dictionary {quoted(key)} has {id} as a name, with the id {number}; if "
                    f"these are the same users, they now count twice, so use --dict"
                )


def _dictionaries(client: Client) -> Iterator[str]:
    servers: list[Any] = [client]
    if isinstance(client, RedisCluster):
        servers = [client.get_redis_connection(node) for node in client.get_primaries()]
    for server in servers:
        cursor, hashes = 0, 0
        for _ in range(_MOST_SCANS):
            cursor, keys = send(server, "SCAN", cursor, "COUNT", _SCAN_COUNT, "TYPE", "hash")
            yield from dictionaries_among(server, list(map(to_text, keys)))
            if not cursor or (hashes := hashes + len(keys)) >= _MOST_HASHES:
                break
