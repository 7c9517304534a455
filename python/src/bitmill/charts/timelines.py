"""Amounts over periods: as lines, or as stacked columns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import altair as alt

from .panel import (
    TIP,
    Panel,
    Row,
    across,
    colour_by_series,
    hover_bands,
    layered,
    rows_where,
    tip,
    upwards,
)
from .theme import ACCENT, MOST_SERIES, MUTED, PAPER
from .ticks import spoken, ticks

_HEIGHT = 300
_MOST_DOTS = 40
_MOST_BEHIND = 60


class Point(NamedTuple):
    """`text` is the value as a reader sees it. `cell` leads to the users behind it."""

    value: float | None
    text: str
    partial: bool = False
    cell: str | None = None


class Line(NamedTuple):
    """It has a point for each period."""

    name: str
    points: Sequence[Point]


def lines(
    periods: Sequence[str],
    series: Sequence[Line],
    unit: str,
    *,
    is_share: bool = False,
    heading: str = "",
    along: str | None = None,
    behind: Sequence[Sequence[Point]] = (),
) -> Panel:
    """`along` names the periods, if they are not dates. The lines `behind` are a pale backdrop."""
    series = series[:MOST_SERIES]
    backdrop: list[Row] = [
        {"x": x, "behind": number, "y": point.value}
        for number, line in enumerate(behind[-_MOST_BEHIND:], 1)
        for x, point in enumerate(line)
        if point.value is not None and not point.partial
    ]
    points: list[Row] = [
        {"x": x, "series": number, "y": point.value, "partial": point.partial}
        for number, line in enumerate(series)
        for x, point in enumerate(line.points)
        if point.value is not None
    ]
    notes = ["A dashed line leads to a partial period."] * any(row["partial"] for row in points)

    x = across(len(periods), ticks(periods) | {"title": along})
    y = upwards("y", unit, (row["y"] for row in points + backdrop), is_share)
    colour = colour_by_series(
        {row["series"]: series[row["series"]].name for row in points}, "stroke"
    )
    own = rows_where("isValid(datum.series)").encode(x=x, y=y)
    drawn = own.encode(color=colour)
    whole = drawn.transform_calculate(y="datum.partial ? null : datum.y")
    width = 2.25 if len(periods) <= 120 else 1.5
    layers = [
        drawn.mark_line(strokeWidth=1.5, strokeDash=[3, 4]),
        whole.mark_line(strokeWidth=width, strokeJoin="round", invalid="break-paths-show-domains"),
    ]
    if notes:
        # Of a run of partial periods, only the ends are ringed.
        ends = f"datum.partial && (datum.x == 0 || datum.x == {len(periods) - 1})"
        layers.append(drawn.transform_filter(ends).mark_point(size=34, opacity=1, fill=PAPER))
    if len(periods) <= _MOST_DOTS:
        layers.append(whole.mark_circle(size=34, opacity=1))
    if backdrop:
        pale = rows_where("datum.behind").mark_line(color=MUTED, opacity=0.25, strokeWidth=1)
        layers.insert(0, pale.encode(x=x, y=y, detail=alt.Detail("behind:N")))
    elif len(series) == 1:
        layers.insert(0, own.mark_area(color=ACCENT, opacity=0.09))
    rows = (
        backdrop
        + points
        + _bands([f"{along}: {one}" for one in periods] if along else periods, series, unit)
    )
    return Panel(layered(*layers, hover_bands(x)), rows, _HEIGHT, heading, notes)


def stacks(periods: Sequence[str], series: Mapping[int, Line], unit: str, heading: str) -> Panel:
    """Each series is under the number of its colour. Negative values hang below the axis."""
    bands = _bands(periods, list(series.values()), unit)
    rows: list[Row] = []
    for at, band in enumerate(bands):
        ends = {True: 0.0, False: 0.0}
        for number, line in series.items():
            value, _, partial, cell = line.points[at]
            if value:
                start = ends[value > 0]
                ends[value > 0] += value
                rows.append(
                    {"x": at - 0.4, "x2": at + 0.4, "y": start + value, "y2": start}
                    | {"series": number, "partial": partial, "cell": cell, "tip": band["tip"]}
                )
    x = across(len(periods), ticks(periods))
    y = upwards("y", unit, (row["y"] for row in rows))
    colour = colour_by_series({number: line.name for number, line in series.items()}, "square")
    opacity = alt.ExprRef("datum.partial ? 0.4 : 1")
    bars = rows_where("!datum.band").mark_rect(tooltip=TIP, opacity=opacity)
    axis = rows_where("datum.band && !datum.x").mark_rule(color=MUTED).encode(y=alt.YDatum(0))
    marks = layered(
        hover_bands(x),
        bars.encode(x=x, x2=alt.X2("x2:Q"), y=y, y2=alt.Y2("y2:Q"), color=colour),
        axis,
    )
    notes = ["A pale column is a partial period."] * any(row["partial"] for row in rows)
    return Panel(marks, rows + bands, _HEIGHT, heading, notes)


def _bands(periods: Sequence[str], series: Sequence[Line], unit: str) -> list[Row]:
    rows = []
    for x, period in enumerate(periods):
        points = [(line.name or unit, line.points[x]) for line in series]
        heading = spoken(period) + " (partial)" * any(point.partial for _, point in points)
        facts = [(name, point.text) for name, point in points if point.value is not None]
        rows.append({"band": True, "x": x, "tip": tip(heading, facts)})
    return rows
