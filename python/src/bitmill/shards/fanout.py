"""Sends one request to every shard at once, and checks that they all read the same keys."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from redis import ResponseError

from ..connection import Reply, as_map
from ..errors import ShardingError, UnknownOutcomeError, too_few_shards
from ..keys import Range, require_tag, tagged, untagged
from ..plans import Plan, Round, ask_one, checked
from ..syntax import Request, parse
from ..text import quoted

_IDS_CALL = re.compile(r"\bids\s*\((?:\s*([0-9]+)\s*,\s*([0-9]+)\s*\))?", re.IGNORECASE)
_NO_IDS = "(ids(0, 0) & ids(1, 1))"
# A key may well be missing from one shard, so these are judged over all shards together.
_PRESENCE_MODIFIERS = ("some", "strict")
_READ_ATTEMPTS = 4
_SECONDS_BETWEEN_ATTEMPTS = 0.5


@dataclass(frozen=True)
class _Presence:
    """The keys that an argument stands for in one shard, spelled with `{}`."""

    found: frozenset[str]
    missing: tuple[str, ...]

    @classmethod
    def read(cls, explained: Reply, shard: int) -> "_Presence":
        groups = [as_map(group) for group in as_map(explained)["names"]]
        found = (as_map(key)["key"] for group in groups for key in group["keys"])
        missing = (name for group in groups for name in group["missing"])
        return cls(
            frozenset(untagged(name, shard) for name in found),
            tuple(untagged(name, shard) for name in missing),
        )

    @property
    def names(self) -> frozenset[str]:
        return self.found.union(self.missing)


class Fanout:
    """One request, whose key arguments hold `{}`."""

    def __init__(self, shards: int, request: Request):
        self.shards, self.request = shards, request
        self._keys = request.key_arguments()
        for key in self._keys:
            require_tag(key)
        self._ranges = {key: span for key in self._keys if (span := Range.parse(key))}
        self._are_keys_checked = False

    def read(
        self,
        words_for: Callable[[int], list[str]] | None = None,
        shards: Sequence[int] | None = None,
        prepares: bool = False,
    ) -> Plan[list[Reply]]:
        """The reply of each of `shards`, or of all. `words_for` gives each words of its own."""
        shards = range(self.shards) if shards is None else shards
        requests = [self.request_in(at, words_for(at) if words_for else None) for at in shards]
        # Each node reads `today` from its own clock. If a range stands for the same keys in every
        # shard before and after the request, then it did so during the request.
        relative = [key for key, span in self._ranges.items() if span.is_relative]
        clocks = [(key, shard) for key in relative for shard in shards if len(shards) > 1]
        probes = [_explaining([key], shard) for key, shard in clocks]
        for attempt in range(_READ_ATTEMPTS if self.request.may_repeat else 1):
            checks = self._checks()
            everything = [*checks, *probes, *requests, *probes]
            wait = _SECONDS_BETWEEN_ATTEMPTS if attempt else 0
            replies = yield Round(everything, prepares, wait)
            yield from self._judge(replies[: len(checks)])
            replies, start, end = replies[len(checks) :], len(probes), len(probes) + len(requests)
            self.refuse_half_done(dict(zip(shards, replies[start:end], strict=True)), replies)
            checked(replies)
            seen = zip(clocks * 2, replies[:start] + replies[end:], strict=True)
            meanings = {(key, _Presence.read(reply, shard).names) for (key, shard), reply in seen}
            if len(meanings) <= len(relative):
                return replies[start:end]
        remedy = "try again, or" if self.request.may_repeat else "each has stored its part, so"
        raise ShardingError(
            "the shards took a relative range for different keys, because the date changed or "
            f"their clocks or time zones differ; {remedy} give absolute dates"
        )

    def store(self) -> Plan[list[Reply]]:
        """As `read`, but nothing is sent to be stored until the keys have been checked."""
        yield from self.check_keys()
        return (yield from self.read())

    def check_keys(self) -> Plan[None]:
        yield from self._judge((yield Round(self._checks(), prepares=True)))

    def refuse_half_done(self, by_shard: dict[int, Reply], whole_round: list[Reply]) -> None:
        """Raises if only some shards took a write that is not safe to repeat.

        A plain error would tell the caller that nothing changed, and invite a second try.
        """
        errors = [reply for reply in whole_round if isinstance(reply, Exception)]
        if not errors or any(isinstance(error, UnknownOutcomeError) for error in errors):
            return
        done = [str(shard) for shard, reply in by_shard.items() if not isinstance(reply, Exception)]
        if done and self._builds_on_its_own_key():
            raise ShardingError(
                f"shards {', '.join(done)} took their part of {self.request.command}, so do not "
                f"send that part again; the rest failed: {errors[0]}"
            ) from errors[0]

    def _builds_on_its_own_key(self) -> bool:
        if self.request.command not in ("BM.STORE", "BM.NUMSTORE"):
            return self.request.command == "BM.NUMINCRBY"
        dest, *sources = self._keys
        spans = (self._ranges[key] for key in sources if key in self._ranges)
        return dest in sources or any(dest.startswith(span.prefix) for span in spans)

    def request_in(self, shard: int, words: list[str] | None = None) -> Request:
        request = self.request if words is None else parse(self.request.command, words)
        own = list(request.words)
        for at in request.keys:
            own[at] = _key_in(shard, own[at])
        for at in request.formulas:
            own[at] = _IDS_CALL.sub(lambda call: self._offsets(call, shard), own[at])
        return replace(request, words=own)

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

    def guarded_ranges(self) -> dict[str, Range]:
        return {
            k: span for k, span in self._ranges.items() if any(map(span.has, _PRESENCE_MODIFIERS))
        }

    def _checks(self) -> list[Request]:
        """Requests that check the keys, for `_judge`.

        The first looks in the shard after the last, where a key means that `shards` is too small.
        The rest list each `some` or `strict` range in every shard.
        """
        if self._are_keys_checked or not self._keys:
            return []
        guarded = [([key], at) for key in self.guarded_ranges() for at in range(self.shards)]
        return [_explaining(*each) for each in [(self._keys, self.shards), *guarded]]

    def _judge(self, replies: list[Reply]) -> Plan[None]:
        """Takes the replies to `_checks`."""
        self._are_keys_checked = True
        if not replies:
            return
        further, *guarded = replies
        # Those keys need not be readable, and the request reports any fault of its own.
        if not isinstance(further, Exception) and _Presence.read(further, self.shards).found:
            raise too_few_shards(self.shards)
        explained = iter(checked(guarded))
        for key, span in self.guarded_ranges().items():
            shards = [_Presence.read(next(explained), shard) for shard in range(self.shards)]
            found = frozenset[str]().union(*(shard.found for shard in shards))
            missing = [name for name in shards[0].missing if name not in found]
            if missing and span.has("strict"):
                raise ResponseError(f"key {quoted(missing[0])} is missing, and the range is strict")
            if not found:
                # The server's own refusal also suggests another spelling of the dates.
                yield from ask_one(parse("BM.EXPLAIN", ["OR", tagged(key, 0)]))
                raise ResponseError(
                    f"no shard has a key of the range, such as {quoted(missing[0])}"
                )


def _explaining(keys: Iterable[str], shard: int) -> Request:
    return parse("BM.EXPLAIN", ["OR", *(_key_in(shard, key) for key in keys)])


def _key_in(shard: int, key: str) -> str:
    span = Range.parse(key)
    return tagged(span.spelled(drop=_PRESENCE_MODIFIERS) if span else key, shard)
