"""Builds pieces of DuckDB's SQL, and opens a database that stays inside its memory and offline."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ..errors import InputError

# Beyond this, DuckDB moves its own work to the scratch folder.
_MEMORY_LIMIT = "640MB"


@contextmanager
def open_database(scratch: Path, zone: str) -> Iterator[duckdb.DuckDBPyConnection]:
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(scratch / "duckdb"),
    }
    try:
        with duckdb.connect(config=settings) as database:
            database.execute(f"SET GLOBAL TimeZone = {literal(zone)}")
            yield quiet(database)
    except duckdb.Error as error:
        raise InputError(str(error).splitlines()[0]) from error


def quiet(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """In a notebook or a shell, DuckDB would draw progress bars of its own."""
    connection.execute("SET enable_progress_bar = false")
    return connection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def let(name: str, value: str, body: str) -> str:
    """`body`, in which `name` stands for `value`. It is computed once, however often it is used."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def trimmed(text: str) -> str:
    """Without the spaces around it, no-break spaces and tabs included."""
    return f"trim({text}, ' \t\r\n\u00a0\u202f\ufeff')"


def is_integer(kind: str) -> bool:
    return kind.endswith(("INT", "INTEGER"))


def is_fractional(kind: str) -> bool:
    return kind in ("FLOAT", "DOUBLE") or kind.startswith("DECIMAL")
