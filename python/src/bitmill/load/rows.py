"""Reads and checks the rows of every file, and gives them in batches."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import duckdb
import pyarrow
import pyarrow.compute

from ..errors import InputError
from ..text import printable, quoted
from . import ids
from .files import InputFile
from .sources import Column, Source, find_source
from .times import DAY_FIRST, MONTH_FIRST, YEAR_LAST, TimeReader

_BATCH_ROWS = 1 << 17
# DuckDB is to keep count of its progress, and to read on while earlier rows are sorted out.
_READING_SETTINGS = """
    SET enable_progress_bar_print = false; SET enable_progress_bar = true;
    SET streaming_buffer_size = '64MB'"""


@dataclass(frozen=True)
class Wanted:
    """The columns to read. `unit` is what times are cut into, and `time` is None with no unit."""

    id: str
    time: str | None
    values: Sequence[str]
    unit: str | None
    ids_are_names: bool

    def names(self) -> list[str]:
        return [self.id, *self.values, *([] if self.time is None else [self.time])]


class Rows:
    """A batch has the columns `id`, then `value0` and so on, then `start`, and holds no NULL.

    `start` is the local time at which the row's unit starts, in seconds from 1970.
    """

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        files: Sequence[InputFile],
        wanted: Wanted,
        times: TimeReader,
    ):
        self._database, self._files, self._wanted, self._times = database, files, wanted, times

    def batches(
        self, report: Callable[[float], None]
    ) -> Generator[pyarrow.RecordBatch, None, None]:
        """`report` is told how many of the files' bytes have been read."""
        report(done := 0)
        for file in self._files:
            with self._opened(file) as source:
                for batch, share in self._read(file, source) if source else ():
                    report(done + share * file.size)
                    yield batch
            report(done := done + file.size)

    @contextmanager
    def _opened(self, file: InputFile) -> Iterator[Source | None]:
        with file.prepared() as path:
            try:
                yield find_source(self._database, path, self._wanted.names())
            except _Located:
                raise
            except InputError as fault:
                raise _Located(f"{file.name}: {fault}") from None
            except (duckdb.Error, OSError, UnicodeError) as error:
                reason = _reason(error).replace(str(path), file.name)
                raise _Located(f"{file.name}: {reason}") from error

    def _read(self, file: InputFile, source: Source) -> Iterator[tuple[pyarrow.RecordBatch, float]]:
        """Gives each batch of rows, and the share of the file that has been read."""
        row = 0
        while True:
            with self._database.cursor() as cursor:
                cursor.execute(_READING_SETTINGS)
                query = self._query(source) + (f" OFFSET {row}" if row else "")
                for batch in cursor.sql(query).to_arrow_reader(_BATCH_ROWS):
                    if fault := _first_fault(batch):
                        break
                    row += len(batch)
                    share = max(cursor.query_progress(), 0) / 100
                    yield batch.drop_columns("blank").drop_null(), share
                else:
                    return
            # Unless this raises, it has learned to read such dates, so the batch is read again.
            self._explain(file, source, row + fault[0], fault[1])

    def _query(self, source: Source) -> str:
        wanted, (member, *others) = self._wanted, source.columns
        read_id = ids.as_name if wanted.ids_are_names else ids.as_id
        values = [
            f"{ids.as_value(column.sql, column.kind)} AS value{at}, "
            for at, column in enumerate(others[: len(wanted.values)])
        ]
        time = "TIMESTAMP '1970-01-01'"
        if wanted.time is not None:
            time = self._times.local_time(others[-1].sql, others[-1].kind)
        start = f"epoch_ms(date_trunc('{wanted.unit or 'day'}', time)::TIMESTAMP) // 1000"
        return f"""
            SELECT * EXCLUDE (time, blank),
                CASE WHEN time BETWEEN '1000-01-01' AND '9998-12-31' THEN {start} END AS start,
                blank
            FROM (
                SELECT {read_id(member.sql, member.kind)} AS id, {"".join(values)} {time} AS time,
                    {source.is_blank} AS blank
                FROM {source.table})"""

    def _explain(self, file: InputFile, source: Source, row: int, position: int) -> None:
        column = source.columns[position]
        query = f"SELECT {column.sql}::VARCHAR FROM {source.table} LIMIT 1 OFFSET {row}"
        [(value,)] = self._database.execute(query).fetchall()
        value = (value or "").strip()
        if not value:
            fault = "is empty"
        elif position > len(self._wanted.values):
            if re.match(YEAR_LAST, value) and self._settle_order():
                return
            fault = f"{quoted(value)} {self._times.why_unreadable(value)}"
        else:
            fault = f"{quoted(value)} {ids.why_no_id(value)}"
        below = " below the header" if source.has_header else ""
        raise _Located(f"{file.name}, row {row + 1}{below}: {printable(column.name)} {fault}")

    def _settle_order(self) -> bool:
        """Searches all the input for a date such as 13/04/2024. True if the order is now known."""
        if self._times.order or self._times.date_format:
            return False
        proofs: dict[str, str] = {}
        is_moot = True
        for file in self._files:
            with self._opened(file) as source:
                found = self._year_last_dates(source, source.columns[-1]) if source else []
            for first, second, example in found:
                is_moot &= first == second
                if (first > 12) != (second > 12):
                    order = DAY_FIRST if first > 12 else MONTH_FIRST
                    proofs.setdefault(order, f"{quoted(example)} in {file.name}")
        if len(proofs) > 1:
            raise _Located(
                f"{proofs[DAY_FIRST]} has the day first, but {proofs[MONTH_FIRST]} has the month "
                "first; load each kind by itself, with --date-format"
            )
        if proofs or is_moot:
            self._times = replace(self._times, order=next(iter(proofs), DAY_FIRST))
        return self._times.order is not None

    def _year_last_dates(self, source: Source, time: Column) -> list[tuple[int, int, str]]:
        """Each different pair of leading numbers, with a value that has it."""
        query = f"""
            SELECT pair.first::INT, pair.second::INT, min(value)
            FROM (
                SELECT {time.sql}::VARCHAR AS value,
                    regexp_extract(value, ?, ['first', 'second']) AS pair
                FROM {source.table})
            WHERE pair.first != '' GROUP BY ALL ORDER BY ALL"""
        return self._database.execute(query, [YEAR_LAST]).fetchall()


class _Located(InputError):
    """Its message names the file already."""


def _first_fault(batch: pyarrow.RecordBatch) -> tuple[int, int] | None:
    """The row and the column of the first cell that is unreadable or empty, in a row with data."""
    *columns, blank = batch.columns
    faults = []
    for position, column in enumerate(columns):
        if column.null_count:
            is_bad = pyarrow.compute.and_not(column.is_null(), blank)
            rows = pyarrow.compute.indices_nonzero(is_bad)
            faults += [(row, position) for row in rows[:1].tolist()]
    return min(faults, default=None)


def _reason(error: Exception) -> str:
    """DuckDB's own account, without its advice on options that the loader does not have."""
    account = re.split(r"\n\s*(?:Possible|Try |LINE |file = )", str(error))[0]
    if re.search("(?i)invalid unicode|utf-8", account):
        account += "\nname its encoding, as in --encoding cp1252"
    account = re.sub(r"^[\w ]+ Error: ", "", account)
    return printable("; ".join(line.strip() for line in account.splitlines() if line.strip()))
