"""Measures how long each of the explorer's views takes to appear, beyond its Redis commands.

Each time is from a click in Chromium until the table and the first chart are shown, and is the
median of 5. The charts below it follow. The server has answered the same commands before, both for
the view and for the commands alone.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial

import numpy
from browsers import chromium, exploring, settle
from servers import Server, started

from bitmill import Bitmill
from bitmill.analysis import answer
from bitmill.catalogue import scan
from bitmill.explorer.address import ViewAddress
from bitmill.exports import as_csv

RUNS, DAYS, TARGET_MS = 5, 35, 300
VIEWS = [
    ViewAddress("trend", ["active"]),
    ViewAddress("trend", ["buy"]),
    ViewAddress("cohorts", ["signup", "active"], options={"by": "day"}),
    ViewAddress("cohorts", ["signup", "active"], options={"by": "week", "split": "country:*"}),
    ViewAddress("conversion", ["signup", "active", "buy"]),
    ViewAddress("lifecycle", ["active"], options={"by": "week"}),
    ViewAddress("stickiness", ["active"]),
    ViewAddress("top", ["buy"]),
    ViewAddress("experiment", ["arm:*"], options={"goal": "buy"}),
]
CLICK_AND_WAIT = """async (url) => {
    const link = document.querySelector("#tab-trend");
    link.setAttribute("href", url);
    const start = performance.now();
    const until = async (condition) => {
        do await new Promise(requestAnimationFrame);
        while (document.querySelector("[aria-busy]") || !document.querySelector(condition));
        return performance.now() - start;
    };
    link.click();
    return [await until(".chart svg"), await until(".chart[data-drawn]")];
}"""


def fill(server: Server, users: int) -> list[int]:
    """Gives the number of each day's actives."""
    random, size, actives = numpy.random.default_rng(1), users // 8, []

    def bits(halvings: int) -> numpy.ndarray:
        draws = numpy.frombuffer(random.bytes(size * halvings), numpy.uint8)
        return numpy.asarray(numpy.bitwise_and.reduce(draws.reshape(halvings, size)))

    for day in range(DAYS):
        name, active = date(2024, 6, 3) + timedelta(day), bits(3)
        actives.append(int(numpy.bitwise_count(active).sum()))
        server.run("SET", f"active:{name}", active.tobytes())
        joined = size // DAYS
        server.run("SETRANGE", f"signup:{name}", day * joined, b"\xff" * joined)
        buyers = numpy.unique(random.integers(users, size=users // 2000))
        amounts = numpy.column_stack([buyers, random.integers(100, 20_000, len(buyers))])
        numbers = b"BMNUM\x01\x02\x00" + amounts.astype("<i8").tobytes()
        server.run("BM.IMPORT", f"buy:{name}", "NUMBERS", numbers)
    first, second = bits(1), bits(1)
    segments = {"arm:a": first, "arm:b": ~first}
    segments |= {"country:br": first & second, "country:de": first & ~second}
    segments |= {"country:jp": ~first & second, "country:us": ~first & ~second}
    for key, members in segments.items():
        server.run("SET", key, members.tobytes())
    return actives


def medians(measure: Callable[[], list[float]]) -> list[float]:
    measure()
    runs = [measure() for _ in range(RUNS)]
    return [statistics.median(times) for times in zip(*runs, strict=True)]


def commands_ms(server: Server, commands: list[tuple[str, ...]]) -> list[float]:
    start = time.perf_counter()
    for command in commands:
        server.run(*command)
    return [1000 * (time.perf_counter() - start)]


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench explorer", description=__doc__)
    parser.add_argument("--users", type=int, default=100_000_000)
    users = parser.parse_args().users
    with started() as server:
        actives = fill(server, users)
        catalogue = scan(mill := Bitmill.from_url(server.url))
        with exploring(server.url) as site, chromium() as browser:
            page = browser.new_page()
            page.goto(site)
            settle(page)
            shown = page.request.get(site + VIEWS[0].url(".json")).json()
            assert [row["users"] for row in shown] == actives

            print(f"{users:,} users; the target is {TARGET_MS} ms beyond the commands.\n")
            print("| View | Commands | Appears in | Beyond the commands | Last chart |")
            print("|---|--:|--:|--:|--:|")
            for view in VIEWS:
                result = answer(mill, view.question(catalogue), catalogue)
                assert page.request.get(site + view.url(".csv")).text() == as_csv(result)
                (alone,) = medians(partial(commands_ms, server, result.commands))
                first, last = medians(partial(page.evaluate, CLICK_AND_WAIT, view.url()))
                times = (f"{ms:.0f} ms" for ms in (alone, first, first - alone, last))
                print(f"| {result.title} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
