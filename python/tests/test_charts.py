"""What a chart shows. The command's `--plot` is tested with its reports."""

import random
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import altair
import pytest
import shop
from servers import started

from bitmill import Bitmill, BitmillError
from bitmill.analysis import answer, parse
from bitmill.catalogue import scan
from bitmill.charts import Chart, chart
from bitmill.charts.distributions import binned
from bitmill.results import (
    Bucket,
    Cohort,
    FieldCounts,
    Funnel,
    Histogram,
    NumberSeries,
    NumberStats,
    Ranking,
    Retention,
    Series,
    Split,
)
from bitmill.table import Report


def texts(drawn: Chart) -> list[str]:
    nodes = ElementTree.fromstring(drawn.svg()).findall(".//{*}text")
    return [
        " ".join(node.itertext())
        for node in nodes
        if any(node.itertext()) and node.get("opacity") != "0"
    ]


def series(first: date, count: int, step: int = 1) -> Series:
    return Series([(str(first + timedelta(n * step)), n) for n in range(count)])


@pytest.mark.parametrize(
    ("report", "ticks"),
    [
        (series(date(2023, 11, 14), 365), ["Dec 2023", "Jan 2024", "Feb", "Mar"]),
        (series(date(2024, 6, 1), 30), ["Jun 3 2024", "Jun 10", "Jun 17", "Jun 24"]),
        (series(date(2024, 1, 7), 30, step=7), ["Feb 2024", "Mar", "Apr", "May"]),
        (series(date(2019, 6, 1), 2000), ["Jul 2019", "Jan 2020", "Jul", "Jan 2021"]),
        (Series([(f"2024-06-01T{n:02}", n) for n in range(24)]), ["00:00 Jun 1", "03:00"]),
        (Series([("2024-Q4", 1), ("2025-Q1", 1)]), ["2024-Q4", "2025-Q1"]),
        (Series([("2024-13", 1), ("2024-06", 1)]), ["2024-13", "2024-06"]),
    ],
)
def test_ticks_fall_on_the_calendar(report: Series, ticks: list[str]) -> None:
    assert texts(chart(report))[: len(ticks)] == ticks


