"""Measures the reports on number keys, beside ClickHouse and sorted sets, and compares answers.

Every time is that of a first query: bitmill's cache is off. ClickHouse runs in this process with
as many threads as bitmill has, and each question gets whichever of its tables answers fastest.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy
import pyarrow
import pyarrow.parquet
from chdb.session import Session
from servers import Server, started

RUNS, LEADERS = 5, 100
THREADS = min(os.cpu_count() or 1, 4)
TABLES = {
    "by_day": "MergeTree ORDER BY (day, user)",
    "by_user": "MergeTree ORDER BY (user, day)",
    "in_memory": "Memory",
}

Rows = list[tuple[int, ...]]


@dataclass(frozen=True)
class Data:
    users: int = 20_000_000
    days: int = 30
    share: float = 0.01
    highest: int = 32_767
    is_scattered: bool = False

    def each_day(self) -> Iterator[tuple[int, numpy.ndarray, numpy.ndarray]]:
        """Each day's number, its ids in ascending order, and their amounts."""
        random = numpy.random.default_rng(1)
        for day in range(1, self.days + 1):
            gaps = random.geometric(self.share, int(self.users * self.share))
            ids = gaps.cumsum().astype(numpy.uint64)
            if self.is_scattered:
                ids = numpy.sort(ids * numpy.uint64(0x9E37_79B9_7F4A_7C15))
            yield day, ids, random.integers(1, self.highest, len(ids), endpoint=True)

    @property
    def threshold(self) -> int:
        """A sum that only some users pass."""
        return int(self.highest * max(1, self.days * self.share * 0.7))


def variants(base: Data) -> dict[str, Data]:
    return {
        "buyers": base,
        "quarter": replace(base, share=0.25, highest=9),
        "scattered": replace(base, is_scattered=True),
        "users": replace(base, users=base.users * 10),
        "days": replace(base, days=base.days * 10),
    }


