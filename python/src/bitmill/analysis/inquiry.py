"""What every report does on the way to its answer: find the keys, send commands, and take notes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from redis import ResponseError

from ..catalogue import Catalogue, Event, Segment
from ..catalogue.missing import absent, warnings_for
from ..client import Bitmill
from ..formulas import quote
from ..keys import escape, tagged
from ..periods import DAY, STEPS, Step, adjective, count_between, from_label
from ..syntax import parse
from ..text import Word, counted, listed, quoted
from . import spans
from .options import QuestionError, length_named
from .questions import Cohorts, Conversion, Question, Splittable
from .selection import Selection, select
from .spans import Span

_MOST_NAMED = 3
# As many days as 10,000 hourly keys hold. A formula that names more is too long for the server.
_MOST_DAYS_OF_HOURS = 416


class Inquiry:
    """One question being answered. `read` comes first, and sets `events` and `span`."""

    events: list[Event]
    span: Span

    def __init__(self, mill: Bitmill, question: Question[Any], catalogue: Catalogue):
        self.mill, self.question, self.catalogue = mill, question, catalogue
        self.notes: list[str] = []
        self.warnings = list(catalogue.warnings)
        self.commands: list[tuple[str, ...]] = []

    def one(self, name: str) -> list[Event]:
        """The ways in which the one event of this name is kept."""
        first, *others = self.matching(name)
        if others:
            raise QuestionError(
                f"{quoted(name)} matches {len(others) + 1:,} events, such as "
                f"{quoted(first[0].name)}; {self.question.kind} needs one here"
            )
        return first

    def matching(self, pattern: str) -> list[list[Event]]:
        if not (found := self.catalogue.find_events(pattern)):
            raise self.catalogue.no_event(pattern)
        return list(found.values())

    def read(self, events: Sequence[list[Event]], by: Step | None, together: bool = True) -> None:
        """Picks keys that can be merged `by` that unit, and `together` of one length."""
        question, now = self.question, self._now(events[0][0])
        since, until = (str(day) if day else None for day in (question.start, question.end))
        asked = spans.asked_for(since, until, question.last, now)
        groups = [events] if together else [[kept] for kept in events]
        self.events = [e for group in groups for e in spans.choose(group, by, question.tz, asked)]
        starts, ends = zip(*(spans.extent(e, question.tz) for e in self.events), strict=True)
        data = Span(*spans.widened(min(starts), max(ends), "day"), min(starts), max(ends))
        names = self.names(self.events)

        if question.last and not until and data.end <= asked[0]:
            asked = spans.asked_for(None, None, question.last, data.end - DAY)
            last = counted(*length_named(question.last))
            self.warnings.append(
                f"there are no keys of {names} in the last {last}, so this is the last {last} of "
                "the data"
            )
        start, end = max(asked[0], data.start), min(asked[1], data.end)
        if start >= end:
            raise QuestionError(f"that range has no keys of {names}; the data is from {data}")
        if datetime.min < asked[0] < start or end < asked[1] < datetime.max:
            self.notes.append(f"The data is from {data}, so it covers only a part of the range.")
        longest = max((event.unit for event in self.events), key=STEPS.index)
        if (whole := spans.widened(start, end, longest)) != (start, end):
            self.notes.append(f"The keys are {adjective(longest)}, so whole {longest}s are read.")
        known = max(whole[0], data.known_start), min(whole[1], data.known_end, now)
        self.span = Span(*whole, *known)
        self._remark_on_keys(events)

    def unit(self, by: Step | None, most_periods: int) -> Step:
        zone = self.question.tz
        if (
            by == "hour"
            and zone
            and self.question.kind != "trend"
            and self.span.changes_clocks(zone)
        ):
            raise QuestionError(
                f"the clocks of {zone} change in that range, so its hours do not follow one "
                "another; leave out tz, or ask by day"
            )
        return by or spans.default_unit(self.events, self.span, most_periods)

    def keys(self, event: Event, start: datetime | None = None, end: datetime | None = None) -> str:
        """The event's range, by default over the span."""
        zone = self.question.tz
        modifiers = [f"tz={zone}", "utc"] if spans.is_cut_by_zone(event, zone) else []
        return event.between(start or self.span.start, end or self.span.end, *modifiers)

    def history_start(self, event: Event) -> datetime:
        return spans.widened(*spans.extent(event, self.question.tz), event.unit)[0]

    def days_of_hours(self, event: Event) -> list[str] | None:
        """A measure of each user's days, and its keys, if those are shorter than days."""
        if event.unit not in spans.WITHIN_A_DAY:
            return None
        days = spans.with_keys(event, self.question.tz, self.span, "day") or [self.span.start]
        if len(days) > _MOST_DAYS_OF_HOURS:
            return None
        operands = ",".join(f"any(d{at:x})" for at in range(len(days)))
        return [f"count({operands})", *(self.keys(event, day, day + DAY) for day in days)]

    @cached_property
    def where(self) -> Selection:
        if not self.question.where:
            return Selection()

        selection = select(self.question.where, self.catalogue, self._range_in_where)
        self.warnings += warnings_for(self.mill, absent(self.mill, selection.keys), self.catalogue)
        return selection

    @cached_property
    def segments(self) -> list[Segment]:
        """Those of the split. With `top`, the ones with the most of the first event."""
        question = self.question
        if not (isinstance(question, Splittable) and question.split):
            return []
        if not (segments := self.catalogue.find_segments(question.split)):
            raise self.catalogue.no_segment(question.split)
        if not question.top:
            return segments
        keys = self.keys(self.events[0])
        ranking = ["COUNT", *self.where.within(f"any({quote(keys)})").words]
        if self.events[0].has_numbers and question.kind == "trend":
            ranking = ["NUMSTATS", *self.where.filter, "sum(amounts)", keys]
        arguments = [segment.argument for segment in segments]
        split = self.run("BM.SPLIT", len(segments), *arguments, "TOP", question.top, *ranking)
        if len(segments) > question.top:
            self.notes.append(
                f"These are the {question.top:,} largest of {len(segments):,} segments."
            )
        by_key = {segment.key: segment for segment in segments}
        return [by_key[key] for key, _ in split.segments]

    def run(self, command: str, *arguments: Word) -> Any:
        request = parse(command, [str(word) for word in arguments])
        try:
            result = self.mill.run(command, *request.words)
        except ResponseError as error:
            if "max-keys" in str(error):
                self._check_events_overlap()
            raise
        self.commands.append((command, *request.words))
        return result

    def each_segment(self, command: str, *arguments: Word) -> dict[str | None, Any]:
        """The command's result by the name of each segment, or by None if there is no split."""
        if not self.segments:
            return {None: self.run(command, *arguments)}
        keys = [segment.argument for segment in self.segments]
        split = self.run("BM.SPLIT", len(keys), *keys, command.removeprefix("BM."), *arguments)
        return {s.name: part for s, (_, part) in zip(self.segments, split.segments, strict=True)}

    def user_names(self, dictionary: str | None, ids: Sequence[int]) -> list[str | None] | None:
        """From the dictionary that is asked for, or else from the database's only one."""
        if dictionary is None and len(self.catalogue.dictionaries) == 1:
            [dictionary] = self.catalogue.dictionaries
            self.notes.append(f"Names are from {quoted(dictionary)}, the only dictionary.")
        if dictionary is None:
            return None
        if ids:
            self.commands.append(("BM.DICTNAMES", escape(dictionary), *map(str, ids)))
        return self.mill.names(escape(dictionary), ids)

    def heading(self, title: str) -> dict[str, Any]:
        """The fields that every answer has."""
        question = self.question
        if isinstance(question, Splittable) and question.split:
            family = re.sub(r"[:/_]?[^:/_]*\*.*", "", question.split)
            title += f", by {family or 'segment'}"
        subtitle = str(self.span)
        if any(spans.is_cut_by_zone(event, question.tz) for event in self.events):
            subtitle += f", {question.tz} time"
        if question.where:
            subtitle += f", where {question.where}"
        return dict(
            title=question.title or title,
            subtitle=subtitle,
            notes=self.notes,
            warnings=self.warnings,
            commands=self.commands,
            segments=[segment.name for segment in self.segments],
        )

    @staticmethod
    def names(events: Sequence[Event]) -> str:
        names = list(dict.fromkeys(quoted(event.name) for event in events))
        return listed(names) if len(names) <= _MOST_NAMED else counted(len(names), "event")

    def _check_events_overlap(self) -> None:
        """The time between events that lie far apart can make a range too long for the server."""
        early = min(self.events, key=lambda event: event.end)
        late = max(self.events, key=lambda event: event.start)
        if early.end <= late.start and self.span.start < early.end and late.start < self.span.end:
            raise QuestionError(
                f"{quoted(early.name)} has keys from {early.first} to {early.last}, and "
                f"{quoted(late.name)} from {late.first} to {late.last}; pick events whose dates "
                "overlap"
            )

    def _range_in_where(self, kept: list[Event]) -> str:
        asked = self.span.start, self.span.end
        [event] = spans.choose([kept], None, self.question.tz, asked)
        whole = spans.widened(*asked, event.unit)
        keys = f"{quoted(event.name)} stands for its {adjective(event.unit)} keys"
        if whole != asked:
            self.warnings.append(f"in where, {keys}, which reach beyond the range")
        elif event.unit != "day":
            self.notes.append(f"In where, {keys}.")
        return self.keys(event, *whole)

    def _now(self, event: Event) -> datetime:
        if self.question.tz:
            return datetime.now(ZoneInfo(self.question.tz)).replace(tzinfo=None)
        # A label shows the time in the server's zone, even to a user who may not read settings.
        keys = f"{escape(event.prefix)}[minute..minute]{escape(event.suffix)}"
        # Under `bitmill.empty-ranges refuse` there is no such answer.
        with suppress(ResponseError):
            series = Bitmill(self.mill.redis).series(
                "x", tagged(keys, 0) if self.mill.shards else keys
            )
            return from_label(series.rows[0][0], "minute")
        return datetime.now(UTC).replace(tzinfo=None)

    def _remark_on_keys(self, events: Sequence[list[Event]]) -> None:
        zone = self.question.tz
        uncut = [event for event in self.events if not spans.is_cut_by_zone(event, zone)]
        if zone and uncut:
            self.warnings.append(
                f"with no hourly keys of {self.names(uncut)}, the days stay as they were cut when "
                f"written; {zone} only tells what day it is now"
            )
        for event, kept in dict(zip(self.events, events, strict=True)).items():
            self.warnings += [
                f"this reads {quoted(event.template)}, and not {quoted(other.template)}, which "
                f"has keys from {other.first} to {other.last}; give that in place of the name to "
                "read those"
                for other in spans.left_unread(event, kept)
            ]
            if len(events) <= _MOST_NAMED:
                self._remark_on_gaps(event)
        if isinstance(self.question, Cohorts | Conversion):
            for event in dict.fromkeys(self.events[1:]):
                self._warn_of_a_short_history(event)

    def _warn_of_a_short_history(self, event: Event) -> None:
        """With signups of years and visits of 90 days, the old cohorts seem never to return."""
        start, end = spans.extent(event, self.question.tz)
        lacking = max(start - self.span.start, self.span.end - end)
        if lacking > max(7 * DAY, (self.span.end - self.span.start) / 4):
            self.warnings.append(
                f"{quoted(event.name)} has keys only from {event.first} to {event.last}, so nobody "
                "seems to have had it outside that time; narrow the range if those keys are lost"
            )

    def _remark_on_gaps(self, event: Event) -> None:
        """Keys that expired, or were never loaded, look just like days on which nobody came."""
        unit, span = max(event.unit, "day", key=STEPS.index), self.span
        present = spans.with_keys(event, self.question.tz, span, unit)
        total = count_between(span.start, span.end, unit)
        if gaps := total - len(present):
            self.notes.append(
                f"{quoted(event.name)} has no key for {gaps:,} of the {counted(total, unit)}, so "
                "nobody counts then."
            )
