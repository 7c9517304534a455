"""The results of the server's own commands, as tables in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ..results import (
    FieldCounts,
    Funnel,
    Histogram,
    Members,
    Ranking,
    Retention,
    Series,
    Split,
    table_of,
)
from ..shares import darkest_share, percent, share
from ..table import Cell, Report
from .layout import Left, Row, bar, cell, grid, heading, laid_out, shaded

# More empty rows of a histogram than this, one after another, are shown as one.
_MOST_EMPTY_ROWS = 9


def lines(answer: Report | int) -> Iterator[str]:
    match answer:
        case int():
            yield str(answer)
        case Members(names=None):
            yield from map(str, answer.ids)
        case Members(ids, _, list(names)):
            rows = [[str(id), cell(name or "")] for id, name in zip(ids, names, strict=True)]
            yield from laid_out(["id", "name"], rows)
        case Ranking(ranked, is_named=False):
            yield from laid_out(["id", "number"], [[str(id), cell(n)] for id, n in ranked])
        case Series(rows):
            yield from _counts("label", rows, with_shares=False)
        case Retention():
            yield from _cohort_grid(answer)
        case Funnel():
            yield from _funnel(answer)
        case Histogram(counts):
            yield from _histogram("keys", counts, 1)
        case FieldCounts(counts):
            yield from _counts("value", list(counts.items()))
        case Split(segments) if all(isinstance(part, int) for _, part in segments):
            # Segments may overlap, so their counts are no shares of a whole.
            yield from _counts("segment", segments, with_shares=False)
        case Split(segments):
            for number, (label, part) in enumerate(segments):
                yield "\n" * bool(number) + heading(label)
                yield from lines(part)
        case _:
            table = table_of(answer)
            yield from laid_out(list(table.columns), [list(map(cell, r)) for r in table.rows])


def _counts(name: str, rows: Sequence[tuple[Cell, int]], with_shares: bool = True) -> Iterator[str]:
    return _bars(name, [(cell(label), count) for label, count in rows], with_shares)


def _bars(name: str, rows: Sequence[tuple[str, int]], with_shares: bool) -> Iterator[str]:
    counts = [count for _, count in rows]
    total, most = sum(counts), max(counts, default=0)
    cells = [
        [label, cell(count), *[percent(share(count, total))] * with_shares, bar(count, most)]
        for label, count in rows
    ]
    return laid_out([name, "count", *["share"] * with_shares, ""], cells)


def _histogram(name: str, counts: Sequence[int], least: int) -> Iterator[str]:
    rows = []
    for is_empty, alike in groupby(enumerate(counts, least), lambda row: not row[1]):
        run = [(cell(value), count) for value, count in alike]
        is_long = is_empty and len(run) > _MOST_EMPTY_ROWS
        rows += [(f"{run[0][0]}-{run[-1][0]}", 0)] if is_long else run
    return _bars(name, rows, with_shares=True)


def _funnel(funnel: Funnel) -> Iterator[str]:
    first = funnel.counts[0]
    rows = [
        [
            cell(step),
            cell(count),
            percent(share(count, first)),
            percent(share(count, before)),
            bar(count, first),
        ]
        for step, count, before in zip(
            funnel.steps, funnel.counts, [0, *funnel.counts], strict=False
        )
    ]
    yield from laid_out(["step", "count", "of first", "of previous", ""], rows)
    if funnel.times is not None:
        yield ""
        yield from _histogram("periods taken", funnel.times, 0)


def _cohort_grid(retention: Retention) -> Iterator[str]:
    darkest, cohorts = darkest_share(retention), retention.cohorts

    def row(label: str, size: int, shares: list[float | None]) -> Row:
        return [label, cell(size), *(shaded(one, darkest, retention.is_sum) for one in shares)]

    rows = [row(cell(cohort.label), cohort.size, cohort.shares()) for cohort in cohorts]
    if len(rows) > 1:
        rows.append(row(Left("all"), sum(cohort.size for cohort in cohorts), retention.overall()))
    return grid(["cohort", "size", *map(str, retention.periods)], rows)
