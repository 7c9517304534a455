"""What a database holds: events, segments and dictionaries."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from ..errors import BitmillError
from ..keys import TAG, escape
from ..periods import (
    LABELS,
    Step,
    count_between,
    label_of,
    last_before,
    shifted,
    spelled,
    start_of,
)
from ..text import quoted
from .names import matcher, suggestion

# Spellings that a range's bounds can have themselves, so that it needs no format.
_LIKE_BOUNDS = re.compile(r"%Y([-:/_.]?)%m(\1%d)?|%G-?[Ww]%V|%Y-?[Qq]%q")


class UnknownNameError(BitmillError):
    """The database has no such event or segment."""


@dataclass(frozen=True)
class Event:
    """Keys that differ only in a date: `prefix`, then a date in `format`, then `suffix`.

    An event that is kept by day and by month too is two of these, with one name.
    """

    name: str
    prefix: str
    format: str
    suffix: str
    unit: Step
    # When the period of each key starts, in order.
    starts: tuple[datetime, ...] = field(repr=False)
    has_numbers: bool = False

    @property
    def template(self) -> str:
        return f"{self.prefix}{self.format}{self.suffix}"

    @cached_property
    def units_per_key(self) -> int:
        """More than 1 for keys of several minutes."""
        if self.unit != "minute":
            return 1
        return math.gcd(60, *(start.minute for start in self.starts))

    @property
    def start(self) -> datetime:
        return self.starts[0]

    @property
    def end(self) -> datetime:
        """When the period of the last key is over."""
        return shifted(self.starts[-1], self.unit, self.units_per_key)

    @property
    def first(self) -> str:
        return label_of(self.starts[0], self.unit)

    @property
    def last(self) -> str:
        return label_of(self.starts[-1], self.unit)

    @property
    def gaps(self) -> int:
        """How many keys are missing between the first and the last."""
        steps = count_between(self.start, self.end, self.unit) // self.units_per_key
        return steps - len(self.starts)

    @property
    def range(self) -> str:
        return self.between(self.start, self.end)

    def key(self, start: datetime) -> str:
        return f"{self.prefix}{spelled(start, self.format)}{self.suffix}"

    def between(self, start: datetime, end: datetime, *modifiers: str) -> str:
        """The key argument for the time from `start` until `end`, which are where keys start."""
        unit, own = self.unit, []
        if unit in ("minute", "hour"):
            if all(moment == start_of(moment, "day") for moment in (start, end)):
                unit = "day"
            if unit != self.unit or self.units_per_key > 1:
                own.append(f"step={self.units_per_key}{self.unit}".replace("=1h", "=h"))
        layout = self.format if _LIKE_BOUNDS.fullmatch(self.format) else LABELS[unit]
        if self.format not in (layout, LABELS[self.unit]):
            own.append(self.format)
        last = shifted(end, unit, -self.units_per_key if unit == "minute" else 0)
        last = last if unit == "minute" else last_before(end, unit)
        inside = "|".join([f"{spelled(start, layout)}..{spelled(last, layout)}", *own, *modifiers])
        return f"{escape(self.prefix)}[{inside}]{escape(self.suffix)}"


class Segment(NamedTuple):
    """A bitmap with no date. On shards, `key` holds `{}` and `name` does not."""

    name: str
    key: str
    has_numbers: bool = False

    @property
    def argument(self) -> str:
        return escape(self.key)


@dataclass(frozen=True)
class Catalogue:
    """What one scan found, in order of name. It never changes, so threads may share it."""

    events: list[Event]
    segments: list[Segment]
    dictionaries: list[str]
    # Strings that read as text, such as counters. Each is a bitmap too, to a report that names it.
    texts: list[Segment] = field(default_factory=list)
    # What each name holds that is no bitmap at all, such as "Bloom filters".
    unfit: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # False if the scan looked only for some names.
    is_whole: bool = True

    @cached_property
    def by_name(self) -> dict[str, list[Event]]:
        """Each event's name, and the ways in which it is kept."""
        named = defaultdict[str, list[Event]](list)
        for event in self.events:
            named[event.name].append(event)
        return dict(named)

    @cached_property
    def event_patterns(self) -> dict[str, int]:
        """Patterns such as `buy:*` that match several events, and how many."""
        return _sibling_patterns(self.by_name)

    @cached_property
    def segment_patterns(self) -> dict[str, int]:
        """Patterns such as `country:*` that match several segments, and how many."""
        return _sibling_patterns(segment.name for segment in self.segments)

    def find_events(self, pattern: str) -> dict[str, list[Event]]:
        """The events that a name, a pattern or a template stands for. There may be none."""
        if pattern in self.by_name:
            return {pattern: self.by_name[pattern]}
        if "*" in pattern:
            matches = matcher(pattern)
            return {name: kept for name, kept in self.by_name.items() if matches(name)}
        for event in self.events:
            if pattern in (event.template, event.prefix.rstrip(":_") + event.suffix):
                return {event.name: [event]}
        return {}

    def segment(self, name: str) -> Segment | None:
        """The one that has exactly this name, or this key."""
        return self._by_name_or_key.get(name)

    @cached_property
    def _by_name_or_key(self) -> dict[str, Segment]:
        return {word: s for s in self.texts + self.segments for word in (s.name, s.key)}

    def find_segments(self, pattern: str) -> list[Segment]:
        """The segments that a name, a key or a pattern stands for. There may be none."""
        if exact := self.segment(pattern):
            return [exact]
        undated, matches = self.segments + self.texts, matcher(pattern)
        found = (s for s in undated if matches(s.name) or (TAG in pattern and matches(s.key)))
        return sorted(found, key=lambda segment: segment.name)

    def no_event(self, pattern: str) -> UnknownNameError:
        if pattern in self.unfit:
            return UnknownNameError(f"{quoted(pattern)} holds {self.unfit[pattern]}")
        if self.find_segments(pattern):
            return UnknownNameError(
                f"{quoted(pattern)} is a segment, and no event: its key holds no date"
            )
        advice = suggestion(pattern, [*self.by_name, *self.event_patterns])
        if not self.events:
            advice = "; the database has no keys with a date in their names"
        # The cause may be a wrong number of shards.
        causes = "".join(f" ({warning})" for warning in self.warnings)
        return UnknownNameError(f"there is no event {quoted(pattern)}{causes}{advice or _SEE_LIST}")

    def no_segment(self, pattern: str) -> UnknownNameError:
        if pattern in self.unfit:
            return UnknownNameError(f"{quoted(pattern)} holds {self.unfit[pattern]}")
        if self.find_events(pattern):
            return UnknownNameError(
                f"{quoted(pattern)} is an event, and no segment: its keys hold dates"
            )
        names = [*(segment.name for segment in self.segments), *self.segment_patterns]
        advice = suggestion(pattern, names) or _SEE_LIST
        return UnknownNameError(f"there is no segment {quoted(pattern)}{advice}")


_SEE_LIST = "; `bitmill ls` lists what there is"
_SEPARATOR = re.compile("[:/_]")


def _sibling_patterns(names: Iterable[str]) -> dict[str, int]:
    counts = defaultdict[str, int](int)
    for name in names:
        for separator in _SEPARATOR.finditer(name):
            counts[f"{name[: separator.end()]}*"] += 1
    return {pattern: count for pattern, count in sorted(counts.items()) if count > 1}
