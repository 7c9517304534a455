"""`Bitmill` on `redis.asyncio`."""

import asyncio
from collections.abc import AsyncIterator, Generator
from typing import Any, Self

from redis import asyncio as library

from ..batch import Batch, settled
from ..calling import Awaiting
from ..methods import Methods
from ..pipelines import is_pipeline, queue
from ..plans import Plan, in_order
from ..reports import Key
from ..urls import Address
from .wire import Client, perform

# Past its 100 connections a pool fails, so a client from a URL has further requests wait.
_MOST_AT_ONCE = 64


class Bitmill(Methods[Awaiting]):
    """Wraps a `redis.asyncio.Redis` or `RedisCluster`. See `bitmill.Bitmill`."""

    def __init__(self, redis: Client, shards: int | None = None):
        super().__init__(shards)
        self.redis, self._queues = redis, is_pipeline(redis, shards)
        self._unresolved: Address | None = None
        self._resolving = asyncio.Lock()
        self._turns: asyncio.Semaphore | None = None

    @classmethod
    def from_url(cls, url: str, shards: int | None = None) -> Self:
        """Connects on first use, `await` or `async with`. Only then is `redis` the final client."""
        address = Address.parse(url)
        mill = cls(address.client(library), shards)
        mill._unresolved, mill._turns = address, asyncio.Semaphore(_MOST_AT_ONCE)
        return mill

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        async with self._resolving:
            if self._unresolved:
                async with self._unresolved.in_database_0().client(library) as server:
                    address = await perform(server, self._unresolved.resolved())
                if address != self._unresolved:
                    await self.aclose()
                    self.redis = address.client(library)
                self._unresolved = None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self.redis.aclose()
        pool = getattr(self.redis, "connection_pool", None)
        if self._turns and isinstance(pool, library.SentinelConnectionPool):
            await pool.sentinel_manager.aclose()  # `from_url` made it, so nobody else can.

    def _perform(self, plan: Plan[Any]) -> Any:
        return queue(self.redis, plan) if self._queues else self._perform_in_turn(plan)

    async def _perform_in_turn(self, plan: Plan[Any]) -> Any:
        if self._unresolved:
            await self
        if not self._turns:
            return await perform(self.redis, plan)
        async with self._turns:
            return await perform(self.redis, plan)

    def pipeline(self, transaction: bool = False) -> "Pipeline":
        """Has the same methods, of which only `execute()` is awaited."""
        return Pipeline(self, transaction)

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        """Executes the redis-py pipeline that this wraps."""
        pipeline: Any = self.redis
        return list(await pipeline.execute(raise_on_error))

    async def iter_members(
        self, formula: str, *keys: Key, reverse: bool = False, page_size: int | None = None
    ) -> AsyncIterator[int]:
        """Every id, a page at a time. Each page is read at an instant of its own."""
        for page in self._pages(formula, *keys, LIMIT=page_size, REV=reverse):
            for member in await self._perform(page):
                yield member

    async def iter_member_names(
        self,
        dictionary: Key,
        formula: str,
        *keys: Key,
        reverse: bool = False,
        page_size: int | None = None,
    ) -> AsyncIterator[str | None]:
        """The same by name. A forgotten name is None."""
        for page in self._pages(formula, *keys, DICT=dictionary, LIMIT=page_size, REV=reverse):
            for name in await self._perform(page):
                yield name


class Pipeline(Batch):
    def __init__(self, mill: Bitmill, transaction: bool):
        super().__init__(mill.shards, transaction)
        self._mill = mill

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.reset()

    async def execute(self, raise_on_error: bool = True) -> list[Any]:
        """The results, in order. Without `raise_on_error`, an error stands in place of one."""
        (plans, pendings), mill = self._take(), await self._mill
        if self._is_transaction:
            results = await self._as_transaction(mill.redis, plans).execute(raise_on_error=False)
        else:
            results = await mill._perform(in_order(plans))
        return settled(pendings, results, raise_on_error)
