"""Archives, nested fields, odd text, data frames, and the slips that deserve a warning."""

import gzip
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest.mock import Mock

import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from conftest import Command
from loading import CLEAN, EXPECTED, IN_EMPTY_FOLDER, loaded, names, parquet, refusal, zipped

from bitmill import Bitmill
from bitmill.load import load, rows, sql

pytestmark = IN_EMPTY_FOLDER

DAILY: dict[str, Any] = {"id": "user", "time": "at", "key": "k:%F"}


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("order", ["user at title", "title user at", "user title at"])
def test_a_stray_quote_swallows_no_rows(mill: Bitmill, delimiter: str, order: str) -> None:
    rows = [
        {"user": str(user), "at": "2024-06-01", "title": title}
        for user, title in enumerate(['"Best', "Home", 'TV 27"'], 1)
    ]
    lines = [order.split(), *([row[name] for name in order.split()] for row in rows)]
    content = "".join(delimiter.join(line) + "\n" for line in lines)
    assert "--quote none" in refusal(mill, content, **DAILY)
    assert "--quote none" in refusal(mill, content, **DAILY, dictionary="users")
    assert "--quote none" in refusal(mill, content.replace('27"', "27"), **DAILY)
    assert loaded(mill, content, **DAILY, quote="none") == {"k:2024-06-01": [1, 2, 3]}


@pytest.mark.parametrize("rows", ["NULL,2024-06-01,", "2,N/A,", "guest,soon,\n3,2024-06-01,"])
def test_a_stray_quote_is_noticed_among_odd_rows(mill: Bitmill, rows: str) -> None:
    content = f'user,at,title\n1,2024-06-01,"Best\n{rows}TV 27"\n'
    assert "--quote none" in refusal(mill, content, **DAILY, skip_empty=True)


def test_a_cell_may_have_several_lines(mill: Bitmill) -> None:
    content = 'user,at,address\n1,2024-06-01,"Flat 1\n1 Main St, Springfield, IL"\n'
    assert loaded(mill, content, **DAILY) == {"k:2024-06-01": [1]}
    content = 'user,at,log\n2,2024-06-02,"was\n3,2024-06-02,x"\n'
    assert loaded(mill, content, **DAILY, quote='"') == {"k:2024-06-02": [2]}
    assert loaded(mill, "user,at,note\n5,2024-06-05,a\0b\n", **DAILY) == {"k:2024-06-05": [5]}
    content = "user,at,note\n'4',2024-06-03,'a,b'\n"
    assert loaded(mill, content, **DAILY, quote="'") == {"k:2024-06-03": [4]}


def test_columns_aligned_by_spaces(mill: Bitmill) -> None:
    rows = " 00001 20240601   buy\r\n 00002 20240601  buy\r\n\r\n     7 20240613   see\r\n"
    content = "  user  at event\r\n" + rows
    assert "row 5 below the header: it does not have 3 cells" in refusal(
        mill, content + " 8 20240613 see more\r\n"
    )
    assert loaded(mill, content) == EXPECTED
    assert loaded(mill, rows, columns="user,at,event") == EXPECTED


def test_text_with_no_header(mill: Bitmill) -> None:
    wide = "".join(f"x,{line}{',' * 127}\n" for line in CLEAN.splitlines()[1:])
    assert "row 4: user 'y'" in refusal(mill, wide + "x,y" + "," * 129, columns=",user,at,event")
    assert loaded(mill, wide, columns=",user,at,event") == EXPECTED
    assert loaded(mill, CLEAN, columns=["user", "at", "event"]) == EXPECTED


def test_archives_are_read_as_their_files(mill: Bitmill) -> None:
    first = gzip.compress(b'{"user": 1, "at": "2024-06-01", "event": "buy"}\n')
    inner = zipped({"event=see/c.parquet": parquet("SELECT 7 AS user, '2024-06-13' AS \"at\"")})
    second = pyarrow.compress(b"user,at,event\n2,2024-06-01,buy\n", "brotli", asbytes=True)
    members = {"a.json.gz": first, "b.csv.br": second, "c.zip": inner, "_SUCCESS": b""}
    members |= {"__MACOSX/._a": b"\0\5", "more/.DS_Store": b"\0\0"}
    said = refusal(mill, zipped(members | {"cut.gz": first[:-9]}))
    assert said.startswith("part[0].data/cut.gz: ")
    assert "part[0].data/cut.br: " in refusal(mill, zipped({"cut.br": second[:-3]}))
    for _ in range(5):
        first = gzip.compress(first)
    assert "packed more than 4 times" in refusal(mill, first)
    assert loaded(mill, zipped(members)) == EXPECTED


@pytest.mark.parametrize("name", ["a\\b[1].csv", "it's *?.csv", "caf\udce9.csv"])
def test_a_file_may_have_any_name(mill: Bitmill, name: str) -> None:
    Path(name).write_text(CLEAN)
    assert load(mill, name, **DAILY).rows == 3


