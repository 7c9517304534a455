"""The manual's command for each analytics product, on a small export in that product's shape."""

import glob
import gzip
import json
import re
import shlex
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
import pytest
from conftest import Command
from loading import names, numbers, zipped
from servers import ROOT

from bitmill import Bitmill

# Ada looks around, signs in and buys on the next day. Someone else only looks.
DAY_1, DAY_2 = 1717243200, 1717329600
JOURNEY = {"view:2024-06-01": {"ada", "d2"}, "buy:2024-06-02": {"ada"}}

Expected = dict[str, set[str]]


def lines(*records: dict[str, Any]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write(name: str, content: bytes) -> None:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def mixpanel() -> Expected:
    def event(name: str, time: int, id: str) -> dict[str, Any]:
        properties = {"time": time, "distinct_id": id, "$insert_id": f"{id}{time}"}
        return {"event": name, "properties": properties | {"mp_country_code": "BR"}}

    events = event("view", DAY_1, "ada"), event("view", DAY_1, "d2"), event("buy", DAY_2, "ada")
    write("mixpanel.jsonl", lines(*events))
    return JOURNEY


def amplitude() -> Expected:
    def event(name: str, day: int, user: str | None, device: str) -> dict[str, Any]:
        ids = {"amplitude_id": 2**40, "user_id": user, "device_id": device}
        time = f"2024-06-0{day} 12:00:00.123000"
        return ids | {"event_type": name, "event_time": time, "event_properties": {}}

    first = lines(event("view", 1, None, "d1"), event("view", 1, None, "d2"))
    files: dict[str, str | bytes] = {
        "123/123_2024-06-01_12#0.json.gz": gzip.compress(first),
        "123/123_2024-06-02_12#0.json.gz": gzip.compress(lines(event("buy", 2, "ada", "d1"))),
    }
    write("amplitude.zip", zipped(files))
    return JOURNEY


def segment() -> Expected:
    def call(type: str, day: int, **fields: Any) -> dict[str, Any]:
        context = {"library": {"name": "analytics.js"}}
        return {"type": type, "timestamp": f"2024-06-0{day}T12:00:00.249Z", **context, **fields}

    first = lines(*(call("track", 1, event="view", anonymousId=id) for id in ("d1", "d2")))
    second = lines(
        call("identify", 2, anonymousId="d1", userId="ada", traits={"plan": "pro"}),
        call("track", 2, event="buy", userId="ada", properties={"revenue": 19.99}),
    )
    write(f"segment-logs/source/{DAY_1}000/a.gz", gzip.compress(first))
    write(f"segment-logs/source/{DAY_2}000/b.gz", gzip.compress(second))
    return JOURNEY | {
        "active:2024-06-01": {"ada", "d2"},
        "active:2024-06-02": {"ada"},
        "revenue:2024-06-02": {"ada"},
    }


def google_analytics_4() -> Expected:
    table = {
        "event_timestamp": [time * 10**6 for time in (DAY_1, DAY_1, DAY_1, DAY_2)],
        "event_name": ["view", "view", "view", "buy"],
        "event_params": [[{"key": "ga_session_id", "value": {"int_value": 1}}]] * 4,
        "user_id": [None, None, None, "ada"],
        "user_pseudo_id": ["d1", "d2", None, "d1"],
        "geo": [{"city": "", "country": country} for country in ("Brazil", "", "Peru", "Brazil")],
        "ecommerce": [{"purchase_revenue_in_usd": usd} for usd in (None, None, None, 19.99)],
    }
    pyarrow.parquet.write_table(pyarrow.table(table), "events_20240601.parquet")
    return JOURNEY | {"country:Brazil": {"ada"}, "revenue:2024-06-02": {"ada"}}


def posthog() -> Expected:
    view = {"event": "view", "timestamp": "2024-06-01T12:00:00+00:00", "elements_chain": ""}
    first = lines(
        view | {"distinct_id": "d1", "person_id": "ada", "properties": {"$browser": "Firefox"}},
        view | {"distinct_id": "d2", "person_id": "d2", "properties": {}},
    )
    write("posthog/first.jsonl.br", pyarrow.compress(first, "brotli", asbytes=True))
    second = {
        "event": ["buy"],
        "person_id": ["ada"],
        "timestamp": pyarrow.array([DAY_2 * 10**6], pyarrow.timestamp("us", "UTC")),
        "properties": [json.dumps({"$browser": "Safari"})],
    }
    pyarrow.parquet.write_table(pyarrow.table(second), "posthog/a.parquet.br", compression="brotli")
    return JOURNEY | {"browser:Firefox": {"ada"}, "browser:Safari": {"ada"}}


def snowplow() -> Expected:
    def event(name: str, day: int, user: str, cookie: str, title: str) -> str:
        contexts = json.dumps({"schema": "iglu:contexts", "data": list(range(200))})
        cells = {0: "shop", 3: f"2024-06-0{day} 12:00:00.000", 5: name, 12: user, 15: cookie}
        cells |= {30: title, 52: contexts}
        return "\t".join(cells.get(at, "") for at in range(131)) + "\n"

    events = event("view", 1, "", "d1", '"Best') + event("view", 1, "", "d2", 'TV 27"')
    write("enriched/a.gz", gzip.compress((events + event("buy", 2, "ada", "d1", "")).encode()))
    return JOURNEY


@pytest.mark.parametrize(
    "export", [mixpanel, amplitude, segment, google_analytics_4, posthog, snowplow]
)
def test_the_manuals_command(
    command: Command, mill: Bitmill, export: Callable[[], Expected]
) -> None:
    expected = export()
    heading = export.__name__.replace("_", " ")
    manual = (ROOT / "docs/loading.md").read_text()
    [line] = re.findall(rf"(?is)\n### {heading}\n.*?```sh\nbitmill (.*?)```", manual)
    words = shlex.split(line.replace("\\\n", ""))
    result = command(shlex.join(name for word in words for name in glob.glob(word) or [word]))

    assert (result.exit_code, result.stderr) == (0, "")
    keys = [key.decode() for key in mill.redis.scan_iter(_type="string")]
    assert {key: names(mill, key) for key in keys} == expected
    if "revenue:2024-06-02" in expected:
        assert list(numbers(mill, "revenue:2024-06-02").values()) == [Decimal("19.99")]
