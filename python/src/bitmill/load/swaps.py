"""Temporary keys, each of which takes the place of a real one once it is whole."""

import secrets
from binascii import crc_hqx
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

from redis import RedisCluster, RedisClusterException, RedisError
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from ..connection import Client, send_all
from ..errors import ServerError
from ..keys import TEMPORARY_PREFIX
from ..text import quoted, to_bytes

# A temporary key is created with the long TTL, so that a load that is killed leaves none for good.
# Later batches name the short one, which applies only if the key was lost and they create it anew.
# So a key with a short TTL is incomplete.
FIRST_TTL, LATER_TTL = 3660, 60


class Swaps:
    def __init__(self, client: Client, ttl: int | None):
        self._client, self._ttl = client, ttl
        self._token, self._serials = secrets.token_hex(8), count()
        self._temporary: dict[str, str] = {}

    def begin(self, key: str) -> str:
        """The name of a new temporary key, in the same slot of a cluster as `key`."""
        tag = _tags_by_slot()[key_slot(to_bytes(key))]
        self._temporary[key] = f"{TEMPORARY_PREFIX}{{{tag}}}:{self._token}:{next(self._serials)}"
        return self._temporary[key]

    def finish(self, keys: Sequence[str]) -> None:
        """A key that had a TTL keeps it."""
        asked = [c for key in keys for c in (("TTL", self._temporary[key]), ("PEXPIRETIME", key))]
        replies = send_all(self._client, asked)
        if error := next((reply for reply in replies if isinstance(reply, Exception)), None):
            raise error
        is_cluster = isinstance(self._client, RedisCluster)
        by_slot = defaultdict[int, list[tuple[str, int]]](list)
        for key, ttl, end in zip(keys, replies[::2], replies[1::2], strict=True):
            if ttl <= LATER_TTL:
                raise ServerError(f"the temporary key for {quoted(key)} was evicted or deleted")
            by_slot[key_slot(to_bytes(key)) if is_cluster else 0].append((key, end))
        for group in by_slot.values():
            transaction: Any = self._client.pipeline(transaction=True)
            for key, end in group:
                temporary = self._temporary[key]
                if end > 0:
                    transaction.pexpireat(temporary, end)
                elif self._ttl:
                    transaction.expire(temporary, self._ttl)
                else:
                    transaction.persist(temporary)
                transaction.execute_command("RENAME", temporary, to_bytes(key))
            transaction.execute()
            for key, _ in group:
                del self._temporary[key]

    def abandon(self) -> None:
        """Frees their memory now, if the server can still be reached."""
        with suppress(RedisError, RedisClusterException):
            send_all(self._client, [("DEL", name) for name in self._temporary.values()])


@cache
def _tags_by_slot() -> dict[int, int]:
    """These tags reach every slot. `key_slot` gives the same, several times more slowly."""
    return {crc_hqx(b"%d" % tag, 0) % REDIS_CLUSTER_HASH_SLOTS: tag for tag in range(110_000)}