def test_a_folder_is_a_column_unless_the_file_has_its_own(mill: Bitmill) -> None:
    (folder := Path("user=9/event=a%20b")).mkdir(parents=True)
    (folder / "f.parquet").write_bytes(parquet("SELECT 1 AS user"))
    assert load(mill, folder / "f.parquet", id="user", key="<event>").keys == ["a b"]
    assert mill.members("OR", "a b").ids == [1]


@pytest.mark.parametrize(
    "content",
    [
        '{"p": {"id": 5, "$os": "iOS", "geo": {"country": "br"}}}',
        '{"p": {"id": 4, "$os": "iOS", "geo.country": "br"}, "p.id": 5}',
        'p,other\n"{""id"": 5, ""$os"": ""iOS"", ""geo"": {""country"": ""br""}}",1\n',
        "SELECT {id: 5, '$os': 'iOS', geo: {Country: 'br'}} AS p",
        "SELECT {id: 5, '$os': 'iOS', geo: MAP {'country': 'br'}} AS p",
        """SELECT '{"id": 5, "$os": "iOS", "geo": {"country": "br"}}'::JSON AS p""",
    ],
    ids=["json", "dotted", "text", "struct", "map", "json-column"],
)
def test_nested_fields(mill: Bitmill, content: str) -> None:
    file = parquet(content) if content.startswith("SELECT") else content
    options = {"id": "p.id", "time": None, "where": "p.$os = 'iOS' AND p.id > 4"}
    assert loaded(mill, file, key="<p.geo.country>:<p.$os>", **options) == {"br:iOS": [5]}


def test_a_nested_field_that_cannot_be_read(mill: Bitmill) -> None:
    options = {"id": "p.id", "key": "k", "time": None, "skip_empty": True}
    assert "p holds broken JSON" in refusal(mill, 'p,x\n"{""id"": 5",1\n', **options)
    assert "did you mean 'p.ids'" in refusal(mill, parquet("SELECT {ids: 1} AS p"), **options)
    assert "did you mean 'price'" in refusal(
        mill, '{"user": 1, "price": 2}', key=(), time=None, sum={"s": "prize"}
    )
    with pytest.warns(UserWarning, match="no row has an id in 'p.usr'"):
        loaded(mill, '{"p": {"user": 1, "id": 2}}', **options | {"id": ["p.usr", "p.id"]})


def test_json_fields_may_have_any_names(mill: Bitmill) -> None:
    content = """{"ID": 1, "id": 2, "": 3, "it's": "a", "A": 4, "a": 5}\n"""
    assert loaded(mill, content, id="id", key="<it's>", time=None) == {"a": [2]}
    assert loaded(mill, content, id="ID", key="b", time=None) == {"b": [1]}


def test_a_json_field_may_come_late_or_in_another_file(mill: Bitmill) -> None:
    anonymous, known = '{"visitor": 9}\n', '{"user": 1, "visitor": 9}\n'
    options = {"id": ["user", "visitor"], "key": "k", "time": None}
    assert "no column is named 'user'" in refusal(mill, anonymous, anonymous, **options)
    assert loaded(mill, anonymous, anonymous * 25_000 + known, **options) == {"k": [1]}


