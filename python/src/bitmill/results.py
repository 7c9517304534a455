"""The answers to queries and reports, as Python values."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from decimal import Decimal
from typing import Generic, NamedTuple, TypeVar

from .amounts import Number, as_text
from .table import Cell, Report, Table

R = TypeVar("R", bound=Report | int, covariant=True)

_STATS_COLUMNS: dict[str, type] = {"count": int, "sum": int, "min": int, "max": int, "mean": float}


@dataclass(frozen=True)
class Members(Report):
    """`next` is the `after` of the next page, or None on the last. `names` are a dictionary's."""

    ids: list[int]
    next: int | None = None
    names: list[str | None] | None = None

    def table(self) -> Table:
        if self.names is not None:
            return Table({"id": int, "name": str}, list(zip(self.ids, self.names, strict=True)))
        return Table({"id": int}, [(member,) for member in self.ids])


@dataclass(frozen=True)
class Names(Report):
    """Members by name; None for a forgotten one. `next` is an id, as in `Members`."""

    names: list[str | None]
    next: int | None = None

    def table(self) -> Table:
        return Table({"name": str}, [(name,) for name in self.names])


@dataclass(frozen=True)
class Overlap(Report):
    a: int
    b: int
    both: int
    either: int
    jaccard: float

    def table(self) -> Table:
        columns = {"a": int, "b": int, "both": int, "either": int, "jaccard": float}
        return Table(columns, [astuple(self)])


@dataclass(frozen=True)
class Series(Report):
    rows: list[tuple[str, int]]

    def table(self) -> Table:
        return Table({"label": str, "count": int}, list(self.rows))


class Cohort(NamedTuple):
    """`cells[k]` is how many returned in period `k`, or None if that is not known yet.

    In a report of sums, it is their numbers' sum, and its share is that sum for each member.
    """

    label: str
    size: int
    cells: list[Number | None]

    def shares(self) -> list[float | None]:
        return [None if c is None or not self.size else float(c) / self.size for c in self.cells]


@dataclass(frozen=True)
class Retention(Report):
    cohorts: list[Cohort]
    is_sum: bool = False

    @property
    def periods(self) -> range:
        return range(len(self.cohorts[0].cells) if self.cohorts else 0)

    def overall(self) -> list[float | None]:
        """The share that returned in each period, of all the cohorts that have reached it."""
        shares = []
        for period in self.periods:
            known = [(row.cells[period], row.size) for row in self.cohorts]
            size = sum(size for cell, size in known if cell is not None)
            shares.append(sum(float(cell or 0) for cell, _ in known) / size if size else None)
        return shares

    def table(self) -> Table:
        kind = Decimal if self.is_sum else int
        columns = {"cohort": str, "size": int} | {str(period): kind for period in self.periods}
        return Table(columns, [(label, size, *cells) for label, size, cells in self.cohorts])


@dataclass(frozen=True)
class Funnel(Report):
    """`times[k]`, if asked for, is how many ids took `k` periods to complete the funnel."""

    steps: list[str]
    counts: list[int]
    times: list[int] | None = None

    def table(self) -> Table:
        """Times follow the steps, as rows that break the last step down by `periods`."""
        columns: dict[str, type] = {"step": int, "keys": str, "count": int}
        numbered = enumerate(zip(self.steps, self.counts, strict=True), 1)
        rows: list[tuple[Cell, ...]] = [(number, *step) for number, step in numbered]
        if self.times is None:
            return Table(columns, rows)
        times = [(*rows[-1][:2], count, periods) for periods, count in enumerate(self.times)]
        return Table(columns | {"periods": int}, [(*row, None) for row in rows] + times)


@dataclass(frozen=True)
class Histogram(Report):
    """`counts[0]` is how many ids are in exactly one key, `counts[1]` in two, and so on."""

    counts: list[int]

    def table(self) -> Table:
        return Table({"keys": int, "count": int}, list(enumerate(self.counts, 1)))


@dataclass(frozen=True)
class Attendance(Report):
    days: str
    total: int
    current: int | None
    longest: int
    first: str | None
    last: str | None

    def table(self) -> Table:
        counts: dict[str, type] = {"total": int, "current": int, "longest": int}
        return Table({"days": str} | counts | {"first": str, "last": str}, [astuple(self)])


@dataclass(frozen=True)
class FieldStats(Report):
    count: int
    sum: int
    min: int | None
    max: int | None
    mean: float | None

    def table(self) -> Table:
        return Table(_STATS_COLUMNS, [astuple(self)])


@dataclass(frozen=True)
class FieldSeries(Report):
    rows: list[tuple[str, FieldStats]]

    def table(self) -> Table:
        rows = [(label, *astuple(stats)) for label, stats in self.rows]
        return Table({"label": str} | _STATS_COLUMNS, rows)


@dataclass(frozen=True)
class FieldCounts(Report):
    counts: dict[int, int]

    def table(self) -> Table:
        return Table({"value": int, "count": int}, list(self.counts.items()))


@dataclass(frozen=True)
class Percentiles(Report):
    """Each percentile that was asked for, and its value; None if there are no ids."""

    rows: list[tuple[float, int | None]]

    def table(self) -> Table:
        return Table({"percentile": float, "value": int}, list(self.rows))


class Bucket(NamedTuple):
    """How many members have a number from `low` to below `high`. None is no bound."""

    low: Number | None
    high: Number | None
    members: int


@dataclass(frozen=True)
class NumberStats(Report):
    """Of a measure's members. `percentiles` and `buckets` are empty unless they were asked for."""

    count: int
    sum: Number
    min: Number | None
    max: Number | None
    mean: float | None
    percentiles: Sequence[tuple[float, Number | None]] = field(default_factory=list)
    buckets: list[Bucket] = field(default_factory=list)

    def table(self) -> Table:
        """One row, with a column such as `p99` for each percentile and `10..20` for each bucket."""
        columns = _STATS_COLUMNS | dict.fromkeys(["sum", "min", "max"], Decimal)
        cells: dict[str, Cell] = {name: getattr(self, name) for name in columns}
        for percent, value in self.percentiles:
            name = f"p{as_text(percent).removesuffix('.0')}"
            columns[name], cells[name] = Decimal, value
        for *bounds, members in self.buckets:
            name = "..".join("" if bound is None else as_text(bound) for bound in bounds)
            columns[name], cells[name] = int, members
        return Table(columns, [tuple(cells.values())])


@dataclass(frozen=True)
class NumberSeries(Report):
    """Each step's label, its number of members, and the sum of their numbers."""

    rows: list[tuple[str, int, Number]]

    def table(self) -> Table:
        return Table({"label": str, "members": int, "sum": Decimal}, list(self.rows))


@dataclass(frozen=True)
class Ranking(Report):
    """Members and their numbers, in order. If `is_named`, a member is a name and not an id."""

    rows: list[tuple[int | str | None, Number]]
    is_named: bool = False

    def table(self) -> Table:
        who: dict[str, type] = {"name": str} if self.is_named else {"id": int}
        return Table(who | {"number": Decimal}, list(self.rows))


@dataclass(frozen=True)
class Split(Report, Generic[R]):
    segments: list[tuple[str, R]]

    def table(self) -> Table:
        """The segments' tables one below the other, after a column of their labels."""
        tables = [(label, table_of(answer)) for label, answer in self.segments]
        columns = tables[0][1].columns if tables else {}
        rows = [(label, *row) for label, table in tables for row in table.rows]
        return Table({"segment": str} | columns, rows)


def table_of(answer: Report | int) -> Table:
    return Table({"count": int}, [(answer,)]) if isinstance(answer, int) else answer.table()
