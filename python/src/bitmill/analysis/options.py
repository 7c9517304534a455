"""Reads the options of a question from text, as a command line, an address or a file gives it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from ..errors import BitmillError
from ..periods import DAY, STEPS, Step, from_label, midnight, shifted, start_of
from ..text import quoted

UNITS = STEPS[1:]
_MOST = 1_000_000
_LENGTH = re.compile(r"([0-9]{1,4}) *(d|days?|w|weeks?|mo?|months?|q|quarters?|y|years?|)")
_DAYS_AGO = re.compile(r"today(?: *- *([0-9]{1,4}))?")
_YEARS = range(1970, 2200)


class QuestionError(BitmillError):
    """The question is malformed, or the keys cannot answer it."""


@dataclass(frozen=True)
class Option:
    """`name` is its spelling in text. `read` gives the value, or a `ValueError` that says why."""

    name: str
    # Empty for a flag.
    placeholder: str
    help: str
    read: Callable[[str], Any] = str
    choices: tuple[str, ...] = ()
    # Ends the message for a value that is refused.
    advice: str = ""

    def value(self, given: object) -> Any:
        text = given.isoformat() if isinstance(given, date) else str(given)
        try:
            return self.read(text)
        except ValueError as error:
            why = f"{self.name} must be {error}, not {quoted(text)}"
            raise QuestionError("; ".join(filter(None, [why, self.advice]))) from error


def period_named(text: str, today: datetime) -> tuple[datetime, datetime]:
    """The start and the end of a day, week, month, quarter or year."""
    text = text.strip().lower().replace("yesterday", "today-1")
    if ago := _DAYS_AGO.fullmatch(text):
        day = start_of(today, "day") - int(ago[1] or 0) * DAY
        return day, day + DAY
    text = re.sub(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", r"\1-\2-\3", text).replace("/", "-")
    for unit in STEPS[2:]:
        try:
            start = from_label(text.removesuffix("t00:00:00"), unit)
        except ValueError:
            continue
        if start.year in _YEARS:
            return start, shifted(start, unit)
    raise ValueError("a date such as 2024-06-01, 2024-W23, 2024-06, 2024-Q2, 2024 or today-7")


def length_named(text: str) -> tuple[int, Step]:
    found = _LENGTH.fullmatch(text.strip().lower())
    if not found:
        raise ValueError("a length of time such as 90d, 12w, 6m, 4q or 1y")
    return int(found[1]), next(unit for unit in STEPS[2:] if unit[0] == (found[2] or "d")[0])


def _period(text: str) -> str:
    period_named(text, midnight(date.today()))
    return text.strip()


def _last(text: str) -> str:
    if not length_named(text)[0]:
        raise ValueError("at least one day")
    return text.strip()


def _days(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,4}) *(d|days?|(w|weeks?)|)", text.strip().lower())
    if not found:
        raise ValueError("a number of days or weeks, such as 7, 7d or 2w")
    return int(found[1]) * (7 if found[3] else 1)


def _unit(text: str) -> str:
    if (unit := text.strip().lower().removesuffix("s")) not in UNITS:
        raise ValueError(f"{', '.join(UNITS[:-1])} or {UNITS[-1]}")
    return unit


def _count(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,7}", text.strip()) and 1 <= int(text) <= _MOST):
        raise ValueError(f"a whole number from 1 to {_MOST:,}")
    return int(text)


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "1", "on", "yes", "false", "0", "off", "no"):
        raise ValueError("true or false")
    return text.lower() in ("true", "1", "on", "yes")


def _zone(text: str) -> str:
    try:
        return ZoneInfo(text.strip()).key
    except (KeyError, ValueError, OSError):
        raise ValueError("a time zone such as Europe/Paris") from None


# By the name of the field that holds each.
OPTIONS = {
    "goal": Option("goal", "EVENT", "The event that counts as a conversion."),
    "start": Option(
        "from", "DATE", "The first day, week or month. By default, the data's.", _period
    ),
    "end": Option("to", "DATE", "The last one. By default, the data's.", _period),
    "last": Option("last", "90d", "So many days, weeks (12w) or months (6m), up to today.", _last),
    "by": Option(
        "by",
        "UNIT",
        f"The period: {', '.join(UNITS)}.",
        _unit,
        UNITS,
        advice="to compare segments, use split, as in --split 'country:*'",
    ),
    "where": Option(
        "where", "FORMULA", "Only these users: a segment, or a formula of quoted keys."
    ),
    "split": Option("split", "PATTERN", "Once for each segment that matches, as in 'country:*'."),
    "top": Option("top", "N", "Only the N largest.", _count),
    "first": Option("first", "", "Users count only in the period of their first time ever.", _flag),
    "sum": Option("sum", "", "The sum for each member, accumulated, in place of a rate.", _flag),
    "periods": Option("periods", "N", "Follow each cohort for at most N periods.", _count),
    "window": Option("window", "DAYS", "The most days from the first step to the last.", _days),
    "strict": Option("strict", "", "Each step must be in a later key than the one before.", _flag),
    "dictionary": Option("dict", "KEY", "The dictionary that names the users."),
    "tz": Option("tz", "ZONE", "Cut days in this zone, from hourly keys named in UTC.", _zone),
    "title": Option("title", "TEXT", "A title of your own."),
}
