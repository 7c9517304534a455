"""Tells a file's format by its content, and finds the wanted columns in it."""

import csv
import glob
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..errors import InputError
from ..text import quoted
from .files import PARQUET_START
from .sql import identifier, literal, trimmed

_HEAD_BYTES = 1 << 20
_DELIMITERS = ",\t;|"
# Exports may put a title and the like above the header.
_MOST_LINES_ABOVE_HEADER = 50
_MOST_COLUMNS_LISTED = 30
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    kind: str


@dataclass(frozen=True)
class Source:
    """`table` is what to select from, and `columns` are the wanted ones, in the order asked for."""

    table: str
    columns: list[Column]
    # A condition that holds for a row of empty cells, as spreadsheets leave them.
    is_blank: str = "false"
    has_header: bool = False


def find_source(database: DuckDBPyConnection, path: Path, wanted: Sequence[str]) -> Source | None:
    """None for an empty file."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    # DuckDB would take brackets and stars in a name for a pattern.
    where = literal(glob.escape(str(path)))
    if head.startswith(PARQUET_START):
        table = f"read_parquet({where}, hive_types_autocast = false)"
        kinds = _describe(database, table)
        names = [list(kinds)[_position(name, list(kinds))] for name in wanted]
        return _narrowed(table, names, kinds)
    if b"\0" in head[:100]:
        raise InputError(
            "it is neither Parquet nor text in UTF-8; if it is text, name its encoding, as in "
            "--encoding utf-16"
        )
    text = head.decode("utf-8-sig", errors="replace")
    if not text.strip():
        return None
    if _JSON_START.match(text):
        return _json(database, where, wanted)
    return _delimited(database, where, text, wanted)


def _describe(database: DuckDBPyConnection, table: str) -> dict[str, str]:
    return {row[0]: row[1] for row in database.execute(f"DESCRIBE FROM {table}").fetchall()}


def _json(database: DuckDBPyConnection, where: str, wanted: Sequence[str]) -> Source:
    options = "compression = 'none', hive_partitioning = false"
    sampled = f"read_json({where}, {options}, maximum_depth = 1, map_inference_threshold = -1)"
    found = list(_describe(database, sampled))
    names = [found[_position(name, found)] for name in wanted]
    table = f"read_json({where}, {options}, columns = {_all_text(names)})"
    return _narrowed(table, names, dict.fromkeys(names, "VARCHAR"))


def _narrowed(table: str, names: Sequence[str], kinds: dict[str, str]) -> Source:
    """Renames the columns, so that none can be mistaken for a name in the loader's own SQL."""
    columns = [Column(name, f"cell{at}", kinds[name]) for at, name in enumerate(names)]
    renamed = ", ".join(f"{identifier(column.name)} AS {column.sql}" for column in columns)
    return Source(f"(SELECT {renamed} FROM {table})", columns)


def _delimited(
    database: DuckDBPyConnection, where: str, text: str, wanted: Sequence[str]
) -> Source:
    above, delimiter, header = _find_header(text, wanted)
    cells = [f"cell{at}" for at in range(len(header))]
    positions = [_position(name, header) for name in wanted]
    columns = [Column(header[at].strip(), cells[at], "VARCHAR") for at in positions]
    options = f"""auto_detect = false, skip = {above}, columns = {_all_text(cells)},
        delim = {literal(delimiter)}, quote = '"', escape = '"', compression = 'none',
        hive_partitioning = false"""
    if above:
        # A stray quote in a title would make DuckDB skip more than the title, and say nothing.
        first = f"SELECT {columns[0].sql} FROM read_csv({where}, header = false, {options}) LIMIT 1"
        if [str(cell).strip() for (cell,) in database.sql(first).fetchall()] != [columns[0].name]:
            raise InputError("the lines above the header cannot be skipped; remove them")
    everything = trimmed(f"concat({', '.join(cells)})")
    # The first test is only a shortcut: text that sorts after a space does not start with one.
    is_blank = f"CASE WHEN cell0 >= '!' THEN false ELSE {everything} = '' END"
    return Source(f"read_csv({where}, header = true, {options})", columns, is_blank, True)


def _find_header(text: str, wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number of lines above it, its delimiter, and its cells.

    DuckDB's own sniffer is not used, since it may skip rows that it takes for a preamble.
    """
    lines = io.StringIO(text, newline="").readlines()
    candidates = [
        (above, delimiter, _first_row(lines[above : above + 10], delimiter))
        for above in range(min(len(lines), _MOST_LINES_ABOVE_HEADER + 1))
        for delimiter in _DELIMITERS
    ]

    def likeness(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        """A line with none of the names is judged by its width, to list it in the message."""
        above, _, cells = candidate
        found = len({*map(_folded, wanted)} & {*map(_folded, cells)})
        return found, -above if found else len(cells)

    return max(candidates, key=likeness)


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _all_text(names: Sequence[str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: 'VARCHAR'" for name in dict.fromkeys(names)) + "}"


def _folded(name: str) -> str:
    return name.strip().casefold()


def _position(name: str, names: Sequence[str]) -> int:
    """Case matters only between columns that differ in nothing else."""
    alike = [at for at, other in enumerate(names) if _folded(other) == _folded(name)]
    exact = [at for at in alike if names[at] == name]
    if len(exact or alike) == 1:
        return (exact or alike)[0]
    if alike:
        raise InputError(f"{len(alike)} columns are named {quoted(name)}; rename all but one")
    listed = ", ".join(map(quoted, names[:_MOST_COLUMNS_LISTED]))
    raise InputError(f"no column is named {quoted(name)}; it has {listed}")
