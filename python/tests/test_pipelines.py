"""Pipelines and asyncio give what the blocking client gives."""

import asyncio
from typing import Any, assert_type

import pytest
import redis
from servers import Server

from bitmill import Bitmill, BitmillError, ShardingError
from bitmill.asyncio import Bitmill as AsyncBitmill
from bitmill.pipelines import Pending
from bitmill.results import Members, Names, Series, Split

EXPECTED = [
    True,
    3,
    [True, True],
    False,
    Members([0, 1, 2, 3]),
    [True, False],
    [],
    Names(["ann", None, None, None]),
    Split([("b:{}", 1)]),
    Series([("1", 4), ("2", 0)]),
    3,
]


def calls(mill: Any, d: str = "{}") -> list[Any]:
    """Each depends on those before it. `d` makes a key's name fit for shards or for one slot."""
    a, b = f"a:{d}:1", f"b:{d}"
    return [
        lambda: mill.create_dictionary(f"users:{d}"),
        lambda: mill.add(a, [1, 2, 3]),
        lambda: mill.mark("ann", a, b, dictionary=f"users:{d}"),
        lambda: mill.check(1, "OR", b),
        lambda: mill.members("OR", a),
        lambda: mill.check_many(["ann", "bob"], "AND", a, b, dictionary=f"users:{d}"),
        lambda: mill.check_many([], "OR", a),
        lambda: mill.member_names(f"users:{d}", "OR", a),
        lambda: mill.split(b).count("OR", a),
        lambda: mill.series("day", f"a:{d}:[1..2]"),
        lambda: mill.store(b, "DIFF", a, b),
    ]


@pytest.mark.parametrize("shards", [None, 3])
def test_every_way_of_calling_agrees(server: Server, shards: int | None) -> None:
    async def awaited(mill: AsyncBitmill) -> list[Any]:
        return [await call() for call in calls(mill)]

    async def pipelined(mill: AsyncBitmill) -> list[Any]:
        async with mill.pipeline() as pipeline:
            for call in calls(pipeline):
                call()
            return await pipeline.execute()

    async def on_a_new_client(work: Any) -> Any:
        async with AsyncBitmill.from_url(server.url, shards) as mill:
            return await work(mill)

    with Bitmill.from_url(server.url, shards) as mill:
        assert [call() for call in calls(mill)] == EXPECTED
        server.run("FLUSHALL")
        with mill.pipeline() as pipeline:
            pendings = [call() for call in calls(pipeline)]
            assert server.run("DBSIZE") == 0
            assert pipeline.execute() == [pending.result() for pending in pendings] == EXPECTED
            assert pipeline.execute() == []
    for work in awaited, pipelined:
        server.run("FLUSHALL")
        assert asyncio.run(on_a_new_client(work)) == EXPECTED


@pytest.mark.parametrize("transaction", [False, True])
def test_around_redis_pys_own_pipeline(server: Server, transaction: bool) -> None:
    async def awaited() -> Any:
        async with redis.asyncio.Redis(host="127.0.0.1", port=server.port) as client:
            pipeline: Any = client.pipeline(transaction).flushall()
            for call in calls(AsyncBitmill(pipeline)):
                await call()
            return await pipeline.execute()

    pipeline: Any = server.client.pipeline(transaction).flushall()
    for call in calls(Bitmill(pipeline)):
        call()
    assert pipeline.execute() == asyncio.run(awaited()) == [True, *EXPECTED]


def test_a_queued_check_never_passes_for_an_answer(server: Server, mill: Bitmill) -> None:
    pipelines: list[Any] = [Bitmill(server.client.pipeline()), mill.pipeline(), mill.pipeline(True)]
    for pipeline in pipelines:
        pending = pipeline.check(1, "OR", "nokey")
        with pytest.raises(TypeError, match="no result yet"):
            bool(pending)
        with pytest.raises(TypeError, match="no result yet"):
            assert pending != 1
        with pytest.raises(BitmillError, match="no result"):
            pending.result()
        [answer] = pipeline.execute()
        assert answer is False and pending.result() is False


