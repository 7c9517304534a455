"""Number keys and measures: exact in Python, in frames, and over shards."""

import decimal
import random
import shlex
from collections.abc import Iterator
from decimal import Decimal

import polars
import pytest
from redis import ConnectionError, ResponseError
from servers import Server, started

from bitmill import Bitmill, ShardingError
from bitmill.amounts import Amount
from bitmill.results import Bucket, Cohort, NumberStats, Ranking
from bitmill.shards import over_shards
from bitmill.syntax import parse

DAYS = "[2024-06-03..2024-06-04]"
SPENT = f"spent:{{}}:{DAYS}"
D = Decimal


@pytest.fixture(params=[(None, 2), (3, 3)], ids=["whole-resp2", "shards"])
def shop(server: Server, request: pytest.FixtureRequest) -> Iterator[Bitmill]:
    shards, protocol = request.param
    # The caller's context must round nothing.
    with (
        Bitmill.from_url(f"{server.url}?protocol={protocol}", shards) as mill,
        decimal.localcontext(prec=2),
    ):
        amounts: dict[int, Amount] = {1: "10.50", 2: D("1E+3"), 3: 0.1}
        mill.number_set("spent:{}:2024-06-03", amounts, decimals=2)
        mill.number_set("spent:{}:2024-06-04", [(1, 20), (2, D("-999.99"))], decimals=2)
        mill.add("uk:{}", [1, 3])
        yield mill


def test_writing_and_reading(shop: Bitmill) -> None:
    key = "spent:{}:2024-06-03"
    added = shop.number_increment(key, [(3, 0.2), (1, 1), (3, "1")], decimals=2)
    assert list(map(str, added)) == ["0.30", "11.50", "1.30"]
    assert shop.number_get(key, [9, 2]) == [None, D("1000.00")]
    assert shop.number_increment("seen:{}:[today..]", {5: 1}, at=1717200000) == [1]
    assert [type(n) for n in shop.number_get("seen:{}:2024-06-01", [5])] == [int]
    assert shop.number_increment("tiny:{}", {5: D("1E-9")}, decimals=9) == [D("1E-9")]
    with pytest.raises(ResponseError, match=r"0\.001"):
        shop.number_increment(key, {1: "0.001"})

    with pytest.raises(TypeError, match="not None"):
        shop.number_increment(key, {1: None})  # type: ignore[arg-type]

    shop.create_dictionary("users")
    assert shop.number_set("score:{}", {"ann": 3, "bob": 9}, dictionary="users") == 2
    assert shop.number_increment("score:{}", {"ann": 1}, dictionary="users") == [4]
    assert shop.number_get("score:{}", ["bob", "eve"], dictionary="users") == [9, None]
    top = shop.number_top(5, "score", "score:{}", dictionary="users")
    assert top == Ranking([("bob", 9), ("ann", 4)], is_named=True)


def test_reports(shop: Bitmill) -> None:
    stats = shop.number_stats(f'sum("{SPENT}")', percentiles=[50, 99.5], buckets=[D("0.1"), 30])
    buckets = [Bucket(None, D("0.1"), 1), Bucket(D("0.1"), 30, 1), Bucket(30, None, 1)]
    percentiles = [(50.0, D("0.10")), (99.5, D("30.50"))]
    assert stats.mean == pytest.approx(30.61 / 3)
    assert stats == NumberStats(
        3, D("30.61"), D("0.01"), D("30.50"), stats.mean, percentiles, buckets
    )
    nobody = shop.number_stats("a", "none:{}", percentiles=[50])
    assert nobody == NumberStats(0, 0, None, None, None, [(50, None)])

    assert shop.number_series("day", SPENT).rows == [
        ("2024-06-03", 3, D("1010.60")),
        ("2024-06-04", 2, D("-979.99")),
    ]
    assert shop.number_top(1, "sum(d)", SPENT, reverse=True, filter='"uk:{}"').rows == [
        (3, D("0.1"))
    ]
    assert shop.members("sum(spent) >= 0.1", SPENT).ids == [1, 3]
    assert shop.number_store("total:{}", "sum(spent)", SPENT, snapshot=True, ttl=100) == 3
    assert shop.number_get("total:{}", [2]) == [D("0.01")]
    assert shop.store("big:{}", "total > 30", "total:{}", snapshot=True) == 1
    assert shop.store("big:{}", "ids(1, 5)", snapshot=True) == 5

    revenue = shop.retention("spent:{}:[2024-06-03..2024-06-03]", SPENT, sum=True)
    assert revenue.cohorts == [Cohort("2024-06-03", 3, [D("1010.60"), D("-979.99")])]
    assert (
        revenue.overall() == revenue.cohorts[0].shares() == pytest.approx([1010.6 / 3, -979.99 / 3])
    )
    loyal = shop.retention("spent:{}:[2024-06-03..2024-06-03]", SPENT, at_least=D("10.5"))
    assert loyal.cohorts[0].cells == [2, 1]


