"""Questions about a column of times that no single row answers."""

from dataclasses import replace

from duckdb import DuckDBPyConnection

from .columns import Column
from .times import YEAR_LAST, TimeReader

_ROWS_SEARCHED_FOR_ZONES = 10_000


def year_last_dates(
    database: DuckDBPyConnection, table: str, time: Column
) -> list[tuple[int, int, str]]:
    """Each different pair of leading numbers in dates such as 03/04/2024, with one such date."""
    query = f"""
        SELECT pair.first::INT, pair.second::INT, min(value)
        FROM (
            SELECT {time.sql}::VARCHAR AS value,
                regexp_extract(value, ?, ['first', 'second']) AS pair
            FROM {table})
        WHERE pair.first != '' GROUP BY ALL ORDER BY ALL"""
    return database.execute(query, [YEAR_LAST]).fetchall()


class ZonelessSearch:
    """Looks near the top of each file for a time that `--tz` was meant to move, and cannot."""

    def __init__(self, database: DuckDBPyConnection):
        self._database = database
        self._cleared_shapes = set[tuple[str, str]]()
        self.example: str | None = None

    def search(self, table: str, time: Column, times: TimeReader) -> None:
        if self.example or times.zone == "UTC" or times.source_zone:
            return
        cells = f"(SELECT {time.sql} AS cell FROM {table} LIMIT {_ROWS_SEARCHED_FOR_ZONES})"
        # Only a shortcut: files of one export spell their times alike, and this query is short.
        shape = "translate(cell::VARCHAR, '012345678', '999999999')"
        found = self._database.execute(f"SELECT DISTINCT {shape} FROM {cells}").fetchall()
        shapes = {(time.kind, shape) for (shape,) in found}
        if shapes <= self._cleared_shapes:
            return
        self._cleared_shapes |= shapes
        east, west = (
            replace(times, source_zone=zone).local_time("cell", time.kind)
            for zone in ("Etc/GMT-12", "Etc/GMT+12")
        )
        query = f"SELECT min(cell::VARCHAR) FROM {cells} WHERE {east} != {west}"
        [(self.example,)] = self._database.execute(query).fetchall()
