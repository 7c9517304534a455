"""The explorer as people use it: in Chromium, by its controls, against a real server."""

import csv
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pytest
import shop
from browsers import chromium, exploring, settle
from click.testing import CliRunner
from playwright.sync_api import Browser, FloatRect, Page, expect
from servers import Server, started

from bitmill import Bitmill
from bitmill.analysis import answer, parse
from bitmill.catalogue import scan
from bitmill.charts import chart
from bitmill.cli.main import bitmill
from bitmill.exports import as_csv

MARKUP = "<img src=x onerror=alert(1)></script>\"'&{{7*7}}"
BOARD = """
title = "The <b>shop</b>"
[[report]]
kind = "trend"
events = ["active"]
split = "odd:*"
[[report]]
kind = "trend"
events = ["activ"]
[[report]]
kind = "conversion"
events = ["signup", "buy"]
"""
expect.set_options(timeout=30_000)


@dataclass(frozen=True)
class Site:
    url: str
    server: Server
    mill: Bitmill
    keys: dict[str, set[int]]
    board: Path

    def answer(self, kind: str, *events: str, **options: object) -> Any:
        return answer(self.mill, parse(kind, events, options), scan(self.mill))


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    board = tmp_path_factory.mktemp("explorer") / "board.toml"
    board.write_text(BOARD)
    with started() as server, Bitmill.from_url(server.url) as mill:
        keys = shop.fill(mill)
        for name in (MARKUP, "image", "\udcff", "诸岳"):
            mill.add(f"odd:{name}", [1, 2, 3])
        mill.add(f"{MARKUP}:2024-06-03", [1])
        with exploring(server.url, str(board)) as url:
            yield Site(url, server, mill, keys, board)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser: Browser, site: Site) -> Iterator[Page]:
    """A test fails if its page has an error, opens a dialog, or asks another host for anything."""
    faults: list[object] = []
    with browser.new_context(base_url=site.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        is_own = re.compile(r"http://127\.0\.0\.1:|file:").match
        page.on("request", lambda one: None if is_own(one.url) else faults.append(one.url))
        page.on(
            "console",
            lambda one: (
                faults.append(one)
                if one.type == "error" and "Failed to load" not in one.text
                else None
            ),
        )
        yield page
    assert not faults


def visit(page: Page, url: str) -> None:
    page.goto(url)
    settle(page)


def click(page: Page, selector: str) -> None:
    page.locator(selector).first.click()
    settle(page)


def pick(page: Page, picker: str, choice: str) -> None:
    page.click(f"#pick-{picker}")
    page.locator(".picker[open] .choices").get_by_text(choice, exact=True).click()
    settle(page)


def column(page: Page, heading: str) -> list[str]:
    sheet = page.locator(".sheet").first
    at = sheet.locator("th").all_text_contents().index(heading)
    return sheet.locator(f"td:nth-child({at + 1})").all_text_contents()


def download(page: Page, text: str) -> bytes:
    with page.expect_download() as started:
        page.locator(".downloads").get_by_text(text).click()
    return started.value.path().read_bytes()


def test_each_view_by_its_controls_shows_the_librarys_numbers(page: Page, site: Site) -> None:
    def check(columns: dict[str, str], kind: str, *events: str, **options: object) -> None:
        result = site.answer(kind, *events, **options)
        table = result.table()
        for heading, name in columns.items():
            values = [row[list(table.columns).index(name)] for row in table.rows]
            assert any(values)
            assert column(page, heading) == ["" if n is None else f"{n:,}" for n in values]
        assert page.locator(".slot h2").first.text_content() == result.title
        assert page.locator("#commands span").all_text_contents() == [
            f"{line}\n" for line in result.command_lines()
        ]
        (entry,) = tomllib.loads(str(page.text_content("#entry pre")))["report"]
        assert parse(entry.pop("kind"), entry.pop("events"), entry) == parse(kind, events, options)
        assert page.locator(".chart svg path").count()

    visit(page, "/overview")
    click(page, "text=Do the users who start keep coming back?")
    pick(page, "by", "Week")
    pick(page, "split", "country:*")
    check({"Size": "size", "1": "1"}, "cohorts", "signup", "active", by="week", split="country:*")

    click(page, "#tab-trend")
    pick(page, "event-0", "buy")
    in_japan = site.answer("trend", "buy", where="country:jp").records()
    assert column(page, "country:jp") == [f"{row['sum']:,}" for row in in_japan]
    pick(page, "split", "Nothing")
    check({"Users": "users", "Sum": "sum"}, "trend", "buy")

    click(page, "#tab-top")
    pick(page, "top", "Top 25")
    check({"Sum": "value"}, "top", "buy", top=25)

    click(page, "#tab-conversion")
    pick(page, "event-1", "Remove")
    pick(page, "window", "7 days")
    check({"Users": "users"}, "conversion", "signup", "buy", window=7)

    click(page, "#tab-lifecycle")
    pick(page, "where-0", "premium")
    check({"New": "new", "Dormant": "dormant"}, "lifecycle", "active", where="premium")

    click(page, "#tab-stickiness")
    pick(page, "where-1", "not country:jp")
    where = '"premium" & (~"country:jp")'
    check({"Daily": "daily", "In 30 days": "monthly"}, "stickiness", "active", where=where)

    click(page, "#tab-experiment")
    page.click("#pick-dates")
    page.fill("[name=from]", "2024-06-10")
    click(page, "text=Apply")
    dates = {"from": "2024-06-10", "to": "2024-07-07"}
    check({"Converted": "converted"}, "experiment", "exp:*", goal="buy", where=where, **dates)


def test_the_keyboard_reload_back_and_downloads(page: Page, site: Site) -> None:
    visit(page, "/trend")
    daily = column(page, "Users")
    page.focus("#pick-where-0")
    page.keyboard.press("Enter")
    expect(page.locator(".picker[open] input")).to_be_focused()
    page.keyboard.type("JP")
    page.keyboard.press("Enter")
    page.wait_for_url("**where=country:jp")
    settle(page)
    expect(page.locator("#pick-where-0")).to_be_focused()
    in_japan = column(page, "Users")
    assert in_japan[-1] == str(len(site.keys["active:2024-07-07"] & site.keys["country:jp"]))

    page.go_back()
    expect(page.locator("#pick-where-0")).to_have_text("Filter")
    settle(page)
    assert column(page, "Users") == daily != in_japan
    page.go_forward()
    page.reload()
    settle(page)
    assert column(page, "Users") == in_japan

    page.locator(".chart .mark-rect path[fill=transparent]").last.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(
        re.compile(f"07-07.*{in_japan[-1]}")
    )

    result = site.answer("trend", "active", where="country:jp")
    assert download(page, "CSV").decode() == as_csv(result)
    assert json.loads(download(page, "JSON")) == result.records()
    assert download(page, "PNG").startswith(b"\x89PNG")


def test_numbers_lead_to_their_users(page: Page, site: Site) -> None:
    def during(event: str, first: str, last: str) -> set[int]:
        days = [
            ids for key, ids in site.keys.items() if f"{event}:{first}" <= key <= f"{event}:{last}"
        ]
        return set().union(*days)

    def listed() -> list[int]:
        return list(map(int, page.locator(".users li").all_text_contents()))

    first_week = during("signup", "2024-06-03", "2024-06-09")
    returned = first_week & during("active", "2024-06-10", "2024-06-16")
    visit(page, "/cohorts?event=signup&event=active&by=week")
    click(page, f".chart text:text-is('{len(returned) / len(first_week):.1%}')")
    assert page.inner_text("h1") == f"{len(returned)} users" and listed() == sorted(returned)[:100]

    visit(page, "/conversion?event=signup&event=buy")
    click(page, ".chart .mark-rect path >> nth=2")
    click(page, "#next")
    assert listed() == list(range(100, 200))
    rows = list(csv.reader(download(page, "All as CSV").decode().splitlines()))
    assert rows == [["id"], *([str(user)] for user in range(shop.USERS))]

    visit(page, "/lifecycle?event=active&by=week")
    click(page, ".chart .mark-rect path:not([fill=transparent])")
    assert listed() == sorted(first_week)[:100]
    click(page, "text=Back to the report")
    click(page, ".sheet tr:nth-child(2) td:last-child a")
    assert listed() == sorted(first_week - returned)


def test_names_are_text(page: Page) -> None:
    visit(page, "/overview")
    page.locator("#events").get_by_text(MARKUP).click()
    settle(page)
    assert MARKUP in page.title() and MARKUP in page.inner_text(".slot h2 >> nth=0")
    pick(page, "split", "odd:*")
    names = {f"odd:{name}" for name in (MARKUP, "image", "\\xff", "诸岳")}
    assert set(page.locator(".sheet th").all_text_contents()) == {"Period", *names}
    page.locator(".chart .mark-rect path[fill=transparent]").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(MARKUP)
    pick(page, "where-0", "odd:\\xff")
    assert column(page, "odd:image") == ["1"]
    assert not page.locator("main img, main script, #vg-tooltip-element img").count()


def test_every_view_fits_a_phone_in_the_dark(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    visit(page, "/overview")
    for tab in page.locator("nav a").all():
        tab.click()
        settle(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
        assert page.locator(".chart svg :is([fill='#4aa8e8'], [fill='#e6ebf2'])").count()


@pytest.mark.parametrize("url", ["/conversion?event=signup&event=buy", "/top?event=buy"])
def test_a_histograms_labels_are_centred_under_their_columns(page: Page, url: str) -> None:
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, url)
    panel = page.locator(".chart > div").last
    middles = "all => all.map(one => one.getBoundingClientRect()).map(box => box.x + box.width / 2)"
    labels = panel.locator(".role-axis-label").first.locator("text").evaluate_all(middles)
    columns = panel.locator(".mark-rect path[fill=transparent]").evaluate_all(middles)
    assert len(labels) > 5 and labels == pytest.approx(columns, abs=2)


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(
    ("url", "selector"),
    [
        ("/cohorts?event=signup&event=active&by=day&periods=10", ".chart > div"),
        ("/lifecycle?event=active&by=week", ".sheet"),
    ],
)
def test_a_side_is_shaded_if_it_has_more_to_scroll_to(
    page: Page, theme: Literal["light", "dark"], url: str, selector: str
) -> None:
    scroller = page.locator(selector).first

    def shaded() -> list[str]:
        """The sides that look different without the scroller's background."""
        scroller.scroll_into_view_if_needed()
        assert (box := scroller.bounding_box())
        sides = []
        for side, x in {"left": box["x"], "right": box["x"] + box["width"] - 10}.items():
            strip: FloatRect = {"x": x + 1, "y": max(box["y"], 0), "width": 8, "height": 150}
            before = page.screenshot(clip=strip)
            scroller.evaluate("one => one.style.background = 'none'")
            sides += [side] * (page.screenshot(clip=strip) != before)
            scroller.evaluate("one => one.style.background = ''")
        return sides

    page.emulate_media(color_scheme=theme)
    visit(page, url)
    assert shaded() == []
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, url)
    assert shaded() == ["right"]
    scroller.evaluate("one => one.scrollLeft = one.scrollWidth")
    assert shaded() == ["left"]


def test_a_slow_report_shows_that_it_is_working(page: Page) -> None:
    held = []
    page.route("**/answer?*", lambda route: held.append(route))
    page.goto("/trend")
    while not held:
        page.wait_for_timeout(10)
    expect(page.get_by_role("status")).to_have_text("Working…")
    held[0].continue_()
    settle(page)
    expect(page.get_by_role("status")).to_be_hidden()


def test_a_server_that_goes_away_and_comes_back(page: Page) -> None:
    with started() as server, exploring(server.url) as url:
        visit(page, url)
        assert "bitmill load" in page.inner_text("main")
        server.run("SETBIT", "visit:2024-06-01", 7, 1)
        click(page, "text=Look again")
        click(page, "#tab-trend")
        assert column(page, "Users") == ["1"]

        # The test's own connection stays, and the explorer finds nobody on the port.
        server.run("CONFIG", "SET", "port", 0)
        server.run("CLIENT", "KILL", "TYPE", "normal")
        click(page, "#tab-lifecycle")
        expect(page.get_by_role("alert")).to_contain_text(f"{server.port} does not answer")
        server.run("CONFIG", "SET", "port", server.port)
        click(page, "text=Try again")
        assert column(page, "New") == ["1"]
    click(page, "#tab-trend")
    expect(page.get_by_role("alert")).to_contain_text("The explorer does not answer")


def test_a_dashboard_live_and_as_a_file(page: Page, site: Site, tmp_path: Path) -> None:
    def check() -> None:
        assert page.inner_text("h1") == "The <b>shop</b>"
        assert "did you mean 'active'?" in page.get_by_role("alert").inner_text()
        assert page.locator(".chart:has(svg)").count() == 2
        assert page.locator(".chart text", has_text="700 · 100%").count() == 1
        assert page.locator(".chart text", has_text="odd:诸岳").count() == 1

    visit(page, "/")
    check()
    out = tmp_path / "board.html"
    words = ["--url", site.server.url, "dashboard", str(site.board), "--out", str(out)]
    result = CliRunner().invoke(bitmill, words)
    assert result.exit_code == 1 and "Report 2: There is no event 'activ'" in result.stderr
    page.context.set_offline(True)
    visit(page, out.as_uri())
    check()
    assert not page.locator("a, img").count()

    chart(site.answer("trend", "active", split="odd:*")).save(out)
    visit(page, out.as_uri())
    assert page.locator(".chart text", has_text="odd:诸岳").count() == 1
