"""Counts and sums, and keys that are replaced."""

import random
from collections import Counter
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

import pytest
from conftest import Command
from loading import IN_EMPTY_FOLDER, loaded, numbers, parquet, refusal
from redis import Redis
from servers import Server
from test_retries import relaying

from bitmill import Bitmill, InputError, ServerError, UnknownOutcomeError
from bitmill.catalogue import scan
from bitmill.keys import TEMPORARY_PREFIX
from bitmill.load import batches, job, load, rows, spool

pytestmark = IN_EMPTY_FOLDER

SUM: dict[str, Any] = {"key": (), "time": None, "sum": {"s": "price"}}


@pytest.fixture
def _in_small_steps(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(rows, "_BATCH_ROWS", 100)
    monkeypatch.setattr(job, "_CHUNK_BYTES", 4000)
    monkeypatch.setattr(spool, "_ROUND_IDS", 800)
    monkeypatch.setattr(batches, "_MOST_IDS", 40)


def write(*rows: str) -> None:
    Path("orders.csv").write_text("\n".join(["user,price", *rows]))


@pytest.mark.usefixtures("_in_small_steps")
@pytest.mark.parametrize("bits", [7, 64])
def test_counts_and_sums_match_a_model(mill: Bitmill, bits: int) -> None:
    chance, lines, rounded = random.Random(bits), ["user,qty,price"], 0
    users = [chance.getrandbits(bits) for _ in range(100)]
    counts, sums = Counter[int](), dict[int, Decimal]()
    for _ in range(1000):
        user, qty = chance.choice(users), chance.randint(-2, 3)
        price = Decimal(chance.getrandbits(min(bits + 5, 45))) / 1000
        amount = (qty * price).quantize(Decimal("0.01"), ROUND_HALF_UP)
        lines.append(f"{user},{qty},{price}")
        counts[user] += 1
        sums[user] = sums.get(user, Decimal()) + amount
        rounded += amount != qty * price
    Path("orders.csv").write_text("\n".join(lines))
    options: dict[str, Any] = {"count": "n", "sum": {"s": "qty * price"}, "decimals": 2}

    for add, replace, times in ((False, False, 1), (True, False, 2), (False, True, 1)):
        done = load(mill, "orders.csv", id="user", **options, add=add, replace=replace)
        assert done.rounded == rounded
        assert numbers(mill, "n") == {user: times * n for user, n in counts.items()}
        assert numbers(mill, "s") == {user: times * total for user, total in sums.items()}
        assert (mill.redis.dbsize(), mill.redis.ttl("s")) == (2, -1)


@pytest.mark.parametrize(
    ("price", "expected", "rounded"),
    [
        ("1.005::DOUBLE", "1.01", 1),
        ("-1.005::DOUBLE", "-1.01", 1),
        ("3 * 2.55::DOUBLE", "7.65", 0),
        ("100.1::DOUBLE - 100", "0.10", 0),
        ("19.99::FLOAT", "19.99", 0),
        ("-0.125::DECIMAL(4, 3)", "-0.13", 1),
        ("99999999999999.995::DECIMAL(18, 4)", "100000000000000.00", 1),
        ("7::TINYINT", "7.00", 0),
        ("'\N{MINUS SIGN}3.25'", "-3.25", 0),
        ("true", "1.00", 0),
        ("' 1.5e1 '", "15.00", 0),
        ("'92233720368547758.07'", "92233720368547758.07", 0),
    ],
)
def test_amounts_of_any_type(mill: Bitmill, price: str, expected: str, rounded: int) -> None:
    Path("orders").write_bytes(parquet(f"SELECT 1 AS user, {price} AS price"))
    assert load(mill, "orders", id="user", **SUM, decimals=2).rounded == rounded
    assert numbers(mill, "s") == {1: Decimal(expected)}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("Unit Price", 3),
        ('"Unit Price" * qty', 27),
        ("qty * ten * ten * ten * (1 - qty)", -72_000),
        ("greatest(qty, ten)", 10),
        ("coalesce(none, 0) - qty", -9),
        ("CASE WHEN qty > 5 THEN ten ELSE 0 END", 10),
        ("replace(euro, ',', '.')", 4),
        ("p.$revenue", 5),
        ("p.in all", 6),
    ],
)
def test_a_sum_of_a_column_or_an_expression(mill: Bitmill, sql: str, expected: int) -> None:
    content = 'user|Unit Price|qty|ten|none|euro|p\n1|3|9|10||4,0|{"$revenue": 5, "in all": 6}\n'
    loaded(mill, content, **SUM | {"sum": {"s": sql}})
    assert numbers(mill, "s") == {1: expected}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("dong * rate", ["98425.20", "5000.03", "1.01"]),
        ("1 / rate", ["25400.00", "500000.00", "1.00"]),
        ("CASE WHEN rate > 0.00003937 THEN 1 ELSE 0 END", ["1", "0", "1"]),
    ],
)
def test_a_rate_keeps_all_its_places(mill: Bitmill, sql: str, expected: list[str]) -> None:
    rates = "1,2500000000,0.0000393700787\n2,2500012500,2e-6\n3,1,1.0049999999999999\n"
    loaded(mill, "user,dong,rate\n" + rates, **SUM | {"sum": {"s": sql}}, decimals=2)
    assert list(numbers(mill, "s").values()) == list(map(Decimal, expected))


