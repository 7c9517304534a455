"""Calendar periods, cut and labelled as the module does. Times here are local, with no zone."""

from datetime import date, datetime, time, timedelta
from typing import Literal, get_args

Step = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]
# From the shortest to the longest.
STEPS: tuple[Step, ...] = get_args(Step)
DAY = timedelta(days=1)

_LENGTHS = {"minute": timedelta(minutes=1), "hour": timedelta(hours=1), "day": DAY, "week": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# The module's labels, in its own strftime, where %q is the quarter.
LABELS: dict[Step, str] = {
    "minute": "%Y-%m-%dT%H:%M",
    "hour": "%Y-%m-%dT%H",
    "day": "%Y-%m-%d",
    "week": "%G-W%V",
    "month": "%Y-%m",
    "quarter": "%Y-Q%q",
    "year": "%Y",
}


def midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def start_of(moment: datetime, unit: Step) -> datetime:
    if unit in _MONTHS:
        return datetime(moment.year, moment.month - (moment.month - 1) % _MONTHS[unit], 1)
    # The calendar starts on a Monday.
    return moment - (moment - datetime.min) % _LENGTHS[unit]


def shifted(start: datetime, unit: Step, count: int = 1) -> datetime:
    """The start of the period that is `count` after the one that starts at `start`."""
    if unit not in _MONTHS:
        return start + count * _LENGTHS[unit]
    year, month = divmod(start.year * 12 + start.month - 1 + count * _MONTHS[unit], 12)
    return datetime(year, month + 1, 1)


def last_before(end: datetime, unit: Step) -> datetime:
    """The start of the period that holds the last moment before `end`."""
    return start_of(end - timedelta.resolution, unit)


def count_between(start: datetime, end: datetime, unit: Step) -> int:
    """How many periods the time from `start` until `end` touches."""
    first, last = start_of(start, unit), last_before(end, unit)
    if unit not in _MONTHS:
        return (last - first) // _LENGTHS[unit] + 1
    return ((last.year - first.year) * 12 + last.month - first.month) // _MONTHS[unit] + 1


def fits(step: Step, unit: Step) -> bool:
    """Whether each period of `unit` is made of whole steps."""
    return step == unit or (STEPS.index(step) < STEPS.index(unit) and step != "week")


def adjective(unit: Step) -> str:
    return {"minute": "per-minute", "day": "daily"}.get(unit, f"{unit}ly")


def spelled(moment: datetime, format: str) -> str:
    return moment.strftime(format.replace("%q", str((moment.month + 2) // 3)))


def label_of(start: datetime, unit: Step) -> str:
    return spelled(start, LABELS[unit])


def from_label(label: str, unit: Step) -> datetime:
    if unit == "week":
        return datetime.strptime(f"{label}-1", "%G-W%V-%u")
    if unit == "quarter":
        first = datetime.strptime(label.upper(), "%Y-Q%m")
        return first.replace(month=first.month * 3 - 2)
    return datetime.strptime(label, LABELS[unit])
