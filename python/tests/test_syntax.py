"""The package reads a request as the server does."""

import re
from typing import Any

import pytest
import redis
from servers import Server

from bitmill import Bitmill, escape, quote
from bitmill.connection import as_map, send
from bitmill.syntax import GRAMMAR, KEY_TERMS, parse


def written(argument: Any) -> str:
    """An argument of `COMMAND DOCS`, as the manual would write it."""
    fields = as_map(argument)
    parts = [written(part) for part in fields.get("arguments", [])]
    text = {"oneof": "|".join(parts), "block": " ".join(parts), "pure-token": fields.get("token")}
    name = str(text.get(fields["type"], fields["name"]))
    if name in KEY_TERMS | {"dict"}:
        assert fields["type"] == "key", name
    else:
        assert fields["type"] != "key", name
    flags = fields.get("flags", [])
    return (f"[{name}]" if "optional" in flags else name) + "..." * ("multiple" in flags)


def in_any_order(line: str) -> str:
    """Options may be listed in any order. A keyword's case does not count."""
    option = r"\[[A-Z](?:[^\[\]]|\[[^\]]*\])*\]"
    run = rf"{option}(?: {option})*"
    return re.sub(run, lambda found: " ".join(sorted(re.findall(option, found[0]))), line).upper()


@pytest.mark.parametrize("command", GRAMMAR)
def test_the_grammar_is_the_servers(server: Server, command: str) -> None:
    [documented] = as_map(send(server.client, "COMMAND DOCS", command)).values()
    line = " ".join(map(written, as_map(documented)["arguments"]))
    assert in_any_order(GRAMMAR[command]) == in_any_order(line)


def test_every_write_but_assigning_is_sent_once(server: Server) -> None:
    described = server.client.command()
    writes = {name for name in GRAMMAR if "write" in described[name.lower()]["flags"]}
    assert {name for name in GRAMMAR if not parse(name, []).may_repeat} == writes - {
        "BM.DICTASSIGN"
    }


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("STORE d snapshot k", "d k"),
        ("STORE d SNAPSHOT a k", "d k"),
        ("STORE d SNAPSHOT ids(1,2)", "d"),
        ('STORE d SNAPSHOT "k"', "d k"),
        ("MEMBERS dict k", "k"),
        ("MEMBERS dict KEYS k", "k"),
        ("MEMBERS DICT users OR k", "k"),
        ('MEMBERS DICT users "k"', "k"),
        ("NUMSET k DICT users NAMES EX 1", "k"),
        ("COUNT OR a dict", "a dict"),
        ("SERIES whole KEYS k", "k"),
        ("MCHECK 2 7 8 a&b KEYS x y", "x y"),
        ('SPLIT 1 s TOP 2 SERIES FILTER a&"q"&b x y day&"z" KEYS k', "s x q y k z"),
    ],
)
def test_words_that_could_be_options(line: str, keys: str) -> None:
    command, *words = line.split()
    request = parse(f"BM.{command}", words)
    assert request.is_complete and request.key_arguments() == keys.split()


@pytest.mark.parametrize("shards", [None, 3])
def test_a_key_in_quotes_stands_for_itself(server: Server, shards: int | None) -> None:
    with Bitmill.from_url(server.url, shards) as mill:
        mill.add("buy:{}:1", [1, 2, 3])
        mill.add("buy:{}:2", [3, 4, 5])
        mill.add("{}:United Kingdom", [2, 5])
        uk, days = '"{}:United Kingdom"', "buy:{}:[1..2]"
        assert mill.members(f'any("{days}") & ~{uk}').ids == [1, 3, 4]
        assert mill.members(f"'buy:{{}}:1' & ~{uk} & ~later", "buy:{}:2").ids == [1]
        assert mill.members(f"any(days...) & ~{uk}", "buy:{}:1", "buy:{}:2").ids == [1, 3, 4]
        assert mill.count(f"{uk} & all(a, days...)", "buy:{}:2", "buy:{}:2", "buy:{}:2") == 1
        assert mill.check_many([1, 2], uk) == [False, True]
        assert mill.series(f'"{days}" & ~prev("{days}")', filter=f"~{uk}").rows == [("2", 1)]
        assert mill.histogram(days, filter=[f"a & ~{uk}", "buy:{}:1"]).counts == [1, 1]
        assert mill.split("buy:{}:1").count(uk).segments == [("buy:{}:1", 1)]
        assert mill.store("kept:{}", uk) == 2
        assert mill.members(f"किताब & ~{uk} & ~later", "buy:{}:1", "buy:{}:2").ids == [1]

        odd = ['a"b', "a'b", 'a""b"', "a b", "a_b", "ids(1, 2)", "a\\", "[1..2]", "诸", "\udcff\n"]
        for member, name in enumerate(odd):
            mill.add(escape("{}" + name), [member])
        every = " | ".join(quote(escape("{}" + name)) for name in odd)
        assert mill.members(every).ids == list(range(len(odd)))


def test_a_key_in_quotes_may_be_spelled_like_a_keyword(mill: Bitmill) -> None:
    for member, key in enumerate(["keys", "b", "c"]):
        mill.add(key, [member])
    assert mill.members('"keys" | "b"').ids == [0, 1]
    assert mill.members('(x | "b") & ~y', "keys", "c").ids == [0, 1]


@pytest.mark.parametrize(
    ("formula", "keys"),
    [('a & "k"', []), ('a & "k"', ["x", "y"]), ('"k', []), ('a"k"', ["x"]), ("\"a\"'b'", [])],
)
def test_a_slip_with_quotes_is_an_error(mill: Bitmill, formula: str, keys: list[str]) -> None:
    with pytest.raises(redis.ResponseError, match="formula"):
        mill.count(formula, *keys)


def test_a_quoted_key_named_keys_is_not_the_keyword(mill: Bitmill) -> None:
    for key, ids in {"keys": [1, 2, 3], "x": [1], "y": [2, 9]}.items():
        mill.add(key, ids)
    formula = '"keys" & any(a...)'
    assert mill.members(formula, "x", "y").ids == [1, 2]
    assert mill.run("BM.MEMBERS", formula, "KEYS", "x", "y").ids == [1, 2]
    assert mill.count(formula, "x", "y") == 2
