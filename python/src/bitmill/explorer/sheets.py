"""An answer's table as a page shows it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..analysis.answers import (
    STATES,
    Answer,
    CohortsAnswer,
    ConversionAnswer,
    LifecycleAnswer,
    TopAnswer,
    TrendAnswer,
)
from ..charts.answers import is_named_by_title
from ..charts.words import amount, cell, change, p_value
from ..shares import percent
from ..table import Table

_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 500, 64, 4000
_MARKS = ("partial", "partial_cell")
_LABELS = ("id", "step")
_WRITERS: dict[str, Any] = {
    **dict.fromkeys(["rate", "ratio", "share", "of_previous"], percent),
    **dict.fromkeys(["lift", "lift_low", "lift_high"], change),
    "p": p_value,
}
_HEADINGS = {
    "of_previous": "Of the step before",
    "lift_low": "95% from",
    "lift_high": "95% to",
    "monthly": "In 30 days",
    "bucket": "Value",
    "p": "p",
}


class Entry(NamedTuple):
    text: str
    is_number: bool
    is_partial: bool = False
    # What leads to the users behind it.
    cell: str | None = None


@dataclass(frozen=True)
class Sheet:
    caption: str
    headings: list[Entry]
    rows: list[list[Entry]]
    # Whether it is only the start of a table that is too large for a page.
    is_cut: bool

    @property
    def has_partial(self) -> bool:
        return any(entry.is_partial for row in self.rows for entry in row)

    @property
    def leads_to_users(self) -> bool:
        return any(entry.cell for row in self.rows for entry in row)


def sheets(answer: Answer) -> list[Sheet]:
    if isinstance(answer, TrendAnswer) and not is_named_by_title(answer):
        return list(_side_by_side(answer))
    caption = ""
    if isinstance(answer, CohortsAnswer):
        what = "The sum for each member" if answer.is_sum else "The users who returned"
        caption = f"{what}, by {answer.by}s since the start"
    tables = [_sheet(answer.table(), caption, answer)]
    if answer.buckets:
        tables.append(_sheet(answer.distribution().table(), answer.buckets_title, None))
    return [table for table in tables if table.rows]


def _side_by_side(answer: TrendAnswer) -> Iterator[Sheet]:
    """A column for each line, and a table for each thing that is measured."""
    with_sums = [line for line in answer.lines if line.has_numbers]
    for field, lines in [("sum", with_sums), ("users", answer.lines), ("sum_per_user", with_sums)]:
        if not (shown := lines[:_MOST_COLUMNS]):
            continue
        periods = list(zip(*(line.points for line in shown), strict=True))
        rows = [
            [Entry(points[0].period.label, False, points[0].period.is_partial)]
            + [Entry(amount(getattr(point, field)), True) for point in points]
            for points in periods[: min(_MOST_ROWS, _MOST_CELLS // len(shown))]
        ]
        headings = [Entry("Period", False), *(Entry(line.name, True) for line in shown)]
        yield Sheet(_heading(field), headings, rows, len(rows) < len(periods) or shown != lines)


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " ").capitalize())


def _sheet(table: Table, caption: str, answer: Answer | None) -> Sheet:
    records = [dict(zip(table.columns, row, strict=True)) for row in table.rows[:_MOST_ROWS]]
    # The title names a trend's only line.
    hidden = (*_MARKS, "name") if isinstance(answer, TrendAnswer) else _MARKS
    filled = [
        name
        for name in table.columns
        if name not in hidden and any(record[name] is not None for record in records)
    ]
    names = filled[:_MOST_COLUMNS]
    records = records[: _MOST_CELLS // max(len(names), 1)]
    is_amount = {name: table.columns[name] is not str and name not in _LABELS for name in names}

    def entry(record: Mapping[str, Any], name: str) -> Entry:
        if (value := record[name]) is None:
            return Entry("", True)
        text = _WRITERS.get(name, amount)(value) if is_amount[name] else str(value)
        is_partial = record.get("partial") if name == "period" else False
        if name.isdecimal() and record.get("partial_cell") is not None:
            is_partial = int(name) >= record["partial_cell"]
        column = _users_column(answer, record, name) if value else None
        users = column and cell(column, record.get("period"), record.get("segment"))
        return Entry(text, is_amount[name], bool(is_partial), users)

    renamed = {"value": answer.measure} if isinstance(answer, TopAnswer) else {}
    return Sheet(
        caption,
        [Entry(_heading(renamed.get(n, n)), is_amount[n]) for n in names],
        [[entry(record, name) for name in names] for record in records],
        len(records) < len(table.rows) or names != filled,
    )


def _users_column(answer: Answer | None, record: Mapping[str, Any], name: str) -> str | None:
    """What `analysis.users` calls this column, if it can list the users behind it."""
    match answer:
        case LifecycleAnswer() if name in STATES:
            return name
        case CohortsAnswer() if name == "size" or name.isdecimal():
            return name
        case ConversionAnswer() if name == "users":
            return str(record.get("step", 1))
        case ConversionAnswer() if name == "converted":
            return str(answer.steps[-1].step)
        case ConversionAnswer() if name.startswith("step_"):
            return name.removeprefix("step_")
    return None
