"""Where an axis of periods has its ticks: on whole hours, Mondays, months or years."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from rich.cells import cell_len

from ..periods import STEPS, Step, from_label, shifted
from .panel import evenly, naming, shortened

_MOST_TICKS = 14
_WEEK = timedelta(weeks=1)

# A kind of tick: which moments have one, its text, and the text below when that changes.
_Kind = tuple[Callable[[datetime], bool], str, str]


def _hours(step: int) -> _Kind:
    return lambda at: not at.minute and not at.hour % step, "{0:%H:%M}", "{0:%b} {0.day}"


def _days(has_tick: Callable[[datetime], bool]) -> _Kind:
    return lambda at: not (at.minute or at.hour) and has_tick(at), "{0:%b} {0.day}", "{0.year}"


def _months(step: int) -> _Kind:
    is_first = _days(lambda at: at.day == 1 and not (at.year * 12 + at.month - 1) % step)[0]
    return (is_first, "{0:%b}", "{0.year}") if step < 12 else (is_first, "{0.year}", "")


_MONTHS = [_months(step) for step in (1, 3, 6, 12, 60)]
_DAYS = [_days(lambda _: True), _days(lambda at: at.weekday() == 0)]
_HOURS = [_hours(step) for step in (1, 3, 6, 12)]


def ticks(labels: Sequence[str]) -> dict[str, Any]:
    """The settings of an axis with these labels at 0, 1, 2 and so on. They need not be dates."""
    dates = _read(labels)
    if dates and dates[0] != "quarter" and (on_calendar := _on_calendar(*dates)):
        return on_calendar | {
            "ticks": True,
            "tickSize": 4,
            "labelPadding": 4,
            "labelLineHeight": 15,
        }
    names = [shortened(label, 24) for label in labels]
    return evenly(names, 110 // (max(map(cell_len, names), default=0) + 4))


def spoken(label: str) -> str:
    """Few readers know the date of a week by its number."""
    with suppress(ValueError):
        return "{0} · {1:%b} {1.day}".format(label, from_label(label, "week"))
    return label


def unit_of(labels: Sequence[str]) -> Step | None:
    """The unit of labels that follow one another, as days or months do."""
    if not (dates := _read(labels)):
        return None
    unit, starts = dates
    return unit if all(shifted(a, unit) == b for a, b in pairwise(starts)) else None


def _on_calendar(unit: Step, starts: list[datetime]) -> dict[str, Any] | None:
    moments: list[tuple[float, datetime]] = list(enumerate(starts))
    is_short = starts[-1] - starts[0] < (_MOST_TICKS * _WEEK if unit == "week" else 10 * _WEEK)
    kinds = _HOURS * (unit in STEPS[:2]) + _DAYS * (unit in STEPS[:4] and is_short) + _MONTHS
    is_weekly = {later - start for start, later in pairwise(starts)} == {_WEEK}
    if is_weekly and len(starts) > _MOST_TICKS:
        # A month seldom starts when a week does.
        moments = [(x + n / 7, at + timedelta(n)) for x, at in moments[:-1] for n in range(7)]
    for has_tick, upper, lower in kinds:
        chosen = [(round(x, 3), at) for x, at in moments if has_tick(at)]
        if min(2, len(starts)) <= len(chosen) <= _MOST_TICKS:
            below = [lower.format(at) for _, at in chosen]
            names = [
                upper.format(at) + f"\n{text}" * (text not in (before, ""))
                for (_, at), text, before in zip(chosen, below, ["", *below], strict=False)
            ]
            return naming([x for x, _ in chosen], names)
    return None


def _read(labels: Sequence[str]) -> tuple[Step, list[datetime]] | None:
    """Labels such as 1999 are as likely to be numbers as years, and read well either way."""
    for unit in STEPS[:-1]:
        with suppress(ValueError):
            return unit, [from_label(label, unit) for label in labels]
    return None
