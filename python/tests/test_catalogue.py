"""`bitmill ls`, and the warnings for keys that are missing."""

import json
import random
from datetime import datetime, timedelta
from typing import Any

import pytest
from conftest import Command
from servers import Server, started

from bitmill import Bitmill
from bitmill.analysis import Trend, report
from bitmill.catalogue import ls, scan
from bitmill.catalogue.grouping import group
from bitmill.catalogue.names import matcher
from bitmill.periods import spelled


def set_bits(server: Server, keys: list[str], bit: int = 100) -> None:
    with server.client.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.setbit(key, bit, 1)
        pipeline.execute()


def names(command: Command, line: str = "") -> dict[str, Any]:
    listed = json.loads(command(f"ls {line} --format json").stdout)
    return {row["name"]: row["count"] or row["kind"] for row in listed}


@pytest.mark.parametrize(
    "template, name, unit",
    [
        *((f"buy:%Y{s}%m{s}%d", "buy", "day") for s in ["-", ":", "/", "_", ".", ""]),
        ("%Y-%m-%d:buy", "buy", "day"),
        ("buy%Y%m%d", "buy", "day"),
        ("buy:%Y-%m-%d:ios", "buy:ios", "day"),
        ("of:2020-01:buy:%Y-%m-%d", "of:2020-01:buy", "day"),
        ("[1..2]:%Y-%m-%d", "[1..2]", "day"),
        *((f"buy:%Y-%m-%d{s}%H", "buy", "hour") for s in "T -:_"),
        ("buy:%Y%m%d%H", "buy", "hour"),
        ("buy:%Y-%m-%d-%-H", "buy", "hour"),
        ("buy:%Y-%-m-%-d:%H", "buy", "hour"),
        ("buy:%Y-%m-%dT%HZ", "buy", "hour"),
        ("buy:%Y-%m-%dT%H:%M:00Z", "buy", "minute"),
        ("buy:%Y-%m-%-d", "buy", "day"),
        ("buy\\%Y-%m-%d", "buy", "day"),
        ("buy:%Y-%m-%dT%H:%M", "buy", "minute"),
        ("buy:%Y%m%d%H%M", "buy", "minute"),
        *((f"buy:{week}", "buy", "week") for week in ["%G-W%V", "%GW%V", "%G-w%V", "%G:W%V"]),
        ("buy:%Y-%m", "buy", "month"),
        ("buy:%Y%m", "buy", "month"),
        ("buy:%Y-Q%q", "buy", "quarter"),
        ("trackist_buy_%Y-%-m-%-d", "buy", "day"),
        ("trackist_buy_%Y-%-m-%-d-%-H", "buy", "hour"),
        ("trackist_buy_W%G-%-V", "buy", "week"),
        ("trackist_buy_%Y-%-m", "buy", "month"),
    ],
)
def test_an_events_range_stands_for_exactly_its_keys(
    server: Server, mill: Bitmill, template: str, name: str, unit: str
) -> None:
    chance, days = random.Random(template), {"minute": 2, "hour": 20}.get(unit, 500)
    quarters = (chance.randrange(days * 96) for _ in range(40))
    times = [datetime(2024, 12, 30) + timedelta(minutes=15 * at) for at in sorted(quarters)]
    keys = list(dict.fromkeys(spelled(time, template) for time in times))
    set_bits(server, keys)

    [entry] = ls(mill).entries
    assert (entry.name, entry.unit, entry.holds, entry.bytes) == (name, unit, "set", 13 * len(keys))
    assert entry.keys and mill.expand(entry.keys) == keys
    assert entry.gaps == len(mill.explain("OR", entry.keys)["names"][0]["missing"])
    [line] = report(mill, Trend(name)).lines
    assert line.points[0].users == line.points[-1].users == 1


def test_numbers_that_only_look_like_dates() -> None:
    users = [f"user:{id}" for id in range(202_300, 202_500)]
    products = [f"buy:2024-06-01:{product}" for product in (10, 11, 12)]
    events, undated = group([*users, *products, "a:2024-13-01", "session:a202406f"], False)
    assert [event.name for event in events] == ["buy:10", "buy:11", "buy:12"]
    assert len(undated) == len(users) + 2


def test_two_spellings_share_the_dates_that_read_alike() -> None:
    dates = ["2024-06-01", "2024-06-15", "2024-6-2", "2024-11-3", "2024-11-15"]
    events, _ = group([f"buy:{date}" for date in dates], False)
    assert {event.format: [event.key(at)[4:] for at in event.starts] for event in events} == {
        "%Y-%m-%d": ["2024-06-01", "2024-06-15", "2024-11-15"],
        "%Y-%-m-%-d": ["2024-6-2", "2024-11-3", "2024-11-15"],
    }


def test_a_listing(server: Server, command: Command) -> None:
    set_bits(server, ["buy:2024-06-01", "buy:2024-06-04", "staff"])
    set_bits(server, [f"country:{number}" for number in range(12)])
    server.run("BM.DICTCREATE", "users")
    server.run("SET", "greeting", "hello")
    assert command("ls").stdout.splitlines() == [
        " event  holds  per  first       last        gaps      size  keys",
        " buy    set    day  2024-06-01  2024-06-04     2  26 bytes  buy:[2024-06-01..2024-06-04]",
        "",
        " segment    holds        users      size",
        " country:*  12 segments",
        " staff      set              1  13 bytes",
        "",
        " dictionary",
        " users",
        "",
        "Run `bitmill ls 'country:*'` to list each of those.",
        "",
        "Left out: 1 name of text, counters, filters or unreadable keys.",
    ]
    assert len(names(command, "'country:*'")) == len(names(command, "country")) == 12
    assert len(names(command, "--all")) == 15
    assert names(command, "'buy:*'") == names(command, "'*-06-04'") == {"buy": "event"}
    assert "did you mean 'staff'" in command("ls stuff").stdout


