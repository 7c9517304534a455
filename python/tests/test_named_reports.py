"""`bitmill report`: its options, its output, and the questions that it cannot answer."""

import json
import re
import shlex
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import pytest
from conftest import Command
from servers import ROOT, Server, eventually, started

from bitmill import Bitmill, BitmillError
from bitmill.analysis import (
    KINDS,
    Cohorts,
    Experiment,
    Top,
    Trend,
    answer,
    parse,
    report,
    significance,
    users,
)
from bitmill.analysis.significance import Outcome
from bitmill.explorer.sheets import sheets


def fill(server: Server, keys: dict[str, Any]) -> None:
    for key, ids in keys.items():
        server.run("BM.ADD", key, *ids)


def rows(command: Command, line: str, *fields: str) -> list[tuple[Any, ...]]:
    result = command(f"report {line} --format json")
    assert result.exit_code == 0, result.output
    return [tuple(row[field] for field in fields) for row in json.loads(result.stdout)]


@pytest.fixture
def shop(server: Server) -> None:
    fill(server, {"buy:2024-05-30": [1, 2], "buy:2024-06-03": [1, 3], "buy:2024-06-11": [1, 3, 4]})
    fill(server, {"view:2024-06-03": [1], "view:2024-06-10": [1], "monthly:2024-06": [1]})
    fill(server, {"country:United Kingdom": [1, 2], "country:USA": [3], "weekly:2024-W23": [1]})


@pytest.mark.usefixtures("shop")
def test_a_table_marks_what_is_partial(command: Command) -> None:
    assert command("report cohorts buy --by week --first").stdout.splitlines()[:9] == [
        "Weekly retention of buy, from the first time",
        "30 May 2024 to 11 Jun 2024",
        "",
        " week       size       0        1        2",
        " 2024-W22*     2    100%    50.0%    50.0%* ",
        " 2024-W23      1    100%     100%* ",
        " 2024-W24*     1    100%* ",
        " all           4    100%    50.0%  ",
        "",
    ]
    assert command("report trend buy --by month --format csv").stdout == (
        "period,name,users,sum,sum_per_user,partial\n2024-05,buy,2,,,true\n2024-06,buy,3,,,true\n"
    )


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize(
    "line",
    [
        "trend buy view",
        "trend buy --split 'country:*'",
        "lifecycle buy --split 'country:*' --top 1",
        "stickiness buy",
        "stickiness buy --distribution",
        "cohorts view buy --periods 2 --split 'country:*'",
        "conversion view buy --by week",
        "conversion view buy --where 'ids(9, 9)'",
        "top buy",
        "top buy --where 'ids(9, 9)'",
        "experiment 'country:*' --goal buy",
    ],
)
def test_every_format_of_every_report(command: Command, line: str) -> None:
    table, csv, listed = (command(f"report {line} --format {f}") for f in ("table", "csv", "json"))
    assert (table.exit_code, csv.exit_code, listed.exit_code) == (0, 0, 0)
    assert len(json.loads(listed.stdout)) == len(csv.stdout.splitlines()) - 1
    assert "None" not in table.stdout


@pytest.mark.usefixtures("shop")
def test_old_customers_are_not_new_in_the_middle_of_the_data(command: Command) -> None:
    line = "cohorts buy --by month --from 2024-06"
    assert rows(command, line, "period", "size", "cells") == [("2024-06", 3, [3])]
    assert rows(command, f"{line} --first", "period", "size", "cells") == [("2024-06", 2, [2])]


