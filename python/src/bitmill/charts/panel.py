"""One picture of a chart, and the parts that every shape of picture is made from.

Shapes spell out each channel, as in `alt.Text("text:N")`: Altair is slow to read a bare string.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
from rich.cells import cell_len, chop_cells

from ..text import printable
from .theme import MOST_SERIES

Row = dict[str, Any]


@dataclass(frozen=True)
class Panel:
    """The marks read `rows`. A row's `tip` is its tooltip, and its `cell` leads to its users.

    Marks tell their categories by number, and only guides show names. So no name can be mistaken
    for a field, or for another name that is shortened to the same text.
    """

    marks: alt.LayerChart
    rows: list[Row]
    height: int
    heading: str = ""
    notes: Sequence[str] = ()
    # A page that is narrower than this scrolls the picture, since it cannot shrink further.
    least_width: int = 0


TIP = alt.ExprRef("datum.tip")


def layered(*layers: alt.Chart) -> alt.LayerChart:
    """The rows are added to the finished specification, since Altair would copy each of them."""
    return alt.LayerChart(data=alt.NamedData("rows"), layer=list(layers))


def rows_where(test: str) -> alt.Chart:
    return alt.Chart().transform_filter(test)


def tip(heading: str, facts: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The space keeps a name from being a word that tooltips treat specially, such as `image`."""
    return {"title": printable(heading)} | {f"{printable(name)} ": text for name, text in facts}


def shortened(name: str, longest: int = 44) -> str:
    """Drops the middle of a long name, since names that are alike differ at either end."""
    text = printable(name)
    if cell_len(text) <= longest:
        return text
    half = longest // 2
    return f"{chop_cells(text, half)[0]}…{chop_cells(text[::-1], half - 1)[0][::-1]}"


def naming(positions: Sequence[float], names: Sequence[str]) -> dict[str, Any]:
    """The settings of an axis or a legend that shows these names at these positions."""
    # Vega fails on a string that is a word of its own, such as `if`, so each gets a prefix.
    texts, values = json.dumps([f"-{name}" for name in names]), list(positions)
    name = f"slice({texts}[indexof({values}, datum.value)], 1)"
    return {"values": values, "labelExpr": f"split({name}, '\\n')"}


def evenly(names: Sequence[str], most: int) -> dict[str, Any]:
    """As `naming`, for at most so many of the names, evenly spaced."""
    step = next(n * 10**e for e in range(9) for n in (1, 2, 5) if len(names) <= most * n * 10**e)
    return naming(range(0, len(names), step), names[::step])


def colour_by_series(names: Mapping[int, str], symbol: str) -> alt.Color:
    """A series has the colour of its number, so it keeps it in a panel that lacks the others."""
    labels = [shortened(name, 36) for name in names.values()]
    entry = 40 + 6.5 * max(map(cell_len, labels), default=0)
    legend = naming(list(names), labels) | {
        "title": None,
        "symbolType": symbol,
        "symbolOpacity": 1,
        "symbolDash": [1, 0],
        "symbolStrokeWidth": 4 if symbol == "stroke" else 0,
        "labelLimit": 0,
        "columns": {"expr": f"max(1, floor((room - 40) / {entry}))"},
    }
    scale = {"domain": list(range(MOST_SERIES)), "range": "category"}
    return alt.Color("series:N", scale=scale, legend=legend if any(labels) else None)


def upwards(field: str, unit: str, values: Iterable[float], is_share: bool = False) -> alt.Y:
    """The axis of amounts. It always shows zero, and never half a user."""
    sizes = [abs(value) for value in values]
    largest = max(sizes, default=0)
    axis: dict[str, Any] = {"title": unit, "grid": True, "tickCount": 5, "format": ",~f"}
    if is_share:
        axis["format"] = "~%"
    elif largest >= 10**6:
        axis["labelExpr"] = "replace(format(datum.value, '~s'), 'G', 'B')"
    elif all(size == int(size) for size in sizes):
        axis["tickCount"] = min(5, max(1, largest))
    scale = {"zero": True, "nice": 5} if largest else {"domain": [0, 1]}
    return alt.Y(f"{field}:Q", axis=axis, scale=scale, stack=None)


def across(count: int, axis: dict[str, Any]) -> alt.X:
    """An axis on which item `k` has the room from `k - 0.5` to `k + 0.5`."""
    scale = {"domain": [-0.5, count - 0.5], "nice": False, "zero": False}
    return alt.X("x:Q", scale=scale, axis={"title": None, "labelOverlap": "parity"} | axis)


def hover_bands(x: alt.X) -> alt.Chart:
    """Gives the rows that have a `band` a tooltip over their whole column."""
    bands: alt.Chart = (
        rows_where("datum.band")
        .transform_calculate(x="datum.x - 0.5", x2="datum.x + 1")
        .mark_rect(fill="transparent", tooltip=TIP)
        .encode(x=x, x2=alt.X2("x2:Q"))
    )
    return bands
