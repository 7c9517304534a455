"""Reports over shards, whole or by segment. A whole report is handled as its only segment."""

from collections import defaultdict
from dataclasses import dataclass

from ..connection import Reply
from ..dictionaries import names_of
from ..errors import ShardingError
from ..plans import Plan
from ..syntax import Request, parse
from . import merge
from .arguments import percents, whole_number
from .fanout import Fanout
from .percentiles import percentiles


@dataclass(frozen=True)
class _Segment:
    label: str
    # The reply of each shard that has one, and what they come to.
    parts: dict[int, Reply]
    merged: Reply


def report(fanout: Fanout) -> Plan[Reply]:
    request, top = fanout.request, fanout.request.value("TOP")
    inner = request.inner or request
    kept = None if top is None else whole_number(top, "TOP")
    if kept == 0:
        raise ShardingError("TOP must be at least 1")

    segments = yield from _ask(fanout, inner.command, inner.without("DICT"))
    if kept:
        segments = (yield from _largest_first(fanout, inner, segments))[:kept]
    if "PERCENTILES" in inner.options:
        yield from _add_percentiles(fanout, inner, segments)
    if (dictionary := inner.value("DICT")) is not None:
        rows = [row for segment in segments for row in segment.merged]
        names = yield from names_of(dictionary, [row[0] for row in rows])
        for row, name in zip(rows, names, strict=True):
            row[0] = name
    return [[s.label, s.merged] for s in segments] if request.inner else segments[0].merged


def _largest_first(
    fanout: Fanout, inner: Request, segments: list[_Segment]
) -> Plan[list[_Segment]]:
    """The largest segment overall may be the largest in no shard, so `TOP` waits for the sums."""
    if inner.command != "BM.NUMTOP":
        return sorted(segments, key=lambda segment: -merge.size(inner.command, segment.merged))
    # It is ranked by the sum of all its members, which its reply does not show.
    stats = yield from _ask(fanout, "BM.NUMSTATS", inner.without("REV", "DICT")[1:])
    sums = {segment.label: merge.size("BM.NUMSTATS", segment.merged) for segment in stats}
    return sorted(segments, key=lambda segment: -sums.get(segment.label, 0))


def _add_percentiles(fanout: Fanout, stats: Request, segments: list[_Segment]) -> Plan[None]:
    words, at = stats.without("PERCENTILES", "BUCKETS"), stats.formulas[-1] - len(stats.words)

    def counting(edges: str) -> Plan[dict[str, Reply]]:
        counted = yield from _ask(
            fanout, stats.command, [*words[:at], "BUCKETS", edges, *words[at:]]
        )
        return {segment.label: segment.merged for segment in counted}

    own = {segment.label: list(segment.parts.values()) for segment in segments}
    found = yield from percentiles(percents(stats.value("PERCENTILES") or ""), own, counting)
    for segment in segments:
        segment.merged["percentiles"] = found[segment.label]
        if "buckets" in segment.merged:
            segment.merged["buckets"] = segment.merged.pop("buckets")  # A server sends them last.


def _ask(fanout: Fanout, command: str, words: list[str]) -> Plan[list[_Segment]]:
    """Asks for this report in place of the request's own, in the same segments."""
    request, inner = fanout.request, parse(command, words)
    if request.inner:
        before = request.without("TOP")[: -len(request.inner.words) - 1]
        words = [*before, command.removeprefix("BM."), *words]
    replies = yield from fanout.read(lambda _: words, prepares=_takes_more_rounds(request))
    return [
        _Segment(label, parts, merge.report(inner, parts, fanout.shards))
        for label, parts in _by_label(request, replies)
    ]


def _takes_more_rounds(request: Request) -> bool:
    inner = request.inner or request
    is_ranked_by_sums = inner.command == "BM.NUMTOP" and "TOP" in request.options
    return is_ranked_by_sums or "PERCENTILES" in inner.options or "DICT" in inner.options


def _by_label(request: Request, replies: list[Reply]) -> list[tuple[str, dict[int, Reply]]]:
    if not request.inner:
        return [("", dict(enumerate(replies)))]
    if "FIELD" not in request.options:
        rows = merge.labelled(replies, range(len(replies)))
        return [(label, {at: rest[0] for at, rest in enumerate(rests)}) for label, rests in rows]
    # A shard lists only the values that its own ids have.
    by_value = defaultdict[int, dict[int, Reply]](dict)
    for shard, segments in enumerate(replies):
        for label, reply in segments:
            by_value[int(label)][shard] = reply
    return [(str(value), parts) for value, parts in sorted(by_value.items())]