@pytest.mark.usefixtures("shop")
def test_only_the_day_that_led_to_a_conversion_gets_the_credit(command: Command) -> None:
    fill_in = "conversion view buy --by day --window 2 --strict"
    entered = [row for row in rows(command, fill_in, "period", "users", "converted") if row[1]]
    assert entered == [("2024-06-03", 1, 0), ("2024-06-10", 1, 1)]


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize(
    "line, message",
    [
        ("trend bye", "there is no event 'bye'; did you mean 'buy'?"),
        ("trend country:USA", "'country:USA' is a segment, and no event"),
        ("trend monthly --by day", "'monthly' has only monthly keys"),
        ("trend weekly --by month", "'weekly' has only weekly keys"),
        ("trend weekly monthly", "share no period"),
        ("stickiness monthly", "who came in each day"),
        ("cohorts buy monthly --by month", "need keys of one length"),
        ("cohorts buy --sum", "'buy' holds who came and no numbers"),
        ("cohorts a b c", "cohorts takes from 1 to 2 events"),
        ("lifecycle '*'", "matches 4 events"),
        ("trend buy --split 'contry:*'", "did you mean 'country:*'"),
        ("trend buy --where country:UK", "did you mean 'country:United Kingdom'?"),
        ("trend buy --where 'a & ~b'", "each key stands in quotes"),
        ("""trend buy --where '"view") | ("buy"'""", "do not match"),
        ("trend buy --from 2025", "the data is from 30 May 2024 to 11 Jun 2024"),
        ("trend buy --from 2024-06-05 --to 2024-06-01", "swap them"),
        ("trend buy --from 06/01/2024", "from must be a date such as 2024-06-01"),
        ("trend buy --from 2024-02-30", "from must be a date"),
        ("trend buy --last 3d --from 2024", "keep one"),
        ("trend buy --last soon", "last must be a length of time"),
        ("trend buy --by fortnight", "by must be hour, day"),
        ("trend buy --by country", "--split 'country:*'"),
        ("trend buy --tz Mars/Olympus", "tz must be a time zone"),
        ("trend buy --top 0", "top must be a whole number"),
        ("lifecycle buy --top 3", "it needs split"),
        ("experiment 'country:*'", "needs a goal"),
        ("experiment country:USA --goal buy", "from 2 to 50 arms"),
    ],
)
def test_a_question_with_no_answer_gets_a_sentence(
    command: Command, line: str, message: str
) -> None:
    result = command(f"report {line}")
    assert result.exit_code and not result.stdout
    assert message in result.stderr


@pytest.mark.usefixtures("shop")
def test_warnings(command: Command, mill: Bitmill) -> None:
    with pytest.warns(match="'country:UK' does not exist.*did you mean 'country:United Kingdom'"):
        report(mill, Trend("buy", where='~"country:UK"'))
    assert "the days stay as they were cut" in command("report trend buy --tz Asia/Tokyo").stderr
    assert "add --strict" in command("report conversion buy buy").stderr
    assert "last 2 days of the data" in command("report trend buy --last 2").stderr
    assert rows(command, "trend buy --last 2d", "period") == [("2024-06-10",), ("2024-06-11",)]


@pytest.mark.usefixtures("shop")
def test_an_event_in_where_is_whoever_had_it_in_the_range(command: Command) -> None:
    line = """trend buy --by year --where '~"view" & "country:United Kingdom"'"""
    assert rows(command, line, "users") == [(1,)]
    assert rows(command, "trend buy --by year --where 'country:U*'", "users") == [(3,)]
    assert "reach beyond the range" in command("report trend buy --where monthly").stderr


@pytest.mark.usefixtures("shop")
def test_where_takes_a_pattern_of_many_segments(server: Server, command: Command) -> None:
    fill(server, {f"product:{number}:buyers": [number + 3] for number in range(500)})
    assert rows(command, "trend buy --by year --where 'product:*'", "users") == [(2,)]


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize("split", ["", "--split 'country:*'"])
def test_conversion_by_day_where_empty_ranges_are_refused(
    server: Server, command: Command, split: str
) -> None:
    line = f"report conversion buy view buy --by day --window 1 --format json {split}"
    allowed = command(line).stdout
    server.run("CONFIG", "SET", "bitmill.empty-ranges", "refuse")
    try:
        assert command(line).stdout == allowed
    finally:
        server.run("CONFIG", "SET", "bitmill.empty-ranges", "allow")
    assert sum(row["converted"] for row in json.loads(allowed)) == 1


def test_top_counts_the_days_in_as_many_hours_as_a_command_reads(
    server: Server, command: Command
) -> None:
    days = [date(2024, 1, 1) + timedelta(later) for later in range(416)]
    fill(server, {f"visit:{day}T07": [1] for day in days} | {"visit:2024-01-01T08": [1, 2]})
    assert rows(command, "top visit", "id", "value") == [(1, 416), (2, 1)]


