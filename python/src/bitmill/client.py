"""`Bitmill`: the blocking client, on one server, a cluster, or shards."""

from collections.abc import Iterator
from typing import Any, Self

from .batch import Batch, settled
from .calling import Blocking
from .connection import Client
from .methods import Methods
from .pipelines import is_pipeline, queue
from .plans import Plan, in_order
from .reports import Key, Segments, Stats
from .urls import connect
from .wire import perform

__all__ = ["Bitmill", "Pipeline", "Segments", "Stats"]


class Bitmill(Methods[Blocking]):
    """Wraps a `redis.Redis` or `redis.RedisCluster`, with any protocol and decoding.

    With `shards`, `{}` in each key stands for the hash tag, and id `u` is bit `u // shards` of
    shard `u % shards`. An answer is then exactly one server's, or else a `ShardingError`.

    Around a redis-py pipeline, each method gives a `Pending`, and `execute()` gives the results.
    """

    def __init__(self, redis: Client, shards: int | None = None):
        super().__init__(shards)
        self.redis, self._queues = redis, is_pipeline(redis, shards)

    @classmethod
    def from_url(cls, url: str, shards: int | None = None) -> Self:
        """Connects to a server, to its whole cluster, or to the primary that a Sentinel names."""
        return cls(connect(url), shards)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.redis.close()

    def _perform(self, plan: Plan[Any]) -> Any:
        return queue(self.redis, plan) if self._queues else perform(self.redis, plan)

    def pipeline(self, transaction: bool = False) -> "Pipeline":
        """Has the same methods, and sends them together. A `transaction` holds the server."""
        return Pipeline(self, transaction)

    def execute(self, raise_on_error: bool = True) -> list[Any]:
        """Executes the redis-py pipeline that this wraps."""
        pipeline: Any = self.redis
        return list(pipeline.execute(raise_on_error))

    def iter_members(
        self, formula: str, *keys: Key, reverse: bool = False, page_size: int | None = None
    ) -> Iterator[int]:
        """Every id, a page at a time. Each page is read at an instant of its own."""
        for page in self._pages(formula, *keys, LIMIT=page_size, REV=reverse):
            yield from self._perform(page)

    def iter_member_names(
        self,
        dictionary: Key,
        formula: str,
        *keys: Key,
        reverse: bool = False,
        page_size: int | None = None,
    ) -> Iterator[str | None]:
        """The same by name. A forgotten name is None."""
        for page in self._pages(formula, *keys, DICT=dictionary, LIMIT=page_size, REV=reverse):
            yield from self._perform(page)


class Pipeline(Batch):
    def __init__(self, mill: Bitmill, transaction: bool):
        super().__init__(mill.shards, transaction)
        self._redis = mill.redis

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reset()

    def execute(self, raise_on_error: bool = True) -> list[Any]:
        """The results, in order. Without `raise_on_error`, an error stands in place of one."""
        plans, pendings = self._take()
        if self._is_transaction:
            results = self._as_transaction(self._redis, plans).execute(raise_on_error=False)
        else:
            results = perform(self._redis, in_order(plans))
        return settled(pendings, results, raise_on_error)
