"""Each method, on one week of five users."""

import subprocess
import sys
from typing import Any

import pytest
import redis
from servers import Server

from bitmill import Bitmill, escape
from bitmill.connection import connect
from bitmill.results import (
    Attendance,
    Cohort,
    FieldSeries,
    FieldStats,
    Funnel,
    Members,
    Overlap,
    Series,
)
from bitmill.shards import ask_shards
from bitmill.syntax import parse

WEEK = {
    "signup:2024-06-03": [1, 2, 3],
    "signup:2024-06-04": [4, 5],
    "active:2024-06-03": [1, 2, 3],
    "active:2024-06-04": [1, 2, 4, 5],
    "active:2024-06-05": [1, 4],
    "active:2024-06-06": [1, 3],
    "bought:2024-06-03": [2],
    "bought:2024-06-06": [3, 4],
    "br": [1, 2],
    "jp": [3, 4, 5],
}
DAYS = "[2024-06-03..2024-06-06]"
ACTIVE, SIGNUP, BOUGHT = f"active:{DAYS}", f"signup:{DAYS}", f"bought:{DAYS}"


@pytest.fixture(params=[(2, False), (3, True)], ids=["resp2", "resp3-decoding"])
def week(server: Server, request: pytest.FixtureRequest) -> Any:
    protocol, decodes = request.param
    client = redis.Redis("127.0.0.1", server.port, protocol=protocol, decode_responses=decodes)
    with Bitmill(client) as mill:
        for key, ids in WEEK.items():
            assert mill.add(key, ids) == len(ids)
        server.run(*"BITFIELD level SET u4 #1 9 SET u4 #2 3 SET u4 #4 3 SET u4 #5 1".split())
        yield mill


def test_queries(week: Bitmill) -> None:
    assert week.count("atleast(2, days)", ACTIVE) == 4
    assert week.members("OR", ACTIVE, limit=2, after=1) == Members([2, 3], next=3)
    assert list(week.iter_members("OR", ACTIVE, reverse=True, page_size=2)) == [5, 4, 3, 2, 1]
    assert (week.check(1, "AND", ACTIVE), week.check(2, "AND", ACTIVE)) == (True, False)
    assert week.compare("br", "active:2024-06-04") == Overlap(2, 4, 2, 4, 0.5)
    assert week.explain("a & b", "br", "de")["names"][1]["missing"] == ["de"]
    assert week.store("kept", "DIFF", "jp", BOUGHT, ttl=100, encoding="plain") == 1
    assert week.redis.getbit("kept", 5) == 1
    assert week.remove(ACTIVE, [1]) == 4


def test_samples_and_expansion(week: Bitmill) -> None:
    sample = week.sample(3, 7, "OR", ACTIVE).ids
    assert len(sample) == 3 and set(sample) < {1, 2, 3, 4, 5}
    assert week.expand(SIGNUP) == ["signup:2024-06-03", "signup:2024-06-04"]


def test_reports(week: Bitmill) -> None:
    assert week.series("day", ACTIVE, by="week") == Series([("2024-W23", 5)])
    assert week.retention("signup:[2024-06-03..2024-06-04]", ACTIVE).cohorts == [
        Cohort("2024-06-03", 3, [3, 2, 1, 2]),
        Cohort("2024-06-04", 2, [2, 1, 0, None]),
    ]
    assert week.funnel(SIGNUP, BOUGHT, order="ordered", window=2).counts == [5, 2]
    assert week.histogram(ACTIVE, where="jp").counts == [1, 2, 0, 0]
    days = Attendance("0110", 2, 2, 2, "2024-06-04", "2024-06-05")
    assert week.history(4, ACTIVE, grace=True) == days
    assert week.calendar("br", start=0, end=3).days == "0110"
    assert week.field_stats("u4", "level", "OR", "active:2024-06-04") == FieldStats(4, 16, 1, 9, 4)
    assert week.field_counts("u4", "level", "OR", ACTIVE).counts == {0: 1, 1: 1, 3: 2, 9: 1}


def test_filters_times_and_percentiles(week: Bitmill) -> None:
    assert week.series("day", ACTIVE, by="week", whole=True) == Series([])
    assert week.histogram(ACTIVE, filter=["~br", "br"]).counts == [1, 2, 0, 0]
    timed = week.funnel(SIGNUP, BOUGHT, order="ordered", times=True)
    assert timed == Funnel([SIGNUP, BOUGHT], [5, 3], [1, 0, 1, 1])
    without = week.funnel(SIGNUP, BOUGHT, order="ordered", without=ACTIVE)
    assert without.counts[1] == 0
    assert week.percentiles("u4", "level", [50, 99.5], "OR", ACTIVE).rows == [(50, 3), (99.5, 9)]
    assert week.percentiles("u4", "level", "50", "OR", ACTIVE).rows == [(50, 3)]
    assert week.percentiles("u4", "level", [50], "OR", "nobody").rows == [(50, None)]
    week.redis.copy("level", "level:1")
    by_key = week.field_stats("u4", "level:[1..1]", "OR", "br")
    assert by_key == FieldSeries([("1", FieldStats(2, 12, 3, 9, 6))])


def test_splits(week: Bitmill) -> None:
    assert week.split("br", "jp", top=1).count("OR", ACTIVE).segments == [("jp", 3)]
    by_level = week.split("level", field="u4").funnel(SIGNUP, BOUGHT)
    assert [(level, part.counts) for level, part in by_level.segments] == [
        ("0", [1, 1]),
        ("1", [1, 0]),
        ("3", [2, 2]),
        ("9", [1, 0]),
    ]
    assert by_level.to_polars().columns == ["segment", "step", "keys", "count"]


def test_frames_keep_counts_whole_and_large_ids_exact(week: Bitmill) -> None:
    retention = week.retention("signup:[2024-06-03..2024-06-04]", ACTIVE)
    assert retention.to_polars().row(1) == ("2024-06-04", 2, 2, 1, 0, None)
    assert str(retention.to_pandas()["3"].dtype) == "Int64"
    week.add("big", [1, 2**64 - 1])
    members = week.members("OR", "big")
    assert members.to_pandas()["id"].tolist() == members.to_polars()["id"].to_list() == members.ids
    assert members.ids == [1, 2**64 - 1]


def test_names_of_any_bytes(week: Bitmill) -> None:
    week.add(b"\xff", [1])
    week.add(escape("a[1..2]"), [1, 2])
    series = week.series("key...", b"\xff", escape("a[1..2]"))
    assert series.rows == [("\udcff", 1), ("a[1..2]", 2)]
    assert series.to_polars()["label"].to_list() == ["\\xff", "a[1..2]"]


def test_the_functions_under_the_client_stay_where_they_were_released(server: Server) -> None:
    with connect(server.url) as client:
        assert ask_shards(client, 3, parse("BM.COUNT", ["ids(0, 9)"])) == 10


def test_heavy_libraries_wait_until_they_are_used() -> None:
    script = "import sys, bitmill.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"altair", "duckdb", "numpy", "pandas", "polars", "pyarrow"} & set(loaded)
