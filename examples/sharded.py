"""Bitmaps sharded by id over a Redis Cluster, with the Python package.

days = Sharded(RedisCluster("127.0.0.1", 7000, decode_responses=True))
days.mark("active:{}:2024-06-01", user=1234)
days.total("BM.COUNT", "OR", "active:{}:[2024-06-01..2024-06-30]")
"""

from dataclasses import dataclass
from typing import Any

from redis.cluster import RedisCluster

from bitmill import Bitmill
from bitmill.keys import tagged


@dataclass
class Sharded:
    """In key names, `{}` stands for the shard's hash tag."""

    cluster: RedisCluster
    shards: int = 16

    def mark(self, key: str, user: int) -> None:
        """Stock SETBIT keeps the key plain. `Bitmill.add` would create it sparse."""
        offset, shard = divmod(user, self.shards)
        self.cluster.setbit(tagged(key, shard), offset, 1)

    def total(self, *command: str) -> Any:
        """The reply that one server with all the users would give.

        If any shard fails, this raises its error, and the call can be tried again.
        """
        return Bitmill(self.cluster, self.shards).ask(*command)
