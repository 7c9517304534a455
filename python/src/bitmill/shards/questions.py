"""How each command is put to the shards. One that is not listed here is refused."""

import re
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction

from ..connection import Client, Reply, as_reply, send_request
from ..errors import ShardingError
from ..syntax import Request, parse
from ..text import quoted
from . import merge
from .fanout import Fanout

_DEFAULT_PAGE = 1000
_COUNTABLE_FIELD = re.compile(r"[iu]([1-9]|1[0-6])", re.IGNORECASE)
_PERCENT = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*")
_FIELD_REPORTS = ("BM.FIELDSTATS", "BM.FIELDCOUNTS", "BM.PERCENTILES")

_REFUSALS = {
    "BM.SAMPLE": "a seed picks ids by their rank in the whole set, which no shard knows; page "
    "through BM.MEMBERS and sample those",
    "BM.EXPLAIN": "each shard has keys and work of its own; explain one shard's keys",
}


def ask_shards(client: Client, shards: int, request: Request) -> Reply:
    if request.command not in _PLANS:
        reason = _REFUSALS.get(request.command, "its replies have no exact sum")
        raise ShardingError(f"{request.command} cannot be answered over shards: {reason}")
    report = request.inner or request
    if report.command in _FIELD_REPORTS and not report.formulas:
        raise ShardingError(
            "over shards, fields need a formula that selects the ids, such as ids(0, 999999); "
            "without one, each shard would count zeros up to the end of its own key"
        )
    if not (request.is_routable or request.formulas):
        send_request(client, request)  # It is malformed, and the server says how.
        raise ShardingError(f"the keys of this {request.command} cannot be told from its options")
    return _PLANS[request.command](Fanout(client, shards, request))


def _report(fanout: Fanout) -> Reply:
    return merge.report(fanout.request.command, fanout.read(), range(fanout.shards))


def _one_id(fanout: Fanout) -> Reply:
    member, *rest = fanout.request.words
    offset, shard = divmod(_whole_number(member, "the id"), fanout.shards)
    return fanout.read_one(shard, [str(offset), *rest])


def _members(fanout: Fanout) -> Reply:
    request, shards = fanout.request, fanout.shards
    descending, after = "REV" in request.options, request.value("AFTER")

    def words_for(shard: int) -> list[str]:
        if after is None:
            return request.words
        distance = _whole_number(after, "AFTER") - shard
        # Round away from the page, so that the shard's nearest id is still on it.
        offset = -(-distance // shards) if descending else distance // shards
        return (["AFTER", str(offset)] if offset >= 0 else []) + request.without("AFTER")

    pages = fanout.read(words_for)
    ids = [int(at) * shards + shard for shard, page in enumerate(pages) for at in page[1]]
    ids.sort(reverse=descending)
    # A full page shows the limit in force, which bitmill.max-cells may have lowered.
    full_pages = [len(offsets) for more, offsets in pages if more is not None]
    limit = min(full_pages, default=int(request.value("LIMIT") or _DEFAULT_PAGE))
    spell = str if "STRINGS" in request.options else as_reply
    following = spell(ids[limit - 1]) if full_pages or len(ids) > limit else None
    return [following, [spell(member) for member in ids[:limit]]]


def _percentiles(fanout: Fanout) -> Reply:
    kind, key, percents, *selection = fanout.request.words
    if not _COUNTABLE_FIELD.fullmatch(kind):
        raise ShardingError(
            "over shards, percentiles come from BM.FIELDCOUNTS, which takes types of up to 16 "
            f"bits, and not {quoted(kind)}"
        )
    wanted = [_percent(text) for text in percents.split(",")]
    counting = parse("BM.FIELDCOUNTS", [kind, key, *selection])
    counts = ask_shards(fanout.client, fanout.shards, counting)
    return [merge.percentile(percent, counts) for percent in wanted]


def _split(fanout: Fanout) -> Reply:
    request, top = fanout.request, fanout.request.value("TOP")
    assert request.inner, "a split that is well formed names a report"
    command, shards = request.inner.command, range(fanout.shards)
    kept = None if top is None else _whole_number(top, "TOP")
    if kept == 0:
        raise ShardingError("TOP must be at least 1")

    # The largest segment overall may be the largest in no shard, so TOP waits for the sums.
    replies = fanout.read(lambda _: request.without("TOP"))
    if "FIELD" in request.options:
        segments = _merge_by_value(command, replies)
    else:
        segments = [
            [label, merge.report(command, [rest[0] for rest in rests], shards)]
            for label, rests in merge.labelled(replies, shards)
        ]
    if kept:
        segments.sort(key=lambda segment: -merge.size(command, segment[1]))
    return segments[:kept]


def _merge_by_value(command: str, replies: list[Reply]) -> list[Reply]:
    """A shard lists only the values that its own ids have."""
    by_value = defaultdict[int, dict[int, Reply]](dict)
    for shard, segments in enumerate(replies):
        for label, reply in segments:
            by_value[int(label)][shard] = reply
    return [
        [str(value), merge.report(command, list(parts.values()), list(parts))]
        for value, parts in sorted(by_value.items())
    ]


def _whole_number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**64):
        raise ShardingError(f"{what} must be a whole number below 2^64, not {quoted(text)}")
    return int(text)


def _percent(text: str) -> Fraction:
    if not (_PERCENT.fullmatch(text) and Fraction(text) <= 100):
        raise ShardingError(f"a percentile must be a number from 0 to 100, not {quoted(text)}")
    return Fraction(text)


_PLANS: dict[str, Callable[[Fanout], Reply]] = {
    "BM.COUNT": _report,
    "BM.SERIES": _report,
    "BM.RETENTION": _report,
    "BM.FUNNEL": _report,
    "BM.HISTOGRAM": _report,
    "BM.FIELDSTATS": _report,
    "BM.FIELDCOUNTS": lambda fanout: merge.field_counts(fanout.read()),
    "BM.PERCENTILES": _percentiles,
    "BM.SPLIT": _split,
    "BM.MEMBERS": _members,
    "BM.COMPARE": lambda fanout: merge.overlap(fanout.read()),
    "BM.CHECK": _one_id,
    "BM.HISTORY": _one_id,
    "BM.STORE": lambda fanout: merge.total(fanout.write()),
    "BM.EXPAND": lambda fanout: [name for names in fanout.read() for name in names],
}
