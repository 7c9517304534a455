"""Builds pieces of DuckDB's SQL, and opens a database that stays inside its memory and offline."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy
import pyarrow
from numpy.typing import NDArray

from ..errors import InputError
from ..text import printable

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


def relation(connection: duckdb.DuckDBPyConnection, query: str) -> duckdb.DuckDBPyRelation:
    """Given as it is, a long query would first be taken apart in Python, which is slow."""
    return connection.sql(f"FROM query({literal(query)})")


def as_numpy(column: pyarrow.Array | pyarrow.ChunkedArray) -> NDArray[Any]:
    """For numbers with no NULL. Arrow's own `to_numpy` spends a long time importing pandas."""
    chunks = column.chunks if isinstance(column, pyarrow.ChunkedArray) else [column]
    return numpy.concatenate([numpy.from_dlpack(chunk) for chunk in chunks])


def as_mask(flags: NDArray[numpy.bool_]) -> pyarrow.Array:
    """Arrow's own conversion would import pandas too."""
    bits = pyarrow.py_buffer(numpy.packbits(flags, bitorder="little"))
    return pyarrow.Array.from_buffers(pyarrow.bool_(), len(flags), [None, bits])


def reason(error: Exception) -> str:
    """DuckDB's own account, without its advice on options that the loader does not have."""
    account = re.split(r"\n\s*(?:Possible|Try |LINE |file = )", str(error))[0]
    account = re.sub(r"^[\w ]+ Error: ", "", account)
    return printable("; ".join(line.strip() for line in account.splitlines() if line.strip()))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def all_text(names: Iterable[str]) -> str:
    """The `columns` of a reader that is to guess no types."""
    return "{" + ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names) + "}"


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
