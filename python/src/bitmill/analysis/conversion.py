"""An ordered funnel: one `BM.FUNNEL`, and one more for each period of entry.

A split by the day of entry would not do. It gives a day the credit for whoever entered on it, even
if the run that converted started on another.
"""

from collections import defaultdict
from datetime import datetime
from itertools import pairwise

from redis import ResponseError

from ..formulas import quote
from ..periods import DAY, count_between
from ..shares import share
from ..text import counted, quoted
from . import buckets
from .answers import ConversionAnswer, ConversionEntry, ConversionStep
from .inquiry import Inquiry
from .options import QuestionError
from .places import Place
from .questions import Conversion

_MOST_ENTRY_PERIODS = 1000
_IN_A_DAY = {"day": 1, "hour": 24, "minute": 24 * 60}


def answer(inquiry: Inquiry, question: Conversion) -> ConversionAnswer:
    window = _prepare(inquiry, question)
    events, span = inquiry.events, inquiry.span
    options = ["STRICT" if question.strict else "ORDERED", *inquiry.where.filter]
    options += [] if window is None else ["WINDOW", str(window)]
    ranges = _ranges(inquiry, question, span.start, span.end)
    parts = inquiry.each_segment("BM.FUNNEL", *options, "TIMES", "KEYS", *ranges)

    steps, times = [], []
    longest = buckets.largest(0, [funnel.times for funnel in parts.values()])
    for segment, funnel in parts.items():
        for at, (event, users) in enumerate(zip(events, funnel.counts, strict=True)):
            of_previous = share(users, funnel.counts[at - 1]) if at else None
            rate = share(users, funnel.counts[0])
            steps.append(ConversionStep(segment, at + 1, event.name, users, rate, of_previous))
        times += buckets.of_counts(segment, 0, funnel.times, longest)

    entries = _entries(inquiry, question, options) if question.by else []
    _remark(inquiry, question)
    title = f"Conversion from {events[0].name} to {events[-1].name}"
    if question.window is not None:
        title += f" within {counted(question.window, 'day')}"
    unit, size = events[0].unit, events[0].units_per_key
    return ConversionAnswer(
        by=question.by,
        steps=steps,
        entries=entries,
        buckets=times,
        buckets_title=f"{f'Steps of {size} {unit}' if size > 1 else unit.capitalize()}s to convert",
        **inquiry.heading(title + f", by {question.by} of entry" * bool(question.by)),
    )


def behind(inquiry: Inquiry, question: Conversion, place: Place) -> tuple[str, str]:
    window, span = _prepare(inquiry, question), inquiry.span
    step = int(place.among([str(at + 1) for at in range(len(inquiry.events))]))
    title, entry = f"Users who reached {inquiry.events[step - 1].name}", (span.start, span.end)
    if place.period and question.by:
        entry = span.within(place.period_in(span, question.by).start, question.by)
        title += f", of those who entered in {place.period}"
    ranges = [quote(keys) for keys in _ranges(inquiry, question, *entry)[:step]]
    if step == 1:
        return title, f"any({ranges[0]})"
    operands = ranges if window is None else [str(window), *ranges]
    return title, f"{'strictly' if question.strict else 'ordered'}({', '.join(operands)})"


def _prepare(inquiry: Inquiry, question: Conversion) -> int | None:
    """Gives the window, in keys."""
    by = "day" if question.window is not None and question.by != "hour" else question.by
    inquiry.read([inquiry.one(name) for name in question.events], by)
    first = inquiry.events[0]
    if question.window is None:
        return None
    return question.window * _IN_A_DAY[first.unit] // first.units_per_key


def _ranges(inquiry: Inquiry, question: Conversion, start: datetime, end: datetime) -> list[str]:
    """The keys of each step, for those who enter from `start` until `end`."""
    until = inquiry.span.end
    if question.window is not None:
        # A day more, since a window of hours may cross a change of the clocks.
        spare = inquiry.events[0].unit != "day"
        until = min(until, end + (question.window + spare) * DAY)
    first, *later = inquiry.events
    return [inquiry.keys(first, start, end), *(inquiry.keys(e, start, until) for e in later)]


def _entries(inquiry: Inquiry, question: Conversion, options: list[str]) -> list[ConversionEntry]:
    span, by = inquiry.span, inquiry.unit(question.by, _MOST_ENTRY_PERIODS)
    entries = defaultdict[str | None, list[ConversionEntry]](list)
    if (periods := count_between(span.start, span.end, by)) > _MOST_ENTRY_PERIODS:
        raise QuestionError(
            f"that is {periods:,} periods of entry, and the most is {_MOST_ENTRY_PERIODS:,}; ask "
            "for longer periods, or a shorter range"
        )
    for period in span.periods(by):
        start, end = span.within(period.start, by)
        is_cut_short = end + (question.window or 0) * DAY > span.known_end
        period = period._replace(is_partial=period.is_partial or is_cut_short)
        ranges = _ranges(inquiry, question, start, end)
        for segment, counts in _counts(inquiry, options, ranges).items():
            rate = share(counts[-1], counts[0])
            entries[segment].append(ConversionEntry(segment, period, counts, rate))
    return [entry for own in entries.values() for entry in own]


def _counts(inquiry: Inquiry, options: list[str], ranges: list[str]) -> dict[str | None, list[int]]:
    """Under `bitmill.empty-ranges refuse`, stops before a step with no key, which nobody took."""
    for steps in range(len(ranges), 0, -1):
        try:
            parts = inquiry.each_segment("BM.FUNNEL", *options, "KEYS", *ranges[:steps])
            return {name: part.counts + [0] * (len(ranges) - steps) for name, part in parts.items()}
        except ResponseError as error:
            # One shard may lack a key that another has.
            if inquiry.mill.shards or "has no key that exists" not in str(error):
                raise
    names: list[str | None] = [segment.name for segment in inquiry.segments]
    return {name: [0] * len(ranges) for name in names or [None]}


def _remark(inquiry: Inquiry, question: Conversion) -> None:
    unit = inquiry.events[0].unit
    if not question.strict:
        inquiry.notes.append(f"Steps within one {unit} count as being in order.")
        for name in {a.name for a, b in pairwise(inquiry.events) if a == b}:
            inquiry.warnings.append(
                f"one {quoted(name)} counts for both of its steps; add --strict to ask for one in "
                f"a later {unit}"
            )
    if question.window is None:
        inquiry.notes.append("With no window, those who entered later had less time to convert.")
    elif question.window:
        inquiry.notes.append(
            f"Those who entered in the last {counted(question.window, 'day')} had less than the "
            "whole window."
        )
