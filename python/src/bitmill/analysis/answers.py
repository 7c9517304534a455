"""The answers to an analyst's questions, with every rate worked out.

A row's `segment` is None unless the report was split. A rate is None where nobody could count.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Protocol, get_args

from ..amounts import Number
from ..periods import Step
from ..results import Members
from ..table import Report, Table
from ..text import to_bytes

State = Literal["new", "returning", "resurrected", "dormant"]
STATES: tuple[State, ...] = get_args(State)


class InSegment(Protocol):
    """Any row of a report that can be split."""

    @property
    def segment(self) -> str | None: ...


class Period(NamedTuple):
    """It is partial if the range, the data or the clock covers only a part of it."""

    label: str
    start: datetime
    is_partial: bool


class Bucket(NamedTuple):
    """The users whose value is from `low` to below `high`. None is an open end."""

    segment: str | None
    label: str
    low: Number | None
    high: Number | None
    users: int
    share: float | None


@dataclass(frozen=True, kw_only=True)
class Answer(Report):
    title: str
    # The dates, and who was counted.
    subtitle: str
    # How to read it, and what may make it mislead.
    notes: list[str]
    warnings: list[str]
    # What was sent to the server. On shards, `{}` stands for each shard's tag.
    commands: list[tuple[str, ...]]
    # Those of a split, in the order of the rows.
    segments: list[str]
    # How the users are distributed, in the reports that say so, and by what.
    buckets: list[Bucket] = field(default_factory=list)
    buckets_title: str = ""

    def distribution(self) -> "Distribution":
        rows = [(b.segment, b.label, b.users, b.share) for b in self.buckets]
        return Distribution(self._table({"bucket": str, "users": int, "share": float}, rows))

    def command_lines(self) -> list[str]:
        """The commands, as `redis-cli` takes them."""
        return [" ".join(map(_for_redis_cli, command)) for command in self.commands]

    def _table(self, columns: Mapping[str, type], rows: Sequence[tuple[Any, ...]]) -> Table:
        """Each row starts with its segment, which is a column only in a split."""
        if self.segments:
            return Table({"segment": str, **columns}, list(rows))
        return Table(dict(columns), [row[1:] for row in rows])


@dataclass(frozen=True)
class Distribution(Report):
    rows: Table

    def table(self) -> Table:
        return self.rows


class TrendPoint(NamedTuple):
    period: Period
    users: int
    sum: Number | None
    sum_per_user: float | None


class TrendLine(NamedTuple):
    segment: str | None
    # What tells it from the other lines: its event, its segment, or both.
    name: str
    event: str
    has_numbers: bool
    points: list[TrendPoint]


@dataclass(frozen=True, kw_only=True)
class TrendAnswer(Answer):
    by: Step
    lines: list[TrendLine]

    def table(self) -> Table:
        rows = [
            (line.segment, period.label, line.name, *values, period.is_partial)
            for line in self.lines
            for period, *values in line.points
        ]
        sums = {"sum": Decimal, "sum_per_user": float}
        columns = {"period": str, "name": str, "users": int} | sums | {"partial": bool}
        return self._table(columns, rows)


class LifecycleRow(NamedTuple):
    """`dormant` users came in the period before and not in this one. It is not negated."""

    segment: str | None
    period: Period
    new: int
    returning: int
    resurrected: int
    dormant: int


@dataclass(frozen=True, kw_only=True)
class LifecycleAnswer(Answer):
    by: Step
    rows: list[LifecycleRow]

    def table(self) -> Table:
        columns: dict[str, type] = {"period": str, **dict.fromkeys(STATES, int), "partial": bool}
        return self._table(columns, _with_periods(self.rows))


class StickinessRow(NamedTuple):
    """`monthly` is over the 30 days that end on this one; it is partial if they are."""

    segment: str | None
    period: Period
    daily: int
    monthly: int
    ratio: float | None


@dataclass(frozen=True, kw_only=True)
class StickinessAnswer(Answer):
    """`buckets` has the users who came on each number of days."""

    rows: list[StickinessRow]

    def table(self) -> Table:
        columns = {"period": str, "daily": int, "monthly": int, "ratio": float, "partial": bool}
        return self._table(columns, _with_periods(self.rows))


class CohortCell(NamedTuple):
    """`total` is the users who returned, and `value` their share of the cohort.

    With `sum`, `total` is the cohort's sum up to this period, and `value` that for each member.
    """

    total: Number
    value: float | None
    is_partial: bool


class CohortRow(NamedTuple):
    """`cells[k]` is for `k` periods later. It stops at the last that the cohort has reached."""

    segment: str | None
    period: Period
    size: int
    cells: list[CohortCell]


class CohortCurve(NamedTuple):
    """`values[k]` is over all the cohorts whose cell `k` is whole, or None if there is none."""

    segment: str | None
    size: int
    values: list[float | None]


@dataclass(frozen=True, kw_only=True)
class CohortsAnswer(Answer):
    by: Step
    is_sum: bool
    # The number of cells in the longest row.
    width: int
    rows: list[CohortRow]
    overall: list[CohortCurve]

    def records(self) -> list[dict[str, Any]]:
        return [
            ({"segment": row.segment} if self.segments else {})
            | {"period": row.period.label, "size": row.size, "cells": self._shown(row)}
            | {"sums" if self.is_sum else "rates": self._shown(row, other=True)}
            | {"partial": row.period.is_partial, "partial_cell": _partial_cell(row)}
            for row in self.rows
        ]

    def table(self) -> Table:
        cells = dict.fromkeys(map(str, range(self.width)), float if self.is_sum else int)
        columns = {"period": str, "size": int, **cells, "partial": bool, "partial_cell": int}
        rows = [(r.segment, r.period, r.size, *self._shown(r)) for r in self.rows]
        marked = zip(_with_periods(rows), map(_partial_cell, self.rows), strict=True)
        return self._table(columns, [(*row, cell) for row, cell in marked])

    def _shown(self, row: CohortRow, other: bool = False) -> list[Number | float | None]:
        cells = [cell.value if self.is_sum != other else cell.total for cell in row.cells]
        return cells + [None] * (self.width - len(cells))


class ConversionStep(NamedTuple):
    segment: str | None
    # From 1.
    step: int
    name: str
    users: int
    rate: float | None
    of_previous: float | None


class ConversionEntry(NamedTuple):
    """Of those who entered in one period. It is also partial if their window is not over."""

    segment: str | None
    period: Period
    # The users at each step.
    counts: list[int]
    rate: float | None


@dataclass(frozen=True, kw_only=True)
class ConversionAnswer(Answer):
    """`steps` is over the whole range, and `entries` is empty without `by`.

    `buckets` has how long the users who converted took.
    """

    by: Step | None
    steps: list[ConversionStep]
    entries: list[ConversionEntry]

    def table(self) -> Table:
        columns: dict[str, type]
        if not self.by:
            columns = {"step": int, "name": str, "users": int, "rate": float, "of_previous": float}
            return self._table(columns, self.steps)
        between = {f"step_{step}": int for step in range(2, self.steps[-1].step)}
        columns = {"period": str, "users": int, **between, "converted": int, "rate": float}
        rows = [(e.segment, e.period, *e.counts, e.rate) for e in self.entries]
        return self._table(columns | {"partial": bool}, _with_periods(rows))


class TopUser(NamedTuple):
    id: int
    name: str | None
    value: Number


@dataclass(frozen=True, kw_only=True)
class TopAnswer(Answer):
    # What a value is: "sum", or the keys' unit in the plural, such as "days".
    measure: str
    rows: list[TopUser]
    # Of everyone, and not only those in `rows`.
    users: int
    total: Number

    def table(self) -> Table:
        columns = {"id": int, "name": str, "value": Decimal}
        return Table(columns, list(self.rows))


class Arm(NamedTuple):
    """`lift` is relative to the first arm: 0.1 is a rate a tenth higher. Its interval is of 95%."""

    name: str
    users: int
    converted: int
    rate: float | None
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    p: float | None


@dataclass(frozen=True, kw_only=True)
class ExperimentAnswer(Answer):
    arms: list[Arm]
    # Users in several arms.
    left_out: int
    # How often an even split gives sizes that are at least this uneven.
    even_split_p: float | None

    def records(self) -> list[dict[str, Any]]:
        return [record | {"left_out": self.left_out} for record in super().records()]

    def table(self) -> Table:
        counts: dict[str, type] = {"name": str, "users": int, "converted": int}
        return Table(counts | dict.fromkeys(Arm._fields[3:], float), list(self.arms))


@dataclass(frozen=True)
class Users(Report):
    """A page of the users behind one number, and how many there are in all."""

    title: str
    count: int
    page: Members

    def table(self) -> Table:
        return self.page.table()


def _with_periods(rows: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [(segment, period.label, *rest, period.is_partial) for segment, period, *rest in rows]


def _partial_cell(row: CohortRow) -> int | None:
    """The first cell that is partial. Any later ones are too, as the rest of a day's hours are."""
    return next((later for later, cell in enumerate(row.cells) if cell.is_partial), None)


def _for_redis_cli(word: str) -> str:
    if re.fullmatch(r"[^\s\"'\\]+", word) and word.isprintable():
        return word
    return '"' + "".join(map(_escaped, word)) + '"'


def _escaped(letter: str) -> str:
    if not letter.isprintable():
        return "".join(f"\\x{byte:02x}" for byte in to_bytes(letter))
    return f"\\{letter}" if letter in '"\\' else letter