def test_in_a_cluster_the_keys_must_share_a_tag(cluster: list[Server]) -> None:
    with Bitmill.from_url(cluster[0].url) as mill:
        for key in ("asked:{app}:2024-06-01", "asked:{app}:2024-06-02", "asked-elsewhere"):
            mill.add(key, [1, 2])
        assert answer(mill, Trend("asked:{app}", by="year")).records()[0]["users"] == 2
        with pytest.raises(BitmillError, match="did you mean 'asked:{app}'"):
            report(mill, Trend("asked"))
        with pytest.raises(BitmillError, match="must share a hash tag"):
            report(mill, Trend("asked:{app}", where="asked-elsewhere"))


def test_returns_that_have_expired_get_a_warning(server: Server, command: Command) -> None:
    fill(server, {"signup:2024-01-10": [1], "signup:2024-06-01": [2], "visit:2024-06-03": [1]})
    for line in ("cohorts signup visit", "conversion signup visit"):
        assert "'visit' has keys only from 2024-06-03" in command(f"report {line}").stderr
        assert not command(f"report {line} --from 2024-06").stderr


def test_today_is_partial_by_the_servers_clock(server: Server, command: Command) -> None:
    # In this zone it is about noon, so the day cannot change during the test.
    offset = 12 - datetime.now(UTC).hour
    today = (datetime.now(UTC) + timedelta(hours=offset)).date()
    days = [today - timedelta(ago) for ago in (2, 1, 0)]
    fill(server, {f"visit:{day}": [1] for day in days})
    server.run("CONFIG", "SET", "bitmill.timezone", f"Etc/GMT{-offset:+}")
    try:
        found = rows(command, "trend visit --last 2d", "period", "partial")
    finally:
        server.run("CONFIG", "SET", "bitmill.timezone", "UTC")
    assert found == [(str(days[1]), False), (str(days[2]), True)]


def test_of_days_and_months_it_reads_those_that_cover_more(
    server: Server, command: Command
) -> None:
    fill(server, {"buy:2024-04": [1, 2], "buy:2024-05": [1], "buy:2024-05-31": [1]})
    assert rows(command, "trend buy --by month", "users") == [(2,), (1,)]
    by_day = command("report trend buy --by day")
    assert "and not 'buy:%Y-%m', which has keys from 2024-04" in by_day.stderr
    assert rows(command, "trend buy:%Y-%m-%d --by month", "period") == [("2024-05",)]


def test_an_hour_that_comes_twice(server: Server, command: Command) -> None:
    fill(server, {"buy:2024-11-03T05": [1], "buy:2024-11-03T06": [1, 2]})
    line = "buy --by hour --tz America/New_York"
    found = rows(command, f"trend {line}", "period", "users")
    assert found[1:3] == [("2024-11-03T01", 1), ("2024-11-03T01", 2)]
    assert "the clocks of America/New_York change" in command(f"report lifecycle {line}").stderr


def test_the_hours_after_the_data_are_partial_cells(
    server: Server, command: Command, mill: Bitmill
) -> None:
    fill(server, {"buy:2024-06-01T00": [1], "buy:2024-06-01T01": [1]})
    assert rows(command, "cohorts buy --by hour", "partial_cell")[:3] == [(2,), (1,), (0,)]
    [sheet] = sheets(answer(mill, Cohorts("buy", by="hour")))
    assert [entry.is_partial for entry in sheet.rows[0][2:]] == [False] * 2 + [True] * 22


def test_top_names_its_users(server: Server, command: Command) -> None:
    server.run("BM.DICTCREATE", "users")
    for day, amounts in {1: ["ada", "0.10", "bo", "5"], 2: ["ada", "0.20", "bo", "-5.5"]}.items():
        server.run(
            "BM.NUMINCRBY",
            f"spent:2024-06-0{day}",
            *"DECIMALS 2 DICT users NAMES".split(),
            *amounts,
        )
    assert rows(command, "top spent", "id", "name", "value") == [(0, "ada", 0.3), (1, "bo", -0.5)]
    assert command("report top spent --format csv").stdout.endswith("0,ada,0.30\n1,bo,-0.50\n")
    assert rows(command, "top spent --distribution", "bucket", "users")[0] == ("below 0", 1)


