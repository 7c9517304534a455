"""Bitmaps sharded by id over a Redis Cluster. Each shard answers alone, and the answers add up.

days = Sharded(RedisCluster("127.0.0.1", 7000, decode_responses=True))
days.mark("active:{}:2024-06-01", user=1234)
days.total("BM.COUNT", "OR", "active:{}:[2024-06-01..2024-06-30]")
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from redis.cluster import RedisCluster


@dataclass
class Sharded:
    """In key names, `{}` stands for the shard's hash tag."""

    cluster: RedisCluster
    shards: int = 16

    def mark(self, key: str, user: int) -> None:
        offset, shard = divmod(user, self.shards)
        self.cluster.setbit(tagged(key, shard), offset, 1)

    def total(self, *command: str) -> Any:
        """The reply of BM.COUNT, BM.SERIES, BM.RETENTION, BM.FUNNEL or BM.HISTOGRAM for all users.

        If any shard fails, this raises its error, and the call can be tried again.
        A shard sees offsets, not user ids, so the formula should not use ids().
        """
        send: Any = self.cluster.execute_command

        def ask(shard: int) -> Any:
            return send(*(tagged(word, shard) for word in command))

        with ThreadPoolExecutor(self.shards) as pool:
            return add_up(list(pool.map(ask, range(self.shards))))


def tagged(word: str, shard: int) -> str:
    return word.replace("{}", f"{{{shard}}}")


def add_up(replies: list[Any]) -> Any:
    """Sums replies of one shape. Labels and nils are the same in every shard."""
    if isinstance(replies[0], list):
        return [add_up(list(parts)) for parts in zip(*replies, strict=True)]
    return sum(replies) if isinstance(replies[0], int) else replies[0]
