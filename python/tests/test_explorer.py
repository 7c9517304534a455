"""The explorer's addresses, guards and dashboards, and the servers that it works on."""

import html
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pytest
import shop
from conftest import Command
from flask.testing import FlaskClient
from redis.exceptions import NoPermissionError
from servers import ROOT, Server, eventually, started

from bitmill import Bitmill, BitmillError
from bitmill.catalogue import scan
from bitmill.explorer import dashboards, downloads
from bitmill.explorer.access import Access
from bitmill.explorer.app import create_app
from bitmill.explorer.database import Database
from bitmill.explorer.views import VIEWS, Openings

TOKEN = "correct horse battery"


@pytest.fixture(scope="module")
def store() -> Iterator[Server]:
    with started() as server, Bitmill.from_url(server.url) as mill:
        shop.fill(mill)
        yield server


@pytest.fixture(scope="module")
def site(store: Server) -> Iterator[FlaskClient]:
    with Bitmill.from_url(store.url) as mill:
        yield explorer(mill, store.url)


def explorer(mill: Bitmill, url: str, token: str | None = None) -> FlaskClient:
    return create_app(Database(mill, url), Access(token=token)).test_client()


def as_the_manuals_user(nodes: list[Server]) -> str:
    """Adds that user to each node, and gives its URL."""
    (rule,) = re.findall("^ACL SETUSER .*", (ROOT / "docs/explorer.md").read_text(), re.MULTILINE)
    for node in nodes:
        node.run(*rule.split())
    return nodes[0].url.replace("//", "//explorer:secret@")


def sentence(site: FlaskClient, url: str) -> str:
    """What the page at this address, or the report on it, says is wrong."""
    text = site.get(url).text
    if fragment := re.search('data-src="(.*?)"', text):
        text = site.get(html.unescape(fragment[1])).text
    return html.unescape("".join(re.findall('(?:role="alert"|class="nothing")>([^<]*)', text)))


def every_report(site: FlaskClient, more: str = "") -> list[str]:
    """The CSV file of each view as it opens, and of some users."""
    urls = [site.get(f"/{kind}").location.replace("?", ".csv?") + more for kind in VIEWS]
    urls += ["/cohorts.csv?event=signup&event=buy&sum=true&split=country:*&top=2"]
    urls += ["/conversion/users.csv?event=signup&event=buy&column=2"]
    responses = [site.get(url) for url in urls]
    assert [one.text for one in responses if one.status_code != 200] == []
    return [one.text for one in responses]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("/trends", "no page at /trends"),
        ("/trend?event=activ", "did you mean 'active'?"),
        ("/trend?event=%FF%00", "no event '\\xff\\x00'"),
        ("/trend?event=active&by=fortnight", "not 'fortnight'"),
        ("/trend?event=active&by=hour", "hour"),
        ("/trend?event=active&by=day&by=week", "'by' twice"),
        ("/trend?event=active&form=2024", "did you mean 'from'?"),
        ("/trend?event=active&from=2024-02-30", "not '2024-02-30'"),
        ("/trend?event=active&from=2024-07&to=2024-06", "2024-07"),
        ("/trend?event=active&split=nation:*", "'nation:*'"),
        ("/trend?event=active&where=FLUSHALL", "FLUSHALL"),
        ("/trend?event=active&where=free&where=premum", "did you mean 'premium'?"),
        pytest.param("/trend?" + "event=active&" * 101, "room for 100", id="many events"),
        ("/trend.png?event=premium", "is a segment"),
        ("/trend?by=week", "Pick an event"),
        ("/conversion?event=buy", "Add a step"),
        ("/experiment?event=exp:*", "and its goal"),
        ("/lifecycle?event=active&event=buy", "takes one event"),
        ("/cohorts?event=active&sum=true", "number"),
        ("/cohorts/users?event=active", "no column"),
        ("/cohorts/users?event=active&column=0&period=never", "never"),
        ("/cohorts/users?event=active&column=0&after=-1", "a user's id"),
        ("/conversion/users.csv?event=active&event=buy&column=9", "9"),
        ("/trend/choices/nothing?event=active", "no page"),
    ],
)
def test_a_wrong_address_gets_a_sentence(site: FlaskClient, url: str, cause: str) -> None:
    assert cause in sentence(site, url)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "there is no report"),
        (b"[report]\nkind = 'top'", "starts with the line [[report]]"),
        (b"[[reports]]\nkind = 'top'", "'reports' is not known"),
        (b"[[report]]\nkind = top", "line 2"),
        (b"title = 'caf\xe9'", "not UTF-8"),
        pytest.param(b"title = " + b"1" * 5000, "not valid TOML", id="long number"),
        (b"title = 1", "title must be text"),
        (b"[[report]]\nevents = ['a']", "report 1 is wrong: it needs a kind"),
        (b"[[report]]\nkind = 'trnd'", "did you mean 'trend'?"),
        (b"[[report]]\nkind = 'top'\nevents = 7", "events must be names"),
        (b"[[report]]\nkind = 'top'\nevents = [7]", "takes one event"),
        (b"[[report]]\nkind = 'top'\nevents = 'a'\nlast = 1.5", "last must be"),
    ],
)
def test_a_bad_dashboard_gets_a_sentence(command: Command, text: bytes, cause: str) -> None:
    Path("board.toml").write_bytes(text)
    result = command("dashboard board.toml")
    assert result.exit_code == 1 and cause in result.stderr and not Path("board.html").exists()


