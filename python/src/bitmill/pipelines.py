"""Results that are still to come, and plans that wait in a redis-py pipeline."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, Generic, NoReturn, Self, TypeVar

import redis
import redis.asyncio
from redis.backoff import NoBackoff

from .connection import AS_BYTES, decoded
from .delivery import NETWORK_ERRORS
from .errors import BitmillError, ShardingError, unknown_outcome
from .plans import Plan, ask_one, then
from .syntax import parse
from .text import to_bytes

T = TypeVar("T")

_NOT_YET = object()
_CLUSTER_PIPELINES = (redis.cluster.ClusterPipeline, redis.asyncio.cluster.ClusterPipeline)


class Pending(Generic[T]):
    """What a method gives in a pipeline. It refuses to pass for a result in an `if` or an `==`."""

    def __init__(self) -> None:
        self._outcome: Any = _NOT_YET

    def result(self) -> T:
        """The result, once the pipeline has been executed. If the request failed, this raises."""
        if self._outcome is _NOT_YET:
            raise BitmillError(
                "there is no result: execute() has not run the request, or it failed"
            )
        if isinstance(self._outcome, Exception):
            raise self._outcome
        result: T = self._outcome
        return result

    def settle(self, outcome: Any) -> None:
        self._outcome = outcome

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "a method in a pipeline has no result yet; take it from execute(), or from .result() "
            "after that"
        )

    __bool__ = __eq__ = _refuse
    __hash__ = object.__hash__

    def __await__(self) -> Generator[None, None, Self]:
        """As in redis-py's asyncio pipelines, an `await` of a queued request does nothing."""
        yield from ()
        return self


def is_pipeline(client: Any, shards: int | None) -> bool:
    """Whether the client is a redis-py pipeline, in which requests can wait."""
    is_one = isinstance(client, redis.client.Pipeline | redis.asyncio.client.Pipeline)
    if isinstance(client, _CLUSTER_PIPELINES):
        raise BitmillError(
            "a cluster's own pipeline or transaction sends writes again, and drops their types; "
            "use Bitmill(cluster).pipeline()"
        )
    if is_one and shards:
        raise ShardingError(
            "shards cannot be asked in a transaction or in redis-py's pipeline; use "
            "Bitmill(client, shards).pipeline()"
        )
    return is_one


def queue(pipeline: Any, plan: Plan[Any]) -> Any:
    """Queues a plan of one request, so that the pipeline's own `execute()` gives its result.

    After `WATCH` and until `MULTI`, a pipeline answers at once, and so does this.
    """
    pending = Pending[Any]()
    try:
        request, *others = next(plan).requests
    except StopIteration as end:
        # The result is known already. A trivial request holds its place in `execute()`'s list.
        result = end.value
        return queue(pipeline, then(ask_one(parse("BM.COUNT", ["ids(0, 0)"])), lambda _: result))
    if others:
        raise BitmillError("that is too many for one place in a pipeline; ask for fewer at a time")

    def finish(reply: Any) -> Any:
        try:
            plan.send([decoded(reply)])
        except StopIteration as end:
            pending.settle(end.value)
        return pending.result()

    if not isinstance(pipeline.connection_pool, _LendingOnce):
        is_async = isinstance(pipeline, redis.asyncio.Redis)
        pool = pipeline.connection_pool
        pipeline.connection_pool = (_AsyncLendingOnce if is_async else _LendingOnce)(pool)
        if pipeline.connection:  # It is watching keys.
            pipeline.connection_pool.lend(pipeline.connection)
        # The pipeline shares its callbacks with its client, which must not get ours.
        pipeline.response_callbacks = pipeline.response_callbacks.copy()
    pipeline.connection_pool.has_writes |= not request.may_repeat
    pipeline.response_callbacks.setdefault(request.command, _finished)
    options = AS_BYTES | {"finish": finish}
    reply = pipeline.execute_command(request.command, *map(to_bytes, request.words), **options)
    return pending if reply is pipeline else reply


def _finished(reply: Any, finish: Callable[[Any], Any] | None = None, **_: Any) -> Any:
    return finish(reply) if finish else reply


class _LendingOnce:
    """Wraps a pipeline's pool, so that redis-py never sends the pipeline a second time.

    While a connection is lent, this object is also its `retry`, and makes only one attempt.
    """

    def __init__(self, pool: Any):
        self.has_writes = False
        self._pool = pool
        self._lent: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def get_connection(self) -> Any:
        return self.lend(self._pool.get_connection())

    def release(self, connection: Any) -> Any:
        if connection is self._lent:
            connection.retry, self._lent = self._own_retry, None
        self.has_writes = False
        return self._pool.release(connection)

    def get_retries(self) -> int:
        return 0

    def call_with_retry(self, do: Callable[[], Any], fail: Any, **options: Any) -> Any:
        with self._naming_the_doubt():
            return redis.retry.Retry(NoBackoff(), 0).call_with_retry(do, fail, **options)

    def lend(self, connection: Any) -> Any:
        self._lent, self._own_retry, connection.retry = connection, connection.retry, self
        return connection

    @contextmanager
    def _naming_the_doubt(self) -> Iterator[None]:
        try:
            yield
        except (*NETWORK_ERRORS, redis.WatchError) as error:
            # redis-py makes a lost reply into a WatchError, on which callers start again.
            cause = error.__context__ if isinstance(error, redis.WatchError) else error
            if self.has_writes and isinstance(cause, NETWORK_ERRORS):
                raise unknown_outcome("the pipeline", error) from error
            raise


class _AsyncLendingOnce(_LendingOnce):
    async def get_connection(self) -> Any:
        return self.lend(await self._pool.get_connection())

    async def call_with_retry(self, do: Callable[[], Any], fail: Any, **options: Any) -> Any:
        with self._naming_the_doubt():
            once = redis.asyncio.retry.Retry(NoBackoff(), 0)
            return await once.call_with_retry(do, fail, **options)
