"""Sends one request to every shard at once, and checks that they all read the same keys."""

import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from redis import ResponseError

from ..connection import Client, Reply, as_map, send, send_request
from ..errors import ShardingError, too_few_shards
from ..keys import Range, require_tag, tagged, untagged
from ..syntax import Request, parse
from ..text import quoted

T = TypeVar("T")

_IDS_CALL = re.compile(r"\bids\s*\((?:\s*([0-9]+)\s*,\s*([0-9]+)\s*\))?", re.IGNORECASE)
_NO_IDS = "(ids(0, 0) & ids(1, 1))"
# A key may well be missing from one shard, so these are judged over all shards together.
_PRESENCE_MODIFIERS = ("some", "strict")
_MOST_THREADS = 32
_READ_ATTEMPTS = 4
_SECONDS_BETWEEN_ATTEMPTS = 0.5


@dataclass(frozen=True)
class _Presence:
    """The keys that an argument stands for in one shard, spelled with `{}`."""

    found: frozenset[str]
    missing: tuple[str, ...]

    @property
    def names(self) -> frozenset[str]:
        return self.found.union(self.missing)


class Fanout:
    """One request, whose key arguments hold `{}`."""

    def __init__(self, client: Client, shards: int, request: Request):
        self.client, self.shards, self.request = client, shards, request
        self._keys = request.key_arguments()
        for key in self._keys:
            require_tag(key)
        self._ranges = {key: span for key in self._keys if (span := Range.parse(key))}

    def read(self, words_for: Callable[[int], list[str]] | None = None) -> list[Reply]:
        """Each shard's reply, in order of shard. `words_for` gives each shard words of its own."""
        return self._gather(words_for or (lambda _: self.request.words), _READ_ATTEMPTS)

    def write(self) -> list[Reply]:
        return self._gather(lambda _: self.request.words, attempts=1)

    def read_one(self, shard: int, words: list[str]) -> Reply:
        self._check_keys()
        return self._send(shard, words)

    def _gather(self, words_for: Callable[[int], list[str]], attempts: int) -> list[Reply]:
        # Each node reads `today` from its own clock. If a range stands for the same keys in every
        # shard before and after the request, then it did so during the request.
        for _ in range(attempts):
            before = self._relative_names()
            self._check_keys()
            replies = self._on_each(lambda shard: self._send(shard, words_for(shard)))
            if len(before | self._relative_names()) <= 1:
                return replies
            time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
        raise ShardingError(
            "the shards took a relative range for different keys, because the date changed or "
            "their clocks or time zones differ; try again, or give absolute dates"
        )

    def _on_each(self, work: Callable[[int], T]) -> list[T]:
        with ThreadPoolExecutor(min(self.shards, _MOST_THREADS)) as pool:
            return list(pool.map(work, range(self.shards)))

    def _send(self, shard: int, words: list[str]) -> Reply:
        request, own = parse(self.request.command, words), list(words)
        for at in request.keys:
            own[at] = _key_in(shard, words[at])
        for at in request.formulas:
            own[at] = _IDS_CALL.sub(lambda call: self._offsets(call, shard), words[at])
        return send_request(self.client, replace(request, words=own))

    def _offsets(self, call: re.Match[str], shard: int) -> str:
        """Turns `ids(low, high)` into the offsets that those ids have in the shard."""
        if call[1] is None:
            raise ShardingError(
                "over shards, write ids(low, high) with two numbers in plain digits"
            )
        low, high = int(call[1]), int(call[2])
        if not low <= high < 2**64:
            return call[0]  # The server explains what is wrong with it.
        first, last = -((shard - low) // self.shards), (high - shard) // self.shards
        return f"ids({first}, {last})" if first <= last else _NO_IDS

    def _check_keys(self) -> None:
        if self._keys and self._has_further_shard():
            raise too_few_shards(self.shards)
        for key, span in self._ranges.items():
            if any(map(span.has, _PRESENCE_MODIFIERS)):
                self._check_presence(key, span)

    def _presence(self, keys: Iterable[str], shard: int) -> _Presence:
        arguments = [_key_in(shard, key) for key in keys]
        explained = as_map(send(self.client, "BM.EXPLAIN", "OR", *arguments))
        groups = [as_map(group) for group in explained["names"]]
        found = (as_map(key)["key"] for group in groups for key in group["keys"])
        missing = (name for group in groups for name in group["missing"])
        return _Presence(
            frozenset(untagged(name, shard) for name in found),
            tuple(untagged(name, shard) for name in missing),
        )

    def _relative_names(self) -> set[tuple[frozenset[str], ...]]:
        """Each different way in which the shards expand the relative ranges just now."""
        keys = [key for key, span in self._ranges.items() if span.is_relative]
        if not keys:
            return set()
        return set(self._on_each(lambda at: tuple(self._presence([k], at).names for k in keys)))

    def _has_further_shard(self) -> bool:
        try:
            return bool(self._presence(self._keys, self.shards).found)
        except ResponseError:
            # These keys need not be readable, and the request reports any fault of its own.
            return False

    def _check_presence(self, key: str, span: Range) -> None:
        shards = self._on_each(lambda shard: self._presence([key], shard))
        found = frozenset[str]().union(*(shard.found for shard in shards))
        missing = [name for name in shards[0].missing if name not in found]
        if missing and span.has("strict"):
            raise ResponseError(f"key {quoted(missing[0])} is missing, and the range is strict")
        if not found:
            # The server's own refusal also suggests another spelling of the dates.
            send(self.client, "BM.EXPLAIN", "OR", tagged(key, 0))
            raise ResponseError(f"no shard has a key of the range, such as {quoted(missing[0])}")


def _key_in(shard: int, key: str) -> str:
    span = Range.parse(key)
    return tagged(span.spelled(drop=_PRESENCE_MODIFIERS) if span else key, shard)
