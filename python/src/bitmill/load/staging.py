"""Keeps the rows whose ids depend on the rest of the input: names, and ids that may be linked."""

from collections.abc import Callable, Iterator

import duckdb
import pyarrow

from .sql import quiet

_BATCH_ROWS = 1 << 17


class StagedRows:
    """DuckDB moves its tables to disk as it must."""

    def __init__(self, database: duckdb.DuckDBPyConnection):
        self._database, self._is_empty = quiet(database.cursor()), True
        # What the rows are selected from, and each one's id.
        self._table, self._id = "staged", "id0"
        self._id_columns = ["id0"]

    def add(self, chunk: pyarrow.Table) -> None:
        self._database.register("chunk", chunk)
        into = "CREATE TABLE staged AS" if self._is_empty else "INSERT INTO staged"
        self._database.execute(f"{into} FROM chunk")
        self._is_empty = False

    def link(self) -> tuple[int, int]:
        """Lets the next column of ids stand in for those before it.

        Gives how many of its ids now count for an account, and how many were seen with several.
        """
        column = f"id{len(self._id_columns)}"
        links = f"links_of_{column}"
        self._database.execute(f"""
            CREATE TABLE {links} AS
            SELECT {column} AS alias,
                CASE WHEN min(owner) = max(owner) THEN min(owner) END AS account
            FROM (SELECT {column}, {self._id} AS owner FROM {self._table})
            WHERE owner IS NOT NULL AND {column} IS NOT NULL
            GROUP BY {column} HAVING bool_or(owner != {column})""")
        self._table += f" LEFT JOIN {links} ON {column} = {links}.alias"
        self._id = f"coalesce({self._id}, {links}.account, {column})"
        self._id_columns.append(column)
        query = f"SELECT count(account), count(*) - count(account) FROM {links}"
        [(linked, unlinked)] = self._database.execute(query).fetchall()
        return linked, unlinked

    def number(self, assign: Callable[[list[bytes], int], list[int]]) -> None:
        """Puts numbers in place of names. `assign` takes some names, and how many there are in all.

        Names come in the order of the input, so that those who came together lie together.
        """
        self._database.execute(f"""
            CREATE TABLE names AS
            SELECT {self._id} AS name FROM {self._table} GROUP BY name ORDER BY min(staged.rowid);
            CREATE TABLE numbers (name BLOB, number UBIGINT)""")
        [(total,)] = self._database.execute("SELECT count(*) FROM names").fetchall()
        with quiet(self._database.cursor()) as reader:
            for names in reader.sql("FROM names").to_arrow_reader(_BATCH_ROWS):
                numbers = pyarrow.array(assign(names["name"].to_pylist(), total), pyarrow.uint64())
                self._database.register("chunk", names.append_column("number", numbers))
                self._database.execute("INSERT INTO numbers FROM chunk")
        self._table += f" JOIN numbers ON {self._id} = numbers.name"
        self._id = "numbers.number"

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        """The rows again, each with its one id in `id0`."""
        self._database.execute("SET preserve_insertion_order = false")
        others = f"staged.* EXCLUDE ({', '.join(self._id_columns)})"
        query = f"SELECT {self._id} AS id0, {others} FROM {self._table}"
        yield from self._database.sql(query).to_arrow_reader(_BATCH_ROWS)
