"""`ls`: the catalogue in a few rows, with the size of each."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..client import Bitmill
from ..connection import Command
from ..keys import escape, tagged
from ..table import Report, Table
from ..text import to_bytes
from .contents import HEAD_BYTES, OWN_SIGNATURE, ask_each
from .entries import Catalogue, Event, Segment
from .names import matcher
from .scanning import Progress, scan, tracked

# More siblings than this are one row, unless the pattern asks for them.
_MOST_EVENTS, _MOST_SEGMENTS, _MOST_ASKED_FOR = 20, 10, 1000
# `BITCOUNT` counts a short plain key, which the module's read might make the server store in a
# larger form. A longer one goes to `BM.COUNT`, which does not hold the server.
_MOST_BYTES_FOR_BITCOUNT = 4096
_NEXT_WORD = re.compile(r"[^:/_]*[:/_]?")


class Entry(NamedTuple):
    """A row of `ls`. One of the kind `events` or `segments` stands for `count` siblings."""

    name: str
    kind: Literal["event", "events", "segment", "segments", "dictionary"]
    # As a command takes them: an event's range, or a segment's key.
    keys: str | None = None
    holds: Literal["set", "numbers"] | None = None
    unit: str | None = None
    first: str | None = None
    last: str | None = None
    gaps: int | None = None
    users: int | None = None
    bytes: int | None = None
    count: int | None = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Listing(Report):
    entries: list[Entry]
    catalogue: Catalogue

    def table(self) -> Table:
        numbers = ("gaps", "users", "bytes", "count")
        return Table({f: int if f in numbers else str for f in Entry._fields}, list(self.entries))


def ls(
    mill: Bitmill,
    pattern: str | None = None,
    *,
    every: bool = False,
    catalogue: Catalogue | None = None,
    progress: Progress | None = None,
) -> Listing:
    """The events, segments and dictionaries that match. With `every`, no siblings share a row."""
    catalogue = catalogue or scan(mill, progress)
    events: dict[str, list[Event]] = catalogue.by_name
    segments, dictionaries, opened = catalogue.segments, catalogue.dictionaries, 0
    if pattern:
        matches = _name_or_family(pattern)
        by_date = any(letter.isdigit() for letter in pattern)
        events = {
            name: kept
            for name, kept in events.items()
            if matches(name)
            or any(matches(event.template) for event in kept)
            or (by_date and any(matches(e.key(at)) for e in kept for at in e.starts))
        }
        segments = [
            segment for segment in segments if matches(segment.name) or matches(segment.key)
        ]
        dictionaries = list(filter(matches, dictionaries))
        opened = pattern.index("*") if "*" in pattern else len(pattern) + 1
    named = {segment.name: segment for segment in segments}

    def folded(names: Collection[str], most: int) -> tuple[list[str], dict[str, int]]:
        return (list(names), {}) if every else _fold(names, most, opened)

    event_names, event_families = folded(events, _MOST_EVENTS)
    segment_names, segment_families = folded(named, _MOST_SEGMENTS)
    entries = [
        *_event_entries(mill, [event for name in event_names for event in events[name]], progress),
        *(Entry(name, "events", count=count) for name, count in event_families.items()),
        *_segment_entries(mill, [named[name] for name in segment_names]),
        *(Entry(name, "segments", count=count) for name, count in segment_families.items()),
        *(Entry(name, "dictionary", escape(name)) for name in dictionaries),
    ]
    order = ["event", "segment", "dictionary"]
    entries.sort(key=lambda entry: (order.index(entry.kind.removesuffix("s")), entry.name))
    return Listing(entries, catalogue)


def _name_or_family(pattern: str) -> Callable[[str], object]:
    if "*" in pattern:
        return matcher(pattern)
    return re.compile(f"{re.escape(pattern)}([:/_].*)?", re.DOTALL).fullmatch


def _fold(names: Collection[str], most: int, opened: int) -> tuple[list[str], dict[str, int]]:
    """The names that get a row, and how many each pattern stands for.

    Names are compared a word at a time. A prefix of up to `opened` letters was asked for.
    """
    single: list[str] = []
    families: dict[str, int] = {}
    pending = [("", list(names))]
    while pending:
        prefix, members = pending.pop()
        if len(members) <= most:
            single += members
            continue
        branches = defaultdict[str, list[str]](list)
        for name in members:
            word = _NEXT_WORD.match(name, len(prefix))
            branches[word[0] if word else ""].append(name)
        single += branches.pop("", [])
        is_open = len(prefix) <= opened
        if len(branches) > (_MOST_ASKED_FOR if is_open else most):
            kept = {word: own for word, own in branches.items() if is_open and len(own) > most}
            kept = kept if len(kept) <= _MOST_ASKED_FOR else {}
            rest = (len(own) for word, own in branches.items() if word not in kept)
            families[f"{prefix}*"] = sum(rest)
            pending += [(prefix + word, own) for word, own in kept.items()]
        else:
            pending += [(prefix + word, own) for word, own in branches.items()]
    return single, families


def _event_entries(
    mill: Bitmill, events: list[Event], progress: Progress | None
) -> Iterator[Entry]:
    keys = [[key for at in event.starts for key in _real(mill, event.key(at))] for event in events]
    asked = [("STRLEN", key) for own in keys for key in own]
    lengths = tracked(ask_each(mill.redis, asked), "Measuring", len(asked), progress)
    for event, own in zip(events, keys, strict=True):
        yield Entry(
            event.name,
            "event",
            event.range,
            "numbers" if event.has_numbers else "set",
            event.unit,
            event.first,
            event.last,
            event.gaps,
            bytes=_total([next(lengths) for _ in own]),
        )


def _segment_entries(mill: Bitmill, segments: list[Segment]) -> Iterator[Entry]:
    keys = [key for segment in segments for key in _real(mill, segment.key)]
    lengths = list(ask_each(mill.redis, [("STRLEN", key) for key in keys]))
    heads = ask_each(mill.redis, [("GETRANGE", key, 0, len(OWN_SIGNATURE) - 1) for key in keys])
    counting = [_counting(*key) for key in zip(keys, lengths, heads, strict=True)]
    counts, shards = list(ask_each(mill.redis, counting)), mill.shards or 1
    for at, segment in enumerate(segments):
        own = slice(at * shards, (at + 1) * shards)
        yield Entry(
            segment.name,
            "segment",
            segment.argument,
            "numbers" if segment.has_numbers else "set",
            users=_total(counts[own]),
            bytes=_total(lengths[own]),
        )


def _counting(key: str, length: int | Exception, head: str | Exception) -> Command:
    if isinstance(length, int) and isinstance(head, str):
        is_plain = length < HEAD_BYTES or to_bytes(head) != OWN_SIGNATURE
        if is_plain and length <= _MOST_BYTES_FOR_BITCOUNT:
            return ("BITCOUNT", key)
    return ("BM.COUNT", "OR", escape(key))


def _real(mill: Bitmill, key: str) -> list[str]:
    return [tagged(key, shard) for shard in range(mill.shards)] if mill.shards else [key]


def _total(replies: list[int | str | Exception]) -> int | None:
    """None if a key is damaged, or may not be read."""
    numbers = [int(reply) for reply in replies if not isinstance(reply, Exception)]
    return sum(numbers) if len(numbers) == len(replies) else None