@pytest.mark.parametrize(
    ("price", "message"),
    [
        ("2.5", "row 2 below the header: price '2.5' has a fraction; add --decimals"),
        ('"1,234"', "price '1,234' is not a plain number"),
        ("$5", "price '$5' is not a plain number"),
        ("", "price is empty; to skip the keys that need it, add --skip-empty"),
        (str(2**63), "is too large"),
        (str(2**63 - 1), "an id's sum in 's' would pass 2^63 units"),
    ],
)
def test_a_bad_amount_is_named(mill: Bitmill, price: str, message: str) -> None:
    assert message in refusal(mill, f"user,price\n1,1\n1,{price}\n", **SUM)


def test_a_row_with_no_amount_fills_the_other_keys(mill: Bitmill) -> None:
    write("1,0", "2,")
    done = load(mill, "orders.csv", id="user", **SUM, count="n", skip_empty=True)
    assert done.skipped == {"s": 1}
    assert (numbers(mill, "s"), numbers(mill, "n")) == ({1: 0}, {1: 1, 2: 1})


def test_loading_twice_never_doubles_a_sum(command: Command, server: Server) -> None:
    write("ada,1.50")
    line = "load orders.csv --id user --dict users"
    assert command(f"{line} --sum s price --decimals 2 --key set").exit_code == 0
    before = server.dump()
    write("bob,2")
    for more, message in [
        ("--key a --sum s price --decimals 2", "'s' holds numbers already; add --replace"),
        ("--sum s price --decimals 2 --dry-run", "'s' holds numbers already"),
        ("--sum s price --add", "'s' has 2 decimals, and this load has 0"),
        ("--key s", "'s' holds numbers, and this load has a set for it"),
        ("--count set --add", "'set' holds a set, and this load has numbers for it"),
    ]:
        assert message in command(f"{line} {more}").stderr
    assert server.dump() == before
    assert server.run("BM.DICTIDS", "users", "bob") == [None]


@pytest.mark.parametrize(
    ("option", "victim", "error", "total"),
    [("add", b"BM.IMPORT", UnknownOutcomeError, 7), ("replace", b"RENAME", ServerError, 2)],
)
def test_a_lost_reply_repeats_no_amount(
    mill: Bitmill, server: Server, option: str, victim: bytes, error: type[Exception], total: int
) -> None:
    server.run("BM.NUMINCRBY", "s", 1, 5)
    write("1,2")
    options: dict[str, Any] = SUM | {option: True}
    with relaying(server) as relay, Redis("127.0.0.1", relay.port) as retrying:
        relay.victim, relay.hangs_up = victim, True
        with pytest.raises(error, match="with --replace"):
            load(Bitmill(retrying), "orders.csv", id="user", **options)
    assert (numbers(mill, "s"), server.run("DBSIZE")) == ({1: total}, 1)


def test_a_replaced_key_keeps_its_encoding_and_ttl(command: Command, server: Server) -> None:
    server.run("SET", "plain", b"\xff\xff", "EX", 50_000)
    server.run("BM.ADD", "sparse[1..2]".replace("[", "\\["), "SPARSE", 9)
    server.run("BM.ADD", "other", 9)
    write("7,1")
    command("load orders.csv --id user --key plain --key sparse[1..2] --replace --ttl 100")
    assert server.run("GET", "plain") == b"\x01"
    assert server.run("TTL", "plain") > 40_000
    assert server.run("BM.MEMBERS", "OR", "sparse\\[1..2]")[1] == [7]
    assert 0 < server.run("TTL", "sparse[1..2]") <= 100
    assert server.run("DBSIZE") == 3


