"""How each command is put to the shards. One that is not listed here is refused."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

from ..connection import Reply, as_reply
from ..dictionaries import names_of
from ..errors import ShardingError
from ..plans import Plan, ask_one, then
from ..syntax import GRAMMAR, Request, parse
from ..text import quoted
from . import by_member, merge
from .arguments import percents, whole_number
from .fanout import Fanout
from .reports import report

_DEFAULT_PAGE = 1000
_COUNTABLE_FIELD = re.compile(r"[iu]([1-9]|1[0-6])", re.IGNORECASE)
_FIELD_REPORTS = ("BM.FIELDSTATS", "BM.FIELDCOUNTS", "BM.PERCENTILES")

_REFUSALS = {
    "BM.SAMPLE": "a seed picks ids by their rank in the whole set, which no shard knows; page "
    "through BM.MEMBERS and sample those",
    "BM.EXPLAIN": "each shard has keys and work of its own; explain one shard's keys",
}


def over_shards(shards: int, request: Request) -> Plan[Reply]:
    if GRAMMAR.get(request.command, "").startswith("dict"):
        return (yield from ask_one(request))  # One dictionary serves all the shards.
    if request.command not in _PLANS:
        reason = _REFUSALS.get(request.command, "its replies have no exact sum")
        raise ShardingError(f"{request.command} cannot be answered over shards: {reason}")
    inner = request.inner or request
    if inner.command in _FIELD_REPORTS and not inner.formulas:
        raise ShardingError(
            "over shards, fields need a formula that selects the ids, such as ids(0, 999999); "
            "without one, each shard would count zeros up to the end of its own key"
        )
    if not request.is_complete:
        if request.may_repeat:
            yield from ask_one(request)  # It is malformed, and the server says how.
        raise ShardingError(f"the arguments of {request.command} are {GRAMMAR[request.command]}")
    return (yield from _PLANS[request.command](Fanout(shards, request)))


def _members(fanout: Fanout) -> Plan[Reply]:
    request, shards = fanout.request, fanout.shards
    descending, after = "REV" in request.options, request.value("AFTER")
    words = request.without("AFTER", "DICT")

    def words_for(shard: int) -> list[str]:
        if after is None:
            return words
        distance = whole_number(after, "AFTER") - shard
        # Round away from the page, so that the shard's nearest id is still on it.
        offset = -(-distance // shards) if descending else distance // shards
        return (["AFTER", str(offset)] if offset >= 0 else []) + words

    pages = yield from fanout.read(words_for, prepares="DICT" in request.options)
    ids = [int(at) * shards + shard for shard, page in enumerate(pages) for at in page[1]]
    ids.sort(reverse=descending)
    # A full page shows the limit in force, which bitmill.max-cells may have lowered.
    full_pages = [len(offsets) for more, offsets in pages if more is not None]
    limit = min(full_pages, default=int(request.value("LIMIT") or _DEFAULT_PAGE))
    spell = str if "STRINGS" in request.options else as_reply
    following = spell(ids[limit - 1]) if full_pages or len(ids) > limit else None
    if (dictionary := request.value("DICT")) is not None:
        return [following, (yield from names_of(dictionary, ids[:limit]))]
    return [following, [spell(member) for member in ids[:limit]]]


def _field_percentiles(fanout: Fanout) -> Plan[Reply]:
    kind, key, listed, *selection = fanout.request.words
    if not _COUNTABLE_FIELD.fullmatch(kind):
        raise ShardingError(
            "over shards, percentiles come from BM.FIELDCOUNTS, which takes types of up to 16 "
            f"bits, and not {quoted(kind)}"
        )
    wanted = percents(listed)
    counts = yield from over_shards(fanout.shards, parse("BM.FIELDCOUNTS", [kind, key, *selection]))
    return [merge.percentile(percent, counts) for percent in wanted]


def _for(commands: str, plan: Callable[[Fanout], Plan[Reply]]) -> dict[str, Any]:
    return {f"BM.{name}": plan for name in commands.split()}


_PLANS: dict[str, Callable[[Fanout], Plan[Reply]]] = {
    **_for("COUNT SERIES RETENTION FUNNEL HISTOGRAM FIELDSTATS SPLIT", report),
    **_for("NUMSTATS NUMSERIES NUMTOP", report),
    **_for("CHECK HISTORY WHICH", by_member.read_one),
    **_for("MCHECK NUMGET", by_member.read_each),
    **_for("ADD REM MARK NUMINCRBY NUMSET", by_member.write),
    **_for("STORE NUMSTORE", lambda fanout: then(fanout.store(), merge.total)),
    "BM.MEMBERS": _members,
    "BM.PERCENTILES": _field_percentiles,
    "BM.FIELDCOUNTS": lambda fanout: then(fanout.read(), merge.field_counts),
    "BM.COMPARE": lambda fanout: then(fanout.read(), merge.overlap),
    "BM.EXPAND": lambda fanout: then(fanout.read(), lambda lists: list(chain(*lists))),
}
