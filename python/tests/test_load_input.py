"""Files as people have them give the right ids in the right keys, or say why they cannot."""

import bz2
import gzip
import lzma
import re
import zipfile
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
import pytest
from conftest import Command
from loading import CLEAN, EXPECTED, IN_EMPTY_FOLDER, loaded, parquet, refusal, zipped

from bitmill import Bitmill
from bitmill.load import rows

pytestmark = IN_EMPTY_FOLDER


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("buy\n", "buy\n  \n"),
        "\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
        '\ufeff"Events,\nall of June"\n5" disks\n\n\n' + CLEAN,
        re.sub("(?m)^(?=.)", '"a\nb",', CLEAN),
        CLEAN.replace("\n", "\r"),
        "Events of June\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace("user,at,event", "User, AT ,Event").replace("buy", " buy "),
        re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
        CLEAN.replace("\n1,", "\n 001.0 ,"),
        '{"User": 1, "at": 1717236000, "event": "buy", "more": {"a": [1]}}\n\n'
        '{"event": "buy", "User": "2", "at": "2024-06-01T23:59:59Z"}\n'
        '{"User": 7, "at": "2024-06-13", "event": "see"}',
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_spellings_of_one_file(mill: Bitmill, content: str | bytes) -> None:
    assert loaded(mill, content, "") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_read_when_named(mill: Bitmill, encoding: str) -> None:
    content = "user,at,event\n1,2024-06-01,café\n".encode(encoding)
    assert f"--encoding {encoding}" in refusal(mill, content)
    assert loaded(mill, content, encoding=encoding) == {"café:2024-06-01": [1]}


def test_parquet_and_archives(mill: Bitmill) -> None:
    Path("clean.csv").write_text(CLEAN)
    with zipfile.ZipFile("one.zip", "w") as archive:
        archive.write("clean.csv")
    for content in (table := parquet("FROM 'clean.csv'")), gzip.compress(table):
        assert loaded(mill, content) == EXPECTED
    assert loaded(mill, Path("one.zip").read_bytes()) == EXPECTED


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("2024-06-01", "2024-06-01T00:00"),
        ("2024-03-10 02:30:00", "2024-03-10T02:30"),  # New York's clocks skipped it.
        ("2024/6/1 1:05 PM", "2024-06-01T13:05"),
        ("2024-06-01T01:05:00Z", "2024-05-31T21:05"),
        ("2024-06-01 01:05:00.25 +0200", "2024-05-31T19:05"),
        ("2024-06-01T01:05:00-0330", "2024-06-01T00:35"),
        ("2024-06-01 01:05+00:00", "2024-05-31T21:05"),
        ("2024-12-01 01:05:00 UTC", "2024-11-30T20:05"),
        ("Sat, 01 Jun 2024 01:05:00 GMT", "2024-05-31T21:05"),
        ("01/Jun/2024:01:05:00 +0000", "2024-05-31T21:05"),
        ("June 1st, 2024", "2024-06-01T00:00"),
        ("13.06.2024 23:59:60", "2024-06-13T23:59"),
        ("6/13/2024 12:05:00 am", "2024-06-13T00:05"),
        ("6/13/2024 9:05", "2024-06-13T09:05"),
        ("04/04/2024", "2024-04-04T00:00"),
        ("20240601", "2024-06-01T00:00"),
        ("202406011305", "2024-06-01T13:05"),
        ("1717200000.5", "2024-05-31T20:00"),
        ("1717200000000", "2024-05-31T20:00"),
        ("1717200000000000000", "2024-05-31T20:00"),
    ],
)
def test_times_in_text(mill: Bitmill, time: str, expected: str) -> None:
    zones = {"tz": "america/new_york", "source_tz": "America/New_York"}
    keys = loaded(mill, f'user,at\n1,"{time}"', key="%FT%H:%M", **zones)
    assert keys == {expected: [1]}


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("time", "is_instant"),
    [
        ("TIMESTAMP_NS '2024-06-01 22:00'", False),
        ("TIMESTAMPTZ '2024-06-01 22:00+00'", True),
        ("1717279200", True),
        ("1717279200000.0::DOUBLE", True),
        ("DATE '2024-06-01'", False),
    ],
)
def test_typed_times(mill: Bitmill, zone: str, time: str, is_instant: bool) -> None:
    day = "02" if is_instant and zone != "UTC" else "01"
    content = parquet(f'SELECT 5::DOUBLE AS user, {time} AS "at"')
    assert loaded(mill, content, key="%d", tz=zone, source_tz=zone) == {day: [5]}


