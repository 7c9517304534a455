"""Colours and type. A chart names its colours, so one definition serves light and dark."""

from typing import Any, Literal

import altair as alt

Theme = Literal["light", "dark"]

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
_SERIES = {
    "light": "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #5d3a9b #7b8490 #a6a020 #6b3e26",
    "dark": "#4aa8e8 #f0b03a #2fbf94 #e093be #b5e0f8 #f07a35 #a58be8 #98a2af #e6de5a #b98a6e",
}
_SHADES = {
    "light": ["#f0f6fb", "#b4d5ec", "#5aa3d3", "#1170ae", "#08467a"],
    "dark": ["#1a2532", "#1c405f", "#23669a", "#58a9e2", "#aedafa"],
}
_ROLES = {
    "light": {"paper": "#ffffff", "ink": "#1b2430", "muted": "#5d6877", "faint": "#e9edf2"},
    "dark": {"paper": "#161b23", "ink": "#e6ebf2", "muted": "#9aa6b5", "faint": "#29313d"},
}

MOST_SERIES = 10
# The width of a chart in a file. A page gives its own.
WIDTH = 760

PAPER, INK, MUTED, FAINT, ACCENT = map(alt.ExprRef, ("paper", "ink", "muted", "faint", "accent"))


def config(theme: Theme) -> dict[str, Any]:
    """Vega-Lite's configuration. Its parameter `room` is the width that the chart may take."""
    series, roles = _SERIES[theme].split(), _ROLES[theme]
    params = roles | {"accent": series[0], "second": series[1], "room": WIDTH}
    ink, muted, faint = roles["ink"], roles["muted"], roles["faint"]
    guide = {"labelColor": muted, "labelFontSize": 12, "titleColor": muted, "titleFontSize": 12}
    guide |= {"titleFontWeight": "normal"}
    return {
        "params": [{"name": name, "value": value} for name, value in params.items()],
        "background": roles["paper"],
        "font": "Helvetica, Arial, Liberation Sans, sans-serif",
        # A screen reader is better served by the table than by thousands of marks.
        "aria": False,
        "view": {"stroke": None},
        "range": {"category": series, "heatmap": {"scheme": _SHADES[theme]}},
        "axis": guide
        | {"domain": False, "ticks": False, "grid": False, "labelPadding": 8, "titlePadding": 10}
        | {"gridColor": faint, "tickColor": muted, "labelSeparation": 10, "labelFlush": False},
        "legend": guide | {"labelColor": ink, "orient": "top", "offset": 14, "columnPadding": 16},
        "text": {"color": ink, "fontSize": 12},
        "title": {"anchor": "start", "color": ink, "subtitleColor": muted, "subtitleFontSize": 13},
    }