def test_siblings_fold_where_they_branch(server: Server, command: Command) -> None:
    set_bits(server, [f"app:buy:{product}:2024-06-01" for product in range(30)])
    set_bits(server, ["app:view:2024-06-01", *(f"user:{id}:flags" for id in range(10_500))])
    assert names(command) == {"app:buy:*": 30, "app:view": "event", "user:*": 10_500}
    assert names(command, "'user:*'") == {"user:*": 10_500}


def test_what_keys_hold_is_told_without_changing_them(server: Server, mill: Bitmill) -> None:
    for bit in (2, 3):  # These bits spell "0".
        set_bits(server, ["tiny", "tiny:2024-06-01"], bit)
    server.client.mset({"hits:2024-06-01": 7, "count": 0, "json": '{"é": [1, 2, 3]}', "old": b"\1"})
    server.run("BM.BFADD", "seen:2024-06-01", "x")
    server.run("BM.NUMSET", "spent:2024-06-01", 1, 5)
    server.run("BM.NUMSET", "score", 1, 5, 2, 0)
    server.run("BM.ADD", "sparse", "1..70000")
    server.run("SETBIT", "long", 1_000_000, 1)
    server.run("HSET", "hash", "a", "b")
    before = {key: server.client.object("encoding", key) for key in server.client.scan_iter()}

    listing = ls(mill)
    assert [(entry.name, entry.holds, entry.users) for entry in listing.entries] == [
        ("spent", "numbers", None),
        ("tiny", "set", None),
        ("long", "set", 1),
        ("old", "set", 1),
        ("score", "numbers", 2),
        ("sparse", "set", 70_000),
        ("tiny", "set", 2),
    ]
    assert str(listing.catalogue.no_event("hits")) == "'hits' holds text or counters"
    assert str(listing.catalogue.no_event("seen")) == "'seen' holds Bloom filters"
    assert before == {key: server.client.object("encoding", key) for key in before}


def test_shards_in_a_cluster(cluster: list[Server]) -> None:
    with Bitmill.from_url(cluster[0].url, shards=4) as mill:
        mill.add("listed:{}:2024-06-01", range(10))
        mill.add("listed:{}:2024-06-03", [3])
        mill.add("{}:listed:paid", range(7))
        mill.redis.setbit("listed:{0}:tiny", 2, 1)
        mill.redis.setbit("listed:{0}:tiny", 3, 1)
        event, paid, tiny = ls(mill, "listed*").entries
        assert (event.keys, event.gaps) == ("listed:{}:[2024-06-01..2024-06-03]", 1)
        assert (paid.name, paid.keys, paid.users) == ("listed:paid", "{}:listed:paid", 7)
        assert (tiny.name, tiny.users) == ("listed:tiny", 2)


@pytest.mark.parametrize("given", [None, 2, 8])
def test_a_wrong_number_of_shards_is_noticed(server: Server, given: int | None) -> None:
    set_bits(server, [f"buy:{{{shard}}}:2024-06-01" for shard in range(4)])
    catalogue = scan(Bitmill(server.client, given))
    [warning] = catalogue.warnings
    assert warning.endswith("give --shards 4") and warning in str(catalogue.no_event("bye"))


def test_a_pattern_with_many_stars_is_no_slower() -> None:
    assert not matcher("*a" * 50 + "*b")("a" * 5000)
    assert matcher("a*[?]*c")("ab[?]\nc") and not matcher("a?")("ab")


@pytest.mark.parametrize(
    "key, advice",
    [
        ("country:UK", "; did you mean 'country:United Kingdom'?"),
        ("Country:usa", "; did you mean 'country:USA'?"),
        ("bye:2024-06-01", "; did you mean 'buy:2024-06-01'?"),
        ("buy:2024-07-01", "; the nearest keys are 'buy:[2024-06-01..2024-06-01]'"),
        ("buy", "; the event of that name has the keys 'buy:[2024-06-01..2024-06-01]'"),
        ("nothing", ""),
    ],
)
def test_a_missing_key_gets_a_warning(
    server: Server, command: Command, key: str, advice: str
) -> None:
    set_bits(server, ["buy:2024-06-01", "country:United Kingdom", "country:USA", "country:Ukraine"])
    days = "buy:[2024-06-01..2024-06-30]"
    for line in (f"'any(d) & ~c' {days} {key}", f"""'any("{days}") & ~"{key}"'"""):
        result = command(f"count {line}")
        assert (result.exit_code, result.stdout) == (0, "1\n")
        assert (
            result.stderr == f"Warning: key '{key}' does not exist, and counts as empty{advice}\n"
        )


def test_a_server_without_scan_still_answers(command: Command) -> None:
    with started("--rename-command", "SCAN", "") as server:
        result = command(f"--url {server.url} count OR paid")
    assert (result.exit_code, result.stdout) == (0, "0\n")
    assert result.stderr == "Warning: key 'paid' does not exist, and counts as empty\n"


def test_a_key_in_one_shard_is_not_missing(server: Server, command: Command) -> None:
    set_bits(server, ["paid:{1}"])
    assert command("--shards 2 count OR paid:{}").stderr == ""
    assert "did you mean 'paid:{}'" in command("--shards 2 count OR payd:{}").stderr


def test_a_range_with_no_key_names_the_nearest(server: Server, command: Command) -> None:
    set_bits(server, ["buy:2024-06-01"])
    result = command("count OR bye:[2024-06-01..2024-06-30]")
    assert result.exit_code == 1
    assert "the nearest keys are 'buy:[2024-06-01..2024-06-01]'" in result.stderr
