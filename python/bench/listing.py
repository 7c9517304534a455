"""Measures `bitmill ls` on a million keys, checks what it lists, and prints a Markdown table.

Its peer is `redis-cli --scan`, which only prints the names.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable

from servers import Server, started

_KEYS_AT_ONCE = 50_000
# Each kind of database: Lua for the name of key `n`, and the row that `ls` should give.
_SHAPES: dict[str, tuple[str, str, Callable[[int], int]]] = {
    "Events of 1,000 days each": (
        "string.format('buy:%d:%d-%02d-%02d', n / 1000, 2021 + n % 1000 / 250, "
        "1 + n % 250 / 25, 1 + n % 25)",
        "buy:*",
        lambda keys: keys // 1000,
    ),
    "Ten monthly keys for each user": (
        "string.format('sign:%d:2024%02d', n / 10, 1 + n % 10)",
        "sign:*",
        lambda keys: keys // 10,
    ),
    "Segments, with no date": ("'tag:' .. n", "tag:*", lambda keys: keys),
}


def fill(server: Server, name: str, keys: int) -> None:
    script = f"for n = ARGV[1], ARGV[2] - 1 do redis.call('SETBIT', {name}, 100, 1) end"
    server.run("FLUSHALL")
    for first in range(0, keys, _KEYS_AT_ONCE):
        server.run("EVAL", script, 0, first, min(first + _KEYS_AT_ONCE, keys))


def timed(*command: str) -> tuple[float, bytes]:
    start = time.perf_counter()
    printed = subprocess.check_output(command)
    return time.perf_counter() - start, printed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thousands", type=int, default=1000, help="of keys; at least 21")
    keys = parser.parse_args().thousands * 1000
    print(f"| {keys:,} keys | `bitmill ls` | Its longest command | `redis-cli --scan` |")
    print("|---|--:|--:|--:|")
    with started("--slowlog-log-slower-than", "100", "--slowlog-max-len", "100000") as server:
        for shape, (name, row, count) in _SHAPES.items():
            fill(server, name, keys)
            server.run("SLOWLOG", "RESET")
            listing = [sys.executable, "-m", "bitmill", "--url", server.url, "ls"]
            seconds, listed = timed(*listing, "--format", "json")
            assert [(r["name"], r["count"]) for r in json.loads(listed)] == [(row, count(keys))]
            longest = max((slow["duration"] for slow in server.client.slowlog_get(-1)), default=100)
            peer, names = timed("redis-cli", "-p", str(server.port), "--scan")
            assert len(set(names.split())) == keys
            print(f"| {shape} | {seconds:.1f} s | {longest / 1000:.1f} ms | {peer:.1f} s |")


if __name__ == "__main__":
    main()
