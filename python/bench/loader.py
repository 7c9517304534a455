"""Measures `bitmill load`, checks what it wrote, and prints Markdown tables.

speed    20 million Parquet rows, beside redis-cli --pipe replaying ready-made SETBITs
batches  the longest command on the server, for the costliest kinds of key
memory   the peak for 200 million Parquet rows
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from servers import Server, started

from bitmill import Bitmill

KEY = "event || strftime(time, ':%Y-%m-%d')"
# A child's peak starts at its parent's, so a small process stands between this one and the load.
PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""
RUNS = 3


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
                ['view', 'view', 'view', 'cart', 'buy'][1 + (hash(row, 1) % 5)::INT] AS event
            FROM (SELECT row, hash(row) AS n FROM range({rows}) AS rows(row))
        ) TO '{file}'""")


def load(server: Server, file: Path, *options: str) -> Run:
    command = [sys.executable, "-m", "bitmill", "--url", server.url, "load", str(file), *options]
    command += ["--id", "user", "--time", "time", "--key", "<event>:%Y-%m-%d"]
    server.run("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 1_000_000)
    server.run("SLOWLOG", "RESET")
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK_OF, *command]))
    seconds = time.perf_counter() - start
    server.run("CONFIG", "SET", "slowlog-log-slower-than", -1)
    return Run(seconds, peak, max(entry[2] for entry in server.run("SLOWLOG", "GET", -1)) / 1000)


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
            run = sorted(runs, key=lambda run: run.seconds)[RUNS // 2]
            name = " ".join(["bitmill load", *options])
            gain = f"{stock / run.seconds:.1f}×"
            print(f"| `{name}` | {run.seconds:.2f} s | {gain} | {run.longest_ms:.1f} ms |")


def batches(folder: Path, scale: float) -> None:
    print("\n| One day's events, into 3 keys | Rows | Time | Longest batch |\n|---|--:|--:|--:|")
    for name, rows, user, options in [
        ("100 million users, sparse", 20e6, "n % 100000000", []),
        ("100 million users, plain", 20e6, "n % 100000000", ["--plain"]),
        ("Scattered 64-bit ids", 2e6, "n", []),
        ("UUIDs, with `--dict`", 1e6, "md5(n::VARCHAR)::UUID", ["--dict", "users"]),
    ]:
        make_events(file := folder / "batches.parquet", int(rows * scale), user, days=1)
        with started() as server:
            run = load(server, file, *options)
            check_counts(server, file)
        print(f"| {name} | {int(rows * scale):,} | {run.seconds:.1f} s | {run.longest_ms:.1f} ms |")


def memory(folder: Path, scale: float) -> None:
    rows, file = int(200e6 * scale), folder / "memory.parquet"
    make_events(file, rows, "(n % 50000000)::BIGINT")
    with started() as server:
        run = load(server, file)
        check_counts(server, file)
    print("\n| Rows | Time | Peak memory | Longest batch |\n|--:|--:|--:|--:|")
    peak = f"{run.peak_bytes / 1e6:,.0f} MB"
    print(f"| {rows:,} | {run.seconds:.0f} s | {peak} | {run.longest_ms:.1f} ms |")


PARTS: dict[str, Callable[[Path, float], None]] = {f.__name__: f for f in (speed, batches, memory)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "scripts/bench load", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="all, if none is named")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        duckdb.execute("SET enable_progress_bar = false; SET memory_limit = '2GB'")
        duckdb.execute(f"SET temp_directory = '{scratch}/duckdb'")
        for part in arguments.only or PARTS:
            PARTS[part](Path(scratch), arguments.scale)