def test_json_has_strings_for_whole_numbers_that_a_float_would_round(
    mill: Bitmill, command: Command
) -> None:
    edge, id = 2**53, 2103714456506715848
    mill.number_set("spent:2024-06-01", {id: edge + 1, edge - 1: edge - 1, edge: -edge})
    expected = [(str(id), str(edge + 1)), (edge - 1, edge - 1), (str(edge), str(-edge))]
    assert rows(command, "top spent", "id", "value") == expected
    assert rows(command, "cohorts spent spent --sum", "sums") == [([str(edge)],)]
    assert report(mill, Top("spent")).records()[0]["id"] == id
    assert str(id) + "]" in command("members '\"spent:2024-06-01\"' --format json").stdout


@pytest.mark.usefixtures("shop")
def test_the_users_behind_a_cell_come_in_pages(server: Server, mill: Bitmill) -> None:
    server.run("BM.DICTCREATE", "users")
    server.run("BM.DICTASSIGN", "users", *"abcde")
    question = Cohorts("buy", by="month")
    first = users(mill, question, period="2024-06", column="size", limit=2)
    rest = users(mill, question, period="2024-06", column="size", after=first.page.next)
    assert (first.count, first.page.names, rest.page.names) == (3, ["b", "d"], ["e"])
    with pytest.raises(BitmillError, match="no period '2023-01', only 2024-05 to 2024-06"):
        users(mill, question, period="2023-01", column=0)
    with pytest.raises(BitmillError, match="no column '1', only size, 0"):
        users(mill, question, period="2024-06", column=1)


def test_an_experiment_counts_only_what_follows_exposure(server: Server, mill: Bitmill) -> None:
    fill(server, {"saw:a:2024-06-02": ["0..999"], "saw:b:2024-06-02": ["990..2199"]})
    fill(server, {"buy:2024-06-01": ["0..499"], "buy:2024-06-03": ["900..1299"]})
    with pytest.warns(match="arms of 990, 1,200 users are unlikely to be an even split"):
        result = report(mill, Experiment("saw:*", goal="buy"))
    assert [arm[:3] for arm in result.arms] == [("saw:a", 990, 90), ("saw:b", 1200, 300)]
    assert (result.left_out, result.arms[1].lift) == (10, 1.75)


def test_significance_agrees_with_scipy() -> None:
    """The values are of its `relative_risk`, uncorrected `chi2_contingency` and `chisquare`."""
    for arm, base, expected in [
        ((1000, 130), (1020, 100), (0.326, 0.0371649004, 0.6952714070, 0.0237585468)),
        ((40, 9), (55, 31), (-0.6008064516, -0.7853366459, -0.2576493099, 0.00096471794)),
    ]:
        pair = Outcome(*arm), Outcome(*base)
        found = *significance.lift(*pair), significance.p_of_equal_rates(*pair)
        assert found == pytest.approx(expected)
    splits = [[5000, 5300], [100, 120, 90], [10, 20, 30, 25], [50, 60, 40, 55, 45, 70, 52], [7, 7]]
    assert list(map(significance.p_of_even_split, splits)) == pytest.approx(
        [0.0031166938, 0.1045526490, 0.0162245729, 0.0882104120, 1]
    )
    assert significance.lift(Outcome(5, 1), Outcome(5, 0)) == (None, None, None)
    assert significance.p_of_equal_rates(Outcome(5, 0), Outcome(9, 0)) == 1


def test_the_commands_can_be_pasted_whatever_the_names(server: Server, command: Command) -> None:
    odd = "a \"b' \\[1..2] \n\udcff"
    for key in (f"{odd}:2024-06-01", f"in:{odd}"):
        server.run("SETBIT", key.encode(errors="surrogateescape"), 70, 1)
    printed = command(f"report trend {shlex.quote(odd)} --split 'in:*' --commands").stdout
    client = ["redis-cli", "-p", str(server.port)]
    assert subprocess.check_output(client, input=printed.encode()).endswith(b"2024-06-01\n1\n")


