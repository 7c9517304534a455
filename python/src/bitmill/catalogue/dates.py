"""Finds the date in a key's name, and how it is spelled."""

import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from ..periods import Step

_YEAR = "(?:19[7-9]|2[01][0-9])[0-9]"
_DATE = re.compile(
    rf"""(?=[12W])(?<![0-9])(?:
        W(?P<week_year>{_YEAR})-(?P<week_of_year>[0-9][0-9]?)
      | (?P<year>{_YEAR})(?:
            [-:/_.]?(?:[Ww](?P<week>[0-9][0-9])|[Qq](?P<quarter>[1-4]))
          | (?P<sep>[-:/_.])(?P<month>[0-9][0-9]?)(?:(?P=sep)(?P<day>[0-9][0-9]?)
                (?:(?:[T\ ]|(?P=sep))(?P<hour>[0-9][0-9]?)
                    (?:[:-](?P<minute>[0-9][0-9])(?::00)?)?Z?)?)?
          | (?P<month_>[0-9][0-9])(?:(?P<day_>[0-9][0-9])
                (?:T?(?P<hour_>[0-9][0-9])(?P<minute_>[0-9][0-9])?Z?)?)?
    ))(?![0-9A-Za-z])""",
    re.VERBOSE,
)
_LETTERS = {"month": "m", "day": "d", "hour": "H", "minute": "M", "week": "V", "quarter": "q"}
_FIELDS = {"week_year": "year", "week_of_year": "week"}

# The letters of the numbers below 10 in a date, and whether each has a leading zero.
Padding = frozenset[tuple[str, bool]]


class KeyDate(NamedTuple):
    start: datetime
    unit: Step
    # As if it were padded with zeros.
    format: str
    # Empty if it reads the same either way, as 2024-11-15 does.
    padding: Padding


def split_at_date(name: str) -> tuple[str, KeyDate, str] | None:
    """The text before the date, the date, and the text after. Of two dates, the longer counts."""
    best = None
    for found in _DATE.finditer(name):
        if (date := _read(found[0])) and (not best or len(found[0]) >= len(best[0][0])):
            best = found, date
    return best and (name[: best[0].start()], best[1], name[best[0].end() :])


@lru_cache(maxsize=1 << 16)
def _read(text: str) -> KeyDate | None:
    found = _DATE.fullmatch(text)
    assert found, "the text is an earlier match"
    groups = [name for name, digits in found.groupdict().items() if digits and name != "sep"]
    fields = {_FIELDS.get(group, group.rstrip("_")): group for group in groups}
    number = {field: int(found[group]) for field, group in fields.items()}
    try:
        if "week" in number:
            start = datetime.fromisocalendar(number["year"], number["week"], 1)
        elif "quarter" in number:
            start = datetime(number["year"], number["quarter"] * 3 - 2, 1)
        else:
            start = datetime(*[*number.values(), 1][: max(3, len(number))])  # type: ignore[arg-type]
    except ValueError:
        return None

    format = text
    for field, group in reversed(fields.items()):
        letter = _LETTERS.get(field, "G" if "week" in fields else "Y")
        format = f"{format[: found.start(group)]}%{letter}{format[found.end(group) :]}"
    small = [f for f in fields if f in ("month", "day", "hour", "week") and number[f] < 10]
    padding = frozenset((_LETTERS[field], len(found[fields[field]]) == 2) for field in small)
    unit: Step = list(fields)[-1]  # type: ignore[assignment]
    return KeyDate(start, unit, format, padding)
