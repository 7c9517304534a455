"""Answers as tables in a terminal. No cell is ever cut short."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click
from rich.cells import cell_len

from ..results import (
    FieldCounts,
    Funnel,
    Histogram,
    Members,
    Retention,
    Series,
    Split,
    table_of,
)
from ..shares import darkest_share, percent, share
from ..table import Cell, Report
from ..text import printable

# From pale to deep blue, among the 256 colours that terminals share.
_SHADES = (255, 195, 153, 117, 75, 33, 26, 19)
_LIGHT_SHADES = 5
_BLACK, _WHITE = 16, 231
_BAR_WIDTH = 24


class _Shaded(NamedTuple):
    text: str
    depth: float


class _Left(str):
    """Text that starts at its column's left edge. All else ends at the right one."""


_Row = Sequence[str | _Shaded]


def show(answer: Report | int) -> None:
    click.echo("\n".join(_lines(answer)), color=False if os.environ.get("NO_COLOR") else None)


def _lines(answer: Report | int) -> Iterator[str]:
    match answer:
        case int():
            yield str(answer)
        case Members(names=None):
            yield from map(str, answer.ids)
        case Members(ids, _, list(names)):
            rows = [[str(id), _cell(name or "")] for id, name in zip(ids, names, strict=True)]
            yield from _laid_out(["id", "name"], rows)
        case Series(rows):
            yield from _counts("label", rows, with_shares=False)
        case Retention():
            yield from _cohort_grid(answer)
        case Funnel():
            yield from _funnel(answer)
        case Histogram(counts):
            yield from _counts("keys", list(enumerate(counts, 1)))
        case FieldCounts(counts):
            yield from _counts("value", list(counts.items()))
        case Split(segments) if all(isinstance(part, int) for _, part in segments):
            # Segments may overlap, so their counts are no shares of a whole.
            yield from _counts("segment", segments, with_shares=False)
        case Split(segments):
            for number, (label, part) in enumerate(segments):
                yield "\n" * bool(number) + click.style(printable(label), bold=True, underline=True)
                yield from _lines(part)
        case _:
            table = table_of(answer)
            yield from _laid_out(list(table.columns), [list(map(_cell, r)) for r in table.rows])


def _counts(
    heading: str, rows: Sequence[tuple[Cell, int]], with_shares: bool = True
) -> Iterator[str]:
    counts = [count for _, count in rows]
    total, most = sum(counts), max(counts, default=0)
    cells = [
        [
            _cell(label),
            _cell(count),
            *[percent(share(count, total))] * with_shares,
            _bar(count, most),
        ]
        for label, count in rows
    ]
    return _laid_out([heading, "count", *["share"] * with_shares, ""], cells)


def _funnel(funnel: Funnel) -> Iterator[str]:
    first = funnel.counts[0]
    rows = [
        [
            _cell(step),
            _cell(count),
            percent(share(count, first)),
            percent(share(count, before)),
            _bar(count, first),
        ]
        for step, count, before in zip(
            funnel.steps, funnel.counts, [0, *funnel.counts], strict=False
        )
    ]
    yield from _laid_out(["step", "count", "of first", "of previous", ""], rows)
    if funnel.times is not None:
        yield ""
        yield from _counts("periods taken", list(enumerate(funnel.times)))


def _cohort_grid(retention: Retention) -> Iterator[str]:
    """A grid that is wider than the terminal goes on below, with its labels again."""
    darkest, cohorts = darkest_share(retention), retention.cohorts

    def shaded(shares: list[float | None]) -> list[str | _Shaded]:
        return [
            "" if one is None else _Shaded(f"{percent(one):>6}", one / darkest) for one in shares
        ]

    rows = [[_cell(row.label), _cell(row.size), *shaded(row.shares())] for row in cohorts]
    if len(rows) > 1:
        everyone = sum(cohort.size for cohort in cohorts)
        rows.append([_Left("all"), _cell(everyone), *shaded(retention.overall())])
    headings = ["cohort", "size", *map(str, retention.periods)]

    per_block = len(headings)
    if sys.stdout.isatty():
        widths = _widths([headings, *rows])
        room = shutil.get_terminal_size().columns - sum(widths[:2]) - 4
        per_block = max(1, room // (max(widths[2:], default=0) + 2))
    for start in range(2, max(len(headings), 3), per_block):
        block = slice(start, start + per_block)
        if start > 2:
            yield ""
        kept = [row[:2] + row[block] for row in rows if start == 2 or any(row[block])]
        yield from _laid_out(headings[:2] + headings[block], kept)


def _cell(value: Cell) -> str:
    match value:
        case str():
            return _Left(printable(value))
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4g}" if abs(value) < 1 else f"{value:,.4f}".rstrip("0").rstrip(".")
    return "-"


def _bar(count: int, most: int) -> str:
    length = round(_BAR_WIDTH * count / most) if most else 0
    return _Left(("█" if sys.stdout.encoding.lower() == "utf-8" else "#") * length)


def _widths(rows: Sequence[_Row]) -> list[int]:
    return [max(cell_len(_text(cell)) for cell in column) for column in zip(*rows, strict=True)]


def _laid_out(headings: Sequence[str], rows: Sequence[_Row]) -> Iterator[str]:
    if rows:
        alike = zip(headings, rows[0], strict=True)
        headings = [_Left(name) if isinstance(cell, _Left) else name for name, cell in alike]
    widths = _widths([headings, *rows])
    yield click.style("".join(map(_padded, headings, widths)).rstrip(), bold=True)
    for row in rows:
        yield "".join(map(_padded, row, widths)).rstrip()


def _text(cell: str | _Shaded) -> str:
    return cell.text if isinstance(cell, _Shaded) else cell


def _padded(cell: str | _Shaded, width: int) -> str:
    gap = " " * (width - cell_len(_text(cell)))
    if isinstance(cell, str):
        return f" {cell}{gap} " if isinstance(cell, _Left) else f" {gap}{cell} "
    shade = min(round(cell.depth * (len(_SHADES) - 1)), len(_SHADES) - 1)
    ink = _BLACK if shade < _LIGHT_SHADES else _WHITE
    return click.style(f" {gap}{cell.text} ", fg=ink, bg=_SHADES[shade])
