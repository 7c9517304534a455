"""Tells what keys hold from their first bytes. No value is read whole, and none is re-encoded."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import TypeVar

from ..connection import Client, Command, Reply, as_map, send_all
from ..keys import escape
from ..text import to_bytes

T = TypeVar("T")

HEAD_BYTES = 64
OWN_SIGNATURE, _FILTER_SIGNATURE = b"\x89BM", b"\x89BMBLOM"
_AT_ONCE = 500
# Text that is no longer than this could well be a bitmap of a few small ids.
_SHORT_BYTES = 8
_TEXT = re.compile(rb"-?[0-9]+|[ -~\t\r\n]{3,}")
_TEXT_WITH_ANY_LETTERS = re.compile(rb'[\[{]"[^\x00-\x1f]{8,}')
# A crowd is over 10,000 keys whose names differ only in ids. Only a sample of it is read.
_CROWD, _SAMPLE = 10_000, 200
_WORD_WITH_DIGITS = re.compile(r"(?<![^:/_])[^:/_0-9]*+[0-9][^:/_]*")


class Content(Enum):
    """Each value ends the sentence "It holds ..."."""

    SET = "a set"
    NUMBERS = "numbers"
    TEXT = "text or counters"
    FILTER = "Bloom filters"
    UNREADABLE = "keys that are damaged, or that this user may not read"


def ask_each(client: Client, commands: Sequence[Command]) -> Iterator[Reply]:
    """In short pipelines, so that other clients do not wait."""
    for at in range(0, len(commands), _AT_ONCE):
        yield from send_all(client, commands[at : at + _AT_ONCE])


def contents_of(client: Client, keys: Sequence[str]) -> dict[str, Content]:
    return _sampling_crowds(keys, lambda some: _read_contents(client, some))


def dictionaries_among(client: Client, hashes: Sequence[str]) -> list[str]:
    def read(keys: Sequence[str]) -> dict[str, bool]:
        formats = ask_each(client, [("HGET", key, "#format") for key in keys])
        marks = (str(format).startswith("bitmill dictionary") for format in formats)
        return dict(zip(keys, marks, strict=True))

    return sorted(key for key, is_one in _sampling_crowds(hashes, read).items() if is_one)


def _sampling_crowds(
    keys: Sequence[str], read: Callable[[Sequence[str]], dict[str, T]]
) -> dict[str, T]:
    alike = defaultdict[str, list[str]](list)
    for key in keys:
        alike[_WORD_WITH_DIGITS.sub("*", key)].append(key)
    known: dict[str, T] = {}
    unknown = []
    for crowd in alike.values():
        sampled = set(read(crowd[:: len(crowd) // _SAMPLE]).values()) if len(crowd) > _CROWD else ()
        if len(sampled) == 1:
            known |= dict.fromkeys(crowd, *sampled)
        else:
            unknown += crowd
    return known | read(unknown)


def _read_contents(client: Client, keys: Sequence[str]) -> dict[str, Content]:
    heads = ask_each(client, [("GETRANGE", key, 0, HEAD_BYTES - 1) for key in keys])
    contents, own, short = {}, [], []
    for key, reply in zip(keys, heads, strict=True):
        contents[key] = Content.SET
        if isinstance(reply, Exception):
            contents[key] = Content.UNREADABLE
        elif (head := to_bytes(reply)).startswith(_FILTER_SIGNATURE):
            contents[key] = Content.FILTER
        elif head.startswith(OWN_SIGNATURE) and len(head) == HEAD_BYTES:
            own.append(key)
        elif _TEXT.fullmatch(head) or _TEXT_WITH_ANY_LETTERS.fullmatch(head):
            contents[key] = Content.TEXT
            short += [key] * (len(head) <= _SHORT_BYTES)

    infos = ask_each(client, [("BM.INFO", escape(key)) for key in own])
    for key, info in zip(own, infos, strict=True):
        # A damaged bitmap stays listed, so that a report on it says what is wrong.
        if isinstance(info, list | dict) and as_map(info)["encoding"] == "numbers":
            contents[key] = Content.NUMBERS
    # `SETBIT` leaves a raw string, where `SET` and `INCR` leave a short one in another encoding.
    encodings = ask_each(client, [("OBJECT ENCODING", key) for key in short])
    return contents | {
        k: Content.SET for k, how in zip(short, encodings, strict=True) if how == "raw"
    }