@pytest.mark.parametrize("where", ["buy", "country:*s", "country:*", '"exp:a" | "country:jp"'])
def test_a_filter_means_the_same_beside_another(site: FlaskClient, where: str) -> None:
    url = f"/trend.csv?event=active&where={where}"
    alone, beside = site.get(url), site.get(f"{url}&where=exp:*")
    assert beside.status_code == 200 and beside.text == alone.text


def test_a_table_names_the_one_event_that_is_left_of_a_pattern(site: FlaskClient) -> None:
    assert ">active</th>" in site.get("/trend/answer?event=*&top=1").text


def test_an_entry_is_toml_as_the_page_shows_it(site: FlaskClient) -> None:
    page = site.get("/top/answer?event=buy&title=%C2%85%09%22%3C%5C%E2%80%A8").text
    shown = html.unescape(re.sub("<.*?>", "", re.findall("(?s)<pre.*?</pre>", page)[-1]))
    assert tomllib.loads(shown)["report"][0]["title"] == '\x85\t"<\\\u2028'


def test_a_dashboard_as_an_editor_saves_it(tmp_path: Path) -> None:
    lines = [
        "\ufeff[[report]]",
        "kind = 'cohorts'",
        "event = 'a'",
        "from = 2024-06-01",
        "first = true",
    ]
    (file := tmp_path / "growth.toml").write_text("\r\n".join(lines))
    board = dashboards.read(file)
    assert board.title == "growth"
    assert board.reports[0].url() == "/cohorts?event=a&from=2024-06-01&first=true"


def test_the_example_dashboard_fits_the_demo(command: Command, server: Server) -> None:
    data = (ROOT / "scripts/demo/data.lua").read_text()
    server.run("EVAL", data.replace("56000, 8000", "2800, 400"), 0)
    result = command(f"dashboard {ROOT}/examples/board.toml --out board.html")
    assert result.exit_code == 0 and Path("board.html").read_text().count("<figure") == 6


@pytest.mark.parametrize("host", ["stats.example", "localhost.example", "192.0.2.1", "[bad"])
def test_a_foreign_host_is_refused(site: FlaskClient, host: str) -> None:
    response = site.get("/", headers={"Host": host})
    assert response.status_code == 403 and "active" not in response.text


def test_another_site_may_only_link(site: FlaskClient) -> None:
    foreign = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert site.get("/", headers=foreign).status_code == 200
    assert site.post("/refresh", headers=foreign).status_code == 403
    assert site.get("/", headers=foreign | {"Sec-Fetch-Dest": "image"}).status_code == 403


def test_sharing_needs_a_token() -> None:
    for host, token, names in [("0.0.0.0", None, []), ("::1", None, ["proxy"]), ("::", "", [])]:
        with pytest.raises(BitmillError, match="token"):
            Access(host, token, names)
    shared = Access("0.0.0.0", TOKEN, ["Stats.example"])
    assert shared.answers_to("192.0.2.1") and shared.answers_to("stats.example")
    assert not shared.answers_to("other.example")


def test_a_token(store: Server) -> None:
    with Bitmill.from_url(store.url) as mill:
        site = explorer(mill, store.url, TOKEN)
        for url in ("/", "/trend.csv?event=active", "/?token=wrong", "/?token=", "/nothing"):
            assert site.get(url).status_code == 401
        assert site.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert site.get("/").status_code == 401
        assert site.post("/top?event=buy", data={"token": TOKEN}).location == "/top?event=buy"
        assert site.get("/").status_code == 200
        assert site.get(f"/top?token={TOKEN}&event=buy").location == "/top?event=buy"


