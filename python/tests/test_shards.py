"""A real cluster of shards answers exactly as one server that holds all the ids."""

import random
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from redis import ResponseError
from servers import Server, started

from bitmill import Bitmill, ShardingError
from bitmill.keys import tagged
from bitmill.load import load

SHARDS, USERS = 7, 600
DAYS = "[2024-06-01..2024-06-18]"
NAMES = {
    "$seen": f"seen:{{}}:{DAYS}",
    "$paid": f"paid:{{}}:{DAYS}",
    "$promo": f"promo:{{}}:{DAYS}",
    "$lands": "br:{} jp:{} us:{} none:{}",
}
QUESTIONS = """
COUNT "atleast(3, days)" $seen
COUNT "ids(5, 9) | ids(100, 333) & ~any(days)" $seen
COUNT "ids(3, 3)"
COUNT AND promo:{}:[2024-06-02..2024-06-02|strict]
COUNT OR seen:{}:[today-2..today]
CHECK 123 OR $seen
COMPARE $seen br:{}
HISTORY 45 KEYS $seen
HISTORY 18446744073709551615 KEYS br:{} huge:{}
MEMBERS OR huge:{} br:{}
MEMBERS LIMIT 9 AFTER 2 OR $seen
MEMBERS REV AFTER 100 LIMIT 15 STRINGS OR KEYS $seen
MEMBERS REV AFTER 3 OR $seen
MEMBERS REV "ids(3, 40)"
SERIES "any(last(7, day))" $seen
SERIES whole $seen
SERIES "land... & any(days)" br:{} jp:{} $paid
SERIES BY week WHOLE FILTER "~a & ids(10, 400)" br:{} day $seen
RETENTION FIRST WITHIN WHERE br:{} KEYS $seen $paid
RETENTION BY week WHOLE FILTER "a | b" br:{} jp:{} KEYS $seen $paid
FUNNEL STRICT WINDOW 3 KEYS $seen $paid
FUNNEL ORDERED WITHOUT $promo TIMES KEYS $seen $paid
HISTOGRAM KEYS $seen
FIELDSTATS i8 level:{}:1 OR $paid
FIELDSTATS i8 level:{}:1 OR none:{}
FIELDSTATS i8 level:{}:[1..2] OR br:{}
FIELDCOUNTS i8 level:{}:1 "ids(0, 700)"
PERCENTILES i8 level:{}:1 0,12.5,50,99.9,100 OR $paid
PERCENTILES i8 level:{}:1 50 OR none:{}
SPLIT 4 $lands COUNT OR $paid
SPLIT 4 $lands TOP 2 COUNT OR $paid
SPLIT 1 $seen TOP 5 SERIES BY week day $paid
SPLIT 1 level:{}:1 FIELD i8 COUNT OR $paid
SPLIT 1 level:{}:1 TOP 9 FIELD i8 RETENTION BY week KEYS $seen $paid
SPLIT 1 level:{}:1 FIELD i8 TOP 9 FUNNEL ORDERED TIMES KEYS $seen $paid
SPLIT 1 level:{}:1 FIELD i8 TOP 9 HISTOGRAM KEYS $seen
SPLIT 1 level:{}:2 FIELD i8 TOP 9 FIELDSTATS i8 level:{}:1 OR $paid
SPLIT 4 $lands TOP 3 FIELDSTATS i8 level:{}:[1..2] OR br:{}
""".strip().splitlines()


def words(question: str) -> list[str]:
    for name, meaning in NAMES.items():
        question = question.replace(name, meaning)
    return shlex.split(f"BM.{question}")


def fill(mill: Bitmill, now: datetime) -> None:
    chance = random.Random(1)
    sizes = {"br:{}": 200, "jp:{}": 203, "us:{}": 198, "promo:{}:2024-06-02": 2}
    for day in range(1, 19):
        sizes |= {f"seen:{{}}:2024-06-{day:02}": 120, f"paid:{{}}:2024-06-{day:02}": 25}
    sizes[f"seen:{{}}:{now - timedelta(days=1):%F}"] = 30
    for key, size in sizes.items():
        mill.add(key, chance.sample(range(USERS), size))
    mill.add("huge:{}", [2**63 + 5, 2**64 - 1])
    for key in ("level:{}:1", "level:{}:2"):
        for user in range(USERS):
            offset, shard = divmod(user, mill.shards or 1)
            name = (tagged(key, shard) if mill.shards else key).encode()
            mill.redis.setrange(name, offset, bytes([chance.randrange(-20, 20) % 256]))


