"""Reads and checks the rows of every file, and gives them in batches."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import numpy
import pyarrow
from numpy.typing import NDArray

from ..errors import InputError
from ..text import quoted, to_text
from . import totals
from .amounts import unless_digits_are_lost
from .columns import Column, MissingColumnError, find
from .delimited import Dialect
from .expressions import Expression
from .files import InputFile, Part
from .options import Wanted
from .query import Selection, Verdict
from .runs import in_runs
from .source import Source
from .sources import find_source, malformed_line, moved
from .sql import as_mask, as_numpy, reason, relation
from .summary import Loaded
from .time_surveys import ZonelessSearch, year_last_dates
from .times import DAY_FIRST, MONTH_FIRST, YEAR_LAST, TimeReader

_BATCH_ROWS = 1 << 17
# DuckDB is to keep count of its progress, and to read on while earlier rows are sorted out.
_READING_SETTINGS = """
    SET enable_progress_bar_print = false; SET enable_progress_bar = true;
    SET streaming_buffer_size = '64MB'"""


class Rows:
    """A batch has the columns of `Selection.query`, less the verdict, and the rows to load."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        files: Sequence[InputFile],
        wanted: Wanted,
        dialect: Dialect,
        times: TimeReader,
        summary: Loaded,
    ):
        self._database, self._files, self._wanted = database, files, wanted
        self._dialect, self._times, self._summary = dialect, times, summary
        self._amounts = [Expression(database, "--sum", text) for text in wanted.amounts]
        self._where = None
        if wanted.where is not None:
            self._where = Expression(database, "--where", wanted.where)
        # For each name, why no file so far has it, or None once one does.
        self._absences: dict[str, InputError | None] = {}
        # The files whose last name may be no user's.
        self._totals: list[str] = []
        self._column_names: set[str] = set()
        self._zoneless = ZonelessSearch(database)
        self._unused_ids = dict(enumerate(wanted.ids))

    def batches(
        self, report: Callable[[float, float], None]
    ) -> Generator[pyarrow.RecordBatch, None, None]:
        """`report` is told the files' bytes, and how many of them have been read."""
        total = sum(file.size for file in self._files)
        report(total, done := 0.0)
        for leader, followers in in_runs(self._files):
            for batch, read in self._read_run(leader, followers):
                report(total, done + read)
                yield batch
            report(total, done := done + leader.size + sum(part.size for part in followers))
        if absence := next(filter(None, self._absences.values()), None):
            raise absence

    def warnings(self) -> Iterator[str]:
        for ending in self._totals[:1]:
            yield f"{ending}, which counts as a user; if that is a row of totals, remove it"
        for name in self._unused_ids.values():
            yield f"no row has an id in {quoted(name)}; check its name"
        for output in self._wanted.outputs:
            for tag in re.findall(r"\{([^{}]+)\}", output.template.text):
                if tag.lower() in self._column_names:
                    yield (
                        f"{quoted(f'{{{tag}}}')} stays in the key's name as it is; "
                        f"for that column's value, write {quoted(f'<{tag}>')}"
                    )
        if example := self._zoneless.example:
            yield (
                f"times such as {quoted(example)} name no zone, so --tz leaves them as "
                f"they stand; name theirs, as in --source-tz UTC or --source-tz {self._times.zone}"
            )

    def _read_run(
        self, leader: InputFile, followers: list[Part]
    ) -> Iterator[tuple[pyarrow.RecordBatch, float]]:
        """Gives each batch of rows, and how many of the run's bytes have been read."""
        done, selection = 0.0, None
        for part in leader.parts():
            selection = yield from self._read_part(part, done)
            done += part.size
        if followers and selection and (batches := self._read_together(selection, part, followers)):
            yield from ((batch, done) for batch in batches)
            return
        for part in followers:
            yield from self._read_part(part, done)
            done += part.size

    def _read_part(
        self, part: Part, done: float
    ) -> Generator[tuple[pyarrow.RecordBatch, float], None, Selection | None]:
        with self._opened(part) as selection:
            last_id = None
            for batch, share in self._read(part, selection) if selection else ():
                last_id = batch["id0"][-1].as_py()
                yield batch, done + share * part.size
            if isinstance(last_id, bytes) and totals.says_total(to_text(last_id)):
                self._totals.append(f"{part.name} ends with the id {quoted(last_id)}")
        return selection

    def _read_together(
        self, selection: Selection, leader: Part, parts: list[Part]
    ) -> Iterator[pyarrow.RecordBatch] | None:
        """None at any fault, which reading the files one by one will then place."""
        if not (source := moved(selection.source, leader, parts)):
            return None
        query = replace(selection, source=source).query(self._times)
        try:
            batches = list(relation(self._database, query).to_arrow_reader(_BATCH_ROWS))
        except (duckdb.Error, OSError, UnicodeError):
            return None
        verdicts = [as_numpy(batch["verdict"]) for batch in batches]
        if any(each.max(initial=0) >= Verdict.FLAWED for each in verdicts):
            return None
        for part in parts:
            self._search_for_zoneless(selection, moved(selection.source, leader, [part]) or source)
        cells = (batch.drop_columns("verdict") for batch in batches)
        return filter(len, map(self._taken, cells, verdicts))

    def _search_for_zoneless(self, selection: Selection, source: Source) -> None:
        if selection.time and self._wanted.unit:
            self._zoneless.search(source.table, selection.time, self._times)

    def _parts(self) -> Iterator[Part]:
        return (part for file in self._files for part in file.parts())

    @contextmanager
    def _opened(self, part: Part) -> Iterator[Selection | None]:
        expressions = [*self._amounts, *filter(None, [self._where])]
        names = self._wanted.names() + [name for each in expressions for name in each.names()]
        try:
            source = find_source(self._database, part, names, self._dialect)
            yield self._select(part, source) if source else None
        except _Located:
            raise
        except InputError as fault:
            raise _Located(f"{part.name}: {fault}") from None
        except (duckdb.Error, OSError, UnicodeError) as error:
            raise _Located(self._account(part, error)) from error

    def _account(self, part: Part, error: Exception) -> str:
        why = reason(error).replace(str(part.path), part.name)
        if malformed := re.match(
            r"Malformed JSON in file .*, at byte \d+ in [\w/]+ \d+: (.*)", why
        ):
            number = malformed_line(self._database, part)
            why = f"Malformed JSON{f' in line {number}' if number else ''}: {malformed[1]}"
        elif re.search("(?i)invalid unicode|utf-8", why):
            why += "; name its encoding, as in --encoding cp1252"
        elif (line := re.search("Original Line: (.*)", why)) and totals.says_total(line[1]):
            why += f"; {totals.ADVICE}"
        elif re.search('unterminated quote|Original Line: .*".*Expected Number', why):
            why += "; if quotation marks are ordinary text in it, add --quote none"
        return f"{part.name}: {why}"

    def _select(self, part: Part, source: Source) -> Selection:
        wanted = self._wanted
        self._column_names.update(column.name.lower() for column in source.columns)

        def column(name: str, may_be_empty: bool = True) -> Column:
            try:
                found = find(name, source.columns)
            except MissingColumnError as missing:
                advised = self._with_advice(missing, name, source)
                if not (may_be_empty and source.omits_empty_columns):
                    raise advised from None
                self._absences.setdefault(name, _Located(f"{part.name}: {advised}"))
                return Column(name, "NULL::VARCHAR")
            self._absences[name] = None
            # A copy, so that one column in two roles can be told apart.
            return replace(found)

        def amount(expression: Expression) -> Column:
            used: list[Column] = []

            def noted(name: str) -> Column:
                used.append(column(name))
                return used[-1]

            total = expression.amount(source, noted)
            return unless_digits_are_lost(total, used, wanted.decimals or 0)

        return Selection(
            wanted,
            source,
            [column(name, wanted.skip_empty or len(wanted.ids) > 1) for name in wanted.ids],
            None if wanted.time is None else column(wanted.time, wanted.skip_empty),
            [column(name, wanted.skip_empty) for name in wanted.values],
            list(map(amount, self._amounts)),
            self._where.condition(source, column) if self._where else "true",
        )

    def _with_advice(self, missing: MissingColumnError, name: str, source: Source) -> InputError:
        if any(f'"{name}"' in sql for sql in [self._wanted.where or "", *self._wanted.amounts]):
            return InputError(
                f"{missing}; in SQL, double quotes name a column, and text goes in single quotes"
            )
        has_data = any(re.match("[0-9]", column.name) for column in source.columns)
        if source.has_header and has_data and not missing.nearest:
            return InputError(f"{missing}; if it has no header, name its columns with --columns")
        return missing

    def _read(
        self, part: Part, selection: Selection
    ) -> Iterator[tuple[pyarrow.RecordBatch, float]]:
        """Gives each batch of rows, and the share of the file that has been read."""
        row = 0
        while fault := (yield from self._read_from(selection, row)):
            row, fault_at, verdict = fault
            # Once it has learned to read such dates, the batch is read again.
            if not self._learns_order(selection, fault_at, verdict):
                culprit = selection.culprit(verdict)
                if culprit and (absence := self._absences.get(culprit.name)):
                    raise absence
                why = selection.why(self._database, self._times, fault_at, verdict)
                below = " below the header" if selection.source.has_header else ""
                raise _Located(f"{part.name}, row {fault_at + 1}{below}: {why}")
        self._summary.above_header += selection.source.lines_above_header
        self._search_for_zoneless(selection, selection.source)

    def _read_from(
        self, selection: Selection, row: int
    ) -> Generator[tuple[pyarrow.RecordBatch, float], None, tuple[int, int, int] | None]:
        """Stops at a batch with a fault, and returns its first row, the bad row and its verdict."""
        with self._database.cursor() as cursor:
            cursor.execute(_READING_SETTINGS)
            query = selection.query(self._times) + (f" OFFSET {row}" if row else "")
            for batch in relation(cursor, query).to_arrow_reader(_BATCH_ROWS):
                verdicts = as_numpy(batch["verdict"])
                if verdicts.max(initial=0) >= Verdict.FLAWED:
                    at = int((verdicts >= Verdict.FLAWED).argmax())
                    return row, row + at, int(verdicts[at])
                row += len(batch)
                if len(taken := self._taken(batch.drop_columns("verdict"), verdicts)):
                    yield taken, max(cursor.query_progress(), 0) / 100
        return None

    def _taken(
        self, batch: pyarrow.RecordBatch, verdicts: NDArray[numpy.uint16]
    ) -> pyarrow.RecordBatch:
        if verdicts.any():
            counts = numpy.bincount(verdicts, minlength=Verdict.FLAWED).tolist()
            self._summary.rounded += counts[Verdict.ROUNDED]
            self._summary.blank += counts[Verdict.BLANK]
            self._summary.filtered += counts[Verdict.FILTERED]
            self._summary.empty += counts[Verdict.EMPTY]
            batch = batch.filter(as_mask(verdicts <= Verdict.ROUNDED))
        self._summary.rows += len(batch)
        for at in [at for at in self._unused_ids if batch[f"id{at}"].null_count < len(batch)]:
            del self._unused_ids[at]
        return batch

    def _learns_order(self, selection: Selection, row: int, verdict: int) -> bool:
        """Searches all the input for a date such as 13/04/2024, if this row needs one."""
        time, times = selection.time, self._times
        if time is None or selection.culprit(verdict) is not time or times.order:
            return False
        if times.date_format or not re.match(YEAR_LAST, selection.cell(self._database, time, row)):
            return False
        proofs: dict[str, str] = {}
        is_moot = True
        for part in self._parts():
            with self._opened(part) as other:
                if not (other and other.time):
                    continue
                found = year_last_dates(self._database, other.source.table, other.time)
            for first, second, example in found:
                is_moot &= first == second
                if (first > 12) != (second > 12):
                    order = DAY_FIRST if first > 12 else MONTH_FIRST
                    proofs.setdefault(order, f"{quoted(example)} in {part.name}")
        if len(proofs) > 1:
            raise _Located(
                f"{proofs[DAY_FIRST]} has the day first, but {proofs[MONTH_FIRST]} has the month "
                "first; load each kind by itself, with --date-format"
            )
        if proofs or is_moot:
            self._times = replace(times, order=next(iter(proofs), DAY_FIRST))
        return self._times.order is not None


class _Located(InputError):
    """Its message names the file already."""
