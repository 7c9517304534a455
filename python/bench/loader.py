"""Measures `bitmill load`, checks what it wrote, and prints Markdown tables.

speed    20 million Parquet rows, beside redis-cli --pipe replaying ready-made SETBITs
release  sets from Parquet, CSV and JSON Lines, beside the loader of 0.2.0 from the git history
keys     three keys and a sum in one pass, beside one key
batches  the longest command on the server, for the costliest kinds of key
memory   the peak for 20 and 200 million Parquet rows, for one key and for three keys and a sum
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from servers import ROOT, Server, started

from bitmill import Bitmill

KEY = "event || strftime(time, ':%Y-%m-%d')"
# A child's peak starts at its parent's, so a small process stands between this one and the load.
PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""
RUNS = 3
RELEASE = "c7116c0"
ONE_KEY = ["--key", "<event>:%Y-%m-%d"]
SUM = ["--sum", "spent:%Y-%m-%d", "price", "--decimals", "2"]
THREE_KEYS_AND_A_SUM = [*ONE_KEY, "--key", "active:%Y-%m-%d", "--key", "in:<country>", *SUM]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    longest_ms: float


def make_events(file: Path, rows: int, user: str, days: int = 91) -> None:
    """In order of time, as logs are. `user` makes an id of the random number `n`."""
    duckdb.execute(f"""
        COPY (
            SELECT {user} AS user,
                TIMESTAMP '2024-04-01' + to_seconds(row * {days * 86_400} // {rows}) AS time,
                ['view', 'view', 'view', 'cart', 'buy'][1 + (hash(row, 1) % 5)::INT] AS event,
                ['br', 'de', 'in', 'jp', 'ng', 'us'][1 + (hash(user) % 6)::INT] AS country,
                ((hash(row, 2) % 20000)::INT * 0.01)::DECIMAL(9, 2) AS price
            FROM (SELECT row, hash(row) AS n FROM range({rows}) AS rows(row))
        ) TO '{file}'""")


def load(server: Server, file: Path, *options: str, package: Path | None = None) -> Run:
    """`package` is a folder with another version of the package."""
    environment = os.environ | ({"PYTHONPATH": str(package)} if package else {})
    command = [sys.executable, "-m", "bitmill", "--url", server.url, "load", str(file), *options]
    command += ["--id", "user", "--time", "time", *([] if "--key" in options else ONE_KEY)]
    server.run("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 1_000_000)
    server.run("SLOWLOG", "RESET")
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK_OF, *command], env=environment))
    seconds = time.perf_counter() - start
    server.run("CONFIG", "SET", "slowlog-log-slower-than", -1)
    return Run(seconds, peak, max(entry[2] for entry in server.run("SLOWLOG", "GET", -1)) / 1000)


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def afresh(server: Server, file: Path, *options: str, package: Path | None = None) -> Run:
    server.run("FLUSHALL", "SYNC")
    return load(server, file, *options, package=package)


def check_other_keys(server: Server, file: Path) -> None:
    """Each day's actives and sum, and each country's users, are what DuckDB finds."""
    mill = Bitmill(server.client)
    query = f"SELECT time::DATE, count(DISTINCT user), sum(price) FROM '{file}' GROUP BY ALL"
    for day, users, spent in duckdb.execute(query).fetchall():
        stats = mill.number_stats("spent", f"spent:{day}")
        assert (mill.count("OR", f"active:{day}"), stats.count, stats.sum) == (users, users, spent)
    query = f"SELECT country, count(DISTINCT user) FROM '{file}' GROUP BY ALL"
    for country, users in duckdb.execute(query).fetchall():
        assert mill.count("OR", f"in:{country}") == users, country


def check_counts(server: Server, file: Path) -> None:
    """Every key has as many ids as DuckDB finds for it."""
    mill = Bitmill(server.client)
    query = f"SELECT {KEY}, count(*) FROM (SELECT DISTINCT * FROM rows) GROUP BY ALL"
    for (event,) in duckdb.execute(f"SELECT DISTINCT event FROM '{file}'").fetchall():
        rows = f"SELECT user, time::DATE AS time, event FROM '{file}' WHERE event = ?"
        for key, count in duckdb.execute(f"WITH rows AS ({rows}) {query}", [event]).fetchall():
            assert mill.count("OR", key) == count, key


def speed(folder: Path, scale: float) -> None:
    rows, file, commands = int(20e6 * scale), folder / "speed.parquet", folder / "setbits"
    make_events(file, rows, "(n % 5000000)::BIGINT")
    duckdb.execute(rf"""
        COPY (
            SELECT format(e'*4\r\n$6\r\nSETBIT\r\n${{}}\r\n{{}}\r\n${{}}\r\n{{}}\r\n$1\r\n1\r',
                length(key), key, length(id), id)
            FROM (SELECT 's' || {KEY} AS key, user::VARCHAR AS id FROM '{file}')
        ) TO '{commands}' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')""")

    def replay(server: Server) -> float:
        start = time.perf_counter()
        with commands.open("rb") as source:
            pipe = ["redis-cli", "-h", "127.0.0.1", "-p", str(server.port), "--pipe"]
            said = subprocess.check_output(pipe, stdin=source, text=True)
        assert f"errors: 0, replies: {rows}" in said, said
        return time.perf_counter() - start

    with started() as server:
        stock = replay(server)
        keys = [key[1:] for key in server.client.scan_iter()]
        print(f"\n| {rows:,} rows into {len(keys)} keys | Time | Gain | Longest batch |")
        print(f"|---|--:|--:|--:|\n| `redis-cli --pipe` of `SETBIT`s | {stock:.2f} s | | |")
        for options in ([], ["--plain"]):
            runs = []
            for _ in range(RUNS):
                server.run("DEL", *keys)
                runs.append(load(server, file, *options))
            assert server.run("DBSIZE") == 2 * len(keys)
            assert not any(server.run("BM.COUNT", "XOR", key, b"s" + key) for key in keys)
            run = median(runs)
            name = " ".join(["bitmill load", *options])
            gain = f"{stock / run.seconds:.1f}×"
            print(f"| `{name}` | {run.seconds:.2f} s | {gain} | {run.longest_ms:.1f} ms |")


def release(folder: Path, scale: float) -> None:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", f"{RELEASE}:python/src"])
    (old := folder / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
    print("\n| Sets from | Rows | 0.2.0 | Now | Now over 0.2.0 |\n|---|--:|--:|--:|--:|")
    for format, size, options in [
        ("parquet", 20e6, []),
        ("csv", 4e6, []),
        ("jsonl", 2e6, []),
        ("parquet", 3e5, ["--dict", "users"]),
    ]:
        rows = int(size * scale)
        make_events(file := folder / f"release.{format}", rows, "(n % 5000000)::BIGINT")
        times: dict[Path | None, list[Run]] = {old: [], None: []}
        with started() as server:
            first = None
            for package in [*times] * RUNS:
                times[package].append(afresh(server, file, *options, package=package))
                sets = {key: server.run("BM.EXPORT", key, "ROARING64") for key in server.dump()}
                assert sets == (first := first or sets)
        before, now = (median(runs).seconds for runs in times.values())
        name = " ".join([format, *options[:1]])
        print(f"| {name} | {rows:,} | {before:.2f} s | {now:.2f} s | {now / before:.2f} |")


def keys(folder: Path, scale: float) -> None:
    print("\n| From | Rows | One key | Three keys and a sum | Ratio | Longest batch |")
    print("|---|--:|--:|--:|--:|--:|")
    for format, size in [("parquet", 20e6), ("csv", 4e6)]:
        rows = int(size * scale)
        make_events(table := folder / "keys.parquet", rows, "(n % 5000000)::BIGINT")
        if (file := table.with_suffix(f".{format}")) != table:
            duckdb.execute(f"COPY (FROM '{table}') TO '{file}'")
        with started() as server:
            one = median([afresh(server, file) for _ in range(RUNS)])
            four = median([afresh(server, file, *THREE_KEYS_AND_A_SUM) for _ in range(RUNS)])
            check_counts(server, table)
            check_other_keys(server, table)
        times = f"{one.seconds:.2f} s | {four.seconds:.2f} s | {four.seconds / one.seconds:.2f}"
        print(f"| {format} | {rows:,} | {times} | {four.longest_ms:.1f} ms |")


def batches(folder: Path, scale: float) -> None:
    print("\n| One day's events, into 3 keys | Rows | Time | Longest batch |\n|---|--:|--:|--:|")
    for name, rows, user, options in [
        ("100 million users, sparse", 20e6, "n % 100000000", []),
        ("100 million users, plain", 20e6, "n % 100000000", ["--plain"]),
        ("10 million users, and a sum", 20e6, "n % 10000000", SUM),
        ("The same, replaced", 20e6, "n % 10000000", [*SUM, "--replace"]),
        ("Scattered 64-bit ids", 2e6, "n", []),
        ("UUIDs, with `--dict`", 1e6, "md5(n::VARCHAR)::UUID", ["--dict", "users"]),
    ]:
        make_events(file := folder / "batches.parquet", int(rows * scale), user, days=1)
        with started() as server:
            if "--replace" in options:
                load(server, file, *options)
            run = load(server, file, *options)
            check_counts(server, file)
        print(f"| {name} | {int(rows * scale):,} | {run.seconds:.1f} s | {run.longest_ms:.1f} ms |")


def memory(folder: Path, scale: float) -> None:
    print("\n| Into | Rows | Time | Peak memory | Longest batch |\n|---|--:|--:|--:|--:|")
    for rows in (int(20e6 * scale), int(200e6 * scale)):
        make_events(file := folder / "memory.parquet", rows, "(n % 50000000)::BIGINT")
        for name, options in [("One key", ONE_KEY), ("Three keys and a sum", THREE_KEYS_AND_A_SUM)]:
            with started() as server:
                run = load(server, file, *options)
                (check_counts if options is ONE_KEY else check_other_keys)(server, file)
            cost = f"{run.seconds:.0f} s | {run.peak_bytes / 1e6:,.0f} MB | {run.longest_ms:.1f} ms"
            print(f"| {name} | {rows:,} | {cost} |")


PARTS: dict[str, Callable[[Path, float], None]] = {
    f.__name__: f for f in (speed, release, keys, batches, memory)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "scripts/bench load", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="all, if none is named")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        duckdb.execute("SET enable_progress_bar = false; SET memory_limit = '8GB'")
        duckdb.execute(f"SET temp_directory = '{scratch}/duckdb'")
        for part in arguments.only or PARTS:
            PARTS[part](Path(scratch), arguments.scale)
