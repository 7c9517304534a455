"""Gives names their ids from the server's dictionary, once all the input has been checked."""

from collections.abc import Callable, Iterator
from typing import Any

import duckdb
import numpy
import pyarrow

from ..connection import Client, send
from ..errors import InputError
from ..keys import escape
from ..text import quoted, to_bytes, to_text
from .sql import quiet

_BATCH_ROWS = 1 << 17
# A new name costs the server some microseconds, and more if it is long.
_NAMES_AT_ONCE = 200
_BYTES_AT_ONCE = 1 << 18
_SCAN_COUNT = 1000


class NamedRows:
    """Keeps chunks whose `id` is a name, in tables that DuckDB moves to disk as it must."""

    def __init__(self, database: duckdb.DuckDBPyConnection):
        self._database, self._is_empty = quiet(database.cursor()), True

    def add(self, chunk: pyarrow.Table) -> None:
        self._database.register("chunk", chunk)
        into = "CREATE TABLE named AS" if self._is_empty else "INSERT INTO named"
        self._database.execute(f"{into} FROM chunk")
        self._is_empty = False

    def distinct_parts(self, most: int) -> list[tuple[Any, ...]]:
        """The different values and times that keys will be made of."""
        query = f"SELECT DISTINCT * EXCLUDE (id) FROM named LIMIT {most}"
        return [] if self._is_empty else self._database.execute(query).fetchall()

    def assign(self, client: Client, key: str, report: Callable[[float, float], None]) -> None:
        """Ids follow the order of the input, so that those who came together lie together."""
        self._database.execute("""
            CREATE TABLE names AS SELECT id AS name FROM named GROUP BY id ORDER BY min(rowid);
            CREATE TABLE numbers (name BLOB, number UBIGINT)""")
        [(total,)] = self._database.execute("SELECT count(*) FROM names").fetchall()
        done = 0
        with quiet(self._database.cursor()) as reader:
            for names in reader.sql("FROM names").to_arrow_reader(_BATCH_ROWS):
                numbers: list[int] = []
                for batch in _batches(names["name"].to_pylist()):
                    numbers += send(client, "BM.DICTASSIGN", escape(key), *batch)
                    report(total, done := done + len(batch))
                column = pyarrow.array(numpy.array(numbers, dtype=numpy.uint64))
                self._database.register("chunk", names.append_column("number", column))
                self._database.execute("INSERT INTO numbers FROM chunk")

    def numbered(self) -> Iterator[pyarrow.RecordBatch]:
        """The rows again, with ids in place of names."""
        self._database.execute("SET preserve_insertion_order = false")
        query = "SELECT named.* REPLACE (number AS id) FROM named JOIN numbers ON id = name"
        yield from self._database.sql(query).to_arrow_reader(_BATCH_ROWS)


def create_unless_lost(client: Client, key: str, is_own_key: Callable[[str], bool]) -> None:
    """A new dictionary starts at 0, so it would give away the ids in keys of an earlier load."""
    if not client.exists(to_bytes(key)):
        names = client.scan_iter(count=_SCAN_COUNT, _type="string", NEVER_DECODE=True)
        if earlier := next(filter(is_own_key, map(to_text, names)), None):
            raise InputError(
                f"there is no dictionary at {quoted(key)}, though keys such as {quoted(earlier)} "
                "exist, and a new one would give their ids to other names. Restore it or check "
                "its name; if it is meant to be new, create it with BM.DICTCREATE"
            )
    send(client, "BM.DICTCREATE", escape(key))


def _batches(names: list[bytes]) -> Iterator[list[bytes]]:
    size = max(1, min(_NAMES_AT_ONCE, _BYTES_AT_ONCE // max(map(len, names))))
    return (names[at : at + size] for at in range(0, len(names), size))
