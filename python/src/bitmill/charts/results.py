"""The chart of each of the server's own reports."""

from collections.abc import Sequence
from typing import Any

from ..amounts import Number
from ..errors import BitmillError
from ..results import (
    Bucket,
    FieldCounts,
    Funnel,
    Histogram,
    NumberSeries,
    NumberStats,
    Ranking,
    Retention,
    Series,
    Split,
)
from ..shares import percent, share
from .bars import MOST_BARS, Bar, bars, steps
from .distributions import Column, columns, distribution
from .grids import Strip, darkest, heat_map
from .panel import Panel
from .theme import MOST_SERIES
from .ticks import unit_of
from .timelines import Line, Point, lines
from .words import amount, in_grid, of_cohort, with_share

_OVER_TIME = Series | NumberSeries | Retention
_Parts = Sequence[tuple[str, Any]]


def draw(answer: Any, by: str | None) -> tuple[str, list[Panel]]:
    """A title and the panels. `by` is the period that the report asked for, if any."""
    if isinstance(answer, int):
        raise BitmillError("one count has no chart")
    if not answer.table().rows:
        raise BitmillError("the report has no rows, so there is nothing to draw")
    if not isinstance(answer, Split):
        return _draw_parts([("", answer)], by)
    first = answer.segments[0][1]
    is_one_bar = isinstance(first, int) or (isinstance(first, NumberStats) and not first.buckets)
    most = MOST_BARS if is_one_bar else MOST_SERIES
    if len(answer.segments) > most:
        raise BitmillError(f"this chart has room for {most} segments; add TOP {most}")
    title, panels = _draw_parts(answer.segments, by)
    return f"{title}, by segment", panels


def _draw_parts(parts: _Parts, by: str | None) -> tuple[str, list[Panel]]:
    first = parts[0][1]
    labels = [str(row[0]) for row in first.table().rows] if isinstance(first, _OVER_TIME) else [""]
    unit = by or unit_of(labels) or "period"
    match first:
        case int():
            return "Users", [bars([_bar(name, "Users", users) for name, users in parts])]
        case Series():
            return f"Users in each {unit}", [lines(labels, _lines(parts, 1), "Users")]
        case NumberSeries():
            sums, users = _lines(parts, 2), _lines(parts, 1)
            panels = [lines(labels, sums, "Sum"), lines(labels, users, "Users")]
            return f"Sum and users in each {unit}", panels
        case NumberStats(buckets=[_, *_]):
            panels = [columns(list(map(_column, one.buckets)), "", name) for name, one in parts]
            return "Users by their number", panels
        case NumberStats() if parts[0][0]:
            return "Sum", [bars([_bar(name, "Sum", one.sum) for name, one in parts])]
        case NumberStats(percentiles=[_, *_] as ranks) if first.count:
            items = [_bar(f"{rank:g}%", "Number", number or 0) for rank, number in ranks]
            return "The number that each share of users does not exceed", [bars(items)]
        case NumberStats():
            raise BitmillError("one sum has no chart; add BUCKETS or PERCENTILES to see its spread")
        case Ranking():
            return "Users ranked by their number", [_ranking(*one) for one in parts if one[1].rows]
        case Retention(is_sum=True):
            return f"Sum for each member of a cohort, by {unit}", _cohorts(parts, unit)
        case Retention():
            return f"Share of each cohort that returns, by {unit}", _cohorts(parts, unit)
        case Funnel():
            panels = [panel for name, funnel in parts for panel in _funnel(name, funnel, unit)]
            return "Users who reach each step", panels
        case Histogram():
            meaning = "Keys that a user is in"
            return "Users by how many of the keys they are in", [
                distribution(dict(enumerate(one.counts, 1)), meaning, name) for name, one in parts
            ]
        case FieldCounts():
            panels = [distribution(one.counts, "Value", name) for name, one in parts if one.counts]
            return "Users with each value", panels
    raise BitmillError("this report has no chart; add --format csv to draw your own")


def _bar(name: str, meaning: str, number: Number) -> Bar:
    return Bar(name, float(number), amount(number), [(meaning, amount(number))])


def _lines(parts: _Parts, column: int) -> list[Line]:
    return [
        Line(name, [Point(float(row[column]), amount(row[column])) for row in series.rows])
        for name, series in parts
    ]


def _column(bucket: Bucket) -> Column:
    low, high = amount(bucket.low), amount(bucket.high)
    label = f"{low} to <{high}" if low and high else f"{low}+" if low else f"<{high}"
    return Column(label, bucket.members)


def _ranking(name: str, ranking: Ranking) -> Panel:
    def label(who: int | str | None) -> str:
        return "(forgotten)" if who is None else str(who) if ranking.is_named else f"Id {who}"

    return bars([_bar(label(who), "Number", number) for who, number in ranking.rows], name)


def _cohorts(parts: _Parts, unit: str) -> list[Panel]:
    grids = [(name, _strips(retention)) for name, retention in parts]
    deepest = darkest([strip for _, strips in grids for strip in strips])
    is_share = not parts[0][1].is_sum
    return [
        heat_map(strips, deepest, unit, is_share=is_share, heading=name) for name, strips in grids
    ]


def _strips(retention: Retention) -> list[Strip]:
    strips = []
    for cohort in retention.cohorts:
        points, details = [], []
        for total, value in zip(cohort.cells, cohort.shares(), strict=True):
            points.append(Point(value, in_grid(value, len(cohort.cells), retention.is_sum)))
            details.append(of_cohort(total or 0, value, cohort.size, retention.is_sum))
        strips.append(Strip(cohort.label, cohort.size, points, details))
    return strips


def _funnel(name: str, funnel: Funnel, unit: str) -> list[Panel]:
    items = []
    for step, users in zip(funnel.steps, funnel.counts, strict=True):
        part = share(users, funnel.counts[0])
        facts = [("Users", f"{users:,}"), ("Of the first step", percent(part))]
        items.append(Bar(step, users, with_share(users, part), facts))
    panels = [steps(items, name)]
    if funnel.times:
        meaning = f"{unit.capitalize()}s from the first step to the last"
        panels.append(distribution(dict(enumerate(funnel.times)), meaning))
    return panels
