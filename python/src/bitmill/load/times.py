"""SQL that reads a time as a local timestamp. What it cannot read for certain becomes NULL."""

import re
from dataclasses import dataclass

from ..errors import InputError
from ..text import quoted
from .sql import is_fractional, is_integer, let, literal, matches, trimmed

DAY_FIRST, MONTH_FIRST = "%d %m %Y", "%m %d %Y"
# A date such as 03/04/2024, whose two groups may be the day and the month in either order.
YEAR_LAST = r"^\s*([0-9]{1,2})[-/. ] ?([0-9]{1,2})[-/. ] ?[0-9]{4}\b"

_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_SLASHED = r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4})"
_ISO_CLOCK = r"[T ][0-9]{1,2}:[0-9]{2}(:[0-5][0-9](\.[0-9]+)?)?"
_OFFSET = r"[-+](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(.*?)"
    r"(?:(?:T|:|,? +(?:at )?)([0-9]{1,2}:[0-9]{2})(?::[0-6][0-9](?:[.,][0-9]+)?)?\pZ?([AP]M)?"
    rf" ?(Z|UTC|GMT)?({_OFFSET})?(?: UTC)?)?$"
)
# Dates that can be read in one way only, once their separators are spaces.
_CERTAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
# Unix times from 1979 to 2286, whose size tells their unit: this many make a second.
_UNIX_SECONDS = (300_000_000, 9_999_999_999)
_UNIX_UNITS = (1, 10**3, 10**6, 10**9)


