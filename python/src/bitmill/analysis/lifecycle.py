"""New, returning, resurrected and dormant users: three `BM.SERIES`, and their differences."""

from dataclasses import replace

from ..formulas import quote
from ..periods import Step, adjective, shifted
from . import spans
from .answers import STATES, LifecycleAnswer, LifecycleRow
from .inquiry import Inquiry
from .places import Place
from .questions import Lifecycle

_MOST_PERIODS_BY_DEFAULT = 36


def answer(inquiry: Inquiry, question: Lifecycle) -> LifecycleAnswer:
    by = _prepare(inquiry, question)
    [event], span = inquiry.events, inquiry.span
    first = next(span.periods(by))
    recent = inquiry.keys(event, spans.widened(shifted(first.start, by, -1), span.end, by)[0])
    history = inquiry.keys(event, min(inquiry.history_start(event), span.start))

    def counts(formula: str, keys: str) -> dict[str | None, dict[str, int]]:
        words = [*inquiry.where.filter, *["BY", by] * (by != event.unit), formula.format(by), keys]
        parts = inquiry.each_segment("BM.SERIES", *words)
        return {segment: dict(series.rows) for segment, series in parts.items()}

    # The parts are counted before the whole, so that writes meanwhile leave no negative rest.
    new = counts("{0} & ~any(before({0}))", history)
    returning = counts("{0} & prev({0})", recent)
    active = counts("{0}", recent)
    rows = []
    for segment, users in active.items():
        for before, (label, now) in zip(users.values(), list(users.items())[1:], strict=False):
            if (period := span.labelled(label, by)).start >= first.start:
                fresh, kept = new[segment][label], returning[segment][label]
                rows.append(
                    LifecycleRow(segment, period, fresh, kept, now - fresh - kept, before - kept)
                )
    if span.start <= inquiry.history_start(event):
        inquiry.notes.append(f"The data starts in {first.label}, so everyone is new then.")
    title = f"{adjective(by).capitalize()} lifecycle of {event.name}"
    return LifecycleAnswer(by=by, rows=rows, **inquiry.heading(title))


def behind(inquiry: Inquiry, question: Lifecycle, place: Place) -> tuple[str, str]:
    by = _prepare(inquiry, question)
    [event], period, state = inquiry.events, place.period_in(inquiry.span, by), place.among(STATES)
    previous, history = shifted(period.start, by, -1), inquiry.history_start(event)
    now, before, ever = (
        f"any({quote(inquiry.keys(event, start, end))})"
        for start, end in (
            inquiry.span.within(period.start, by),
            (previous, period.start),
            (min(history, previous), period.start),
        )
    )
    formulas = {
        "new": f"{now} & ~{ever}",
        "returning": f"{now} & {before}",
        "resurrected": f"{now} & ~{before} & {ever}",
        "dormant": f"{before} & ~{now}",
    }
    return f"{state.capitalize()} users of {event.name} in {period.label}", formulas[state]


def _prepare(inquiry: Inquiry, question: Lifecycle) -> Step:
    """Each period is compared with the whole one before, so the first cannot start midway."""
    inquiry.read([inquiry.one(question.events[0])], question.by)
    by, span = inquiry.unit(question.by, _MOST_PERIODS_BY_DEFAULT), inquiry.span
    start = spans.widened(span.start, span.end, by)[0]
    known_start = max(start, spans.extent(inquiry.events[0], question.tz)[0])
    if known_start < span.start:
        start = max(start, inquiry.history_start(inquiry.events[0]))
        inquiry.span = replace(span, start=start, known_start=known_start)
        inquiry.notes.append(f"The range starts within a {by}, which is counted from its start.")
    return by
