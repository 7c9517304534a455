"""Each report by name, against SQL on the same events.

The events start on a Wednesday, end on a Tuesday, skip some days and span a change of the clocks.
They are kept in three ways: by local day, the same in shards, and by the hour of UTC.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import pyarrow
import pytest
from servers import started

from bitmill import Bitmill
from bitmill.analysis import (
    Cohorts,
    Conversion,
    Experiment,
    Lifecycle,
    Question,
    Stickiness,
    Top,
    Trend,
    answer,
    users,
)
from bitmill.analysis.answers import STATES
from bitmill.catalogue import Catalogue, scan

ZONE = "America/New_York"
FIRST, LAST = date(2024, 2, 14), date(2024, 4, 9)
SILENT = {date(2024, 2, 20), *(date(2024, 3, day) for day in range(18, 25))}
PEOPLE = range(150)
SEGMENTS = {
    "country:br": PEOPLE[::2],
    "country:United Kingdom": PEOPLE[1::4],
    "country:jp": PEOPLE[3::8],
    "staff": PEOPLE[::7],
    "test:control": PEOPLE[:80],
    "test:blue": PEOPLE[75:],
}
NOT_STAFF = "user % 7 > 0"
LABELS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


def made_up_events() -> Iterator[dict[str, Any]]:
    chance, days = random.Random(1), (LAST - FIRST).days + 1
    for event, count in {"view": 900, "cart": 400, "spent": 300}.items():
        moments = [(FIRST, 0), (LAST, 23)]
        moments += [(FIRST + timedelta(chance.randrange(days)), 7) for _ in range(count)]
        for day, hour in moments:
            hour = chance.choice([0, 12, 19, 20, 23]) if hour == 7 else hour
            local = datetime(day.year, day.month, day.day, hour, tzinfo=ZoneInfo(ZONE))
            if day not in SILENT:
                yield {
                    "event": event,
                    "user": chance.randrange(40 + 2 * (day - FIRST).days),
                    "day": day,
                    "hour": f"{local.astimezone(UTC):%Y-%m-%dT%H}",
                    # One in six is a refund.
                    "amount": Decimal(chance.randrange(-2000, 10_000)).scaleb(-2),
                }


@pytest.fixture(scope="module")
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config={"threads": 1}) as database:
        database.from_arrow(pyarrow.Table.from_pylist(list(made_up_events()))).create("events")
        yield database


@dataclass(frozen=True)
class Data:
    mill: Bitmill
    catalogue: Catalogue
    zone: str | None
    database: duckdb.DuckDBPyConnection

    def ask(self, question: Question[Any]) -> Any:
        return answer(self.mill, replace(question, tz=self.zone), self.catalogue)

    def behind(self, question: Question[Any], **place: Any) -> list[int]:
        found = users(self.mill, replace(question, tz=self.zone), self.catalogue, **place)
        assert found.count == len(found.page.ids)
        return found.page.ids

    def sql(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def ids(self, query: str) -> list[int]:
        return sorted({user for (user,) in self.sql(query)})


@pytest.fixture(scope="module", params=["days", "shards", "hours"])
def data(request: pytest.FixtureRequest, database: duckdb.DuckDBPyConnection) -> Iterator[Data]:
    shards, zone = 3 if request.param == "shards" else None, ZONE * (request.param == "hours")
    tag = ":{}" if shards else ""
    with started() as server, Bitmill.from_url(server.url, shards) as mill:
        query = f"""SELECT event, {"hour" if zone else "day"}, user, sum(amount)
            FROM events GROUP BY ALL"""
        keys: dict[str, dict[Any, Decimal]] = {}
        for event, when, user, amount in database.execute(query).fetchall():
            keys.setdefault(f"{event}{tag}:{when}", {})[user] = amount
        for key, amounts in keys.items():
            if key.startswith("spent"):
                mill.number_increment(key, amounts, decimals=2)
            else:
                mill.add(key, amounts)
        for name, members in SEGMENTS.items():
            mill.add(name + tag, members)
        yield Data(mill, scan(mill), zone or None, database)


def periods(by: str, since: date = FIRST, until: date = LAST) -> str:
    """SQL for each period that the range touches: its start, its label, and if it is partial."""
    return f"""(
        SELECT DISTINCT date_trunc('{by}', day) AS start, strftime(start, '{LABELS[by]}') AS label,
            start < DATE '{since}' OR start + INTERVAL 1 {by} > DATE '{until}' + 1 AS is_partial
        FROM generate_series(DATE '{since}', DATE '{until}', INTERVAL 1 DAY) AS days(day))"""


def came(event: str, by: str, where: str = "true") -> str:
    return f"""(SELECT DISTINCT user, date_trunc('{by}', day) AS start
        FROM events WHERE event = '{event}' AND {where})"""


def picked(result: Any, *fields: str) -> list[tuple[Any, ...]]:
    return [tuple(row[field] for field in fields) for row in result.records()]


@pytest.mark.parametrize("by", LABELS)
@pytest.mark.parametrize("since, until", [(FIRST, LAST), (date(2024, 2, 29), date(2024, 3, 31))])
def test_trend(data: Data, by: Any, since: date, until: date) -> None:
    result = data.ask(Trend(["spent", "v*"], by=by, start=since, end=until, where='~"staff"'))
    assert picked(result, "name", "period", "users", "sum", "partial") == data.sql(f"""
        SELECT name, label, count(DISTINCT user),
            CASE WHEN name = 'spent' THEN coalesce(sum(amount), 0) END, is_partial
        FROM {periods(by, since, until)} CROSS JOIN (VALUES ('spent'), ('view')) AS names(name)
        LEFT JOIN events ON event = name AND date_trunc('{by}', day) = start
            AND day BETWEEN '{since}' AND '{until}' AND {NOT_STAFF}
        GROUP BY name, label, is_partial ORDER BY ALL""")
    assert not result.warnings


def test_a_split_keeps_the_segments_with_the_largest_sums(data: Data) -> None:
    result = data.ask(Trend("spent", by="year", split="country:*", top=2))
    assert picked(result, "name", "users", "sum") == data.sql("""
        SELECT CASE WHEN user % 2 = 0 THEN 'country:br' ELSE 'country:United Kingdom' END AS name,
            count(DISTINCT user), sum(amount) AS total
        FROM events WHERE event = 'spent' AND user % 4 < 3 GROUP BY name ORDER BY total DESC""")
    assert all(r["sum_per_user"] == float(r["sum"] / r["users"]) for r in result.records())


@pytest.mark.parametrize("by", LABELS)
@pytest.mark.parametrize("since", [FIRST, date(2024, 3, 13)])
def test_lifecycle(data: Data, by: Any, since: date) -> None:
    visits = came("view", by, "user % 2 = 0")
    states = f"""(
        SELECT user, label, CASE
            WHEN (user, p.start) NOT IN (FROM {visits}) THEN CASE
                WHEN (user, p.start - INTERVAL 1 {by}) IN (FROM {visits}) THEN 'dormant' END
            WHEN p.start = earliest THEN 'new'
            WHEN (user, p.start - INTERVAL 1 {by}) IN (FROM {visits}) THEN 'returning'
            ELSE 'resurrected' END AS state
        FROM (SELECT user, min(start) AS earliest FROM {visits} GROUP BY user), {periods(by)} p
        WHERE p.start >= date_trunc('{by}', DATE '{since}'))"""
    question = Lifecycle("view", by=by, start=since, where="country:br")
    rows = picked(data.ask(question), "period", *STATES, "partial")
    counts = ", ".join(f"count(*) FILTER (state = '{state}')" for state in STATES)
    assert rows == data.sql(f"""
        SELECT label, {counts}, is_partial FROM {states} JOIN {periods(by)} USING (label)
        GROUP BY ALL ORDER BY label""")
    for label, state in zip([rows[0][0], rows[1][0]] * 2, STATES, strict=True):
        assert data.behind(question, period=label, column=state) == data.ids(
            f"SELECT user FROM {states} WHERE label = '{label}' AND state = '{state}'"
        )


def test_stickiness(data: Data) -> None:
    since = date(2024, 3, 5)
    result = data.ask(Stickiness("view", start=since))
    assert picked(result, "period", "daily", "monthly", "partial") == data.sql(f"""
        SELECT label, count(DISTINCT user) FILTER (day = start), count(DISTINCT user),
            start - INTERVAL 29 DAY < DATE '{FIRST}'
        FROM {periods("day", since)}
        JOIN events ON event = 'view' AND day BETWEEN start - INTERVAL 29 DAY AND start
        GROUP BY label, start ORDER BY label""")
    days = data.sql(f"""
        SELECT days, count(*) FROM (
            SELECT count(*) AS days FROM {came("view", "day", f"day >= '{since}'")} GROUP BY user)
        GROUP BY days ORDER BY days""")
    assert [(b.low, b.users) for b in result.buckets if b.users] == days


@pytest.mark.parametrize(
    "back, by, first, sums",
    [
        ("view", "week", False, False),
        ("cart", "week", True, False),
        ("cart", "day", True, False),
        ("spent", "month", False, True),
        ("spent", "week", True, True),
    ],
)
def test_cohorts(data: Data, back: str, by: Any, first: bool, sums: bool) -> None:
    since, until = date(2024, 2, 29), date(2024, 4, 3)
    inside = f"day BETWEEN '{since}' AND '{until}' AND {NOT_STAFF}"
    is_first = "(user, day) IN (SELECT user, min(day) FROM events WHERE event = 'view' GROUP BY 1)"
    members = came("view", by, f"{inside} AND {is_first if first else 'true'}")
    returns = f"""
        {members} m JOIN events e USING (user) WHERE m.start = p.start AND event = '{back}'
        AND {inside} AND date_trunc('{by}', day) BETWEEN {"p" if sums else "q"}.start AND q.start"""
    both = f"{periods(by, since, until)} p JOIN {periods(by, since, until)} q ON q.start >= p.start"
    total = "coalesce(sum(amount), 0)" if sums else "count(DISTINCT user)"
    cells = data.sql(f"""
        SELECT p.label, (SELECT count(*) FROM {members} m WHERE m.start = p.start), p.is_partial,
            (SELECT {total} FROM {returns}),
            q.start + INTERVAL 1 {by} > DATE '{until}' + 1
        FROM {both} ORDER BY p.start, q.start""")

    options: dict[str, Any] = {"by": by, "first": first, "sum": sums, "where": '~"staff"'}
    question = Cohorts(["view", back], start=since, end=until, **options)
    result = data.ask(question)
    assert cells == [
        (row.period.label, row.size, row.period.is_partial, cell.total, cell.is_partial)
        for row in result.rows
        for cell in row.cells
    ]
    whole = [row for row in result.rows if not row.cells[0].is_partial]
    average = sum(row.cells[0].total for row in whole) / sum(row.size for row in whole)
    assert result.overall[0].values[0] == pytest.approx(float(average))
    row = result.rows[0]
    assert len(data.behind(question, period=row.period.label, column="size")) == row.size
    assert data.behind(question, period=row.period.label, column=1) == data.ids(f"""
        SELECT unnest((SELECT list(user) FROM {returns})) FROM {both}
        WHERE p.label = '{row.period.label}' AND q.start = p.start + INTERVAL 1 {by}""")


@pytest.mark.parametrize("window, strict", [(None, False), (3, False), (3, True)])
def test_conversion(data: Data, window: int | None, strict: bool) -> None:
    at = "strptime({}.hour, '%Y-%m-%dT%H')" if data.zone else "{}.day"

    def follows(step: str, before: str, event: str) -> str:
        return f"""LEFT JOIN events {step} ON {step}.user = a.user AND {step}.event = '{event}'
            AND {at.format(step)} {">" if strict else ">="} {at.format(before)}
            AND {at.format(step)} <= {at.format("a")} + INTERVAL {window or 999} DAY"""

    runs = f"""events a {follows("b", "a", "cart")} {follows("c", "b", "spent")}
        WHERE a.event = 'view' AND a.user % 2 = 0"""
    counts = ", ".join(f"count(DISTINCT {step}.user)" for step in "abc")
    steps = ["view", "cart", "spent"]
    question = Conversion(steps, window=window, strict=strict, by="week", split="country:b*")
    result = data.ask(question)
    assert [tuple(step.users for step in result.steps)] == data.sql(f"SELECT {counts} FROM {runs}")
    assert sum(bucket.users for bucket in result.buckets) == result.steps[-1].users > 0
    assert picked(result, "period", "users", "step_2", "converted", "partial") == data.sql(f"""
        SELECT label, coalesce(x, 0), coalesce(y, 0), coalesce(z, 0),
            is_partial OR start + INTERVAL {7 + (window or 0)} DAY > DATE '{LAST}' + 1
        FROM {periods("week")} LEFT JOIN (
            SELECT date_trunc('week', a.day), {counts} FROM {runs} GROUP BY 1) AS t(start, x, y, z)
        USING (start) ORDER BY label""")
    for column, step in enumerate("abc", 1):
        reached = f"SELECT a.user FROM {runs} AND {step}.user IS NOT NULL"
        assert data.behind(question, column=column, segment="country:br") == data.ids(reached)
    assert data.behind(question, column=2, period="2024-W10", segment="country:br") == data.ids(
        f"SELECT a.user FROM {runs} AND b.user IS NOT NULL AND week(a.day) = 10"
    )


@pytest.mark.parametrize("event", ["spent", "view"])
def test_top(data: Data, event: str) -> None:
    value = "sum(amount)" if event == "spent" else "count(DISTINCT day)"
    everyone = data.sql(f"""
        SELECT user, {value} AS value FROM events
        WHERE event = '{event}' AND month(day) = 3 AND {NOT_STAFF}
        GROUP BY user ORDER BY value DESC, user""")
    result = data.ask(Top(event, top=7, start="2024-03", end="2024-03", where='~"staff"'))
    assert picked(result, "id", "value") == everyone[:7]
    assert (result.users, result.total) == (len(everyone), sum(value for _, value in everyone))
    assert sum(bucket.users for bucket in result.buckets) == len(everyone)
    for _, _, low, high, count, _ in result.buckets:
        inside = [
            v for _, v in everyone if (low is None or v >= low) and (high is None or v < high)
        ]
        assert count == len(inside)


@pytest.mark.parametrize(
    "where, having",
    [
        ('sum("spent") > 100', "sum(amount) FILTER (event = 'spent') > 100"),
        ('atleast( 3, "cart" )', "count(DISTINCT {key}) FILTER (event = 'cart') >= 3"),
        ('count("cart") = 2 & "cart"', "count(DISTINCT {key}) FILTER (event = 'cart') = 2"),
        ('all("cart", "spent")', "count(DISTINCT event) = 3"),
        ('~("cart")', "count(*) FILTER (event = 'cart') = 0"),
    ],
)
def test_events_in_where(data: Data, where: str, having: str) -> None:
    result = data.ask(Trend("view", by="month", start="2024-03", end="2024-03", where=where))
    expected = data.ids(f"""
        SELECT user FROM events WHERE month(day) = 3 GROUP BY user
        HAVING bool_or(event = 'view') AND {having.format(key="hour" if data.zone else "day")}""")
    assert picked(result, "users") == [(len(expected),)] and expected
    assert "'view' has no key for 7 of the 31 days, so nobody counts then." in result.notes


def test_experiment(data: Data) -> None:
    result = data.ask(Experiment("test:*", goal="cart", start="2024-03-25", where='~"staff"'))
    assert picked(result, "name", "users", "converted") == data.sql(f"""
        SELECT CASE WHEN user < 75 THEN 'test:control' ELSE 'test:blue' END AS name, count(*),
            count(*) FILTER (user IN (
                SELECT user FROM events WHERE event = 'cart' AND day >= '2024-03-25'))
        FROM range({len(PEOPLE)}) AS people(user)
        WHERE user NOT BETWEEN 75 AND 79 AND {NOT_STAFF} GROUP BY name ORDER BY name DESC""")
    assert (result.left_out, result.warnings) == (4, [])
