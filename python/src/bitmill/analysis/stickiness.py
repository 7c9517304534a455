"""Daily over 30-day actives, from two `BM.SERIES`, and the days that users came, from one more."""

from ..periods import DAY
from ..shares import share
from . import buckets, spans
from .answers import Bucket, StickinessAnswer, StickinessRow
from .inquiry import Inquiry
from .questions import Stickiness

_DAYS = 30


def answer(inquiry: Inquiry, question: Stickiness) -> StickinessAnswer:
    inquiry.read([inquiry.one(question.events[0])], "day")
    [event], span, lead = inquiry.events, inquiry.span, (_DAYS - 1) * DAY
    options = [*inquiry.where.filter, *["BY", "day"] * (event.unit != "day")]
    daily = inquiry.each_segment("BM.SERIES", *options, "day", inquiry.keys(event))
    rolling = [f"any(last({_DAYS}, day))", inquiry.keys(event, span.start - lead)]
    monthly = inquiry.each_segment("BM.SERIES", *options, *rolling)

    data_start, rows = spans.extent(event, question.tz)[0], []
    for segment, series in daily.items():
        for (label, users), (_, among) in zip(series.rows, monthly[segment].rows, strict=True):
            day = span.labelled(label, "day")
            day = day._replace(is_partial=day.is_partial or day.start - lead < data_start)
            rows.append(StickinessRow(segment, day, users, among, share(users, among)))
    if span.start - lead < data_start:
        inquiry.notes.append(f"The data's first {_DAYS - 1} days have no {_DAYS} days behind them.")
    return StickinessAnswer(
        rows=rows,
        buckets=_days_of_use(inquiry),
        buckets_title="Days on which a user came",
        **inquiry.heading(f"Daily over {_DAYS}-day users of {event.name}"),
    )


def _days_of_use(inquiry: Inquiry) -> list[Bucket]:
    [event], scope = inquiry.events, inquiry.where.filter
    if event.unit == "day":
        parts = inquiry.each_segment("BM.HISTOGRAM", *scope, "KEYS", inquiry.keys(event))
        users = {name: histogram.counts for name, histogram in parts.items()}
    elif days := inquiry.days_of_hours(event):
        edges = ",".join(map(str, range(1, len(days))))
        parts = inquiry.each_segment("BM.NUMSTATS", *scope, "BUCKETS", edges, *days)
        users = {name: [b.members for b in stats.buckets[1:]] for name, stats in parts.items()}
    else:
        inquiry.notes.append("To count each user's days over so long a range takes daily keys.")
        return []
    most = buckets.largest(1, list(users.values()))
    return [b for name, counts in users.items() for b in buckets.of_counts(name, 1, counts, most)]
