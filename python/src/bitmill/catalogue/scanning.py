"""Walks a database with `SCAN`, and makes its catalogue."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from redis import RedisCluster

from ..client import Bitmill
from ..connection import AS_BYTES, Client
from ..keys import TAG, TEMPORARY_PREFIX
from ..text import counted, to_text
from .contents import Content, contents_of, dictionaries_among
from .entries import Catalogue, Segment
from .grouping import group, without_tag

T = TypeVar("T")
# Takes the name of a stage, how much there is to do in it, and how much of that is done.
Progress = Callable[[str, float, float], None]

# One call of this size holds the server for under a millisecond.
_KEYS_AT_ONCE = 500
_REPORT_EVERY = 20_000
_SHARD_TAG = re.compile(r"[^{]*\{(0|[1-9][0-9]{0,4})\}")
_WORD = re.compile(r"(?<!%)(?<!%-)[^\W\d_]+")
_BITMAPS = (Content.SET, Content.NUMBERS)


def scan(mill: Bitmill, progress: Progress | None = None, about: Sequence[str] = ()) -> Catalogue:
    """Reads the name of every key, and the first bytes of each segment and of each event.

    It is quicker if it is only `about` some names or patterns, and may then leave out any others.
    """
    # Each name as a request spells it, and one real key that it stands for.
    real, warnings = _across_shards(_all_names(mill.redis, "string", progress), mill.shards)
    # However a key is spelled, it holds each word of its event's or its segment's name.
    words = (max(_WORD.findall(name), key=len, default="") for name in about)
    names = tracked(real, "Sorting", len(real), progress)
    names = filter(re.compile("|".join(words)).search, names) if about else names
    dated, undated = group(names, bool(mill.shards))
    ends = [[real[event.key(at)] for at in {event.starts[0], event.starts[-1]}] for event in dated]
    probed = [key for keys in ends for key in keys] + [real[name] for name in undated]
    contents = contents_of(mill.redis, probed)

    events, unfit = [], {}
    for event, keys in zip(dated, ends, strict=True):
        held = {contents[key] for key in keys}
        if held.isdisjoint(_BITMAPS):
            unfit[event.name] = contents[keys[0]].value
        else:
            events.append(replace(event, has_numbers=True) if held == {Content.NUMBERS} else event)
    events.sort(key=lambda event: (event.name, event.unit != "day", event.template))

    segments, texts = [], []
    for key in undated:
        content, name = contents[real[key]], without_tag(key) if mill.shards else key
        if content in _BITMAPS:
            segments.append(Segment(name, key, content is Content.NUMBERS))
        elif content is Content.TEXT:
            texts.append(Segment(name, key))
        else:
            unfit[name] = content.value
    # A bitmap of a few small ids may read as text, so its siblings vouch for it.
    families = {_family(segment) for segment in segments} - {""} if texts else set()
    segments += [text for text in texts if _family(text) in families]
    texts = [text for text in texts if _family(text) not in families]
    segments.sort(key=attrgetter("name"))
    dictionaries = dictionaries_among(mill.redis, _all_names(mill.redis, "hash"))
    return Catalogue(events, segments, dictionaries, texts, unfit, warnings, is_whole=not about)


def count_keys(client: Client) -> int:
    everywhere = (
        {"target_nodes": RedisCluster.PRIMARIES} if isinstance(client, RedisCluster) else {}
    )
    size: Any = client.dbsize(**everywhere)
    return int(size)


def tracked(items: Iterable[T], stage: str, total: int, progress: Progress | None) -> Iterator[T]:
    items, done = iter(items), 0
    while batch := list(islice(items, _REPORT_EVERY)):
        yield from batch
        if progress:
            progress(stage, total, done := done + len(batch))


def _all_names(client: Client, kind: str, progress: Progress | None = None) -> list[str]:
    keys = client.scan_iter(count=_KEYS_AT_ONCE, _type=kind, **AS_BYTES)
    names = map(to_text, tracked(keys, "Scanning", count_keys(client) if progress else 0, progress))
    # `SCAN` may give a key twice.
    return [name for name in dict.fromkeys(names) if not name.startswith(TEMPORARY_PREFIX)]


def _across_shards(keys: Iterable[str], shards: int | None) -> tuple[dict[str, str], list[str]]:
    real, tags, untagged = {}, set(), 0
    for key in keys:
        found = _SHARD_TAG.match(key) if "{" in key else None
        if found:
            tags.add(int(found[1]))
        if not shards:
            real[key] = key
        elif found and int(found[1]) < shards:
            real[f"{key[: found.start(1) - 1]}{TAG}{key[found.end() :]}"] = key
        else:
            untagged += 1

    used = next(tag for tag in range(len(tags) + 1) if tag not in tags)
    warnings = []
    if used > 1 and used == len(tags) and used != shards:
        warnings.append(
            f"the keys have the hash tags {{0}} to {{{used - 1}}}, so they seem to be in {used} "
            f"shards; give --shards {used}"
        )
    elif untagged and not real:
        warnings.append(f"{counted(untagged, 'key')} with no shard's hash tag were left out")
    return real, warnings


def _family(segment: Segment) -> str:
    return segment.name.rpartition(":")[0]
