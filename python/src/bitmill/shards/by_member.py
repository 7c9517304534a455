"""Commands about given members. Each member goes to its own shard, and no other is asked."""

from collections import defaultdict
from dataclasses import dataclass

from ..connection import Reply
from ..keys import untagged
from ..plans import Plan, Round, ask_one, checked
from ..syntax import Request, parse
from . import merge
from .arguments import whole_number
from .fanout import Fanout


@dataclass(frozen=True)
class _Part:
    """The request for one shard, and the places of its members among all that were given."""

    words: list[str]
    places: list[int]


def read_one(fanout: Fanout) -> Plan[Reply]:
    parts = yield from _parts(fanout)
    if not parts:
        return []  # The name is unknown, so no key holds it.
    [shard] = parts
    [reply] = yield from fanout.read(lambda _: parts[shard].words, [shard])
    return _without_tags(reply, shard)


def _without_tags(reply: Reply, shard: int) -> Reply:
    """`BM.WHICH` gives the names of keys, and so does `BM.HISTORY` over a list of them."""
    if isinstance(reply, list):
        return [_without_tags(item, shard) for item in reply]
    if isinstance(reply, dict):
        return {name: _without_tags(item, shard) for name, item in reply.items()}
    return untagged(reply, shard) if isinstance(reply, str) else reply


def read_each(fanout: Fanout) -> Plan[Reply]:
    parts = yield from _parts(fanout)
    replies = yield from fanout.read(lambda shard: parts[shard].words, list(parts))
    unknown = 0 if fanout.request.command == "BM.MCHECK" else None
    return _in_place(fanout.request, parts, replies, unknown)


def write(fanout: Fanout) -> Plan[Reply]:
    if fanout.guarded_ranges():
        yield from fanout.check_keys()
    request, parts = fanout.request, (yield from _parts(fanout))
    replies = yield Round([fanout.request_in(shard, part.words) for shard, part in parts.items()])
    fanout.refuse_half_done(dict(zip(parts, replies, strict=True)), replies)
    checked(replies)
    if request.command == "BM.NUMINCRBY":
        return _in_place(request, parts, replies, None)
    return replies[0] if request.command == "BM.MARK" else merge.total(replies)


def _ids(request: Request) -> Plan[list[int | None]]:
    given = [request.words[at] for at in request.members]
    if request.dictionary is None:
        return [whole_number(text, "the id") for text in given]
    command = "BM.DICTIDS" if request.may_repeat else "BM.DICTASSIGN"
    lookup = parse(command, [request.words[request.dictionary], *given])
    return [None if id is None else int(id) for id in (yield from ask_one(lookup, prepares=True))]


def _parts(fanout: Fanout) -> Plan[dict[int, _Part]]:
    ids = yield from _ids(fanout.request)
    command, words, members = fanout.request.command, fanout.request.words, fanout.request.members
    places, own = defaultdict[int, list[int]](list), defaultdict[int, list[str]](list)
    for place, (member, at) in enumerate(zip(ids, members, strict=True)):
        if member is not None:
            offset, shard = divmod(member, fanout.shards)
            places[shard].append(place)
            own[shard] += [str(offset), *words[at + 1 : at + members.step]]

    dropped = fanout.request.positions("DICT", "NAMES")
    before = [words[at] for at in range(members.start) if at not in dropped]
    after = [words[at] for at in range(members.stop, len(words)) if at not in dropped]
    parts = {}
    for shard in sorted(own):
        if command == "BM.MCHECK":
            before[-1] = str(len(places[shard]))
        parts[shard] = _Part(before + own[shard] + after, places[shard])
    return parts


def _in_place(
    request: Request, parts: dict[int, _Part], replies: list[Reply], unknown: Reply
) -> Reply:
    merged = [unknown] * len(request.members)
    for part, reply in zip(parts.values(), replies, strict=True):
        for place, item in zip(part.places, reply, strict=True):
            merged[place] = item
    return merged
