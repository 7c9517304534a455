"""Reports over shards, whole or by segment. A whole report is handled as its only segment."""

from collections import defaultdict

from ..connection import Reply
from ..dictionaries import names_of
from ..errors import ShardingError
from ..plans import Plan
from ..syntax import Request
from . import merge
from .arguments import percents, whole_number
from .fanout import Fanout
from .percentiles import percentiles

# A segment's label, and its reply in each shard that has one.
_Segment = tuple[str, dict[int, Reply]]


def report(fanout: Fanout) -> Plan[Reply]:
    request, top = fanout.request, fanout.request.value("TOP")
    inner = request.inner or request
    kept = None if top is None else whole_number(top, "TOP")
    if kept == 0:
        raise ShardingError("TOP must be at least 1")

    segments = yield from _ask(fanout, inner.without("DICT"))
    merged = [
        (label, merge.report(inner, parts, fanout.shards), parts) for label, parts in segments
    ]
    if kept:
        # The largest segment overall may be the largest in no shard, so TOP waits for the sums.
        merged = sorted(merged, key=lambda segment: -merge.size(inner.command, segment[1]))[:kept]
    if wanted := inner.value("PERCENTILES"):
        own = {label: list(parts.values()) for label, _, parts in merged}
        found = yield from percentiles(percents(wanted), own, lambda e: _count(fanout, inner, e))
        for label, stats, _ in merged:
            stats["percentiles"] = found[label]
            if "buckets" in stats:
                stats["buckets"] = stats.pop("buckets")  # A server sends them last.
    if (dictionary := inner.value("DICT")) is not None:
        rows = [row for _, ranking, _ in merged for row in ranking]
        names = yield from names_of(dictionary, [row[0] for row in rows])
        for row, name in zip(rows, names, strict=True):
            row[0] = name
    return [[label, reply] for label, reply, _ in merged] if request.inner else merged[0][1]


def _count(fanout: Fanout, stats: Request, edges: str) -> Plan[dict[str, Reply]]:
    words = stats.without("PERCENTILES", "BUCKETS")
    at = stats.formulas[-1] - len(stats.words)
    segments = yield from _ask(fanout, [*words[:at], "BUCKETS", edges, *words[at:]])
    return {label: merge.report(stats, parts, fanout.shards) for label, parts in segments}


def _ask(fanout: Fanout, report_words: list[str]) -> Plan[list[_Segment]]:
    """Asks with these words in place of the report's own."""
    request = fanout.request
    if not request.inner:
        return [("", dict(enumerate((yield from fanout.read(lambda _: report_words)))))]
    words = request.without("TOP")[: -len(request.inner.words)] + report_words
    replies = yield from fanout.read(lambda _: words)
    if "FIELD" not in request.options:
        rows = merge.labelled(replies, range(fanout.shards))
        return [(label, {at: rest[0] for at, rest in enumerate(rests)}) for label, rests in rows]
    # A shard lists only the values that its own ids have.
    by_value = defaultdict[int, dict[int, Reply]](dict)
    for shard, segments in enumerate(replies):
        for label, reply in segments:
            by_value[int(label)][shard] = reply
    return [(str(value), parts) for value, parts in sorted(by_value.items())]
