"""DuckDB's table of a text file with commas, tabs, semicolons, bars or spaces between its cells."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..errors import InputError
from ..text import counted, quoted
from .columns import Column, folded, heads
from .ids import is_missing
from .source import Flaw, Source
from .sql import all_text, let, literal, trimmed

# Exports may put a title and the like above the header.
MOST_LINES_ABOVE_HEADER = 50

_DELIMITERS = ",\t;|"
_SPACES = " "
_OPTIONS = "auto_detect = false, compression = 'none', hive_partitioning = false"
_SWALLOWED = (
    "a quotation mark opens a cell that swallows the rows below it; if such marks are ordinary "
    "text, add --quote none, or if the cell does have several lines, --quote '\"'"
)


@dataclass(frozen=True)
class Dialect:
    """What the user says of text files. `columns` are the leading ones of a file with no header."""

    columns: Sequence[str] | None
    quote: str | None

    def __post_init__(self) -> None:
        if len(mark := self.mark) > 1 or not mark.isascii() or mark and mark in ",\t;| \r\n":
            raise InputError(
                f'--quote takes the mark around cells, such as "\'", or none; not {quoted(mark)}'
            )

    @property
    def mark(self) -> str:
        return '"' if self.quote is None else "" if self.quote.lower() == "none" else self.quote


@dataclass(frozen=True)
class _Layout:
    lines_above: int
    delimiter: str
    names: list[str]
    has_header: bool = True


def read_delimited(
    database: DuckDBPyConnection,
    path: Path,
    pattern: str,
    head: str,
    wanted: Sequence[str],
    dialect: Dialect,
) -> Source:
    """DuckDB's own sniffer is not used, since it may skip rows that it takes for a preamble."""
    lines = io.StringIO(head, newline="").readlines()
    if dialect.columns is None:
        layout = _find_header(lines, wanted, dialect.mark)
    else:
        layout = _apply_names(lines, dialect.columns, dialect.mark)
    cells = [f"cell{at}" for at in range(len(layout.names))]
    start = f"read_csv({pattern}, {_OPTIONS}, skip = {layout.lines_above}"
    flaw = None
    if layout.delimiter == _SPACES:
        table = _split_at_spaces(f"{start}, header = {layout.has_header}", cells)
        message = f"it does not have {counted(len(cells), 'cell')} with spaces between them"
        flaw = Flaw(lambda time, id: f"len(cells) != {len(cells)}", message)
    else:
        start += f""", columns = {all_text(cells)}, delim = {literal(layout.delimiter)},
            quote = {literal(dialect.mark)}, escape = {literal(dialect.mark)}"""
        table = f"{start}, header = {layout.has_header})"
        if layout.lines_above:
            _check_skipping(database, f"{start}, header = false)", layout)
        if dialect.quote is None and _has_quotes(path):
            flaw = Flaw(partial(_swallows_rows, cells, layout.delimiter), _SWALLOWED)
    everything = trimmed(f"concat({', '.join(cells)})")
    return Source(
        table,
        [Column(name.strip(), cell) for name, cell in zip(layout.names, cells, strict=True)],
        # The first test is only a shortcut: text that sorts after a space does not start with one.
        is_blank=f"CASE WHEN cell0 >= '!' THEN false ELSE {everything} = '' END",
        flaw=flaw,
        is_text=True,
        has_header=layout.has_header,
        starts_at_first_line=not layout.lines_above,
        lines_above_header=sum(1 for line in lines[: layout.lines_above] if line.strip()),
    )


def _find_header(lines: list[str], wanted: Sequence[str], mark: str) -> _Layout:
    choices = [set(map(folded, heads(name))) for name in wanted]

    def likeness(layout: _Layout) -> tuple[int, bool, int]:
        """A line with none of the names is judged by its width, to list it in the message."""
        names = set(map(folded, layout.names))
        found = sum(1 for choice in choices if choice & names)
        is_delimited = layout.delimiter != _SPACES and (found > 0 or len(layout.names) > 1)
        return found, is_delimited, -layout.lines_above if found else len(layout.names)

    candidates = []
    for above in range(min(len(lines), MOST_LINES_ABOVE_HEADER + 1)):
        for delimiter in _DELIMITERS + _SPACES:
            layout = _Layout(
                above, delimiter, _first_row(lines[above : above + 10], delimiter, mark)
            )
            if likeness(layout)[:2] == (len(wanted), True):
                return layout
            candidates.append(layout)
    return max(candidates, key=likeness)