def test_the_manuals_user_on_a_replica(site: FlaskClient, store: Server) -> None:
    with started("--replicaof", "127.0.0.1", str(store.port)) as replica:
        eventually(lambda: replica.info("replication")["master_link_status"] == "up")
        url = as_the_manuals_user([replica])
        with Bitmill.from_url(url) as mill:
            reader = explorer(mill, url)
            assert every_report(reader, "&where=premium") == every_report(site, "&where=premium")
            assert "secret" not in reader.get("/").text
            with pytest.raises(NoPermissionError):
                mill.add("premium", [1])
            replica.run("ACL", "SETUSER", "explorer", "-bm.series")
            assert "does not let the explorer's user" in sentence(reader, "/trend?event=active")


def test_shards_on_a_cluster(site: FlaskClient, cluster: list[Server]) -> None:
    with Bitmill.from_url(cluster[0].url, shards=3) as mill:
        keys = shop.fill(mill, "shop:{}:")
    with Bitmill.from_url(as_the_manuals_user(cluster), shards=3) as mill:
        sharded = explorer(mill, cluster[0].url)
        for url in ("/cohorts.csv?event=~signup&event=~active", "/top.csv?event=~buy"):
            expected = site.get(url.replace("~", "")).text
            assert sharded.get(url.replace("~", "shop:")).text == expected
        buyers = set().union(*(ids for key, ids in keys.items() if key.startswith("buy")))
        url = "/conversion/users.csv?event=shop:signup&event=shop:buy&column=2"
        assert sharded.get(url).text.split() == ["id", *map(str, sorted(buyers))]


def test_users_come_in_parts_with_their_names(
    mill: Bitmill, server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(downloads, "_USERS_AT_ONCE", 2)
    mill.create_dictionary("users")
    for name in ("ann", "=1+1", "<b>"):
        mill.mark(name, "visit:2024-06-01", dictionary="users")
    site = explorer(mill, server.url)
    query = site.get("/lifecycle").location.partition("?")[2] + "&column=new&period=2024-06-01"
    rows = site.get(f"/lifecycle/users.csv?{query}").text.split()
    assert [row.split(",")[1] for row in rows] == ["name", "ann", "'=1+1", "<b>"]
    assert "&lt;b&gt;" in site.get(f"/lifecycle/users?{query}").text


def test_thousands_of_names_are_searched_and_scanned_once(mill: Bitmill, server: Server) -> None:
    names = [f"{kind}:{number}" for kind in ("click", "tag") for number in range(5000)]
    server.client.mset({name + ":2024-06-01" * (name[0] == "c"): b"\x80" for name in names})
    site = explorer(mill, server.url)
    server.run("CONFIG", "RESETSTAT")
    for url in ("/", "/trend?event=click:7&where=tag:7", "/conversion?event=click:1&event=click:2"):
        assert len(site.get(url).data) < 60_000
    found = site.get("/trend/choices/event-0?event=click:7&search=CLICK:4").text
    assert re.findall("<span>(.*?)<", found)[0] == "click:4" and "1,061 more" in found
    assert "tag:4999" in html.unescape(site.get("/overview?search=4999").text)
    assert "cmdstat_scan" not in server.info("commandstats")

    mill.add("fresh:2024-06-01", [1])
    assert "no event 'fresh'" in sentence(site, "/trend?event=fresh")
    site.post("/refresh")
    assert not sentence(site, "/trend?event=fresh")


def test_each_port_has_its_own_cookie(mill: Bitmill, server: Server) -> None:
    site = explorer(mill, server.url, TOKEN)
    for port in (8001, 8002):
        reply = site.get(f"/?token={TOKEN}", base_url=f"http://localhost:{port}")
        assert reply.headers["Set-Cookie"].startswith(f"bitmill_explorer_{port}=")
    assert site.get("/", base_url="http://localhost:8001").status_code == 200


def test_views_open_on_events_whose_dates_overlap(mill: Bitmill) -> None:
    old = ["buy:2011-01-01", "buy:2011-12-01", "signup:2011-01-01"]
    for key in [*old, "visit:2024-06-01", "order:2024-06-01"]:
        mill.add(key, [1])
    openings = Openings(scan(mill))
    assert openings.first("conversion").events == ["visit", "order"]
    assert openings.first("cohorts").events == ["visit"]


def test_a_large_id_keeps_its_digits(server: Server, mill: Bitmill) -> None:
    id = "2103714456506715848"
    mill.number_set("spent:2024-06-01", {int(id): 9, 7: 5})
    site = explorer(mill, server.url)
    assert [row["id"] for row in json.loads(site.get("/top.json?event=spent").text)] == [id, 7]
    cell = "?event=spent&column=new&period=2024-06-01"
    for url in ("/top/answer?event=spent", "/top.csv?event=spent"):
        assert id in site.get(url).text
    assert f"<li>{id}</li>" in site.get(f"/lifecycle/users{cell}").text
    assert site.get(f"/lifecycle/users.csv{cell}").text == f"id\n7\n{id}\n"
