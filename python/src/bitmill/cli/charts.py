"""Answers as pictures."""

import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from ..errors import BitmillError
from ..results import FieldCounts, Funnel, Histogram, Retention, Series, Split
from ..syntax import Request
from ..text import printable
from .shares import darkest_share, percent, share

_BLUE, _PALE, _GREY = "#2a6fbb", "#e8eef6", "#555555"
_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#bbbbbb",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
    "grid.color": "#e5e5e5",
    "savefig.dpi": 144,
    "svg.fonttype": "none",
    "svg.hashsalt": "bitmill",
    # A key's name may hold dollar signs.
    "text.parse_math": False,
}
_WIDTH = 9.0
_MOST_SEGMENTS = 10
_MOST_BARS = 50
# Past these, the cells of a heat map and the bars of a histogram have no room for numbers.
_MOST_NUMBERED_COLUMNS, _MOST_NUMBERED_ROWS = 20, 40
_LONGEST_LABEL, _TITLE_LINE = 40, 100


def save(answer: Any, request: Request, path: Path) -> None:
    is_svg = path.suffix.lower() == ".svg"
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # An SVG file's viewer brings its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _Chart(request, is_svg).draw(answer)
        figure.savefig(path, metadata={"Date": None} if is_svg else None)


class _Chart:
    def __init__(self, request: Request, has_every_letter: bool):
        self._request = request
        self._period = ((request.inner or request).value("BY") or "period").lower()
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
        self._letters = None if has_every_letter else font.get_charmap()

    def draw(self, answer: Any) -> Figure:
        panels = _panels(answer)
        heights = [_height(part) for _, part in panels]
        figure = Figure(figsize=(_WIDTH, sum(heights) + 0.6), layout="constrained")
        report = self._request.command.removeprefix("BM.").capitalize()
        title = self._label(f"{report}: {' '.join(self._request.words)}", 2 * _TITLE_LINE)
        figure.suptitle(
            textwrap.fill(title, _TITLE_LINE, break_on_hyphens=False),
            x=0.01,
            ha="left",
            color=_GREY,
            size=10,
        )
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        # Cohort grids side by side are only comparable on one scale.
        grids = [part for _, part in panels if isinstance(part, Retention)]
        darkest = max(map(darkest_share, grids), default=1)
        for axes, (name, part) in zip(grid[:, 0], panels, strict=True):
            axes.set_title(self._label(name))
            self._draw_panel(axes, part, darkest)
        return figure

    def _draw_panel(self, axes: Axes, part: Any, darkest: float) -> None:
        match part:
            case Series():
                self._lines(axes, [("", part)])
            case Retention():
                self._heat_map(axes, part, darkest)
            case Funnel(steps, counts):
                notes = [f"{n:,}  {percent(share(n, counts[0]))}" for n in counts]
                self._rows_of_bars(axes, steps, counts, notes)
            case Histogram(counts):
                _columns(axes, dict(enumerate(counts, 1)), "number of keys that an id is in")
            case FieldCounts(counts):
                _columns(axes, counts, "value")
            case list(times):
                _columns(axes, dict(enumerate(times)), "periods from the first step to the last")
            case Split([(_, Series()), *_] as segments):
                self._lines(axes, segments)
            case Split(segments):
                names, sizes = zip(*segments, strict=True)
                self._rows_of_bars(axes, names, sizes, [f"{size:,}" for size in sizes])
            case _:
                raise BitmillError(
                    "field summaries have no chart; add --format csv to draw your own"
                )

    def _lines(self, axes: Axes, named: Sequence[tuple[str, Series]]) -> None:
        labels = [self._label(label, 24) for label, _ in named[0][1].rows]
        style: dict[str, Any] = {"marker": "o" if len(labels) <= 40 else "", "markersize": 4}
        style |= {"color": _BLUE} if len(named) == 1 else {}
        lines = [axes.plot([float(n) for _, n in one.rows], **style)[0] for _, one in named]
        if named[0][0]:
            names = [self._label(name, 24) for name, _ in named]
            axes.legend(lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        room = (80 if named[0][0] else 100) // (max(map(len, labels)) + 4)
        axes.set_xticks(*_spread(labels, room))
        _count_upwards(axes)

    def _heat_map(self, axes: Axes, retention: Retention, darkest: float) -> None:
        shares = numpy.array([cohort.shares() for cohort in retention.cohorts], dtype=float)
        rows, columns = shares.shape
        has_numbers = columns <= _MOST_NUMBERED_COLUMNS and rows <= _MOST_NUMBERED_ROWS
        cells = axes.pcolormesh(
            numpy.arange(columns + 1) - 0.5,
            numpy.arange(rows + 1) - 0.5,
            shares,
            cmap="Blues",
            vmin=0,
            vmax=darkest,
            edgecolor="white" if has_numbers else "none",
            rasterized=not has_numbers,
        )
        if has_numbers:
            for (row, column), value in numpy.ndenumerate(shares):
                if not math.isnan(value):
                    ink = "white" if value > 0.65 * darkest else "black"
                    text = percent(value, digits=1 if columns <= 13 else 0)
                    axes.text(column, row, text, ha="center", va="center", color=ink, size=8.5)
        else:
            axes.figure.colorbar(
                cells, format=PercentFormatter(1), pad=0.02, aspect=40, extend="max"
            )
        cohorts = [f"{self._label(row.label)}  ({row.size:,})" for row in retention.cohorts]
        axes.set_yticks(*_spread(cohorts, _MOST_NUMBERED_ROWS if has_numbers else 20))
        axes.set_xticks(*_spread(list(map(str, retention.periods)), _MOST_NUMBERED_COLUMNS))
        axes.set(xlabel=f"{self._period}s later", ylabel="cohort (size)")
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    def _rows_of_bars(
        self, axes: Axes, names: Sequence[str], counts: Sequence[int], notes: Sequence[str]
    ) -> None:
        rows, most = range(len(counts)), float(max(counts)) or 1
        whole = axes.barh(rows, most, color=_PALE, height=0.7)
        axes.barh(rows, list(map(float, counts)), color=_BLUE, height=0.7)
        axes.bar_label(whole, notes, padding=8)
        axes.set_yticks(rows, [self._label(name) for name in names])
        axes.set(xticks=[], xlim=(0, most), ylim=(len(counts) - 0.5, -0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    def _label(self, text: str, longest: int = _LONGEST_LABEL) -> str:
        """Spells out what the font lacks, and drops the middle of a long name."""
        text = printable(text)
        if (letters := self._letters) is not None:
            text = "".join(one if ord(one) in letters else ascii(one)[1:-1] for one in text)
        half = longest // 2
        return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def _panels(answer: Any) -> list[tuple[str, Any]]:
    """The pictures that go one below the other, each with its heading."""
    panels = [("", answer)]
    if isinstance(answer, Split) and answer.segments:
        first = answer.segments[0][1]
        most = _MOST_BARS if isinstance(first, int) else _MOST_SEGMENTS
        if len(answer.segments) > most:
            raise BitmillError(f"this chart has room for {most} segments; add TOP {most}")
        panels = panels if isinstance(first, int | Series) else answer.segments
    if not answer.table().rows:
        raise BitmillError("the report has no rows, so there is nothing to draw")
    with_times = []
    for name, part in panels:
        with_times.append((name, part))
        if isinstance(part, Funnel) and part.times is not None:
            with_times.append(("", part.times))
    return with_times


def _height(part: Any) -> float:
    match part:
        case Retention(cohorts):
            return 0.9 + 0.3 * (len(cohorts) if len(cohorts) <= _MOST_NUMBERED_ROWS else 20)
        case Funnel(rows) | Split([(_, int()), *_] as rows):
            return 0.5 + 0.45 * min(len(rows), _MOST_BARS)
    return 3.8


def _columns(axes: Axes, counts: dict[int, int], meaning: str) -> None:
    bars = axes.bar(list(counts), list(map(float, counts.values())), color=_BLUE)
    total, span = sum(counts.values()), max(counts) - min(counts) + 1
    if span <= _MOST_NUMBERED_COLUMNS:
        notes = [percent(share(count, total)) if count else "" for count in counts.values()]
        axes.bar_label(bars, notes, padding=2, size=8, color=_GREY)
    axes.xaxis.set_major_locator(MaxNLocator(_MOST_NUMBERED_COLUMNS, integer=True, min_n_ticks=1))
    axes.set(xlabel=meaning, xlim=(min(counts) - 0.7, max(counts) + 0.7))
    _count_upwards(axes)


def _count_upwards(axes: Axes) -> None:
    axes.set(ylabel="ids", ylim=(0, max(axes.dataLim.y1, 1) * 1.08))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))
    axes.grid(axis="y")


def _spread(labels: Sequence[str], most: int) -> tuple[range, Sequence[str]]:
    """The positions and labels of at most so many ticks, evenly spaced."""
    step = math.ceil(len(labels) / most)
    return range(0, len(labels), step), labels[::step]
