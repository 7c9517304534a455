"""A file as DuckDB reads it."""

from collections.abc import Callable
from dataclasses import dataclass

from .columns import Column


@dataclass(frozen=True)
class Flaw:
    """A way in which a row can be misread with no error from DuckDB."""

    # Takes the column of times or None, and that of numeric ids or None. Gives an SQL condition.
    condition: Callable[[Column | None, Column | None], str]
    message: str


@dataclass(frozen=True)
class Source:
    """`table` is what to select `columns` from."""

    table: str
    columns: list[Column]
    # A condition that holds for a row of empty cells, as spreadsheets leave them.
    is_blank: str = "false"
    flaw: Flaw | None = None
    is_text: bool = False
    has_header: bool = False
    starts_at_first_line: bool = False
    lines_above_header: int = 0
    # JSON need not name a field that no row of the file has.
    omits_empty_columns: bool = False