@dataclass(frozen=True)
class TimeReader:
    """`order` is `DAY_FIRST` or `MONTH_FIRST`, once the input has settled it."""

    zone: str
    date_format: str | None = None
    order: str | None = None

    def __post_init__(self) -> None:
        if self.date_format is not None and not re.search("%[YyGcxs]", self.date_format):
            raise InputError(
                f"--date-format {quoted(self.date_format)} has no year; it is a strftime format, "
                "such as '%d/%m/%Y' or '%m/%d/%y %H:%M'"
            )

    def local_time(self, column: str, kind: str) -> str:
        if kind == "TIMESTAMP WITH TIME ZONE":
            return self._local(column)
        if kind == "DATE" or kind.startswith("TIMESTAMP"):
            return f"try_cast({column} AS TIMESTAMP)"
        text = f"{column}::VARCHAR"
        if self.date_format is not None:
            return self._formatted(trimmed(text), self.date_format)
        if is_integer(kind):
            return self._from_number(f"try_cast({column} AS BIGINT)")
        if is_fractional(kind):
            return self._from_number(f"try_cast(floor({column}) AS BIGINT)")
        return self._from_text(text)

    def why_unreadable(self, value: str) -> str:
        if self.date_format is not None:
            return f"is not a time in the format {quoted(self.date_format)}"
        if re.match(YEAR_LAST, value) and self.order is None:
            return (
                "may have the day or the month first, and no other date settles it; add "
                "--date-format '%d/%m/%Y' or '%m/%d/%Y', with the file's own separators"
            )
        if re.fullmatch(r"[0-9.]+", value):
            return (
                "is not plainly a date or a Unix time; add --date-format, such as '%Y%m%d%H', or "
                "'%s' for Unix seconds"
            )
        return (
            "is not a real date or time in a known spelling; if it is right, add --date-format "
            "with its strftime format, such as '%d/%m/%y'"
        )

    def _local(self, instant: str) -> str:
        # The database's own zone is `zone`. Its calendar is slow, and UTC can do without it.
        if self.zone == "UTC":
            return f"make_timestamp(epoch_us({instant}))"
        return f"({instant})::TIMESTAMP"

    def _from_unix(self, seconds: str) -> str:
        return self._local(f"try(make_timestamptz(({seconds}) * 1000000))")

    def _from_number(self, number: str) -> str:
        def compact(pattern: str) -> str:
            return f"try_strptime({number}::VARCHAR, '{pattern}')"

        low, high = _UNIX_SECONDS
        seconds = " ".join(
            f"WHEN {number} BETWEEN {low * unit} AND {high * unit} THEN {number} // {unit}"
            for unit in _UNIX_UNITS
        )
        # 2024060113 is an hour of 2024, but also a Unix time of 2034.
        return f"""CASE
            WHEN {number} BETWEEN 19700101 AND 21991231 THEN {compact("%Y%m%d")}
            WHEN {number} BETWEEN 1970010100 AND 2199123123 AND {compact("%Y%m%d%H")} IS NOT NULL
                THEN NULL
            WHEN {number} BETWEEN 197001010000 AND 219912312359 THEN {compact("%Y%m%d%H%M")}
            WHEN {number} BETWEEN 19700101000000 AND 21991231235959 THEN {compact("%Y%m%d%H%M%S")}
            ELSE {self._from_unix(f"CASE {seconds} END")} END"""

    def _from_text(self, text: str) -> str:
        """All but the last branch are only shortcuts, for the spellings that large files have."""
        in_utc = f"make_timestamptz(epoch_us(try_cast({text} AS TIMESTAMP)))"
        shortcuts = {
            f"{_ISO}({_ISO_CLOCK})?": f"try_cast({text} AS TIMESTAMP)",
            rf"{_ISO}{_ISO_CLOCK}(Z| UTC|\+00(:00)?)": self._local(in_utc),
            f"{_ISO}{_ISO_CLOCK}{_OFFSET}": self._local(f"try_cast({text} AS TIMESTAMPTZ)"),
            "[0-9]+": self._from_number(f"try_cast({text} AS BIGINT)"),
        }
        if self.order:
            year_first = r"\3-\2-\1" if self.order == DAY_FIRST else r"\3-\1-\2"
            reordered = f"regexp_replace({text}, '{_SLASHED}', '{year_first}')"
            shortcuts[f"{_SLASHED}({_ISO_CLOCK})?"] = f"try_cast({reordered} AS TIMESTAMP)"
        branches = " ".join(f"WHEN {matches(text, p)} THEN {time}" for p, time in shortcuts.items())

        is_number = matches("tidy", r"[0-9]+(\.[0-9]+)?")
        number = let("n", "try_cast(split_part(tidy, '.', 1) AS BIGINT)", self._from_number("n"))
        spaced = r"regexp_replace(part.day, '(?:([0-9])(?:st|nd|rd|th))?[-/., ]+', '\1 ', 'g')"
        days = [*filter(None, [self.order]), *_CERTAIN_DAYS]
        spelled = self._from_parts("tidy", spaced, days)
        untidy = f"CASE WHEN {is_number} THEN {number} ELSE {spelled} END"
        return f"CASE {branches} ELSE {let('tidy', trimmed(text), untidy)} END"

    def _formatted(self, text: str, pattern: str) -> str:
        if pattern == "%s":
            return self._from_unix(f"try_cast(floor(try_cast({text} AS DOUBLE)) AS BIGINT)")
        parsed = f"try_strptime({text}, {literal(pattern)})"
        if re.search("%[zZ]", pattern):
            return self._local(parsed)
        if re.search("%-?[HI]|%[cXT]", pattern):
            # A Z in the format is matched as a letter, but it still means UTC.
            in_utc = self._local(f"make_timestamptz(epoch_us({parsed}))")
            return in_utc if pattern.endswith(("Z", "UTC", "GMT")) else parsed
        # The format of the date is enough, even if a time of day follows it.
        return f"coalesce({parsed}, {self._from_parts(text, 'part.day', [pattern])})"

    def _from_parts(self, text: str, day: str, days: list[str]) -> str:
        """Cuts the text into a date, a clock and a zone. `day` spells the date as `days` do."""
        names = "['day', 'clock', 'half', 'utc', 'shift']"
        date = f"try_strptime({day}, [{', '.join(map(literal, days))}])"
        clock = """CASE WHEN part.clock = '' THEN TIME '00:00'
            WHEN part.half = '' THEN try_strptime(part.clock, '%H:%M')::TIME
            ELSE try_strptime(part.clock || part.half, '%I:%M%p')::TIME END"""
        wall = f"try({date}::DATE + {clock})"
        shift = "CASE WHEN part.shift = '' THEN '+00' ELSE part.shift END"
        instant = f"try_cast({wall}::VARCHAR || {shift} AS TIMESTAMPTZ)"
        time = f"CASE WHEN part.utc || part.shift = '' THEN {wall} ELSE {self._local(instant)} END"
        return let("part", f"regexp_extract({text}, {literal(_PARTS)}, {names})", time)
