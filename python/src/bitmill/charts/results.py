"""The chart of each of the server's own reports."""

from collections.abc import Sequence
from typing import Any

from ..errors import BitmillError
from ..results import FieldCounts, Funnel, Histogram, Retention, Series, Split
from ..shares import percent, share
from .bars import MOST_BARS, Bar, bars, steps
from .distributions import distribution
from .grids import Strip, darkest, heat_map
from .panel import Panel
from .theme import MOST_SERIES
from .ticks import unit_of
from .timelines import Line, Point, lines
from .words import with_share

_OVER_TIME = Series | Retention
_Parts = Sequence[tuple[str, Any]]


def draw(answer: Any, by: str | None) -> tuple[str, list[Panel]]:
    """A title and the panels. `by` is the period that the report asked for, if any."""
    if isinstance(answer, int):
        raise BitmillError("one count has no chart")
    if not answer.table().rows:
        raise BitmillError("the report has no rows, so there is nothing to draw")
    if not isinstance(answer, Split):
        return _draw_parts([("", answer)], by)
    most = MOST_BARS if isinstance(answer.segments[0][1], int) else MOST_SERIES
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
            return "Users", [bars([_count(name, users) for name, users in parts])]
        case Series():
            series = [Line(name, [Point(n, f"{n:,}") for _, n in one.rows]) for name, one in parts]
            return f"Users in each {unit}", [lines(labels, series, "Users")]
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


def _count(name: str, users: int) -> Bar:
    return Bar(name, users, f"{users:,}", [("Users", f"{users:,}")])


def _cohorts(parts: _Parts, unit: str) -> list[Panel]:
    grids = [(name, _strips(retention)) for name, retention in parts]
    deepest = darkest([strip for _, strips in grids for strip in strips])
    return [heat_map(strips, deepest, unit, heading=name) for name, strips in grids]


def _strips(retention: Retention) -> list[Strip]:
    strips = []
    for cohort in retention.cohorts:
        digits = int(len(cohort.cells) <= 14)
        points = [Point(one, percent(one, digits)) for one in cohort.shares()]
        details = [f"{cell or 0:,} of {cohort.size:,} users" for cell in cohort.cells]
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