@pytest.mark.parametrize(
    ("time", "format", "expected"),
    [
        ("03/04/2024", "%d/%m/%Y", "04-03T00"),
        ("03/04/24 1:30 PM", "%m/%d/%y", "03-04T13"),
        ("03/04/2024 23h +0000", "%d/%m/%Y %Hh %z", "04-04T08"),
        ("2024-04-03T23:00Z", "%Y-%m-%dT%H:%MZ", "04-04T08"),
        ("2024060113", "%Y%m%d%H", "06-01T13"),
        ("2024-06-01 13:05:00", "%F %T", "06-01T13"),
        ("06/01/24 13:05", "%D %R", "06-01T13"),
        ("2024-07-01 03:30 Europe/London", "%F %R %Z", "07-01T11"),
        ("2024-07-01 03:30 EST", "%F %R %Z", "07-01T17"),
        ("3600", "%s", "01-01T10"),
        ("1717253999.999999999", "%s", "06-01T23"),
        ("2024-06-01 23:59:59.999999999", "%F %T.%n", "06-01T23"),
        ("2024-06-01 14:59:59.999999999+00", "%F %T.%n%z", "06-01T23"),
        ("2024-06-01 14:59:59.999999999 UTC", "%F %T.%n %Z", "06-01T23"),
    ],
)
def test_date_formats(mill: Bitmill, time: str, format: str, expected: str) -> None:
    content = f"user,at\n1,{time}"
    zones = {"tz": "Asia/Tokyo", "source_tz": "Asia/Tokyo"}
    keys = loaded(mill, content, key="%m-%dT%H", date_format=format, **zones)
    assert keys == {expected: [1]}


