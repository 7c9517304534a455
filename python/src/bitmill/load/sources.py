"""Tells a file's format by its content, and gives DuckDB's table of it."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from urllib.parse import unquote

import duckdb

from ..errors import InputError
from ..text import as_utf8
from .columns import Column, folded, heads
from .delimited import MOST_LINES_ABOVE_HEADER, Dialect, read_delimited
from .files import PARQUET_START, Part
from .source import Source
from .sql import all_text, literal

_HEAD_BYTES = 1 << 20
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_JSON_ROWS_SAMPLED = 20_000
_JSON_OPTIONS = "compression = 'none', hive_partitioning = false"
_EMPTY_FOLDER_VALUES = ("NULL", "__HIVE_DEFAULT_PARTITION__")


def find_source(
    database: duckdb.DuckDBPyConnection, part: Part, wanted: Sequence[str], dialect: Dialect
) -> Source | None:
    """None for an empty file."""
    with part.path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(PARQUET_START):
        source = _parquet(database, _pattern(part))
    elif not (text := _as_text(head)).strip():
        return None
    elif _JSON_START.match(text):
        source = _json(database, _pattern(part), wanted)
    else:
        _check_is_not_late_json(database, text)
        source = read_delimited(database, part.path, _pattern(part), text, wanted, dialect)
    return replace(source, columns=source.columns + _folder_columns(part, source.columns))


def moved(source: Source, part: Part, others: Sequence[Part]) -> Source | None:
    """The source of `part` over files with the same first line, if that line is all its header."""
    is_one_line = not any("\n" in column.name for column in source.columns)
    if not (source.has_header and source.starts_at_first_line and is_one_line):
        return None
    patterns = f"[{', '.join(map(_pattern, others))}]"
    return replace(source, table=source.table.replace(_pattern(part), patterns, 1))


def malformed_line(database: duckdb.DuckDBPyConnection, part: Part) -> int | None:
    """The first line of JSON Lines that does not parse. DuckDB's own number for it is off."""
    query = f"""
        SELECT row FROM read_json_objects(
            {_pattern(part)}, {_JSON_OPTIONS}, format = 'newline_delimited', ignore_errors = true
        ) WITH ORDINALITY AS lines(json, row)
        WHERE json IS NULL LIMIT 1"""
    with part.path.open("rb") as file:
        if not re.match(rb'\s*\{ *"', file.peek()):
            return None
        filled = (number for number, line in enumerate(file, 1) if line.strip())
        found = database.execute(query).fetchone()
        return next(islice(filled, found[0] - 1, None), None) if found else None


def _pattern(part: Part) -> str:
    """DuckDB would take brackets and stars in a name for a pattern."""
    return literal(glob.escape(str(part.path)))


def _as_text(head: bytes) -> str:
    if b"\0" not in head[:100]:
        return head.decode("utf-8-sig", errors="replace")
    # In UTF-16, every other byte of ASCII text is 0.
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or re.match(rb"\0?([^\0]\0){3}", head):
        raise InputError("it is not UTF-8; name its encoding, as in --encoding utf-16")
    if not re.search("\0\0|\ufffd", (text := head.decode("utf-8-sig", errors="replace"))[:100]):
        return text
    raise InputError(
        "it is neither Parquet nor text; unpack it, or export it as CSV, JSON Lines or Parquet. If "
        "it is compressed with Brotli, end its name in .br"
    )


def _parquet(database: duckdb.DuckDBPyConnection, pattern: str) -> Source:
    table = f"read_parquet({pattern}, hive_partitioning = false)"
    relation = database.sql(f"FROM {table}")
    fields = enumerate(zip(relation.columns, relation.types, strict=True))
    return _renamed(table, [Column(name, f"cell{at}", kind) for at, (name, kind) in fields])


def _json(database: duckdb.DuckDBPyConnection, pattern: str, wanted: Sequence[str]) -> Source:
    def fields(limit: str) -> list[str]:
        """`read_json` would find them too, but it renames those that differ only in case."""
        rows = f"FROM read_json_objects({pattern}, {_JSON_OPTIONS}, format = 'auto') {limit}"
        query = f"SELECT DISTINCT unnest(json_keys(json)) FROM ({rows}) ORDER BY ALL"
        return [name for (name,) in database.execute(query).fetchall() if name]

    found = fields(f"LIMIT {_JSON_ROWS_SAMPLED}")
    known = set(map(folded, found))
    if any(known.isdisjoint(map(folded, heads(name))) for name in wanted):
        found = fields("")
    # DuckDB cannot read two fields that differ only in case, so the one that is named wins.
    spellings = Counter(name.lower() for name in found)
    named = {head for name in wanted for head in heads(name)}
    found = [name for name in found if name in named or spellings[name.lower()] == 1]
    if not found:
        raise InputError("its rows are not JSON objects, or none has a field")
    table = f"read_json({pattern}, {_JSON_OPTIONS}, columns = {all_text(found)})"
    columns = [Column(name, f"cell{at}", is_from_json=True) for at, name in enumerate(found)]
    return replace(_renamed(table, columns), omits_empty_columns=True)


def _renamed(table: str, columns: list[Column]) -> Source:
    """No column can then be mistaken for a name in the loader's own SQL."""
    return Source(f"{table} AS file({', '.join(column.sql for column in columns)})", columns)


def _check_is_not_late_json(database: duckdb.DuckDBPyConnection, text: str) -> None:
    lines = text.split("\n", MOST_LINES_ABOVE_HEADER)[:MOST_LINES_ABOVE_HEADER]
    filled = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    objects = [
        number
        for number, line in filled.items()
        if _JSON_START.match(line)
        and database.execute("SELECT json_valid(?)", [line]).fetchall() == [(True,)]
    ]
    # A single word above them is the header of a column of JSON.
    if objects and objects[-1] in list(filled)[-2:] and not filled[min(filled)].isidentifier():
        raise InputError(
            f"it is JSON Lines from line {objects[0]} on, and JSON has no comments or titles; "
            f"remove line {min(filled)} and any like it"
        )


def _folder_columns(part: Part, own: Sequence[Column]) -> list[Column]:
    """A folder such as `event=buy` is a column, unless the file has one of that name."""
    folders = (as_utf8(folder).partition("=") for folder in part.origin.parent.parts)
    values = {unquote(name): value for name, equals, value in folders if name and equals}
    taken = {folded(column.name) for column in own}
    return [
        Column(name, "NULL::VARCHAR" if value in _EMPTY_FOLDER_VALUES else _text(unquote(value)))
        for name, value in values.items()
        if folded(name) not in taken
    ]


def _text(value: str) -> str:
    return f"{literal(value)}::VARCHAR"
