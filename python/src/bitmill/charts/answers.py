"""The chart of each report by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from os.path import commonprefix
from typing import TypeVar

from ..amounts import Number
from ..analysis.answers import (
    Answer,
    Bucket,
    CohortRow,
    CohortsAnswer,
    ConversionAnswer,
    ConversionStep,
    ExperimentAnswer,
    InSegment,
    LifecycleAnswer,
    Period,
    StickinessAnswer,
    StickinessRow,
    TopAnswer,
    TrendAnswer,
    TrendPoint,
)
from ..shares import percent
from .bars import Bar, bars, intervals, steps
from .distributions import Column, columns, distribution
from .grids import Strip, darkest, heat_map
from .panel import Panel
from .theme import MOST_SERIES
from .timelines import Line, Point, lines, stacks
from .words import amount, cell, change, in_grid, of_cohort, p_value, with_share

R = TypeVar("R", bound=InSegment)

_STATE_COLOURS = {"new": 2, "returning": 0, "resurrected": 1, "dormant": 7}
_STATES_EXPLAINED = (
    "Returning users also came the {0} before, and resurrected ones are back after a gap. Dormant "
    "ones came the {0} before and not in this one."
)


def draw(answer: Answer) -> list[Panel]:
    """There are none if the answer has no rows."""
    if not answer.table().rows:
        return []
    match answer:
        case TrendAnswer():
            return list(_trend(answer))
        case LifecycleAnswer():
            panels = list(_lifecycle(answer))
        case StickinessAnswer():
            panels = list(_stickiness(answer))
        case CohortsAnswer():
            panels = list(_cohorts(answer))
        case ConversionAnswer():
            panels = list(_conversion(answer))
        case TopAnswer():
            panels = list(_top(answer))
        case ExperimentAnswer():
            panels = list(_experiment(answer))
    if len(answer.segments) > MOST_SERIES:
        note = f"The first {MOST_SERIES} of {len(answer.segments):,} segments are drawn."
        panels[0] = replace(panels[0], notes=(note, *panels[0].notes))
    return panels


def is_named_by_title(answer: TrendAnswer) -> bool:
    """One line that is left of a split or a pattern would pass for the whole, without its name."""
    return len(answer.lines) == 1 and answer.title.endswith(f" of {answer.lines[0].name}")


def _trend(answer: TrendAnswer) -> Iterator[Panel]:
    are_sums = all(line.has_numbers for line in answer.lines)
    by_size = sorted(
        answer.lines,
        key=lambda line: -sum(one.sum or 0 if are_sums else one.users for one in line.points),
    )
    kept = answer.lines if len(by_size) <= MOST_SERIES else by_size[:MOST_SERIES]
    periods = [point.period.label for point in kept[0].points]
    notes = [f"The {len(kept)} largest of {len(by_size):,} lines are drawn."] * (
        kept != answer.lines
    )
    has_numbers = any(line.has_numbers for line in kept)
    has_legend = not is_named_by_title(answer)

    def panel(unit: str, read: Callable[[TrendPoint], Number | float | None]) -> Panel:
        series = [
            Line(line.name * has_legend, [_point(read(one), one.period) for one in line.points])
            for line in kept
        ]
        drawn = lines(periods, series, unit, heading=f"{unit} in each {answer.by}" * has_numbers)
        return replace(drawn, notes=(*notes, *drawn.notes), height=190 if has_numbers else 300)

    if has_numbers:
        yield panel("Sum", lambda point: point.sum)
    yield panel("Users", lambda point: point.users)
    if has_numbers:
        yield panel("Sum per user", lambda point: point.sum_per_user)


def _lifecycle(answer: LifecycleAnswer) -> Iterator[Panel]:
    for name, rows in _by_segment(answer.rows):
        series = {}
        for state, colour in _STATE_COLOURS.items():
            sign = -1 if state == "dormant" else 1
            points = [
                Point(
                    sign * (users := getattr(row, state)),
                    amount(users),
                    row.period.is_partial,
                    cell(state, row.period.label, row.segment),
                )
                for row in rows
            ]
            series[colour] = Line(state.capitalize(), points)
        panel = stacks([row.period.label for row in rows], series, "Users", name)
        yield replace(panel, notes=(_STATES_EXPLAINED.format(answer.by), *panel.notes))


def _stickiness(answer: StickinessAnswer) -> Iterator[Panel]:
    # The data's first days are near 100% by definition, and would flatten the rest.
    whole = [row.ratio or 0 for row in answer.rows if not row.period.is_partial]
    ceiling = 1.5 * max(whole, default=0) or 1

    def point(row: StickinessRow) -> Point:
        return _rate(row.ratio if (row.ratio or 0) <= ceiling else None, row.period)

    parts = _by_segment(answer.rows)
    series = [Line(name, list(map(point, rows))) for name, rows in parts]
    days = [row.period.label for row in parts[0][1]]
    yield lines(days, series, "Daily over 30-day actives", is_share=True)
    yield from _distributions(answer)


def _cohorts(answer: CohortsAnswer) -> Iterator[Panel]:
    def point(value: float | None) -> Point:
        return Point(value, amount(value) if answer.is_sum else percent(value))

    def strip(row: CohortRow) -> Strip:
        points, details = [], []
        for later, (total, value, is_partial) in enumerate(row.cells):
            text = in_grid(value, answer.width, answer.is_sum)
            points.append(
                Point(value, text, is_partial, cell(later, row.period.label, row.segment))
            )
            details.append(of_cohort(total, value, row.size, answer.is_sum))
        return Strip(row.period.label, row.size, points, details, row.period.is_partial)

    grids = [(name, list(map(strip, rows))) for name, rows in _by_segment(answer.rows)]
    deepest = darkest([one for _, strips in grids for one in strips])
    maps = [
        heat_map(strips, deepest, answer.by, is_share=not answer.is_sum, heading=name)
        for name, strips in grids
    ]
    curves = lines(
        [str(later) for later in range(answer.width)],
        [Line(one.segment or "", list(map(point, one.values))) for one in answer.overall],
        "Sum for each member" if answer.is_sum else "Share that returned",
        is_share=not answer.is_sum,
        heading="" if answer.segments else "All cohorts together, with each in grey",
        along=f"{answer.by.capitalize()}s later",
        behind=[] if answer.segments else [strip.points for strip in grids[0][1]],
    )
    yield from [curves, *maps] if answer.segments else [*maps, curves]


def _conversion(answer: ConversionAnswer) -> Iterator[Panel]:
    def bar(step: ConversionStep) -> Bar:
        facts = [("Users", amount(step.users)), ("Of the first step", percent(step.rate))]
        facts += [("Of the step before", percent(step.of_previous))] * (step.step > 1)
        users = cell(step.step, None, step.segment)
        return Bar(step.name, step.users, with_share(step.users, step.rate), facts, users)

    funnels = _by_segment(answer.steps)
    if entries := _by_segment(answer.entries):
        series = [Line(name, [_rate(e.rate, e.period) for e in rows]) for name, rows in entries]
        periods = [entry.period.label for entry in entries[0][1]]
        heading = f"By the {answer.by} of the first step"
        yield lines(periods, series, "Share that converted", is_share=True, heading=heading)
    elif answer.segments:
        rates = [
            bar(last)._replace(name=name, value=last.rate or 0, text=percent(last.rate))
            for name, (*_, last) in funnels
        ]
        yield bars(rates, "Share that took every step")
    for name, rows in funnels:
        yield steps(list(map(bar, rows)), name or "Over all the dates" * bool(entries))
    if not answer.segments:
        yield from _distributions(answer)


def _top(answer: TopAnswer) -> Iterator[Panel]:
    items = []
    for id, name, value in answer.rows:
        facts = [("Id", str(id)), (answer.measure.capitalize(), amount(value))]
        items.append(Bar(name or f"Id {id}", float(value), amount(value), facts))
    yield bars(items)
    yield from _distributions(answer)


def _experiment(answer: ExperimentAnswer) -> Iterator[Panel]:
    rates, lifts = [], []
    # The title has what all their names start with.
    family = re.sub("[^:/_]*$", "", commonprefix([arm.name[:-1] for arm in answer.arms]))
    for name, users, converted, rate, lift, low, high, p in answer.arms:
        name = name.removeprefix(family)
        facts = [("Users", amount(users)), ("Converted", with_share(converted, rate))]
        rates.append(Bar(name, rate or 0, percent(rate), facts))
        if lift is not None and low is not None and high is not None:
            span = f"{change(low)} to {change(high)}"
            facts = [("Lift", change(lift)), ("95% interval", span), ("p", p_value(p))]
            lifts.append((Bar(name, lift, change(lift), facts), low, high))
    yield bars(rates, "Share that converted")
    if lifts:
        panel = intervals(lifts, f"Lift over {rates[0].name}, with its 95% interval")
        yield replace(panel, notes=("A lift whose interval crosses zero may be chance.",))


def _distributions(answer: Answer) -> Iterator[Panel]:
    for name, buckets in _by_segment(answer.buckets):
        if not any(bucket.users for bucket in buckets):
            continue
        heading = ": ".join(filter(None, [name, answer.buckets_title]))
        if all(map(_is_one_value, buckets)):
            yield distribution({int(b.low or 0): b.users for b in buckets}, "", heading)
        else:
            panel = columns([Column(bucket.label, bucket.users) for bucket in buckets], "", heading)
            yield replace(panel, notes=("Columns further right cover wider ranges.",))


def _is_one_value(bucket: Bucket) -> bool:
    return isinstance(bucket.low, int) and bucket.high == bucket.low + 1


def _by_segment(rows: Iterable[R]) -> Sequence[tuple[str, list[R]]]:
    """The rows of each segment that is drawn. A report that is not split has one, with no name."""
    parts = defaultdict[str, list[R]](list)
    for row in rows:
        parts[row.segment or ""].append(row)
    return list(parts.items())[:MOST_SERIES]


def _point(value: Number | float | None, period: Period) -> Point:
    return Point(None if value is None else float(value), amount(value), period.is_partial)


def _rate(value: float | None, period: Period) -> Point:
    return Point(value, percent(value), period.is_partial)