def test_any_date_of_the_input_settles_the_order(
    mill: Bitmill, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(rows, "_BATCH_ROWS", 2)
    first = "user,at\n1,2024-01-01\n2,2024-01-01\n3,2024-01-01\n4,03/04/2024\n"
    day_first, month_first = "user,at\n5,13/04/2024\n", "user,at\n5,04/13/2024\n"
    assert re.search("row 4 .*'03/04/2024'.*--date-format", refusal(mill, first, key="%F"))
    assert "has the month first" in refusal(mill, first, day_first, month_first, key="%F")
    assert loaded(mill, first, day_first, key="a%m") == {"a01": [1, 2, 3], "a04": [4, 5]}
    assert loaded(mill, first, month_first, key="b%m") == {"b01": [1, 2, 3], "b03": [4], "b04": [5]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("ada,2024-06-01,buy", "user 'ada' is not a number; .* --dict"),
        ("NULL,2024-06-01,buy", "user 'NULL' marks a missing value"),
        ("-1,2024-06-01,buy", "user '-1' is not a whole number"),
        ("1.5,2024-06-01,buy", "user '1.5' is not a whole number"),
        ("1.000,2024-06-01,buy", "user '1.000' is not a whole number"),
        ("18446744073709551616,2024-06-01,buy", "user '18446744073709551616' is not a whole"),
        ("1.23E+17,2024-06-01,buy", "user .* may have lost digits"),
        (",2024-06-01,buy", "user is empty; .* --skip-empty"),
        ("1,2024-06-01, ", "event is empty; .* --skip-empty"),
        ("1,,buy", "at is empty"),
        ("1,2024-02-30,buy", "at '2024-02-30' is not a real date"),
        ("1,03/04/24,buy", "at '03/04/24' .* --date-format"),
        ("1,2024-06-01 10:00 IST,buy", "at .* has the zone IST, .* --date-format"),
        ("1,2024060113,buy", "at '2024060113' is not plainly"),
        ("1,45444,buy", "at '45444' looks like a spreadsheet's day number, for 2024-06-01"),
        ("1,123,buy", "at '123' is not plainly"),
        ("Total,,3", "it looks like a row of totals"),
        (",,3", "it looks like a row of totals"),
        ("\x1b[2J,2024-06-01,buy", r"user '\\x1b\[2J'"),
    ],
)
def test_a_bad_row_is_named(mill: Bitmill, row: str, message: str) -> None:
    where = r"part\[1\].data, row 4 below the header: "
    assert re.match(where + message, refusal(mill, CLEAN, CLEAN + row))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("user", "id"), "no column is named 'user'; it has 'id', 'at', 'event'"),
        (CLEAN.replace("event", "user"), "2 columns are named 'user'"),
        (CLEAN + "1,2024-06-01,buy,more\n", "Line: 5"),
        (CLEAN + '1,2024-06-01,"buy\n2,2024-06-01,buy\n', "unterminated quote"),
        ('"Events of June\n' + CLEAN, "lines above the header"),
        (gzip.compress(CLEAN.encode())[:-9], "ended before"),
        ('{"user": 1, "at": "2024-06-01", "event": "a"}\n{"user": 2,', "Malformed JSON in line 2:"),
        ('{"user": 1, "at": 0, "event": "a"}\n\n\n{"user":,}\n{"user": 2}\n', "JSON in line 4:"),
        ('# Of June\n{"user": 1, "at": "2024-06-01", "event": "a"}\n', "JSON Lines from line 2 on"),
        (CLEAN + "Grand total,3\n", "it looks like a row of totals"),
        ('{"user": 1, "at": "2024-06-01", "event": "a"}\n5\n', "in line 2: Expected OBJECT"),
        (CLEAN.replace("user", "User Id"), "did you mean 'User Id'?"),
        (CLEAN.partition("\n")[2], "if it has no header, name its columns with --columns"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}), "it is a spreadsheet"),
        (bytes(257) + b"ustar", "it is neither Parquet nor text; unpack it"),
        (b"\x1b\x00\x00\xf8\x1d\x07", "Brotli"),
    ],
    ids=count(),
)
def test_a_bad_file_is_named(mill: Bitmill, content: str | bytes, message: str) -> None:
    said = refusal(mill, CLEAN, content)
    assert said.startswith("part[1].data: ") and message in said


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_instants_of_any_precision(mill: Bitmill, unit: str) -> None:
    times = pyarrow.array([datetime(2024, 6, 1, 22, tzinfo=UTC)], pyarrow.timestamp(unit, "UTC"))
    pyarrow.parquet.write_table(pyarrow.table({"user": [1], "at": times}), "made.parquet")
    assert loaded(mill, Path("made.parquet").read_bytes(), key="%d", tz="Asia/Tokyo") == {"02": [1]}


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_days_last_nanosecond_is_in_that_day(mill: Bitmill, zone: str | None) -> None:
    times = pyarrow.array([1_717_286_400 * 10**9 - 1, -1], pyarrow.timestamp("ns", zone))
    pyarrow.parquet.write_table(pyarrow.table({"user": [1, 2], "at": times}), "made.parquet")
    keys = loaded(mill, Path("made.parquet").read_bytes(), key="%F")
    assert keys == {"2024-06-01": [1], "1969-12-31": [2]}


def test_columns_may_have_any_names(mill: Bitmill) -> None:
    content = parquet(
        """SELECT ' 7' AS "a""b", '13/04/2024' AS part, '04/13/2024' AS value, 0 id"""
    )
    assert loaded(mill, content, id='a"b', time="part", key="%m-%d") == {"04-13": [7]}


def test_large_numbers_in_json_keep_their_digits(mill: Bitmill) -> None:
    assert loaded(mill, f'{{"user": {2**64 - 1}}}', key="k", time=None) == {"k": [2**64 - 1]}
    content = f'{{"user": 1, "n": {10**25 + 1}}}'
    assert loaded(mill, content, key="<n>", time=None) == {str(10**25 + 1): [1]}