def timed(ask: Callable[[], Rows], runs: int = RUNS) -> tuple[float, Rows]:
    """The median time in milliseconds, and the answer."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        answer = ask()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), answer


def as_rows(reply: Any) -> Rows:
    return [tuple(map(int, row)) for row in reply] if isinstance(reply, list) else [(reply,)]


def fill(server: Server, clickhouse: Session, data: Data, folder: Path) -> int:
    """Gives the number of rows."""
    for table, engine in TABLES.items():
        columns = "day UInt16, user UInt64, amount Int16"
        if not data.is_scattered:
            columns = columns.replace("UInt64", "UInt32")
        clickhouse.query(f"CREATE OR REPLACE TABLE {table} ({columns}) ENGINE = {engine}")
    rows = 0
    for day, ids, amounts in data.each_day():
        records = numpy.column_stack([ids, amounts.astype(numpy.uint64)]).astype("<u8")
        server.run("BM.IMPORT", f"spent:{day}", "NUMBERS", b"BMNUM\x01\0\0" + records.tobytes())
        members = server.run("BM.EXPORT", f"spent:{day}", "ROARING64")
        server.run("BM.IMPORT", f"bought:{day}", "SPARSE", "ROARING64", members)
        table = pyarrow.table({"user": ids, "amount": amounts})
        pyarrow.parquet.write_table(table, folder / "day.parquet")
        source = f"file('{folder / 'day.parquet'}')"
        clickhouse.query(f"INSERT INTO by_day SELECT {day}, user, amount FROM {source}")
        rows += len(ids)
    for table in ("by_user", "in_memory"):
        clickhouse.query(f"INSERT INTO {table} SELECT * FROM by_day")
    for table in ("by_day", "by_user"):
        clickhouse.query(f"OPTIMIZE TABLE {table} FINAL")
    return rows


def best_of_clickhouse(clickhouse: Session, query: str, ordered: str) -> tuple[float, Rows, str]:
    """`ordered` is the table that is sorted by what the query groups by."""

    def ask(table: str, is_in_order: bool) -> Rows:
        settings = f"max_threads = {THREADS}, optimize_aggregation_in_order = {int(is_in_order)}"
        text = str(clickhouse.query(f"{query.format(table)} SETTINGS {settings}", "CSV"))
        return as_rows([line.split(",") for line in text.split()])

    ways = [partial(ask, table, False) for table in TABLES] + [partial(ask, ordered, True)]
    best = min(ways, key=lambda way: timed(way, runs=2)[0])
    return *timed(best), best.args[0] + (", in order" if best.args[1] else "")


def top_of_sorted_sets(server: Server, data: Data) -> tuple[float, Rows]:
    """Scores are negated and ids padded, so that ties go by ascending id here too."""
    for day, ids, amounts in data.each_day():
        members = (f"{id:09}" for id in ids.tolist())
        server.client.zadd(f"sorted:{day}", dict(zip(members, (-amounts).tolist(), strict=True)))
    keys = [f"sorted:{day}" for day in range(1, data.days + 1)]

    def ask() -> Rows:
        server.client.zunionstore("month", keys)
        leaders: Any = server.client.zrange("month", 0, LEADERS - 1, withscores=True)
        return [(int(member), -int(score)) for member, score in leaders]

    return timed(ask, runs=1)


def measure(server: Server, clickhouse: Session, data: Data, folder: Path) -> None:
    rows, days = fill(server, clickhouse, data, folder), f"spent:[1..{data.days}]"
    size = sum(server.run("MEMORY USAGE", f"spent:{day + 1}") for day in range(data.days))
    print(f"{rows:,} rows in {size / rows:.1f} bytes each, as imported.\n")
    print("| Question | bitmill | Peer | Its time | Times faster | Target |")
    print("|---|--:|---|--:|--:|--:|")

    def compare(question: str, command: list[Any], peer: tuple[float, Rows, str], aim: str) -> None:
        own, answer = timed(lambda: as_rows(server.run(*command)))
        assert answer == peer[1], f"{question}: {answer[:3]} against {peer[1][:3]}"
        times = f"{own:.1f} ms | {peer[2]} | {peer[0]:.1f} ms | {peer[0] / own:.2f}"
        print(f"| {question} | {times} | {aim} |", flush=True)

    def in_clickhouse(query: str, ordered: str) -> tuple[float, Rows, str]:
        milliseconds, answer, table = best_of_clickhouse(clickhouse, query, ordered)
        return milliseconds, answer, f"ClickHouse ({table})"

    totals = "SELECT day, count(), sum(amount) FROM {} GROUP BY day ORDER BY day"
    compare("Each day's total", ["BM.NUMSERIES", "s", days], in_clickhouse(totals, "by_day"), "10")

    sums = "SELECT user, sum(amount) AS total FROM {} GROUP BY user"
    passing = f"SELECT count() FROM ({sums} HAVING total > {data.threshold})"
    count = ["BM.COUNT", f"sum(s) > {data.threshold}", days]
    compare("Sums past a constant", count, in_clickhouse(passing, "by_user"), "15")

    top, leaders = ["BM.NUMTOP", LEADERS, "sum(s)", days], f"The top {LEADERS}"
    ranked = f"{sums} ORDER BY total DESC, user LIMIT {LEADERS}"
    compare(leaders, top, in_clickhouse(ranked, "by_user"), "15")
    # Sorted sets take minutes and gigabytes for any but the usual data.
    if data == Data(users=data.users) and data.users <= Data.users:
        compare(leaders, top, (*top_of_sorted_sets(server, data), "sorted sets"), "50")

    bitmaps = timed(lambda: as_rows(server.run("BM.COUNT", "OR", f"bought:[1..{data.days}]")))
    compare("Counting the buyers", ["BM.COUNT", "OR", days], (*bitmaps, "sparse bitmaps"), "0.83")
    print()


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench measures", description=__doc__)
    parser.add_argument("--users", type=int, default=Data.users)
    parser.add_argument(
        "variants",
        nargs="*",
        help="buyers (the default), quarter (of the users counted each day), scattered (64-bit "
        "ids), users or days (ten times as many), or all",
    )
    options = parser.parse_args()
    known = variants(Data(users=options.users))
    names = list(known) if options.variants == ["all"] else options.variants or ["buyers"]
    if not set(names) <= set(known):
        parser.error(f"the variants are {', '.join(known)} and all")
    settings = ["--bitmill.cache-bytes", "0", "--bitmill.threads", str(THREADS)]
    for name in names:
        data = known[name]
        print(f"### {name}: {data.days} days of {data.users:,} users, {data.share:.0%} each day\n")
        with (
            started(*settings) as server,
            TemporaryDirectory() as folder,
            Session(f"{folder}/clickhouse") as clickhouse,
        ):
            measure(server, clickhouse, data, Path(folder))


if __name__ == "__main__":
    main()
