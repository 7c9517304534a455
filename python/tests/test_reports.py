"""The command's tables, exports and charts."""

import csv
import json
import shlex
import socket
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import Command
from test_client import ACTIVE, BOUGHT, SIGNUP, WEEK

from bitmill import Bitmill
from bitmill.cli import tables
from bitmill.results import Cohort, Retention
from bitmill.shares import percent

RETENTION = f"retention KEYS signup:[2024-06-03..2024-06-04] {ACTIVE}"
ODD_NAMES = ["=1+1", "a\nb\x1b[31m", "\udcff", "$\\frac{$", "<&>", "日本", "_x", 'a,"b"', "x" * 300]


@pytest.fixture(autouse=True)
def _week(mill: Bitmill) -> None:
    for key, ids in WEEK.items():
        mill.add(key, ids)


def cells(text: str) -> list[list[str]]:
    return [line.replace("█", "").split() for line in text.splitlines()]


def texts_in(svg: str) -> list[str]:
    return ["".join(node.itertext()) for node in ElementTree.parse(svg).findall(".//{*}text")]


def test_tables(command: Command) -> None:
    assert command(f"count OR {ACTIVE}").stdout == "5\n"
    assert cells(command(RETENTION).stdout) == [
        ["cohort", "size", "0", "1", "2", "3"],
        ["2024-06-03", "3", "100%", "66.7%", "33.3%", "66.7%"],
        ["2024-06-04", "2", "100%", "50.0%", "0%"],
        ["all", "5", "100%", "60.0%", "20.0%", "66.7%"],
    ]
    assert cells(command(f"funnel KEYS {SIGNUP} {BOUGHT} br").stdout)[1:] == [
        [SIGNUP, "5", "100%"],
        [BOUGHT, "3", "60.0%", "60.0%"],
        ["br", "1", "20.0%", "33.3%"],
    ]
    assert cells(command(f"histogram KEYS {ACTIVE}").stdout)[2] == ["2", "3", "60.0%"]
    assert cells(command("compare br jp").stdout)[1] == ["2", "3", "0", "5", "0"]


def test_a_wide_grid_is_shaded_and_goes_on_below(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    lines = list(tables.lines(Retention([Cohort("june", 10, [10, 8, 1])])))
    assert len(lines) == 5
    assert "48;5;19m  80.0%" in lines[1] and "48;5;195m  10.0%" in lines[4]


def test_rounding_hides_nobody() -> None:
    shares = [0, 1e-9, 0.5, 1 - 1e-9, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]


def test_exports(command: Command) -> None:
    as_csv = "cohort,size,0,1,2,3\n2024-06-03,3,3,2,1,2\n2024-06-04,2,2,1,0,\n"
    assert command(f"{RETENTION} --format csv").stdout == as_csv
    as_json = json.loads(command(f"{RETENTION} --format json").stdout)
    assert as_json == [["2024-06-03", 3, [3, 2, 1, 2]], ["2024-06-04", 2, [2, 1, 0, None]]]
    assert json.loads(command("compare br jp --format json").stdout)["either"] == 5


def test_a_page_of_members_says_that_there_are_more(command: Command) -> None:
    page = command(f"members LIMIT 2 OR {ACTIVE}")
    assert page.stdout == "1\n2\n" and "AFTER 2" in page.stderr
    assert command(f"members AFTER 1 LIMIT 2 OR {ACTIVE} --all").stdout == "2\n3\n4\n5\n"


def test_odd_names_break_nothing(command: Command, mill: Bitmill) -> None:
    for name in ODD_NAMES:
        mill.add(name, [1])
    series = f"series key... {shlex.join(ODD_NAMES)}"
    table = command(series).stdout.splitlines()
    assert len(table) == 1 + len(ODD_NAMES) and all(map(str.isprintable, table))
    labels = [row[0] for row in csv.reader(command(f"{series} --format csv").stdout.splitlines())]
    assert labels[1:] == ["'=1+1", "a\\nb\\x1b[31m", "\\xff", *ODD_NAMES[3:]]
    assert json.loads(command(f"{series} --format json").stdout)[2] == ["\\xff", 1]
    for picture in ("odd.png", "odd.svg"):
        assert command(f"funnel KEYS {shlex.join(ODD_NAMES)} --plot {picture}").exit_code == 0
    assert {"3. \\xff", "4. $\\frac{$", "5. <&>", "6. 日本"} < set(texts_in("odd.svg"))


@pytest.mark.parametrize(
    ("report", "shown"),
    [
        (f"series day {ACTIVE}", "Jun 5"),
        (RETENTION, "33.3%"),
        (f"funnel KEYS {SIGNUP} {BOUGHT}", "3 · 60.0%"),
        (f"funnel ORDERED TIMES KEYS {SIGNUP} {BOUGHT}", "33.3%"),
        (f"histogram KEYS {ACTIVE}", "60.0%"),
        ("histogram KEYS nobody", "1"),
        (f"split 2 br jp count OR {ACTIVE}", "jp"),
        (f"split 2 br jp series day {ACTIVE}", "jp"),
        (f"split 2 br jp {RETENTION}", "50.0%"),
    ],
)
def test_charts(command: Command, report: str, shown: str) -> None:
    assert command(f"{report} --plot chart.svg").exit_code == 0
    assert shown in texts_in("chart.svg")


def test_a_chart_may_be_a_png(command: Command) -> None:
    command(f"{RETENTION} --plot chart.PNG")
    assert Path("chart.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("count OR activ:[2024-06-01..2024-06-30]", "activ:2024-06-01"),
        (f"funnel KEYS {SIGNUP} bought:[2023-06-01..2023-06-30]", "bought:2023-06-01"),
        ("count OR active:{}:[2024-06-01..2024-06-30]", "add --shards"),
        (f"retention {SIGNUP} {ACTIVE}", "Usage: bitmill retention"),
        (f"count OR {ACTIVE} --plot a.png", "count has no chart"),
        (f"series day {ACTIVE} --plot a.gif", ".png or .svg"),
        (f"series day {ACTIVE} --plot no/folder.png", "No such file"),
        ("load none.csv --id a --key b", "none.csv: No such file"),
        ("--url localhost count OR a", "redis://"),
    ],
)
def test_mistakes(command: Command, line: str, message: str) -> None:
    result = command(line)
    assert result.exit_code != 0 and message in result.stderr and not result.stdout


def test_a_server_that_is_down(command: Command) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{deaf.getsockname()[1]}"
        assert "Name the server with --url" in command(f"--url {url} count OR a").stderr
