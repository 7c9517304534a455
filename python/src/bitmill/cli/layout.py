"""Lays rows out in a terminal. No cell is ever cut short."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import click
from rich.cells import cell_len

from ..amounts import Number
from ..shares import percent
from ..table import Cell
from ..text import printable

# From pale to deep blue, among the 256 colours that terminals share.
_SHADES = (255, 195, 153, 117, 75, 33, 26, 19)
_LIGHT_SHADES = 5
_BLACK, _WHITE = 16, 231
_BAR_WIDTH = 24


class Shaded(NamedTuple):
    text: str
    depth: float


class Left(str):
    """Text that starts at its column's left edge. All else ends at the right one."""


Row = Sequence[str | Shaded]


def echo(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else None)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def cell(value: Cell) -> str:
    match value:
        case str():
            return Left(printable(value))
        case int():
            return f"{value:,}"
        case Decimal():
            return f"{value:,f}"
        case float():
            return f"{value:.4g}" if abs(value) < 1 else f"{value:,.4f}".rstrip("0").rstrip(".")
    return "-"


def bar(value: Number | float, most: Number | float) -> str:
    length = round(_BAR_WIDTH * float(value) / float(most)) if most > 0 else 0
    return Left(("█" if sys.stdout.encoding.lower() == "utf-8" else "#") * length)


def shaded(value: float | None, darkest: float, is_sum: bool, mark: str = "") -> str | Shaded:
    """A cell of a cohort grid: a share, or a sum for each member."""
    if value is None:
        return ""
    text = f"{value:,.2f}" if is_sum else percent(value)
    return Shaded(f"{text:>6}{mark}", max(0.0, value / abs(darkest)))


def heading(text: str) -> str:
    return click.style(printable(text), bold=True, underline=True)


def laid_out(headings: Sequence[str], rows: Sequence[Row]) -> Iterator[str]:
    if rows:
        alike = zip(headings, rows[0], strict=True)
        headings = [Left(name) if isinstance(first, Left) else name for name, first in alike]
    widths = _widths([headings, *rows])
    yield click.style("".join(map(_padded, headings, widths)).rstrip(), bold=True)
    for row in rows:
        yield "".join(map(_padded, row, widths)).rstrip()


def grid(headings: Sequence[str], rows: Sequence[Row]) -> Iterator[str]:
    """A grid that is wider than the terminal goes on below, with its first two columns again."""
    per_block = len(headings)
    if sys.stdout.isatty():
        widths = _widths([headings, *rows])
        room = shutil.get_terminal_size().columns - sum(widths[:2]) - 4
        per_block = max(1, room // (max(widths[2:], default=0) + 2))
    for start in range(2, max(len(headings), 3), per_block):
        block = slice(start, start + per_block)
        if start > 2:
            yield ""
        kept = [[*row[:2], *row[block]] for row in rows if start == 2 or any(row[block])]
        yield from laid_out([*headings[:2], *headings[block]], kept)


def _widths(rows: Sequence[Row]) -> list[int]:
    return [max(cell_len(_text(one)) for one in column) for column in zip(*rows, strict=True)]


def _text(one: str | Shaded) -> str:
    return one.text if isinstance(one, Shaded) else one


def _padded(one: str | Shaded, width: int) -> str:
    gap = " " * (width - cell_len(_text(one)))
    if isinstance(one, str):
        return f" {one}{gap} " if isinstance(one, Left) else f" {gap}{one} "
    shade = min(round(one.depth * (len(_SHADES) - 1)), len(_SHADES) - 1)
    ink = _BLACK if shade < _LIGHT_SHADES else _WHITE
    return click.style(f" {gap}{one.text} ", fg=ink, bg=_SHADES[shade])
