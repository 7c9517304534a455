"""SQL that reads a time as a local timestamp. What it cannot read for certain becomes NULL."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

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
# Spreadsheets count days from this one. These counts are the years from 1968 to 2091.
_SPREADSHEET_EPOCH, _SPREADSHEET_DAYS = date(1899, 12, 30), range(25_000, 70_000)
# Each stands for zones that are hours apart: BST is British Summer Time, and Bangladesh's too.
_AMBIGUOUS_ZONE = r"(?i)(?:^|[^a-z/_])(ACT|AMT|ART|AST|BST|CDT|CST|ECT|GST|IST|NST|PST|SST)\b"
_ABBREVIATION = r"\b(?!GMT|OCT|SAT)(?:[A-Z]{2,4}T|MS[KD])\b"
# Directives of strftime that DuckDB knows only by other spellings.
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%D": "%m/%d/%y",
    "%R": "%H:%M",
    "%r": "%I:%M:%S %p",
    "%e": "%d",
    "%h": "%b",
    "%k": "%H",
    "%l": "%I",
    "%P": "%p",
}


@dataclass(frozen=True)
class TimeReader:
    """`source_zone` is that of times that name none. Without it, they stand as they are.

    `order` is `DAY_FIRST` or `MONTH_FIRST`, once the input has settled it.
    """

    zone: str
    source_zone: str | None = None
    date_format: str | None = None
    order: str | None = None

    def __post_init__(self) -> None:
        if self.date_format is not None and not re.search("%[YyGcxsFD]", self.date_format):
            raise InputError(
                f"--date-format {quoted(self.date_format)} has no year; it is a strftime format, "
                "such as '%d/%m/%Y' or '%m/%d/%y %H:%M'"
            )

    def local_time(self, column: str, kind: str) -> str:
        if kind == "TIMESTAMPTZ_NS":
            return self._from_utc(_without_nanoseconds(column))
        if kind == "TIMESTAMP_NS":
            return self._from_clock(_without_nanoseconds(column))
        if kind == "TIMESTAMP WITH TIME ZONE" or kind.startswith("TIMESTAMPTZ"):
            return self._local(column)
        if kind == "DATE":
            return f"try_cast({column} AS TIMESTAMP)"
        if kind.startswith("TIMESTAMP"):
            return self._from_clock(f"try_cast({column} AS TIMESTAMP)")
        text = f"{column}::VARCHAR"
        if self.date_format is not None:
            pattern = re.sub("%.", lambda m: _SHORTHANDS.get(m[0], m[0]), self.date_format)
            return self._formatted(trimmed(text), pattern)
        if is_integer(kind):
            return self._from_number(f"try_cast({column} AS BIGINT)")
        if is_fractional(kind):
            return self._from_number(f"try_cast(floor({column}) AS BIGINT)")
        return self._from_text(text)

    def why_unreadable(self, value: str) -> str:
        if zone := re.search(_AMBIGUOUS_ZONE, value):
            return (
                f"has the zone {zone[1]}, which means several; write it as plain text in "
                "--date-format, and name the zone with --source-tz, as in Europe/London"
            )
        if "%Z" in (self.date_format or "") and (zone := re.search(_ABBREVIATION, value)):
            return (
                f"has the zone {zone[0]}, which %Z may not know, or is not in the format "
                f"{quoted(str(self.date_format))}; write the zone as plain text in --date-format, "
                "and name it with --source-tz, as in Europe/Paris"
            )
        if self.date_format is not None:
            return f"is not a time in the format {quoted(self.date_format)}"
        if re.match(YEAR_LAST, value) and self.order is None:
            return (
                "may have the day or the month first, and no other date settles it; add "
                "--date-format '%d/%m/%Y' or '%m/%d/%Y', with the file's own separators"
            )
        if (days := re.fullmatch(r"([0-9]{5})([.,][0-9]+)?", value)) and (
            int(days[1]) in _SPREADSHEET_DAYS
        ):
            return (
                f"looks like a spreadsheet's day number, for "
                f"{_SPREADSHEET_EPOCH + timedelta(int(days[1]))}; format the column as dates, and "
                "save the file again"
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

    def _from_clock(self, wall: str) -> str:
        """For a time of day with no zone. A date alone is the same date everywhere."""
        if self.source_zone in (None, self.zone):
            return wall
        if self.source_zone == "UTC":
            return self._from_utc(wall)
        return self._local(f"timezone({literal(str(self.source_zone))}, {wall})")

    def _from_utc(self, wall: str) -> str:
        return self._local(f"make_timestamptz(epoch_us({wall}))")

    def _from_unix(self, seconds: str) -> str:
        return self._local(f"try(make_timestamptz(({seconds}) * 1000000))")

    def _from_number(self, number: str) -> str:
        def compact(pattern: str) -> str:
            return f"try_strptime({number}::VARCHAR, '{pattern}')"

        minute, second = (self._from_clock(compact(f"%Y%m%d%H%M{s}")) for s in ("", "%S"))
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
            WHEN {number} BETWEEN 197001010000 AND 219912312359 THEN {minute}
            WHEN {number} BETWEEN 19700101000000 AND 21991231235959 THEN {second}
            ELSE {self._from_unix(f"CASE {seconds} END")} END"""

    def _from_text(self, text: str) -> str:
        """All but the last branch are only shortcuts, for the spellings that large files have."""
        wall = f"try_cast({text} AS TIMESTAMP)"
        shortcuts = {
            **self._with_or_without_clock(_ISO, wall),
            rf"{_ISO}{_ISO_CLOCK}(Z| UTC|\+00(:00)?)": self._from_utc(wall),
            f"{_ISO}{_ISO_CLOCK}{_OFFSET}": self._local(f"try_cast({text} AS TIMESTAMPTZ)"),
            "[0-9]+": self._from_number(f"try_cast({text} AS BIGINT)"),
        }
        if self.order:
            year_first = r"\3-\2-\1" if self.order == DAY_FIRST else r"\3-\1-\2"
            reordered = f"regexp_replace({text}, '{_SLASHED}', '{year_first}')"
            slashed = f"try_cast({reordered} AS TIMESTAMP)"
            shortcuts |= self._with_or_without_clock(_SLASHED, slashed)
        branches = " ".join(f"WHEN {matches(text, p)} THEN {time}" for p, time in shortcuts.items())

        is_number = matches("tidy", r"[0-9]+(\.[0-9]+)?")
        number = let("n", "try_cast(split_part(tidy, '.', 1) AS BIGINT)", self._from_number("n"))
        spaced = r"regexp_replace(part.day, '(?:([0-9])(?:st|nd|rd|th))?[-/., ]+', '\1 ', 'g')"
        days = [*filter(None, [self.order]), *_CERTAIN_DAYS]
        spelled = self._from_parts("tidy", spaced, days)
        untidy = f"CASE WHEN {is_number} THEN {number} ELSE {spelled} END"
        return f"CASE {branches} ELSE {let('tidy', trimmed(text), untidy)} END"

    def _with_or_without_clock(self, day: str, wall: str) -> dict[str, str]:
        if (moved := self._from_clock(wall)) == wall:
            return {f"{day}({_ISO_CLOCK})?": wall}
        return {f"{day}{_ISO_CLOCK}": moved, day: wall}

    def _formatted(self, text: str, pattern: str) -> str:
        if pattern == "%s":
            # A double would round nanoseconds up, and the end of a day into the next.
            short = rf"regexp_replace({text}, '(\.[0-9]{{3}})[0-9]+$', '\1')"
            return self._from_unix(f"try_cast(floor(try_cast({short} AS DOUBLE)) AS BIGINT)")
        parsed = f"try_strptime({text}, {literal(pattern)})"
        if "%n" in pattern:  # DuckDB's directive for nanoseconds.
            parsed = _without_nanoseconds(parsed)
            if "%z" in pattern.lower():
                parsed = f"make_timestamptz(epoch_us({parsed}))"
        if "%Z" in pattern:
            is_ambiguous = f"regexp_matches({text}, {literal(_AMBIGUOUS_ZONE)})"
            return f"CASE WHEN NOT {is_ambiguous} THEN {self._local(parsed)} END"
        if "%z" in pattern:
            return self._local(parsed)
        if re.search("%-?[HI]|%[cXT]", pattern):
            # A Z in the format is matched as a letter, but it still means UTC.
            is_utc = pattern.endswith(("Z", "UTC", "GMT"))
            return self._from_utc(parsed) if is_utc else self._from_clock(parsed)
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
        time = f"""CASE WHEN part.clock = '' THEN {wall}
            WHEN part.utc || part.shift = '' THEN {self._from_clock(wall)}
            ELSE {self._local(instant)} END"""
        return let("part", f"regexp_extract({text}, {literal(_PARTS)}, {names})", time)


def _without_nanoseconds(time: str) -> str:
    """A plain timestamp, in UTC for an instant. A cast would round 23:59:59.9999999 up a day."""
    return f"make_timestamp(epoch_us(make_timestamp_ns(epoch_ns({time}))))"
