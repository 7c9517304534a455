"""The users with the largest sums or the most days: `BM.NUMTOP`, and `BM.NUMSTATS` for the rest."""

from decimal import Decimal

from . import buckets
from .answers import TopAnswer, TopUser
from .inquiry import Inquiry
from .questions import Top

_USERS_BY_DEFAULT = 10


def answer(inquiry: Inquiry, question: Top) -> TopAnswer:
    inquiry.read([inquiry.one(question.events[0])], None)
    [event], scope = inquiry.events, inquiry.where.filter
    if event.has_numbers:
        what, measure = "sum", ["sum(amounts)", inquiry.keys(event)]
    elif days := inquiry.days_of_hours(event):
        what, measure = "days", days
    else:
        what, measure = f"{event.unit}s", ["count(visits)", inquiry.keys(event)]
    ranking = inquiry.run("BM.NUMTOP", question.top or _USERS_BY_DEFAULT, *scope, *measure).rows
    most = ranking[0][1] if ranking else 1

    edges = (
        buckets.edges_of_amounts(most) if event.has_numbers else buckets.edges_of_counts(1, most)
    )
    spelled = ",".join(f"{Decimal(edge):f}" for edge in edges)
    stats = inquiry.run("BM.NUMSTATS", *scope, "BUCKETS", spelled, *measure)
    sizes = [bucket.members for bucket in stats.buckets]
    if event.has_numbers:
        title = f"Users with the largest sum of {event.name}"
        distribution = buckets.of_amounts(edges, sizes)
    else:
        title = f"Users with the most {what} of {event.name}"
        distribution = buckets.of_whole_numbers(None, list(map(int, edges)), sizes[1:], most)

    names = inquiry.user_names(question.dictionary, [id for id, _ in ranking])
    return TopAnswer(
        measure=what,
        rows=[TopUser(id, names[at] if names else None, n) for at, (id, n) in enumerate(ranking)],
        users=stats.count,
        total=stats.sum,
        buckets=distribution if ranking else [],
        buckets_title=f"{what.capitalize()} for each user",
        **inquiry.heading(title),
    )