def test_an_outlier_does_not_flatten_a_distribution() -> None:
    counts = {value: 1000 // (value + 1) for value in range(90)} | {49_854: 1}
    columns = binned(counts)
    assert columns[0] == ("0", 1000, False) and columns[-1] == ("90+", 1, True)
    assert any("1 at 90+" in text for text in texts(chart(FieldCounts(counts))))


def test_a_histogram_of_a_year_stops_at_its_last_user() -> None:
    (panel,) = chart(Histogram([5] * 40 + [0] * 325)).panels
    assert [row["label"] for row in panel.rows] == [str(days) for days in range(1, 41)]


def test_columns_lose_nobody() -> None:
    chance = random.Random(1)
    for _ in range(300):
        reach = 2 ** chance.randrange(1, 65)
        values = [chance.randrange(-reach, reach) >> chance.randrange(9) for _ in range(40)]
        counts = {value: chance.randrange(4) ** 5 for value in values[: chance.randrange(1, 40)]}
        columns = binned(counts)
        assert sum(column.users for column in columns) == sum(counts.values())
        assert len(columns) <= 102


def test_tiny_and_empty_cohorts_do_not_spoil_a_heat_map() -> None:
    cohorts = [("a", 0, 0), ("b", 1000, 200), ("c", 0, 0), ("d", 1, 1), ("e", 0, 0)]
    drawn = chart(Retention([Cohort(name, size, [size, back]) for name, size, back in cohorts]))
    assert [text for text in texts(drawn) if text[1:3] == " ("] == ["b (1,000)", "c (0)", "d (1)"]
    assert "'domain': [0, 0.2]" in str(drawn.spec())


def test_counts_have_no_track_and_no_percentages() -> None:
    drawn = chart(Split([("a", 8502), ("b", 8279)]))
    assert texts(drawn) == ["a", "b", "8,502", "8,279", "Users, by segment"]
    assert "#e9edf2" not in drawn.svg()


@pytest.mark.parametrize(
    ("report", "shown"),
    [
        (NumberSeries([("2024-06", 2, Decimal("-1.50")), ("2024-07", 0, 0)]), "−1.5"),
        (NumberStats(3, 9, 1, 5, 3, buckets=[Bucket(None, 2, 1), Bucket(2, None, 2)]), "66.7%"),
        (NumberStats(3, 9, 1, 5, 3, percentiles=[(99.5, 5)]), "99.5%"),
        (Split([("br", NumberStats(1, 2**70, 1, 1, 1))]), f"{2**70:,}"),
        (Ranking([(7, Decimal("1234.50")), (8, Decimal("-0.01"))]), "1,234.50"),
        (Retention([Cohort("2024-06", 4, [Decimal("50.00"), None])], is_sum=True), "12.50"),
    ],
)
def test_numbers_are_no_percentages(report: Report, shown: str) -> None:
    assert shown in texts(chart(report))


@pytest.mark.parametrize(
    "report",
    [
        Series([("only", 0)]),
        Retention([Cohort("2024-06-01", 0, [0, None])]),
        Funnel(["a", "b"], [0, 0], [0]),
        Split([("br", Histogram([0] * 365))]),
        FieldCounts({-(2**63): 1, 2**64 - 1: 1}),
    ],
)
def test_a_report_of_nobody_or_of_extremes_is_drawn(report: Report) -> None:
    shown = texts(chart(report, title="Title"))
    assert "Title" in shown and len(shown) > 2 and not any("NaN" in text for text in shown)


def test_any_name_is_a_label() -> None:
    names = ["if", "constructor", "__proto__", "datum.x", "a'\"\\", "诸岳", "x" * 200, "x" * 201]
    drawn = texts(chart(Split([(name, number) for number, name in enumerate(names)])))
    assert drawn[:6] == names[:6] and drawn[6] == drawn[7] == f"{'x' * 22}…{'x' * 21}"


def test_a_png_has_chinese_letters() -> None:
    """Letters that the fonts lack would be drawn as one and the same box."""
    first, second = (chart(Split([(name, 1)])).png() for name in ("诸岳", "岳诸"))
    assert first != second


def test_every_report_by_name_is_drawn_and_is_valid_vega_lite() -> None:
    cut = {"by": "week", "to": "2024-07-03"}
    cases: list[tuple[str, str, dict[str, str], str]] = [
        ("trend", "active buy", cut, "A dashed line leads to a partial period."),
        ("trend", "active", {"split": "*:jp"}, "country:jp"),
        ("lifecycle", "active", cut, "A pale column is a partial period."),
        ("stickiness", "active", {"split": "country:*"}, "country:jp"),
        ("cohorts", "signup active", cut, "100%*"),
        ("cohorts", "signup buy", {"sum": "true"}, "Sum for each member"),
        ("conversion", "signup buy", {"by": "week"}, "700 · 100%"),
        ("conversion", "signup buy", {"split": "exp:*"}, "Share that took every step"),
        ("top", "buy", {}, "Id "),
        ("experiment", "exp:*", {"goal": "buy"}, "Lift over a,"),
    ]
    with started() as server, Bitmill.from_url(server.url) as mill:
        shop.fill(mill)
        catalogue = scan(mill)
        for kind, events, options, shown in cases:
            drawn = chart(answer(mill, parse(kind, events.split(), options), catalogue))
            assert shown in " ".join(texts(drawn)), kind
            altair.VConcatChart.validate(drawn.spec("dark"))


def test_the_largest_lines_of_sums_are_those_with_the_largest_sums(mill: Bitmill) -> None:
    for number in range(10):
        mill.number_set(f"buy:small{number}:2024-06-01", {1: 1, 2: 1})
    mill.number_set("buy:whale:2024-06-01", {1: 900})
    (tip,) = [
        row["tip"]
        for row in chart(answer(mill, parse("trend", ["buy:*"], {}))).panels[0].rows
        if "tip" in row
    ]
    assert tip["buy:whale "] == "900"


def test_files_and_notebooks(tmp_path: Path) -> None:
    drawn = chart(series(date(2024, 6, 1), 3), title="Actives")
    drawn.save(tmp_path / "dark.svg", theme="dark")
    assert "#161b23" in (tmp_path / "dark.svg").read_text()
    assert ">Actives<" in drawn._repr_mimebundle_()["image/svg+xml"]
    with pytest.raises(BitmillError, match=r"\.png or \.svg"):
        drawn.save(tmp_path / "chart.gif")
