"""Which of an event's keys a report reads, and over what time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from ..catalogue import Event
from ..periods import (
    DAY,
    STEPS,
    Step,
    adjective,
    count_between,
    fits,
    from_label,
    label_of,
    last_before,
    shifted,
    start_of,
)
from ..text import listed, quoted
from .answers import Period
from .options import QuestionError, length_named, period_named

# Days show where the data starts and ends, with few keys. Only hours can be cut by another zone.
_PREFERRED: tuple[Step, ...] = ("day", "hour", "minute", "week", "month", "quarter")
WITHIN_A_DAY = ("hour", "minute")


@dataclass(frozen=True)
class Span:
    """The keys from `start` until `end` are read, which are whole days.

    The range, the data and the clock all cover the time from `known_start` until `known_end`.
    """

    start: datetime
    end: datetime
    known_start: datetime
    known_end: datetime

    def period(self, start: datetime, unit: Step) -> Period:
        is_partial = start < self.known_start or shifted(start, unit) > self.known_end
        return Period(label_of(start, unit), start, is_partial)

    def labelled(self, label: str, unit: Step) -> Period:
        return self.period(from_label(label, unit), unit)

    def periods(self, unit: Step) -> Iterator[Period]:
        first = start_of(self.start, unit)
        for count in range(count_between(self.start, self.end, unit)):
            yield self.period(shifted(first, unit, count), unit)

    def within(self, start: datetime, unit: Step) -> tuple[datetime, datetime]:
        """The part of one period that is read."""
        return max(start, self.start), min(shifted(start, unit), self.end)

    def changes_clocks(self, zone: str) -> bool:
        days = (self.start + count * DAY for count in range((self.end - self.start).days + 1))
        return len({ZoneInfo(zone).utcoffset(day) for day in days}) > 1

    def __str__(self) -> str:
        first, last = (f"{day.day} {day:%b %Y}" for day in (self.start, self.end - DAY))
        return first if first == last else f"{first} to {last}"


def asked_for(
    start: str | None, end: str | None, last: str | None, now: datetime
) -> tuple[datetime, datetime]:
    """The start and the end of the range that a question's options give."""
    until = period_named(end, now)[1] if end else datetime.max
    if last:
        count, unit = length_named(last)
        until = until if end else start_of(now, "day") + DAY
        count = min(count, count_between(datetime(1970, 1, 1), until, unit))
        return shifted(last_before(until, unit), unit, 1 - count), until
    since = period_named(start, now)[0] if start else datetime.min
    if since >= until:
        raise QuestionError(f"from {start} is after to {end}; swap them")
    return since, until


def is_cut_by_zone(event: Event, zone: str | None) -> bool:
    return bool(zone) and event.unit in WITHIN_A_DAY


def extent(event: Event, zone: str | None) -> tuple[datetime, datetime]:
    """When the event's keys start and end, in the report's time."""
    return _local(event.start, event, zone), _local(event.end, event, zone)


def with_keys(event: Event, zone: str | None, span: Span, unit: Step) -> list[datetime]:
    """The start of each period of the span in which the event has a key."""
    starts = (_local(start, event, zone) for start in event.starts)
    return sorted({start_of(start, unit) for start in starts if span.start <= start < span.end})


def _local(moment: datetime, event: Event, zone: str | None) -> datetime:
    if not (zone and is_cut_by_zone(event, zone)):
        return moment
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def widened(start: datetime, end: datetime, unit: Step) -> tuple[datetime, datetime]:
    """Out to whole periods of the unit, and at least to whole days."""
    unit = max(unit, "day", key=STEPS.index)
    return start_of(start, unit), shifted(last_before(end, unit), unit)


def choose(
    events: Sequence[Sequence[Event]],
    by: Step | None,
    zone: str | None,
    asked: tuple[datetime, datetime],
) -> list[Event]:
    """One way in which each event is kept, all of one unit: those that fill the most periods."""
    for kept in events:
        if by and not any(fits(event.unit, by) for event in kept):
            units = listed(list(dict.fromkeys(adjective(event.unit) for event in kept)))
            raise QuestionError(
                f"{quoted(kept[0].name)} has only {units} keys, which do not tell who came in "
                f"each {by}; ask for another period, or keep shorter keys"
            )
    choices = []
    for unit in _PREFERRED:
        alike = [[event for event in kept if event.unit == unit] for kept in events]
        if all(alike) and (not by or fits(unit, by)):
            choices.append([max(own, key=lambda event: len(event.starts)) for own in alike])
    if not choices:
        kept_as = [f"{quoted(kept[0].name)} has {adjective(kept[0].unit)} keys" for kept in events]
        raise QuestionError(
            f"{listed(list(dict.fromkeys(kept_as)))}; to be followed together, the events need "
            "keys of one length"
        )

    def worth(chosen: list[Event]) -> tuple[bool, int]:
        filled = {
            (event.name, start_of(start, by))
            for event in chosen
            for start in event.starts
            if by and asked[0] <= start < asked[1]
        }
        return is_cut_by_zone(chosen[0], zone), len(filled)

    return choices[0] if len(choices) == 1 else max(choices, key=worth)


def left_unread(chosen: Event, kept: Sequence[Event]) -> Iterator[Event]:
    """The other ways in which the event is kept, if they may hold what the chosen keys lack."""
    for other in kept:
        is_earlier = other.start < start_of(chosen.start, other.unit)
        is_beyond = is_earlier or other.starts[-1] >= chosen.end
        if other is not chosen and (is_beyond or other.unit == chosen.unit):
            yield other


def default_unit(events: Sequence[Event], span: Span, most_periods: int) -> Step:
    """The shortest that the keys allow, from a day up, with no more periods than that."""
    units = [unit for unit in STEPS[2:] if all(fits(event.unit, unit) for event in events)]
    if not units:
        raise QuestionError("weekly keys and longer ones share no period; ask about each alone")
    few = (unit for unit in units if count_between(span.start, span.end, unit) <= most_periods)
    return next(few, units[-1])