@pytest.mark.usefixtures("_in_small_steps")
@pytest.mark.parametrize("kind", ["key", "count"])
def test_a_replaced_key_is_never_seen_half_filled(mill: Bitmill, server: Server, kind: str) -> None:
    server.run("BM.ADD", "k", 1000)
    write(*(f"{user},1" for user in range(300)))
    sizes, lifetimes = set[int](), list[int]()

    def watch(stage: str, total: float, done: float) -> None:
        sizes.add(mill.count("OR", "k"))
        assert len(scan(mill).segments) == 1
        lifetimes.extend(
            server.run("TTL", key) for key in server.run("KEYS", f"{TEMPORARY_PREFIX}*")
        )

    options: dict[str, Any] = {kind: "k", "replace": True, "progress": watch}
    load(mill, "orders.csv", id="user", **options)
    assert sizes == {1, 300}
    assert len(lifetimes) > 3 and min(lifetimes) > 0
    assert server.run("KEYS", "*") == [b"k"]


@pytest.mark.usefixtures("_in_small_steps")
@pytest.mark.parametrize("mishap", ["interrupt", "evict"])
def test_a_stopped_load_of_numbers_is_finished_by_replacing(
    mill: Bitmill, server: Server, mishap: str
) -> None:
    write(*(f"{user},2" for user in range(300)))

    def disturb(stage: str, total: float, done: float) -> None:
        if stage == "Sending" and 0.6 < done / total < 0.7:
            if mishap == "interrupt":
                raise KeyboardInterrupt
            server.run("DEL", *server.run("KEYS", f"{TEMPORARY_PREFIX}*"))

    options: dict[str, Any] = {"id": "user", "count": "n", **SUM}
    with pytest.raises((KeyboardInterrupt, ServerError), match="run it again with --replace"):
        load(mill, "orders.csv", **options, progress=disturb)
    assert server.run("KEYS", "*") == [b"n"]
    assert mill.count("OR", "n") == 300
    with pytest.raises(InputError, match="--replace"):
        load(mill, "orders.csv", **options)
    load(mill, "orders.csv", **options, replace=True)
    assert numbers(mill, "s") == dict.fromkeys(range(300), 2)


@pytest.mark.usefixtures("_in_small_steps")
def test_on_a_cluster_with_shards_and_without(cluster: list[Server]) -> None:
    with Bitmill.from_url(cluster[0].url) as whole:
        for mill, key in ((Bitmill(whole.redis, shards=4), "sum:{}"), (whole, "sum}{")):
            options: dict[str, Any] = {"id": "user", "sum": {key: "price"}, "dictionary": "buyers"}
            write(*(f"u{user},{user}" for user in range(200)))
            load(mill, "orders.csv", **options)
            load(mill, "orders.csv", **options, add=True)
            assert numbers(mill, key) == {user: 2 * user for user in range(200)}
            write("u5,1")
            load(mill, "orders.csv", **options, replace=True)
            assert numbers(mill, key) == {5: 1}
            write("u6,1")
            with pytest.raises(InputError, match="holds numbers already"):
                load(mill, "orders.csv", **options)


@pytest.mark.parametrize("amount", ["price", "price * 1", "order.price"])
def test_json_fractions_are_exact_or_refused(mill: Bitmill, amount: str) -> None:
    def row(price: str) -> str:
        return f'{{"user": 1, "price": {price}, "order": {{"price": {price}}}}}'

    options = SUM | {"sum": {"s": amount}, "decimals": 2, "replace": True}
    assert "price may have lost digits" in refusal(mill, row("1234567890123456.78"), **options)
    for price, expected in [
        ('"1234567890123456.78"', "1234567890123456.78"),
        ('"1234567890123456.50"', "1234567890123456.50"),
        ("12345678901234567", "12345678901234567"),
        ("12345678901234.56", "12345678901234.56"),
        ("0.30000000000000004", "0.30"),
    ]:
        loaded(mill, row(price), **options)
        assert numbers(mill, "s") == {1: Decimal(expected)}


def test_a_refused_product_is_shown_without_padding(mill: Bitmill) -> None:
    options = SUM | {"sum": {"s": "qty * price"}}
    assert "'15.3' has a fraction" in refusal(mill, "user,qty,price\n1,6,2.55", **options)