def test_a_question_survives_being_spelled_as_text() -> None:
    question = Cohorts(["a", "b"], start=date(2024, 6, 1), by="week", first=True, periods=3)
    assert question.options() == {
        "from": "2024-06-01",
        "by": "week",
        "first": "true",
        "periods": "3",
    }
    assert parse("cohorts", question.events, question.options() | {"to": ""}) == question
    for kind, options, message in [
        ("cohort", {}, "did you mean 'cohorts'"),
        ("trend", {"window": 3}, "trend has no option 'window'"),
        ("trend", {"by": ["day"]}, "by must be one word"),
    ]:
        with pytest.raises(BitmillError, match=message):
            parse(kind, ["a"], options)  # type: ignore[arg-type]


def test_a_user_who_may_only_read_a_replica_gets_every_report() -> None:
    with started() as primary, started("--replicaof", "127.0.0.1", str(primary.port)) as server:
        fill(
            primary,
            {"buy:2024-06-01": range(90), "arm:a": range(0, 200, 2), "arm:b": range(1, 200, 2)},
        )
        eventually(lambda: server.info("keyspace").get("db0", {}).get("keys") == 3)
        reads = "count series retention funnel histogram split numtop numstats info expand".split()
        rules = ["+@read", "+hello", *(f"+bm.{name}" for name in reads)]
        server.run("ACL", "SETUSER", "reader", "on", ">secret", "%R~*", *rules)
        with Bitmill.from_url(server.url.replace("//", "//reader:secret@")) as mill:
            for kind in KINDS:
                events = {"conversion": ["buy", "buy"], "experiment": ["arm:*"]}.get(kind, ["buy"])
                options = {"conversion": {"strict": "on"}, "experiment": {"goal": "buy"}}
                assert report(mill, parse(kind, events, options.get(kind, {}))).records()


def test_the_manuals_examples_run(command: Command) -> None:
    events = subprocess.check_output([sys.executable, ROOT / "examples/events.py"], text=True)
    Path("events.csv").write_text("\n".join(events.splitlines()[::20]))
    pages = "".join((ROOT / page).read_text() for page in ("docs/reports.md", "README.md"))
    lines = re.findall(
        r"^(?:scripts/)?bitmill ((?:load events|ls|report).*)", pages.replace("\\\n", ""), re.M
    )
    lines += re.findall(r"^bitmill ((?!load|ls|report)\w+ .*'.*)", pages, re.M)
    assert len(lines) > 20
    for line in lines:
        # The charts have tests of their own, and take long to draw.
        result = command(re.sub(r" --plot \S+| +#.*", "", line))
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report trend buy --where a --where b", "--where is given more than once; join the"),
        ("report trend buy --split a --split b", "--split is given more than once; give one"),
        ("report experiment a b --goal c --goal d", "--goal is given more than once; keep one"),
        ("load f --id u --key k --where a --where b", "join the conditions with AND or OR"),
        ("report retention buy", "`bitmill report cohorts`"),
        ("report funnel view buy", "`bitmill report conversion`"),
        ("trend buy", "`bitmill report trend`"),
    ],
)
def test_a_slip_in_the_command_line_is_named(command: Command, line: str, message: str) -> None:
    result = command(line)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.usefixtures("shop")
def test_a_distribution_alone_is_the_second_table(command: Command) -> None:
    alone = command("report top buy --distribution").stdout
    assert "50.0%" in alone
    assert alone in command("report top buy").stdout


def test_events_that_lie_years_apart(server: Server, command: Command) -> None:
    fill(server, {"buy:1990-06-01": [1], "view:2024-06-01": [1]})
    for kind in ("conversion", "cohorts"):
        assert "pick events whose dates overlap" in command(f"report {kind} view buy").stderr


def test_a_curve_of_few_users_has_a_note(server: Server, mill: Bitmill) -> None:
    days = {f"view:2024-06-0{day}": range(100) if day > 1 else range(10, 90) for day in (1, 2, 3)}
    fill(server, days | {"plan:a": range(15), "plan:b": range(15, 100)})
    notes = answer(mill, parse("cohorts", ["view"], {"split": "plan:*"})).notes
    assert notes[-1].endswith("fewer than 30 users, and may jump by chance: 'plan:a' from day 1.")
