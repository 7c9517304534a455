"""A row for each of a few things: plain bars, the steps of a funnel, and intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import altair as alt

from .panel import TIP, Panel, Row, layered, naming, rows_where, shortened, tip
from .theme import ACCENT, FAINT, INK, MUTED, PAPER

MOST_BARS = 50


class Bar(NamedTuple):
    """`text` is written by the bar, and `facts` in its tooltip. `cell` leads to its users."""

    name: str
    value: float
    text: str
    facts: Sequence[tuple[str, str]] = ()
    cell: str | None = None


def bars(items: Sequence[Bar], heading: str = "") -> Panel:
    """Nothing lies behind these bars, since the longest is no whole that the others are part of."""
    notes = [f"The first {MOST_BARS} of {len(items):,} are drawn."] * (len(items) > MOST_BARS)
    items = items[:MOST_BARS]
    base = alt.Chart().encode(y=_names(items))
    marks = layered(
        base.mark_bar(color=ACCENT, cornerRadius=2, tooltip=TIP).encode(x=_length("value")),
        base.transform_calculate(end="max(0, datum.value)")
        .mark_text(align="left", dx=6)
        .encode(x=_length("end"), text=alt.Text("text:N")),
    )
    return Panel(marks, _rows(items), len(items) * (32 if len(items) <= 12 else 22), heading, notes)


def steps(items: Sequence[Bar], heading: str = "") -> Panel:
    """Each bar lies on a track that stands for the first step, under its name."""
    y = alt.Y("row:O", axis=None, scale={"paddingInner": 0.56, "paddingOuter": 0.22, "align": 1})
    base = alt.Chart().encode(y=y)
    x = alt.X("value:Q", axis=None, scale={"domain": [0, max(one.value for one in items) or 1]})
    limit = alt.ExprRef("max(90, room - 30 - 7 * length(datum.text))")
    marks = layered(
        base.mark_bar(color=FAINT, cornerRadius=4, tooltip=TIP),
        base.mark_bar(color=ACCENT, cornerRadius=4, tooltip=TIP).encode(x=x),
        base.mark_text(align="left", dy=-24, fontSize=13, fontWeight=600, limit=limit).encode(
            x=alt.value(0), text=alt.Text("name:N")
        ),
        base.mark_text(align="right", dy=-24, fontSize=13).encode(
            x=alt.value("width"), text=alt.Text("text:N")
        ),
    )
    rows = [
        row | {"name": f"{number}. {shortened(item.name, 80)}"}
        for number, (row, item) in enumerate(zip(_rows(items), items, strict=True), 1)
    ]
    return Panel(marks, rows, 60 * len(items) - 8, heading)


def intervals(items: Sequence[tuple[Bar, float, float]], heading: str) -> Panel:
    """Shares, each with the low and the high end of its interval, beside a line at zero."""
    middles = [item for item, _, _ in items]
    rows = [
        row | {"low": low, "high": high}
        for row, (_, low, high) in zip(_rows(middles), items, strict=True)
    ]
    axis = {"title": None, "format": "+~%", "grid": True, "tickCount": 6, "labelOverlap": True}
    x = alt.X("value:Q", axis=axis, scale={"zero": True, "padding": 24})
    base = alt.Chart().encode(y=_names(middles))
    marks = layered(
        base.mark_rule(color=ACCENT, strokeWidth=8, opacity=0.35, tooltip=TIP).encode(
            x=alt.X("low:Q"), x2=alt.X2("high:Q")
        ),
        rows_where("!datum.row").mark_rule(color=MUTED).encode(x=alt.XDatum(0)),
        base.mark_circle(color=ACCENT, size=130, opacity=1, tooltip=TIP).encode(x=x),
        base.mark_text(dy=-16, stroke=PAPER, strokeWidth=5).encode(x=x, text=alt.Text("text:N")),
        base.mark_text(dy=-16).encode(x=x, text=alt.Text("text:N")),
    )
    return Panel(marks, rows, 52 * len(items), heading)


def _rows(items: Sequence[Bar]) -> list[Row]:
    return [
        {"row": row, "value": value, "text": text, "cell": cell, "tip": tip(name, facts)}
        for row, (name, value, text, facts, cell) in enumerate(items)
    ]


def _names(items: Sequence[Bar]) -> alt.Y:
    axis = naming(range(len(items)), [shortened(item.name) for item in items])
    axis |= {"title": None, "labelColor": INK, "labelLimit": {"expr": "0.42 * room"}}
    return alt.Y("row:O", axis=axis, scale={"paddingInner": 0.28, "paddingOuter": 0.1})


def _length(field: str) -> alt.X:
    return alt.X(f"{field}:Q", axis=None, scale={"nice": False})