@pytest.mark.parametrize("make", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_data_frames(mill: Bitmill, make: Any) -> None:
    late = datetime(2024, 6, 1, 22, tzinfo=UTC)
    frame = make({"user": [1.0, None, 3.0], "at": [late] * 3, "event": ["buy", "buy", "see"]})
    options: dict[str, Any] = DAILY | {"key": "<event>:%d", "tz": "Asia/Tokyo"}
    done = load(mill, frame, **options, skip_empty=True)
    assert (done.rows, done.empty, done.keys) == (2, 1, ["buy:02", "see:02"])
    assert load(mill, [frame, frame], **options, where="user = 3").rows == 2
    assert mill.members("OR", "see:02").ids == [3]


@pytest.mark.parametrize("mark", ["NULL", "None", "undefined", " null", "\\N", "NaN"])
def test_a_mark_of_a_missing_id_is_no_name(mill: Bitmill, mark: str) -> None:
    content = f"user,at\nNan,2024-06-01\n{mark},2024-06-01\n"
    said = refusal(mill, content, **DAILY, dictionary="users")
    assert "marks a missing value" in said and "--skip-empty" in said
    binary = parquet("SELECT 'NULL'::BLOB AS user")
    assert "marks a missing value" in refusal(mill, binary, key="k", time=None, dictionary="users")
    loaded(mill, content, **DAILY, dictionary="users", skip_empty=True)
    assert names(mill, "k:2024-06-01") == {"Nan"}


@pytest.mark.parametrize(
    ("time", "format"),
    [
        ("2024-06-04 02:00:00", None),
        ("4 June 2024 2:00 AM", None),
        ("202406040200", None),
        ("04|06|2024 02h", "%d|%m|%Y %Hh"),
        (None, None),
    ],
)
def test_times_that_name_no_zone(mill: Bitmill, time: str | None, format: str | None) -> None:
    content: str | bytes = f"user,at\n1,{time}\n"
    if time is None:
        table = pyarrow.table({"user": [1], "at": [datetime(2024, 6, 4, 2)]})
        pyarrow.parquet.write_table(table, "spark.parquet", use_deprecated_int96_timestamps=True)
        content = Path("spark.parquet").read_bytes()
    options = {"key": "%m-%dT%H", "tz": "America/Los_Angeles", "date_format": format}
    with pytest.warns(UserWarning, match="name no zone.*--source-tz UTC"):
        assert loaded(mill, content, **options) == {"06-04T02": [1]}
    assert loaded(mill, content, **options, source_tz="UTC") == {"06-03T19": [1]}
    assert loaded(mill, content, **options, source_tz="Asia/Tokyo") == {"06-03T10": [1]}


@pytest.mark.parametrize("source_tz", [None, "Asia/Tokyo"])
def test_dates_and_instants_need_no_source_zone(mill: Bitmill, source_tz: str | None) -> None:
    content = "user,at\n1,2024-06-04\n2,4 June 2024\n3,20240604\n4,2024-06-05T02:00Z\n"
    options = {"key": "%d", "tz": "America/Los_Angeles", "source_tz": source_tz}
    assert loaded(mill, content, **options) == {"04": [1, 2, 3, 4]}


@pytest.mark.parametrize("zone", ["BST", "IST", "CST", "ast"])
def test_a_zone_with_two_meanings_is_refused(mill: Bitmill, zone: str) -> None:
    content = f"user,at\n1,2024-07-01 03:30 {zone}\n"
    assert "which means several" in refusal(mill, content, key="%H", date_format="%F %R %Z")
    remedy = {"date_format": f"%F %R {zone}", "source_tz": "Europe/London"}
    assert loaded(mill, content, key="%H", **remedy) == {"02": [1]}


@pytest.mark.parametrize(
    ("key", "warning"),
    [
        ("k:YYYY-MM-DD", "no date in it; for one, write 'k:%Y-%m-%d'"),
        ("add:yyyyMMdd", "write 'add:%Y%m%d'"),
        ("k", "--time names no key; for a key a day, write 'k:%Y-%m-%d'"),
        ("<event>:%F", "'event' has 'BUY' and 'buy', which differ only in case"),
    ],
)
def test_likely_slips_load_with_a_warning(command: Command, key: str, warning: str) -> None:
    Path("events.csv").write_text(CLEAN + "3,2024-06-02,BUY\n")
    result = command(f"load events.csv --id user --time at --key {key}")
    assert result.stdout.startswith("Loaded 4 rows")
    assert result.stderr.startswith("Warning: ") and warning in result.stderr


@pytest.mark.parametrize("twin", ["cafe\N{COMBINING ACUTE ACCENT}", "Café.", "\uff43afé"])
def test_values_that_look_alike(mill: Bitmill, twin: str) -> None:
    with pytest.warns(UserWarning, match="differ only in case or typing"):
        keys = loaded(mill, f"user,event\n1,café\n2,{twin}\n", key="<event>", time=None)
    assert keys == {"café": [1], twin: [2]}


def test_a_row_of_totals_that_passes_for_a_name(mill: Bitmill) -> None:
    with pytest.warns(UserWarning, match="ends with the id 'Total', which counts as a user"):
        loaded(mill, "user,n\nada,2\nTotal,2\n", key="k", time=None, dictionary="users")


def test_ids_that_a_dictionary_has_as_names(mill: Bitmill) -> None:
    content = "user,at\n1001,2024-06-01\n1002,2024-06-01\n"
    mill.redis.hset("profile", "name", "ada")
    loaded(mill, content, **DAILY, dictionary="users")
    loaded(mill, "user,at\n5,2024-06-02\n", **DAILY)
    with pytest.warns(UserWarning, match="the dictionary 'users' has 1001 as a name"):
        loaded(mill, content, **DAILY)


def test_small_files_share_a_query(mill: Bitmill, monkeypatch: pytest.MonkeyPatch) -> None:
    queries = Mock(wraps=sql.relation)
    monkeypatch.setattr(rows, "relation", queries)
    days = [
        f"user,at,event\n{day},2024-06-01,buy\n,,\n{day + 10},2024-06-01,buy" for day in range(5)
    ]
    days += ["user,at,event\n", "at,user,event\n2024-06-01,99,buy"]
    assert loaded(mill, *days) == {"buy:2024-06-01": [*range(5), *range(10, 15), 99]}
    assert queries.call_count == 3


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("x,2024-06-01,buy", "row 1 below the header: user 'x'"),
        ("1,2024-06-01,buy,more", "Expected Number of Columns"),
        ('1,2024-06-01,"buy\n2,2024-06-01,buy"', "swallows the rows"),
    ],
)
def test_a_fault_among_small_files_names_its_own(mill: Bitmill, row: str, why: str) -> None:
    good = "user,at,event\n1,2024-06-01,buy\n"
    message = refusal(mill, good, good, f"user,at,event\n{row}\n", good)
    assert message.startswith("part[2].data") and why in message
