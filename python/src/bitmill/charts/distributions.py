"""How many users have each value, as columns."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import altair as alt

from ..shares import percent, share
from .panel import Panel, Row, across, evenly, hover_bands, layered, rows_where, tip, upwards
from .theme import MUTED

_MOST_COLUMNS = 100
_MOST_NUMBERED = 31
# A value is an outlier if it is this many times the middle half's width beyond that half.
_FENCE = 8


class Column(NamedTuple):
    """`gathers` is whether it stands for all the outliers on its side."""

    label: str
    users: int
    gathers: bool = False


def distribution(counts: Mapping[int, int], meaning: str, heading: str = "") -> Panel:
    """`counts` has the users of each whole value."""
    return columns(binned(counts), meaning, heading, are_even=True)


def binned(counts: Mapping[int, int]) -> list[Column]:
    """Columns of one width. If there would be many, outliers get one column at each end."""
    if max(counts) - min(counts) >= _MOST_NUMBERED:
        counts = {value: users for value, users in counts.items() if users} or {min(counts): 0}
    values = sorted(counts)
    if values[-1] - values[0] >= _MOST_COLUMNS:
        so_far = list(accumulate(counts[value] for value in values))
        first, third = (values[bisect_left(so_far, so_far[-1] * n / 4)] for n in (1, 3))
        reach = max(_FENCE * (third - first), _MOST_COLUMNS // 2)
        values = [value for value in values if first - reach <= value <= third + reach]
    widths = (n * 10**e for e in range(20) for n in (1, 2, 5))
    width = next(n for n in widths if values[-1] // n - values[0] // n < _MOST_COLUMNS)
    low, end = values[0] // width * width, (values[-1] // width + 1) * width

    users = Counter[int]()
    for value, count in counts.items():
        users[min(max(value // width * width, low - 1), end)] += count
    middle = [
        Column(f"{start:,}" + f"–{start + width - 1:,}" * (width > 1), users[start])
        for start in range(low, end, width)
    ]
    below = [Column(f"<{low:,}", users[low - 1], True)] if users[low - 1] else []
    above = [Column(f"{end:,}+", users[end], True)] if users[end] else []
    return below + middle + above


def columns(
    items: Sequence[Column], meaning: str, heading: str = "", are_even: bool = False
) -> Panel:
    """Unless the columns `are_even` in what they cover, none can do without its label."""
    total = sum(item.users for item in items)
    rows: list[Row] = []
    for at, (label, users, gathers) in enumerate(items):
        part = percent(share(users, total))
        facts = [("Users", f"{users:,}"), ("Share", part)]
        rows.append(
            {"band": True, "x": at, "users": users, "gathers": gathers}
            | {"text": part if users else "", "label": label}
            | {"tip": tip(f"{meaning}: {label}" if meaning else label, facts)}
        )
    labels = [item.label for item in items]
    longest = max(map(len, labels)) + 2
    axis = evenly(labels, 130 // longest if are_even else _MOST_NUMBERED)
    if not are_even:
        is_tight = f"room - 70 < {6 * longest * len(items)}"
        axis |= {"labelAngle": {"expr": f"{is_tight} ? -55 : 0"}, "labelOverlap": False}
        # When the angle is an expression, Vega-Lite does not centre a level label by itself.
        axis |= {"labelAlign": {"expr": f"{is_tight} ? 'right' : 'center'"}}
    x = across(len(items), axis | {"title": meaning or None})
    y = upwards("users", "Users", (item.users for item in items))
    colour = alt.ExprRef("datum.gathers ? second : accent")
    has_room = f"room / {len(items)} > 40"
    above = {"baseline": "bottom", "dy": -4, "fontSize": 11, "color": MUTED}
    marks = layered(
        alt.Chart()
        .transform_calculate(x="datum.x - 0.42", x2="datum.x + 0.84")
        .mark_rect(color=colour)
        .encode(x=x, x2=alt.X2("x2:Q"), y=y, y2=alt.Y2Datum(0)),
        rows_where(f"{has_room} || datum.gathers")
        .transform_calculate(text=f"{has_room} ? datum.text : datum.label")
        .mark_text(**above)  # type: ignore[arg-type]
        .encode(x=x, y=y, text=alt.Text("text:N")),
        hover_bands(x),
    )
    gathered = [f"{item.users:,} at {item.label}" for item in items if item.gathers]
    notes = [f"Users with outlying values are gathered: {' and '.join(gathered)}."] * bool(gathered)
    return Panel(marks, rows, 220, heading, notes)
