"""The answers of reports by name, as tables in a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TypeVar

import click

from ..analysis import answers
from ..analysis.answers import STATES, Answer, InSegment, Period
from ..shares import percent
from ..text import printable
from .layout import Left, Row, bar, cell, grid, heading, laid_out, shaded

_PARTIAL = "*"
_NOTE_WIDTH = 100
_LEAST_P = 0.0001

R = TypeVar("R", bound=InSegment)


def lines(answer: Answer) -> Iterator[str]:
    yield click.style(printable(answer.title), bold=True)
    yield printable(answer.subtitle)
    body = []
    if isinstance(answer, answers.TrendAnswer):
        body += ["", *_trend(answer)]
    else:
        segments: Sequence[str | None] = answer.segments or [None]
        for segment in segments:
            body += ["", *([heading(segment)] if segment else []), *_one_segment(answer, segment)]
            if buckets := _of(answer.buckets, segment):
                body += ["", *_distribution(answer.buckets_title, buckets)]
    yield from body

    notes = list(answer.notes)
    if any(row.get("partial") or row.get("partial_cell") is not None for row in answer.records()):
        notes.insert(0, f"{_PARTIAL} Partial: the range, the data or the clock cuts it short.")
    yield from [""] * bool(notes)
    for note in notes:
        yield from textwrap.wrap(printable(note), _NOTE_WIDTH)


def distribution_lines(answer: Answer) -> Iterator[str]:
    segments: Sequence[str | None] = answer.segments or [None]
    for segment in segments:
        if buckets := _of(answer.buckets, segment):
            yield from [heading(segment)] if segment else []
            yield from _distribution(answer.buckets_title, buckets)


def _of(rows: Sequence[R], segment: str | None) -> list[R]:
    return [row for row in rows if row.segment == segment]


def _period(period: Period) -> str:
    return Left(period.label + _PARTIAL * period.is_partial)


def _one_segment(answer: Answer, segment: str | None) -> Iterator[str]:
    rows: list[Row]
    match answer:
        case answers.LifecycleAnswer():
            rows = [[_period(r.period), *map(cell, r[2:])] for r in _of(answer.rows, segment)]
            yield from laid_out([answer.by, *STATES], rows)
        case answers.StickinessAnswer():
            rows = [
                [_period(row.period), cell(row.daily), cell(row.monthly), percent(row.ratio)]
                for row in _of(answer.rows, segment)
            ]
            yield from laid_out(["day", "daily", "30-day", "ratio"], rows)
        case answers.CohortsAnswer():
            yield from _cohorts(answer, segment)
        case answers.ConversionAnswer():
            yield from _conversion(answer, segment)
        case answers.TopAnswer():
            is_named = any(row.name is not None for row in answer.rows)
            rows = [
                [
                    str(id),
                    *[cell(name or "")] * is_named,
                    cell(value),
                    bar(value, answer.rows[0].value),
                ]
                for id, name, value in answer.rows
            ]
            yield from laid_out(["id", *["name"] * is_named, answer.measure, ""], rows)
        case answers.ExperimentAnswer():
            headings = ["arm", "users", "converted", "rate", "lift", "95% interval", "p"]
            yield from laid_out(headings, list(map(_arm, answer.arms)))


def _trend(trend: answers.TrendAnswer) -> Iterator[str]:
    """A few lines of users go side by side. Otherwise each line has a table."""
    if 1 < len(trend.lines) <= 8 and not any(line.has_numbers for line in trend.lines):
        periods = zip(*(line.points for line in trend.lines), strict=True)
        rows = [[_period(same[0].period), *(cell(p.users) for p in same)] for same in periods]
        yield from laid_out([trend.by, *(printable(line.name) for line in trend.lines)], rows)
        return
    for number, line in enumerate(trend.lines):
        if len(trend.lines) > 1:
            yield "\n" * bool(number) + heading(line.name)
        values = [point.users if point.sum is None else point.sum for point in line.points]
        most = max(values)
        rows = [
            [
                _period(period),
                cell(users),
                *[cell(sum), _money(each)] * line.has_numbers,
                bar(value, most),
            ]
            for (period, users, sum, each), value in zip(line.points, values, strict=True)
        ]
        yield from laid_out([trend.by, "users", *["sum", "per user"] * line.has_numbers, ""], rows)


def _cohorts(answer: answers.CohortsAnswer, segment: str | None) -> Iterator[str]:
    cohorts, [overall] = _of(answer.rows, segment), _of(answer.overall, segment)
    darkest = max((c.value or 0 for row in cohorts for c in row.cells[1:]), default=0) or 1

    def row(label: str, size: int, cells: Sequence[tuple[float | None, bool]]) -> Row:
        marked = [shaded(v, darkest, answer.is_sum, _PARTIAL if cut else " ") for v, cut in cells]
        return [label, cell(size), *marked, *[""] * (answer.width - len(cells))]

    rows = [row(_period(r.period), r.size, [c[1:] for c in r.cells]) for r in cohorts]
    if len(rows) > 1:
        rows.append(row(Left("all"), overall.size, [(value, False) for value in overall.values]))
    return grid([answer.by, "size", *(f"{later} " for later in range(answer.width))], rows)


def _conversion(answer: answers.ConversionAnswer, segment: str | None) -> Iterator[str]:
    steps = _of(answer.steps, segment)
    rows = [
        [cell(name), cell(users), percent(rate), percent(of_previous), bar(users, steps[0].users)]
        for _, _, name, users, rate, of_previous in steps
    ]
    yield from laid_out(["step", "users", "of first", "of previous", ""], rows)
    if answer.by:
        entries = _of(answer.entries, segment)
        rows = [[_period(e.period), *map(cell, e.counts), percent(e.rate)] for e in entries]
        yield ""
        yield from laid_out([answer.by, *(printable(step.name) for step in steps), "rate"], rows)


def _arm(arm: answers.Arm) -> Row:
    return [
        cell(arm.name),
        cell(arm.users),
        cell(arm.converted),
        percent(arm.rate, 2),
        "" if arm.lift is None else f"{arm.lift:+.1%}",
        "" if arm.lift_low is None else f"{arm.lift_low:+.1%} to {arm.lift_high:+.1%}",
        "" if arm.p is None else f"<{_LEAST_P}" if arm.p < _LEAST_P else f"{arm.p:.4f}",
    ]


def _distribution(title: str, buckets: Sequence[answers.Bucket]) -> Iterator[str]:
    most = max(bucket.users for bucket in buckets)
    rows = [[b.label, cell(b.users), percent(b.share), bar(b.users, most)] for b in buckets]
    return laid_out([title.lower(), "users", "share", ""], rows)


def _money(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}"