def test_floats_too_large_to_be_exact_are_refused(mill: Bitmill) -> None:
    content = parquet("SELECT 9007199254740993::DOUBLE AS user")
    assert "may have lost digits" in refusal(mill, content, key="k", time=None)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("w:%G-W%V", "w:2025-W01"),
        ("%Y-Q%q %-d%%", "2024-Q4 30%"),
        ("u:%s", "u:1735513200"),
        ("<EVENT>[1..2]", "50%d<at>[1..2]"),
    ],
)
def test_templates(mill: Bitmill, key: str, expected: str) -> None:
    content = "user,at,event\n1,2024-12-30 10:00Z,50%d<at>\n"
    time = "at" if "%" in key else None
    assert loaded(mill, content, key=key, time=time, tz="Europe/Paris") == {expected: [1]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "a:%Y-%M-%d"}, "%m is the month"),
        ({"key": "a:%Y-W%V"}, "%G-W%V"),
        ({"key": "a:%T"}, "cannot hold '%T'"),
        ({"key": "<event:%F"}, "no key template"),
        ({"key": "a:{}:%F"}, "--shards"),
        ({"time": None}, "--time"),
        ({"tz": "Mars/Olympus"}, "not a time zone"),
        ({"date_format": "%Y%Q"}, "%Q"),
        ({"date_format": "dd/mm/yyyy"}, "has no year"),
        ({"ttl": 0}, "--ttl"),
        ({"key": []}, "--key, --count or --sum"),
        ({"replace": True, "add": True}, "not both"),
        ({"decimals": 2}, "--decimals is for --sum"),
        ({"sum": {"s": "user"}, "decimals": 10}, "from 0 to 9"),
        ({"source_tz": "Mars/Olympus"}, "not a time zone"),
        ({"encoding": "base64"}, "not an encoding"),
        ({"quote": "no"}, "--quote takes"),
        ({"columns": "a,b,c,d"}, "4 names, but its first row has 3 cells"),
        ({"where": "event ="}, "--where 'event =': syntax error"),
        ({"where": "nullif()"}, "--where 'nullif()'"),
        ({"where": "evnet = 'buy'"}, "did you mean 'event'?"),
        ({"where": "event > 5"}, "takes event for a number, but it holds 'buy'"),
        ({"where": "false"}, "no rows. Left out 3 rows by --where"),
        ({"sum": {"s": "sum(user)"}}, "aggregates"),
        ({"count": "<event>:%F"}, "needs a template of its own"),
    ],
)
def test_bad_options(mill: Bitmill, options: dict[str, Any], message: str) -> None:
    assert message in refusal(mill, CLEAN, **options)


@pytest.mark.parametrize(
    ("template", "warning"),
    [("{Event}:%Y-%m-%d", "write '<Event>'"), ("k:%d-%m-%Y", "does not start with its year")],
)
def test_a_template_that_is_likely_a_slip_warns(mill: Bitmill, template: str, warning: str) -> None:
    with pytest.warns(UserWarning, match=warning):
        assert len(loaded(mill, CLEAN, key=template)) == 2


def test_a_folder_is_refused_with_a_pattern_for_its_files(command: Command) -> None:
    Path("days").mkdir()
    assert "name its files, as in days/*" in command("load days/ --id user --key k").stderr


@pytest.mark.parametrize(
    "option",
    "time decimals tz source-tz date-format dict encoding columns quote ttl".split(),
)
def test_a_repeated_option_of_one_value_gets_a_warning(command: Command, option: str) -> None:
    result = command(f"load a.csv --id user --key k --{option} 1 --{option} 2")
    assert f"--{option} is given more than once" in result.stderr


def test_the_last_of_a_repeated_option_counts(command: Command, mill: Bitmill) -> None:
    Path("a.csv").write_text("user,made,paid\n1,2024-06-01,2024-06-02")
    assert command("load a.csv --id user --key k:%F --time made --time paid").exit_code == 0
    assert mill.count("OR", "k:2024-06-02") == 1


@pytest.mark.parametrize("content", ["user,land\n1,France", '{"user": 1, "land": "France"}'])
def test_text_in_double_quotes_gets_a_hint(mill: Bitmill, content: str) -> None:
    assert "single quotes" in refusal(mill, content, key="k", time=None, where='land = "France"')


@pytest.mark.parametrize("zone", ["CEST", "PDT", "MSK"])
def test_an_unknown_zone_is_named(mill: Bitmill, zone: str) -> None:
    why = refusal(mill, f"user,at\n1,2024-07-01 03:30 {zone}", key="%F", date_format="%F %R %Z")
    assert f"has the zone {zone}" in why and "--source-tz" in why


def test_a_ttl_may_be_a_timedelta(mill: Bitmill) -> None:
    hour = timedelta(hours=1)
    loaded(mill, "user\n1", key="loaded", time=None, ttl=hour)
    mill.add("added", [1], ttl=hour)
    mill.number_set("set", {1: 2}, ttl=hour)
    mill.store("stored", "OR", "added", ttl=hour)
    for key in ("loaded", "added", "set", "stored"):
        assert 3000 < mill.redis.ttl(key) <= 3600