def _apply_names(lines: list[str], names: Sequence[str], mark: str) -> _Layout:
    filled = [line for line in lines if line.strip()][:10]
    # A cell of JSON has many commas, but no tabs.
    rows = {delimiter: _first_row(filled, delimiter, mark) for delimiter in "\t,;|" + _SPACES}
    delimiter = max(rows, key=lambda d: min(len(rows[d]), max(len(names), 2)))
    if len(names) == 1 and delimiter == _SPACES:
        delimiter = "\t"
    first = rows[delimiter]
    if len(first) < len(names):
        raise InputError(
            f"--columns gives {len(names)} names, but its first row has "
            f"{counted(len(first), 'cell')}"
        )
    layout = _Layout(0, delimiter, [*names, *[""] * (len(first) - len(names))], has_header=False)
    is_header = list(map(folded, first[: len(names)])) == list(map(folded, names))
    return replace(layout, has_header=is_header)


def _first_row(lines: list[str], delimiter: str, mark: str) -> list[str]:
    if delimiter == _SPACES:
        return [] if any(other in lines[0] for other in _DELIMITERS) else lines[0].split()
    try:
        return next(
            csv.reader(
                lines,
                delimiter=delimiter,
                skipinitialspace=True,
                quotechar=mark or None,
                quoting=csv.QUOTE_MINIMAL if mark else csv.QUOTE_NONE,
            )
        )
    except csv.Error:
        return []


def _split_at_spaces(start: str, cells: list[str]) -> str:
    lines = f"{start}, columns = {all_text(['line'])}, delim = '\1', quote = '', escape = '')"
    picked = ", ".join(f"cells[{at}] AS {cell}" for at, cell in enumerate(cells, 1))
    return f"""(
        SELECT cells, {picked}
        FROM (SELECT regexp_extract_all(line, '\\S+') AS cells FROM {lines}))"""


def _check_skipping(database: DuckDBPyConnection, table: str, layout: _Layout) -> None:
    """A stray quote in a title would make DuckDB skip more than the title, and say nothing."""
    first = database.execute(f"FROM {table} LIMIT 1").fetchone() or ()
    read, expected = ([folded(c or "").strip('"') for c in row] for row in (first, layout.names))
    if read != expected:
        raise InputError("the lines above the header cannot be skipped; remove them")


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in block for block in iter(partial(file.read, 1 << 20), b""))


def _swallows_rows(cells: list[str], delimiter: str, time: Column | None, id: Column | None) -> str:
    """Holds for a row of several lines that would be rows if quotes meant nothing."""
    row = f"concat({f', {literal(delimiter)}, '.join(cells)})"
    lines = rf"regexp_extract_all({row}, '[^\r\n]+')"
    # An address of two lines may have enough commas by chance, but not a time in its place too.
    in_place = ["true"]
    for column, shape in ((time, "[0-9].*[0-9]"), (id, r"^[\s0-9.]*$")):
        if column and column.sql in cells:
            cell = f"line[{cells.index(column.sql) + 1}]"
            in_place.append(f"({is_missing(cell)} OR regexp_matches({cell}, '{shape}'))")
    all_rows = let(
        "lines",
        f"[string_split(text, {literal(delimiter)}) FOR text IN {lines}]",
        f"""list_bool_and([len(line) >= {len(cells)} FOR line IN lines])
            AND len([line FOR line IN lines IF {" AND ".join(in_place)}]) > 1""",
    )
    has_break = " OR ".join(f"contains({cell}, chr(10))" for cell in cells)
    return f"CASE WHEN {has_break} THEN {all_rows} ELSE false END"
