"""Measures the Python client on shards beside one server, checks the answers, and prints a table.

Paging through members on 16 shards should take at most twice as long as on one server.
"""

import argparse
import random
import time
from collections.abc import Callable
from typing import Any

from servers import Server, started

from bitmill import Bitmill

SHARDS, RUNS, BATCH = 16, 5, 10_000


def marks(mill: Bitmill) -> Any:
    with mill.pipeline() as pipeline:
        for member in range(BATCH):
            pipeline.mark(member, "a:{}", "b:{}")
        return len(pipeline.execute())


WORK: dict[str, Callable[[Bitmill], Any]] = {
    "Every member": lambda mill: list(mill.iter_members("OR", "spent:{}")),
    "The top 100": lambda mill: mill.number_top(100, "spent", "spent:{}"),
    "Three percentiles": lambda mill: mill.number_stats(
        "spent", "spent:{}", percentiles=[50, 90, 99]
    ),
    f"{BATCH:,} marks in a pipeline": marks,
}


def measure(
    server: Server, mill: Bitmill, work: Callable[[Bitmill], Any]
) -> tuple[Any, str, float]:
    """The answer, the table's cells, and the best time."""
    times = []
    for _ in range(RUNS):
        server.run("CONFIG", "RESETSTAT")
        start = time.perf_counter()
        answer = work(mill)
        times.append(time.perf_counter() - start)
    sent = server.info("stats")["total_net_output_bytes"]
    return answer, f"{min(times) * 1000:.1f} ms | {sent:,}", min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=200_000)
    count, chance = parser.parse_args().members, random.Random(1)
    amounts = [(id, chance.randrange(100_000)) for id in chance.sample(range(count * 10), count)]
    with (
        started("--bitmill.cache-bytes", "0") as server,
        Bitmill.from_url(server.url) as whole,
        Bitmill.from_url(server.url, SHARDS) as sharded,
    ):
        for at in range(0, count, BATCH):
            for mill in whole, sharded:
                mill.number_set("spent:{}", amounts[at : at + BATCH])
        print(f"| Of {count:,} members | One server | Bytes | {SHARDS} shards | Bytes | Ratio |")
        print("|---|--:|--:|--:|--:|--:|")
        for name, work in WORK.items():
            expected, one, one_time = measure(server, whole, work)
            answer, many, many_time = measure(server, sharded, work)
            assert answer == expected, name
            print(f"| {name} | {one} | {many} | {many_time / one_time:.2f} |")


if __name__ == "__main__":
    main()
