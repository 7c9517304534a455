"""Cohorts as a heat map."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import altair as alt

from .panel import TIP, Panel, Row, evenly, layered, naming, rows_where, shortened, tip
from .theme import FAINT, PAPER, WIDTH
from .ticks import spoken
from .timelines import Point
from .words import rounded

# Past these, a cell has no room for its number.
_MOST_NUMBERED_COLUMNS, _MOST_NUMBERED_ROWS = 20, 60
# More cells than this take seconds to draw, and each is a speck.
_MOST_CELLS = 20_000
_LABELS_WIDTH = 160
_ENOUGH_MEMBERS = 30


class Strip(NamedTuple):
    """A cohort. `details[k]` is what the tooltip of `points[k]` says."""

    label: str
    size: int
    points: Sequence[Point]
    details: Sequence[str]
    partial: bool = False


def darkest(strips: Sequence[Strip]) -> float:
    """The value that gets the deepest shade.

    Period 0, partial periods and tiny cohorts do not count, since they would leave the rest pale.
    """
    enough = min(_ENOUGH_MEMBERS, max(strip.size for strip in strips) // 2)
    strips = [strip for strip in strips if strip.size >= enough]
    later = [point for strip in strips for point in strip.points[1:] if not point.partial]
    points = later or [point for strip in strips for point in strip.points]
    return max(max((point.value or 0 for point in points), default=0), 0) or 1


def heat_map(
    strips: Sequence[Strip], deepest: float, unit: str, *, is_share: bool = True, heading: str = ""
) -> Panel:
    """`unit` names the periods. Maps that are to be compared need the same `deepest` value."""
    filled = [at for at, strip in enumerate(strips) if strip.size] or [0, len(strips) - 1]
    left_out = len(strips) - (filled[-1] + 1 - filled[0])
    strips = strips[filled[0] : filled[-1] + 1]
    periods = max(len(strip.points) for strip in strips)
    shown = min(periods, max(1, _MOST_CELLS // len(strips)))
    rows: list[Row] = [
        {"row": row, "column": column, "value": value, "text": text + "*" * partial}
        | {"partial": partial, "cell": cell}
        | {
            "tip": tip(
                spoken(label), [(f"{unit.capitalize()} {column}{' (partial)' * partial}", detail)]
            )
        }
        for row, (label, _, points, details, _) in enumerate(strips)
        for column, (value, text, partial, cell), detail in zip(
            range(shown), points, details, strict=False
        )
        if value is not None
    ]
    cell_width = 10 + 6 * max((len(row["text"]) for row in rows), default=0)
    least_width = _LABELS_WIDTH + shown * cell_width
    has_numbers = least_width <= WIDTH + 200 and len(strips) <= _MOST_NUMBERED_ROWS
    height = min(len(strips) * (28 if len(strips) <= 20 and has_numbers else 18), 900)
    height = height if has_numbers else min(height, 520)

    x_axis = evenly([str(column) for column in range(shown)], _MOST_NUMBERED_COLUMNS + 1)
    x_axis |= {"title": f"{unit.capitalize()}s later", "orient": "top", "labelAngle": 0}
    x_axis |= {"titleAnchor": "start"}
    gap = {"paddingInner": 0.06 if shown <= 60 and len(strips) <= 60 else 0}
    position = {
        "x": alt.X("column:O", axis=x_axis | {"labelOverlap": True}, scale=_bands(shown) | gap),
        "y": alt.Y("row:O", axis=_cohort_axis(strips, height), scale=_bands(len(strips)) | gap),
    }
    top = f"{deepest:.1%}" + " or more" * (deepest < 1)
    ends = ["0%", top] if is_share else ["0", f"{rounded(deepest)} or more"]
    legend = naming([0, deepest], ends) | {"title": None, "orient": "bottom"}
    colour = alt.Color(
        "value:Q",
        scale={"domain": [0, deepest], "clamp": True, "range": "heatmap"},
        legend=None if has_numbers else legend | {"gradientThickness": 10},
    )
    radius = 3 * has_numbers
    layers = [
        rows_where("!datum.partial")
        .mark_rect(tooltip=TIP, cornerRadius=radius)
        .encode(color=colour, **position),
        rows_where("datum.partial")
        .mark_rect(tooltip=TIP, cornerRadius=radius, fill=PAPER, stroke=FAINT, strokeWidth=1.5)
        .encode(**position),
    ]
    if has_numbers:
        ink = alt.ExprRef(f"datum.partial ? muted : datum.value > {0.62 * deepest} ? paper : ink")
        numbers = alt.Chart().mark_text(color=ink, fontSize=11, tooltip=TIP)
        layers.append(numbers.encode(text=alt.Text("text:N"), **position))

    notes = [f"The first {shown:,} of {periods:,} {unit}s are drawn."] * (shown < periods)
    if left_out:
        notes.append("Empty cohorts at the start and the end are not drawn.")
    if any(row["partial"] for row in rows) or any(strip.partial for strip in strips):
        notes.append(f"A star or an unshaded cell marks a partial {unit}.")
    return Panel(layered(*layers), rows, height, heading, notes, least_width * has_numbers)


def _cohort_axis(strips: Sequence[Strip], height: int) -> dict[str, Any]:
    def named(spell: Callable[[str], str]) -> dict[str, Any]:
        names = [f"{shortened(spell(s.label), 24)}{'*' * s.partial} ({s.size:,})" for s in strips]
        return evenly(names, height // 15)

    short, long = named(str), named(spoken)
    above = {"titleAngle": 0, "titleAlign": "right", "titleX": -8, "titleY": -9}
    labels = f"room < 600 ? {short['labelExpr']} : {long['labelExpr']}"
    return short | above | {"title": "Cohort (users)", "labelExpr": labels, "labelLimit": 0}


def _bands(count: int) -> dict[str, object]:
    return {"domain": list(range(count))}