def test_frames_keep_every_digit(shop: Bitmill) -> None:
    shop.number_set("most:{}", dict.fromkeys(range(20), "9223372036.854775807"), decimals=9)
    stats = shop.number_stats("a", "most:{}", percentiles=[99.9], buckets=[1])
    exact = D("184467440737.095516140")
    assert stats.sum == stats.to_polars()["sum"][0] == stats.to_pandas()["sum"][0] == exact
    assert stats.to_polars().columns[5:] == ["p99.9", "..1", "1.."]
    by_land = shop.split("uk:{}", "none:{}").number_series("day", SPENT).to_polars()
    assert by_land["sum"].dtype == polars.Decimal(38, 2)
    assert by_land["sum"].to_list() == [D("10.60"), 20, 0, 0]
    assert str(shop.number_top(2, "count(d)", SPENT).to_pandas()["number"].dtype) == "Int64"


def test_an_increment_that_only_some_shards_take_says_so(server: Server) -> None:
    with Bitmill.from_url(server.url, shards=2) as mill:
        mill.number_set("k:{}", {1: 2**63 - 1})
        with pytest.raises(ShardingError, match="shards 0 took their part"):
            mill.number_increment("k:{}", {0: 1, 1: 1})
        with pytest.raises(ShardingError, match="shards 0 took their part"):
            mill.number_store("k:{}", "a + a", "k:{}")
        assert mill.number_get("k:{}", [0, 1]) == [2, 2**63 - 1]


def test_an_increment_that_cannot_reach_a_shard_is_no_mere_network_error() -> None:
    plan = over_shards(2, parse("BM.NUMINCRBY", ["k:{}", "0", "1", "1", "1"]))
    assert len(next(plan).requests) == 2
    with pytest.raises(ShardingError, match=r"shards 0 took their part.*refused"):
        plan.send([[1], ConnectionError("refused")])


def test_a_report_in_a_pipeline_sees_no_later_write(shop: Bitmill) -> None:
    key = "spent:{}:2024-06-03"
    shop.create_dictionary("users")
    shop.assign("users", ["ann", "bob", "cy", "dee"])
    with shop.pipeline() as pipeline:
        names = pipeline.member_names("users", "OR", key)
        pipeline.forget("users", ["bob"])
        top = pipeline.number_top(1, "a", key, dictionary="users")
        pipeline.forget("users", ["cy"])
        stats = pipeline.number_stats("a", key, percentiles="p50, 100%")
        pipeline.number_set(key, {1: 7})
        pipeline.execute()
    assert names.result().names == ["bob", "cy", "dee"] and top.result().rows == [("cy", 1000)]
    assert stats.result().percentiles == [(50, D("10.50")), (100, 1000)]


