"""Sorts key names into events and the rest, by their spelling alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from ..keys import TAG
from .dates import KeyDate, Padding, split_at_date
from .entries import Event

_BITMAPIST = "trackist_"
_SEPARATORS = ":/_-.| "
_TAG = re.compile(rf"{re.escape(TAG)}[{re.escape(_SEPARATORS)}]|[:/_.|-]?{re.escape(TAG)}")
_ANY_DIGIT = str.maketrans("123456789", "0" * 9)
_NUMBER_FIRST = re.compile(r"([:/_-])([0-9]+)(?![0-9A-Za-z])(.*)", re.DOTALL)

# The dates of the keys with one prefix, format and suffix.
_Dated = dict[tuple[str, str, str], list[KeyDate]]


def group(names: Iterable[str], is_sharded: bool) -> tuple[list[Event], list[str]]:
    """The events, and the names with no date."""
    dated: _Dated = defaultdict(list)
    undated = []
    for name in names:
        if parts := split_at_date(name):
            prefix, date, suffix = parts
            # A backslash would escape the range's bracket, so it becomes a part of the format.
            kept = prefix.rstrip("\\")
            dated[kept, prefix[len(kept) :] + date.format, suffix].append(date)
        else:
            undated.append(name)
    _join_hours(dated)

    # `user:202406` is no month, if most keys like it have digits that are no date.
    lookalikes = Counter(name.translate(_ANY_DIGIT) for name in undated)
    events = []
    for (prefix, format, suffix), dates in dated.items():
        name = _event_name(prefix, suffix, is_sharded) or f"{prefix}{format}{suffix}"
        for spelling, starts in _by_padding(prefix, format, dates):
            event = Event(name, prefix, spelling, suffix, dates[0].unit, tuple(sorted(starts)))
            if lookalikes and lookalikes[event.key(starts[0]).translate(_ANY_DIGIT)] > len(starts):
                undated += map(event.key, starts)
            else:
                events.append(event)
    return events, undated


def without_tag(key: str) -> str:
    return _TAG.sub("", key, count=1)


def _event_name(prefix: str, suffix: str, is_sharded: bool) -> str:
    prefix = prefix.removeprefix(_BITMAPIST)
    name = prefix.rstrip(_SEPARATORS) + suffix if prefix else suffix.lstrip(_SEPARATORS)
    return without_tag(name) if is_sharded else name


def _by_padding(
    prefix: str, format: str, dates: list[KeyDate]
) -> Iterator[tuple[str, list[datetime]]]:
    """Two programs may have written 2024-06-01 and 2024-6-1. Then 2024-11-15 is of both."""
    spellings: list[Padding] = []
    for padding in sorted({date.padding for date in dates}, key=lambda p: (-len(p), sorted(p))):
        for at, other in enumerate(spellings):
            if len(dict(both := padding | other)) == len(both):
                spellings[at] = both
                break
        else:
            spellings.append(padding)
    for spelling in spellings:
        is_padded = dict(spelling)
        # Numbers that are never below 10 are taken to be spelled like the others.
        usually = all(is_padded.values()) if is_padded else not prefix.startswith(_BITMAPIST)
        own = format
        for letter in "mdHV":
            own = (
                own if is_padded.get(letter, usually) else own.replace(f"%{letter}", f"%-{letter}")
            )
        yield own, [date.start for date in dates if date.padding <= spelling]


def _join_hours(dated: _Dated) -> None:
    """In `2024-06-01:13` the last number is an hour, if all such numbers look like hours."""
    numbered = defaultdict[tuple[str, str, str, str], list[str]](list)
    for prefix, format, suffix in dated:
        if format.endswith("%d") and (found := _NUMBER_FIRST.fullmatch(suffix)):
            numbered[prefix, format, found[1], found[3]].append(found[2])
    for (prefix, format, separator, rest), numbers in numbered.items():
        could_be = all(len(number) == 2 and number < "24" for number in numbers)
        if could_be and (min(numbers) < "10" or len(numbers) > 5):
            dated[prefix, f"{format}{separator}%H", rest] += [
                KeyDate(
                    date.start.replace(hour=int(number)),
                    "hour",
                    date.format,
                    date.padding | {("H", True)} if number < "10" else date.padding,
                )
                for number in numbers
                for date in dated.pop((prefix, format, f"{separator}{number}{rest}"))
            ]
