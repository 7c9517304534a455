"""Users in each period: `BM.SERIES`, or `BM.NUMSERIES` for numbers."""

from ..amounts import Number
from ..periods import Step, adjective
from ..shares import share
from ..text import listed
from .answers import TrendAnswer, TrendLine, TrendPoint
from .inquiry import Inquiry
from .questions import Trend

_MOST_PERIODS_BY_DEFAULT = 400
_MOST_IN_TITLE = 3


def answer(inquiry: Inquiry, question: Trend) -> TrendAnswer:
    named = {kept[0].name: kept for name in question.events for kept in inquiry.matching(name)}
    inquiry.read(list(named.values()), question.by, together=False)
    by = inquiry.unit(question.by, _MOST_PERIODS_BY_DEFAULT)

    lines = []
    for event in inquiry.events:
        command = "BM.NUMSERIES" if event.has_numbers else "BM.SERIES"
        words = [*inquiry.where.filter, *["BY", by] * (by != event.unit), by, inquiry.keys(event)]
        for segment, series in inquiry.each_segment(command, *words).items():
            parts = [event.name] * (len(named) > 1 or segment is None) + [segment] * bool(segment)
            points = [_point(inquiry, by, *row) for row in series.rows]
            name = ", ".join(map(str, parts))
            lines.append(TrendLine(segment, name, event.name, event.has_numbers, points))

    are_sums = all(event.has_numbers for event in inquiry.events)
    if question.top and not question.split:
        if len(lines) > question.top:
            inquiry.notes.append(
                f"These are the {question.top:,} largest of {len(lines):,} events."
            )
        lines.sort(key=lambda line: -sum(p.sum or 0 if are_sums else p.users for p in line.points))
        del lines[question.top :]
    names = question.events
    subject = listed(names) if len(names) <= _MOST_IN_TITLE else f"{len(named):,} events"
    title = f"{adjective(by).capitalize()} {'sum' if are_sums else 'users'} of {subject}"
    return TrendAnswer(by=by, lines=lines, **inquiry.heading(title))


def _point(
    inquiry: Inquiry, by: Step, label: str, users: int, sum: Number | None = None
) -> TrendPoint:
    per_user = None if sum is None else share(sum, users)
    return TrendPoint(inquiry.span.labelled(label, by), users, sum, per_user)