QUESTIONS = """
COUNT "sum(paid) > 100.5" $paid
MEMBERS LIMIT 7 "sum(paid) < 0 & uk" $paid uk:{}
NUMSTATS "sum(paid)" $paid
NUMSTATS PERCENTILES 0,0.1,12.5,50,99.9,100 BUCKETS -5,0,99.999 "sum(paid)" $paid
NUMSTATS PERCENTILES 1,50,99 wide wide:{}
NUMSTATS PERCENTILES 50 BUCKETS 1 few few:{}
NUMSTATS PERCENTILES 50 BUCKETS 1 none none:{}
NUMSTATS FILTER "uk & ids(9, 300)" uk:{} PERCENTILES 10,90 "count(paid)" KEYS $paid
NUMSERIES day $paid
NUMSERIES BY week WHOLE day $paid
NUMSERIES day few:{}:[1..2]
NUMTOP 20 "count(paid)" $paid
NUMTOP 20 REV "count(paid)" $paid
NUMTOP 500 wide wide:{}
NUMTOP 9 DICT people{} "max(paid)" $paid
RETENTION SUM KEYS $paid $paid
RETENTION SUM ATLEAST 20.5 WITHIN BY week KEYS $paid $paid
SPLIT 3 $lands NUMSTATS PERCENTILES 25,50 BUCKETS 10 "sum(paid)" $paid
SPLIT 3 $lands TOP 2 NUMSTATS PERCENTILES 50 wide wide:{}
SPLIT 3 $lands TOP 2 NUMSERIES BY week day $paid
SPLIT 3 $lands NUMTOP 3 DICT people{} "sum(paid)" $paid
SPLIT 1 $paid TOP 4 NUMTOP 2 "sum(paid)" $paid
SPLIT 1 $paid TOP 4 NUMTOP 2 REV "sum(paid)" $paid
SPLIT 1 $paid TOP 4 RETENTION SUM KEYS $paid $paid
SPLIT 1 rank:{} FIELD u8 NUMSTATS PERCENTILES 50,90 "sum(paid)" $paid
SPLIT 1 rank:{} FIELD u8 TOP 3 NUMTOP 2 "sum(paid)" $paid
""".strip().splitlines()


def fill(mill: Bitmill) -> None:
    chance, users = random.Random(2), range(400)
    for day in range(3, 13):
        amounts = {id: D(chance.randrange(-2000, 9000)) / 100 for id in chance.sample(users, 60)}
        mill.number_set(f"cash:{{}}:2024-06-{day:02}", amounts, decimals=2)
    wide = {id: chance.randrange(-(2**63), 2**63) for id in [*users[:50], 2**64 - 1]}
    mill.number_set("wide:{}", wide)
    for key in "few:{}", "few:{}:1":
        mill.number_set(key, {8: "0.125"}, decimals=3)
    mill.add("uk:{}", chance.sample(users, 150))
    mill.add("de:{}", chance.sample(users, 160))
    for user in users:
        offset, shard = divmod(user, mill.shards or 1)
        key = f"rank:{{{shard if mill.shards else ''}}}"
        mill.redis.setrange(key, offset, bytes([chance.randrange(30)]))
    mill.create_dictionary("people{}")
    mill.assign("people{}", [f"user {id}" for id in users])


@pytest.fixture(scope="module")
def pair(cluster: list[Server]) -> Iterator[tuple[Bitmill, Bitmill]]:
    with (
        started() as server,
        Bitmill.from_url(server.url) as single,
        Bitmill.from_url(cluster[0].url, 7) as sharded,
    ):
        fill(single)
        fill(sharded)
        yield single, sharded


@pytest.mark.parametrize("question", QUESTIONS)
def test_shards_give_one_servers_reply(pair: tuple[Bitmill, Bitmill], question: str) -> None:
    question = question.replace("$paid", "cash:{}:[2024-06-03..2024-06-12]")
    words = shlex.split("BM." + question.replace("$lands", "uk:{} none:{} de:{}"))
    single, sharded = pair
    assert sharded.ask(*words) == single.ask(*words)
