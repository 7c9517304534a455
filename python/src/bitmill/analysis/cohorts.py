"""Retention, and revenue by cohort: one `BM.RETENTION`."""

from collections.abc import Sequence
from itertools import accumulate

from ..amounts import Number
from ..formulas import quote
from ..periods import Step, adjective, count_between, shifted
from ..shares import share
from ..text import quoted
from .answers import CohortCell, CohortCurve, CohortRow, CohortsAnswer
from .inquiry import Inquiry
from .options import QuestionError
from .places import Place
from .questions import Cohorts

_MOST_PERIODS_BY_DEFAULT = 24
# With fewer users than this, one of them moves a rate by several points.
_FEW_USERS = 30
_MOST_NAMED = 3


def answer(inquiry: Inquiry, question: Cohorts) -> CohortsAnswer:
    by = _prepare(inquiry, question)
    start, back = inquiry.events
    span, selection = inquiry.span, inquiry.where
    words: list[str | int] = ["BY", by] if by != start.unit else []
    if question.periods and question.periods < count_between(span.start, span.end, by):
        words += ["PERIODS", question.periods]
    if question.first:
        words.append("FIRST")
        if (history := inquiry.history_start(start)) < span.start:
            # `FIRST` sees only the range, so those who came before it are filtered out.
            selection = selection.within(f"~any({quote(inquiry.keys(start, history, span.start))})")
        else:
            inquiry.notes.append("The first cohort also holds whoever came before the data starts.")
    elif start == back:
        inquiry.notes.append(f"Users are in the cohort of each {by} in which they came.")
    words += ["SUM"] * question.sum + selection.filter
    parts = inquiry.each_segment("BM.RETENTION", *words, "KEYS", *map(inquiry.keys, (start, back)))

    rows, overall, thin = [], [], []
    for segment, retention in parts.items():
        own = []
        for label, size, cells in retention.cohorts:
            period, totals = span.labelled(label, by), [c for c in cells if c is not None]
            row = CohortRow(segment, period, size, [])
            for later, total in enumerate(accumulate(totals) if question.sum else totals):
                is_partial = shifted(period.start, by, later + 1) > span.known_end
                row.cells.append(CohortCell(total, share(total, size), is_partial))
            own.append(row)
        rows += own
        overall.append(_curve(segment, own))
        if segment is not None and (since := _first_thin_period(own)) is not None:
            thin.append(f"{quoted(segment)} from {by} {since}")
    if thin:
        more = f", and {len(thin) - _MOST_NAMED:,} more" * (len(thin) > _MOST_NAMED)
        inquiry.notes.append(
            f"Some curves rest on fewer than {_FEW_USERS} users, and may jump by chance: "
            f"{', '.join(thin[:_MOST_NAMED])}{more}."
        )

    title = f"{adjective(by).capitalize()} retention of {start.name}"
    if question.sum:
        title = f"Sum of {back.name} for each member of the {adjective(by)} {start.name} cohorts"
    elif start != back:
        title = f"{adjective(by).capitalize()} retention from {start.name} to {back.name}"
    return CohortsAnswer(
        by=by,
        is_sum=question.sum,
        width=max(len(row.cells) for row in rows),
        rows=rows,
        overall=overall,
        **inquiry.heading(title + ", from the first time" * question.first),
    )


def behind(inquiry: Inquiry, question: Cohorts, place: Place) -> tuple[str, str]:
    by = _prepare(inquiry, question)
    (start, back), span = inquiry.events, inquiry.span
    period = place.period_in(span, by)
    column = place.among(["size", *map(str, range(count_between(period.start, span.end, by)))])
    since, until = span.within(period.start, by)
    title = f"The {start.name} cohort of {period.label}"
    formula = f"any({quote(inquiry.keys(start, since, until))})"
    if question.first and (history := inquiry.history_start(start)) < since:
        formula += f" & ~any({quote(inquiry.keys(start, history, since))})"
    if column == "size":
        return title, formula
    later = span.within(shifted(period.start, by, int(column)), by)
    returns = inquiry.keys(back, since if question.sum else later[0], later[1])
    when = f"{'by' if question.sum else 'in'} {by} {column}"
    return f"{title}, with {back.name} {when}", f"{formula} & any({quote(returns)})"


def _prepare(inquiry: Inquiry, question: Cohorts) -> Step:
    inquiry.read([inquiry.one(question.events[at]) for at in (0, -1)], question.by)
    if question.sum and not inquiry.events[1].has_numbers:
        raise QuestionError(
            f"{quoted(inquiry.events[1].name)} holds who came and no numbers, so it has no sum; "
            "`bitmill load --sum` writes keys that do"
        )
    return inquiry.unit(question.by, _MOST_PERIODS_BY_DEFAULT)


def _curve(segment: str | None, rows: Sequence[CohortRow]) -> CohortCurve:
    width = max(len(row.cells) for row in rows)
    totals: list[Number] = [0] * width
    for row in rows:
        for later, cell in enumerate(row.cells):
            if not cell.is_partial:
                totals[later] += cell.total
    return CohortCurve(
        segment, sum(row.size for row in rows), list(map(share, totals, _bases(rows)))
    )


def _bases(rows: Sequence[CohortRow]) -> list[int]:
    """How many users each point of the curve rests on."""
    sizes = [0] * max(len(row.cells) for row in rows)
    for row in rows:
        for later, cell in enumerate(row.cells):
            sizes[later] += 0 if cell.is_partial else row.size
    return sizes


def _first_thin_period(rows: Sequence[CohortRow]) -> int | None:
    return next((later for later, base in enumerate(_bases(rows)) if 0 < base < _FEW_USERS), None)
