"""Recording and targeting, by id and by name, on one server and on shards."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

import pandas
import pytest
from redis import ResponseError
from servers import Server

from bitmill import Bitmill
from bitmill.results import Names


@pytest.fixture(params=[None, 3], ids=["whole", "shards"])
def mill(server: Server, request: pytest.FixtureRequest) -> Iterator[Bitmill]:
    with Bitmill.from_url(server.url, request.param) as mill:
        yield mill


def test_marking_and_checking(mill: Bitmill) -> None:
    late = datetime(2024, 6, 1, 23, 30, tzinfo=timezone(timedelta(hours=-2)))
    assert mill.mark(7, "buy:{}:[today..]", "vip:{}", at=late, ttl=100) == [True, True]
    assert mill.mark(7, "buy:{}:[today..]", "vip:{}", at=1717200000.5) == [True, False]
    assert mill.mark(2**64 - 1, "vip:{}") == [True]
    days = ["buy:{}:2024-06-01", "buy:{}:2024-06-02"]
    assert mill.which(7, "none:{}", "buy:{}:[2024-05-30..2024-06-03]") == days
    assert mill.check_many([8, 7, 2**64 - 1, 7], "OR", "vip:{}") == [False, True, True, True]
    assert mill.check_many(range(6), "ids(2, 4)") == [False, False, True, True, True, False]
    assert mill.count("OR", "buy:{}:[2024-06-02..]") == 1
    assert [mill.redis.ttl(name) for name in mill.expand(days[1])] in ([100], [99])


def test_names(mill: Bitmill) -> None:
    assert (mill.create_dictionary("users"), mill.create_dictionary("users")) == (True, False)
    names = ["ann", "KEYS", "", "\udcff", "7", "eve"]
    for name in names:
        assert mill.mark(name, "seen:{}", dictionary="users") == [True]
    assert mill.assign("users", ["eve", "zoe"]) == [5, 6]
    assert mill.ids("users", [b"\xff", "nobody"]) == [3, None]
    asked = ["nobody", "eve", "zoe", "KEYS"]
    assert mill.check_many(asked, "OR", "seen:{}", dictionary="users") == [False, True, False, True]
    assert mill.check("ann", "OR", "seen:{}", dictionary="users") is True
    assert mill.check("nobody", "OR", "seen:{}", dictionary="users") is False
    assert mill.which("eve", "seen:{}", dictionary="users") == ["seen:{}"]
    assert mill.which("nobody", "seen:{}", dictionary="users") == []
    assert mill.ids("users", ["nobody"]) == [None]

    assert mill.member_names("users", "OR", "seen:{}", after=0, limit=2) == Names(["KEYS", ""], 2)
    assert mill.forget("users", ["7", "nobody"]) == 1
    paged = mill.iter_member_names("users", '"seen:{}"', reverse=True, page_size=1)
    assert list(paged) == ["eve", None, "\udcff", "", "KEYS", "ann"]
    with pytest.raises(ResponseError, match="no dictionary"):
        mill.mark("ann", "seen:{}", dictionary="lost")


def test_slips_are_refused_before_anything_is_sent(mill: Bitmill) -> None:
    mill.create_dictionary("users")
    with pytest.raises(TypeError, match="not None"):
        mill.mark(None, "k:{}", dictionary="users")  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="not <NA>"):
        mill.assign("users", pandas.Series(["ann", None], dtype="string"))
    with pytest.raises(TypeError, match="letter by letter"):
        mill.assign("users", "ann")
    with pytest.raises(ValueError, match="no zone"):
        mill.mark(1, "k:{}:[today..]", at=datetime.now(UTC).replace(tzinfo=None))
    assert mill.names("users", [0]) == [None] and mill.redis.dbsize() == 1


@pytest.mark.parametrize("keys", [["a:{}", "b:{}"], ("a:{}",), None])
def test_a_list_is_not_taken_for_one_key(mill: Bitmill, keys: Any) -> None:
    calls: list[Callable[[], object]] = [
        lambda: mill.count("OR", keys),
        lambda: mill.which(1, keys),
        lambda: mill.mark(1, keys),
        lambda: mill.add(keys, [1]),
        lambda: mill.number_increment(keys, {1: 1}),
    ]
    for call in calls:
        with pytest.raises(TypeError, match="one by one"):
            call()
    assert mill.redis.dbsize() == 0


def test_removing_from_a_strict_range_judges_all_shards(mill: Bitmill) -> None:
    mill.add("k:{}:1", [1])
    mill.add("k:{}:2", [2])
    with pytest.raises(ResponseError, match="strict"):
        mill.remove("k:{}:[1..3|strict]", [1])
    assert mill.remove("k:{}:[1..2|strict]", [1]) == 1


def test_paging_shards_fetches_each_id_once(server: Server) -> None:
    def cost(shards: int | None, ids: list[int]) -> tuple[int, int]:
        server.run("FLUSHALL")
        with Bitmill.from_url(server.url, shards) as mill:
            mill.add("k:{}", ids)
            server.run("CONFIG", "RESETSTAT")
            assert list(mill.iter_members("OR", "k:{}")) == ids
        calls = server.info("commandstats")["cmdstat_bm.members"]["calls"]
        return calls, server.info("stats")["total_net_output_bytes"]

    even, lopsided = list(range(0, 120_000, 3)), [*range(0, 320_000, 16), *range(10**6, 1_020_000)]
    for ids in even, lopsided:
        (calls, sent), (sharded_calls, sharded_sent) = cost(None, ids), cost(16, ids)
        assert sharded_calls <= calls + 16 and sharded_sent < 1.2 * sent
