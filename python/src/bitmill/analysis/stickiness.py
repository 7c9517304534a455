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
    [event] = inquiry.events
    if event.unit != "day":
        inquiry.notes.append("To count the days on which each user came takes daily keys.")
        return []
    parts = inquiry.each_segment("BM.HISTOGRAM", *inquiry.where.filter, "KEYS", inquiry.keys(event))
    most = buckets.largest(1, [histogram.counts for histogram in parts.values()])
    return [
        b for name, part in parts.items() for b in buckets.of_counts(name, 1, part.counts, most)
    ]
