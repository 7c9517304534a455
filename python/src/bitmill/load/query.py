"""The SQL that reads a file's rows, and judges each of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from duckdb import DuckDBPyConnection

from ..text import printable, quoted
from . import amounts, ids, totals
from .columns import Column
from .options import Wanted
from .source import Source
from .sql import literal
from .times import TimeReader


class Verdict(IntEnum):
    """What becomes of a row. `UNREADABLE` is added to the position of the cell at fault."""

    TAKEN = 0
    ROUNDED = 1
    BLANK = 2
    FILTERED = 3
    EMPTY = 4
    FLAWED = 5
    FRACTION = 64
    UNREADABLE = 1 << 14


@dataclass(frozen=True)
class Selection:
    """What is wanted, as one file has it."""

    wanted: Wanted
    source: Source
    ids: Sequence[Column]
    time: Column | None
    values: Sequence[Column]
    amounts: Sequence[Column]
    condition: str

    def query(self, times: TimeReader) -> str:
        """Gives `id0`..., `value0`..., `amount0`..., `start` and `verdict`, for every row.

        `start` is the local time at which the row's unit starts, in seconds from 1970.
        """
        wanted, source = self.wanted, self.source
        read_id = ids.as_name if wanted.ids_are_names else ids.as_id
        numeric_id = None if wanted.ids_are_names else self.ids[0]
        is_flawed = source.flaw.condition(self.time, numeric_id) if source.flaw else "false"
        # An amount is not worked out for a row that --where leaves out, since that could fail.
        raw = {f"raw_id{at}": column.sql for at, column in enumerate(self.ids)}
        raw |= {f"raw_value{at}": column.sql for at, column in enumerate(self.values)}
        raw |= {"raw_start": self.time.sql if self.time else "NULL"}
        raw |= {
            f"raw_amount{at}": f"CASE WHEN kept THEN {column.sql} END"
            for at, column in enumerate(self.amounts)
        }
        read = {f"id{at}": read_id(f"raw_id{at}", c.kind) for at, c in enumerate(self.ids)}
        for at, column in enumerate(self.values):
            read[f"value{at}"] = ids.as_value(f"raw_value{at}", column.kind)
        read["time"] = "TIMESTAMP '1970-01-01'"
        if self.time:
            read["time"] = times.local_time("raw_start", self.time.kind)
        start = f"epoch_ms(date_trunc('{wanted.unit or 'day'}', time)::TIMESTAMP) // 1000"
        cut = {"start": f"CASE WHEN time BETWEEN '1000-01-01' AND '9998-12-31' THEN {start} END"}
        for at, column in enumerate(self.amounts):
            number, units, decimals = f"number{at}", f"amount{at}", wanted.decimals or 0
            read[number], kind = amounts.as_number(f"raw_{units}", column.kind)
            cut[units] = amounts.as_units(number, kind, decimals)
            cut[f"rounded{at}"] = amounts.is_rounded(units, number, kind, decimals)

        query = f"SELECT *, {self.condition} AS kept FROM {source.table}"
        flags = {"kept": "kept", "blank": source.is_blank, "flawed": is_flawed}
        query = f"SELECT {_named(raw | flags)} FROM ({query})"
        for layer in (read, cut):
            query = f"SELECT *, {_named(layer)} FROM ({query})"
        return f"SELECT {', '.join(self._cells())}, {self._verdict()} AS verdict FROM ({query})"

    def _cells(self) -> dict[str, Column | None]:
        return {
            **{f"id{at}": column for at, column in enumerate(self.ids)},
            **{f"value{at}": column for at, column in enumerate(self.values)},
            "start": self.time,
            **{f"amount{at}": column for at, column in enumerate(self.amounts)},
        }

    def _verdict(self) -> str:
        def is_empty(cell: str) -> str:
            return f"CASE WHEN {cell} IS NULL THEN {ids.is_missing(f'raw_{cell}')} ELSE false END"

        cases: list[tuple[str, int]] = [
            ("blank", Verdict.BLANK),
            ("flawed", Verdict.FLAWED),
            ("NOT kept", Verdict.FILTERED),
        ]
        id_cells = [f"id{at}" for at in range(len(self.ids))]
        has_no_id = " AND ".join(map(is_empty, id_cells))
        if self.wanted.skip_empty:
            cases += [(has_no_id, Verdict.EMPTY), (is_empty("start"), Verdict.EMPTY)]
        else:
            cases.append((has_no_id, Verdict.UNREADABLE))
        for at, cell in enumerate(self._cells()):
            may_be_empty = self.wanted.skip_empty or cell in id_cells
            is_needed = f"NOT {is_empty(cell)}" if may_be_empty else "true"
            cases.append((f"{cell} IS NULL AND {is_needed}", Verdict.UNREADABLE + at))
        for at in range(len(self.amounts)):
            is_error = self.wanted.decimals is None
            cases.append((f"rounded{at}", Verdict.FRACTION + at if is_error else Verdict.ROUNDED))
        branches = " ".join(f"WHEN {condition} THEN {verdict}" for condition, verdict in cases)
        return f"(CASE {branches} ELSE {Verdict.TAKEN} END)::USMALLINT"

    def culprit(self, verdict: int) -> Column | None:
        """None if the fault lies in the row as a whole."""
        if verdict >= Verdict.UNREADABLE:
            return list(self._cells().values())[verdict - Verdict.UNREADABLE]
        return self.amounts[verdict - Verdict.FRACTION] if verdict >= Verdict.FRACTION else None

    def cell(self, database: DuckDBPyConnection, column: Column, row: int) -> str:
        one_row = f"FROM {self.source.table} LIMIT 1 OFFSET {row}"
        [(text,)] = database.execute(f"SELECT {column.sql}::VARCHAR FROM ({one_row})").fetchall()
        if text and column.kind.startswith("DECIMAL") and "." in text:
            # A product of decimals has as many places as all its factors.
            return str(text).rstrip("0").removesuffix(".")
        return str(text or "").strip()

    def why(self, database: DuckDBPyConnection, times: TimeReader, row: int, verdict: int) -> str:
        """What is wrong with a row that got this verdict, and what to do about it."""
        column = self.culprit(verdict)
        if column is None:
            return self.source.flaw.message if self.source.flaw else ""
        labels = [self.ids[0], *filter(None, [self.time])]
        if totals.is_totals(database, self.source, row, labels):
            return f"{totals.ADVICE}, or leave it out with --where or --skip-empty"
        value = self.cell(database, column, row)
        name = printable(column.name)
        if database.execute(f"SELECT {ids.is_missing(literal(value))}").fetchall() == [(True,)]:
            state = f"{quoted(value)} marks a missing value" if value else "is empty"
            if any(column is own for own in [*self.values, *self.amounts]):
                return f"{name} {state}; to skip the keys that need it, add --skip-empty"
            if column is not self.time and len(self.ids) > 1:
                state += ", and the row has no other id"
            return f"{name} {state}; to leave such rows out, add --skip-empty"
        if verdict < Verdict.UNREADABLE:
            fault = "has a fraction; add --decimals with the places to keep, as in --decimals 2"
        elif column is self.time:
            fault = times.why_unreadable(value)
        elif any(column is amount for amount in self.amounts):
            fault = amounts.why_no_amount(value)
        else:
            fault = ids.why_no_id(value)
        return f"{name} {quoted(value)} {fault}"


def _named(expressions: dict[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in expressions.items())