@pytest.fixture(scope="module")
def pair(cluster: list[Server]) -> Iterator[tuple[Bitmill, Bitmill]]:
    with (
        started() as server,
        Bitmill.from_url(server.url) as single,
        Bitmill.from_url(cluster[0].url, SHARDS) as sharded,
    ):
        now = datetime.now(UTC)
        fill(single, now)
        fill(sharded, now)
        assert all(node.run("DBSIZE") for node in cluster)
        yield single, sharded


@pytest.mark.parametrize("question", QUESTIONS)
def test_shards_give_one_servers_reply(pair: tuple[Bitmill, Bitmill], question: str) -> None:
    single, sharded = pair
    assert sharded.ask(*words(question)) == single.ask(*words(question))


@pytest.mark.parametrize("reverse", [False, True])
def test_pages_of_members_join_up(pair: tuple[Bitmill, Bitmill], reverse: bool) -> None:
    single, sharded = pair
    paged = sharded.iter_members("OR", "br:{}", "huge:{}", reverse=reverse, page_size=23)
    assert list(paged) == single.members("OR", "br:{}", "huge:{}", reverse=reverse).ids


def test_a_stored_result_is_sharded_too(pair: tuple[Bitmill, Bitmill]) -> None:
    single, sharded = pair
    assert sharded.store("both:{}", "AND", "br:{}", "jp:{}") == single.count(
        "AND", "br:{}", "jp:{}"
    )
    assert sharded.members("OR", "both:{}") == single.members("AND", "br:{}", "jp:{}")
    assert sharded.expand("none:{}", "br:{}") == [f"br:{{{shard}}}" for shard in range(SHARDS)]


@pytest.mark.parametrize(
    ("question", "error", "reason"),
    [
        ("SAMPLE 5 1 OR br:{}", ShardingError, "rank in the whole set"),
        ("FIELDSTATS i8 level:{}:1", ShardingError, "need a formula"),
        ("SPLIT 1 br:{} FIELDSTATS i8 level:{}:1", ShardingError, "need a formula"),
        ("PERCENTILES u32 level:{}:1 50 OR br:{}", ShardingError, "up to 16 bits"),
        ("COUNT AND br:{} vip", ShardingError, "'vip' has no {}"),
        ("HISTOGRAM WHERE vip KEYS $seen", ShardingError, "'vip' has no {}"),
        ("SERIES FILTER ~staff staff day $seen", ShardingError, "'staff' has no {}"),
        ("COUNT OR promo:{}:[2024-06-02..2024-06-03|strict]", ResponseError, "06-03' is missing"),
        ("COUNT OR promo:{}:[2024-07-01..2024-07-03|some]", ResponseError, "2024-07-01"),
        ("HISTOGRAM $seen br:{}", ResponseError, "KEYS"),
        ("COUNT 'a &' br:{}", ResponseError, "formula"),
    ],
)
def test_refusals(
    pair: tuple[Bitmill, Bitmill], question: str, error: type[Exception], reason: str
) -> None:
    with pytest.raises(error, match=reason):
        pair[1].ask(*words(question))


def test_too_few_shards_are_noticed(pair: tuple[Bitmill, Bitmill]) -> None:
    with pytest.raises(ShardingError, match="more than 4 shards"):
        Bitmill(pair[1].redis, shards=4).count("OR", "br:{}")


def test_a_cluster_needs_no_shards_for_keys_of_one_slot(pair: tuple[Bitmill, Bitmill]) -> None:
    mill = Bitmill(pair[1].redis)
    mill.add("own:{x}:1", [4, 9])
    assert mill.members("OR", "own:{x}:[1..2]").ids == [4, 9]
    assert mill.series("day", "own:{x}:[1..2]").rows == [("1", 2), ("2", 0)]


def test_loads_are_sharded(pair: tuple[Bitmill, Bitmill], tmp_path: Path) -> None:
    sharded, file = pair[1], tmp_path / "events.csv"
    file.write_text("id,name,day\n" + "".join(f"{n * 3},u{n},2024-06-01\n" for n in range(50)))
    loaded = load(sharded, file, id="id", time="day", key="by-id:{}:%F", ttl=900)
    assert len(loaded.keys) == SHARDS
    assert sharded.members("OR", "by-id:{}:2024-06-01").ids == list(range(0, 150, 3))

    load(sharded, file, id="name", time="day", key="by-name:{}:%F", dictionary="people")
    ids = sharded.members("OR", "by-name:{}:2024-06-01").ids
    assert sharded.names("people", ids) == [f"u{n}" for n in range(50)]
    with pytest.raises(ShardingError, match="more than 4 shards"):
        load(Bitmill(sharded.redis, shards=4), file, id="id", time="day", key="by-id:{}:%F")