def test_after_watch_a_pipeline_answers_at_once(server: Server) -> None:
    server.run("BM.ADD", "k", 1)
    with server.client.pipeline() as pipeline:
        mill = Bitmill(pipeline)
        pipeline.watch("k")
        assert mill.check(1, "OR", "k") is True
        pipeline.multi()
        mill.add("k", [2])
        server.run("BM.ADD", "k", 3)
        with pytest.raises(redis.WatchError):
            pipeline.execute()


@pytest.mark.parametrize("transaction", [False, True])
def test_an_error_spoils_no_other_result(mill: Bitmill, transaction: bool) -> None:
    pipeline = mill.pipeline(transaction)
    bad, good = pipeline.count("a &", "k"), pipeline.add("k", [1])
    with pytest.raises(redis.ResponseError, match="bad formula"):
        pipeline.execute()
    with pytest.raises(redis.ResponseError, match="bad formula"):
        bad.result()
    assert good.result() == 1
    pipeline.count("a &", "k"), pipeline.count("OR", "k")
    error, count = pipeline.execute(raise_on_error=False)
    assert isinstance(error, redis.ResponseError) and count == 1


def test_a_pipeline_takes_one_round_trip(server: Server) -> None:
    for shards in None, 4:
        with Bitmill.from_url(server.url, shards) as mill, mill.pipeline() as pipeline:
            mill.count("OR", "k:{}")
            for member in range(50):
                pipeline.mark(member, "k:{}")
            before = server.info("stats")["total_reads_processed"]
            assert pipeline.execute() == [[True]] * 50
            assert server.info("stats")["total_reads_processed"] - before < 10


def test_pipelines_that_cannot_be_wrapped(server: Server, cluster: list[Server]) -> None:
    with pytest.raises(ShardingError, match=r"\.pipeline\(\)"):
        Bitmill(server.client.pipeline(), shards=2)
    with Bitmill.from_url(cluster[0].url) as mill, pytest.raises(BitmillError, match="cluster's"):
        Bitmill(mill.redis.pipeline())


def test_asyncio_on_a_cluster_of_shards(cluster: list[Server]) -> None:
    async def work() -> None:
        async with AsyncBitmill.from_url(cluster[0].url, shards=5) as mill:
            marks = await asyncio.gather(*(mill.mark(id, "awaited:{}") for id in range(300)))
            assert marks == [[True]] * 300
            ids = [id async for id in mill.iter_members("OR", "awaited:{}", page_size=7)]
            assert ids == list(range(300))

    asyncio.run(work())


def test_a_cancelled_request_leaves_no_reply_for_the_next(server: Server) -> None:
    async def work() -> None:
        async with AsyncBitmill.from_url(server.url) as mill:
            await mill.add("k", [1, 2, 3])
            server.run("CLIENT", "PAUSE", 60_000, "WRITE")
            try:
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(mill.add("other", [1]), 0.05)
            finally:
                server.run("CLIENT", "UNPAUSE")
            assert await mill.count("OR", "k") == 3

    asyncio.run(work())


def test_a_client_of_one_connection_keeps_its_database(server: Server) -> None:
    with redis.Redis("127.0.0.1", server.port, single_connection_client=True) as client:
        client.select(2)
        Bitmill(client).add("k", [1])
        assert client.exists("k") and not server.client.exists("k")


async def types_that_mypy_checks(mill: Bitmill, awaited: AsyncBitmill) -> None:
    assert_type(mill.check(1, "OR", "k"), bool)
    assert_type(await awaited.members("OR", "k"), Members)
    assert_type(mill.pipeline().count("OR", "k"), Pending[int])
    assert_type(mill.split("a").series("day", "k"), Split[Series])
    assert_type(await awaited.split("a").count("OR", "k"), Split[int])
    assert_type(awaited.pipeline().split("a").count("OR", "k"), Pending[Split[int]])
