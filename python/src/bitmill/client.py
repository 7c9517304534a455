"""`Bitmill`: a method for each query and report, on one server, a cluster, or shards."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self, cast

from . import replies
from .connection import Client, Reply, connect, in_batches, send, send_request
from .keys import require_tag, tagged
from .reports import Key, Reports, options
from .results import (
    Attendance,
    FieldCounts,
    FieldSeries,
    FieldStats,
    Funnel,
    Histogram,
    Members,
    Overlap,
    Percentiles,
    Retention,
    Series,
    Split,
)
from .shards import ask_shards
from .syntax import Request, parse
from .text import Word, to_text

Stats = FieldStats | FieldSeries

_NAMES_AT_ONCE = 1000


class Bitmill(Reports[int, Series, Retention, Funnel, Histogram, Stats]):
    """Wraps a `redis.Redis` or `redis.RedisCluster`, with any protocol and decoding.

    With `shards`, `{}` in each key stands for the hash tag, and id `u` is bit `u // shards` of
    shard `u % shards`. An answer is then exactly one server's, or else a `ShardingError`.
    """

    def __init__(self, redis: Client, shards: int | None = None):
        if shards is not None and shards < 1:
            raise ValueError(f"shards must be at least 1, not {shards}")
        self.redis, self.shards = redis, shards

    @classmethod
    def from_url(cls, url: str, shards: int | None = None) -> Self:
        """Connects to a server, or to the whole cluster if it is a node of one."""
        return cls(connect(url), shards)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.redis.close()

    def ask(self, command: str, *arguments: Word) -> Reply:
        """The reply to a query or report in the server's own words, merged over the shards."""
        return self._ask(parse(command, [to_text(word) for word in arguments]))

    def run(self, command: str, *arguments: Word) -> Any:
        """As `ask`, but gives the result that the command's own method would."""
        request = parse(command, [to_text(word) for word in arguments])
        return replies.read(request, self._ask(request))

    def _ask(self, request: Request) -> Reply:
        if self.shards:
            return ask_shards(self.redis, self.shards, request)
        return send_request(self.redis, request)

    def split(self, *segments: Key, field: str | None = None, top: int | None = None) -> "Segments":
        """`BM.SPLIT`: call a report on the result, as in `split("br", "jp").count("OR", days)`."""
        return Segments(self, [len(segments), *segments, *options(FIELD=field, TOP=top)])

    def members(
        self,
        formula: str,
        *keys: Key,
        after: int | None = None,
        limit: int | None = None,
        reverse: bool = False,
    ) -> Members:
        """`BM.MEMBERS`: one page of ids."""
        words = options(AFTER=after, LIMIT=limit, REV=reverse)
        return cast(Members, self.run("BM.MEMBERS", *words, formula, *keys))

    def iter_members(
        self, formula: str, *keys: Key, reverse: bool = False, page_size: int | None = None
    ) -> Iterator[int]:
        """Every id, a page at a time. Each page is read at an instant of its own."""
        after = None
        while True:
            page = self.members(formula, *keys, after=after, limit=page_size, reverse=reverse)
            yield from page.ids
            if (after := page.next) is None:
                return

    def sample(self, count: int, seed: int, formula: str, *keys: Key) -> Members:
        """`BM.SAMPLE`: `count` ids at random, the same ones for the same seed."""
        return cast(Members, self.run("BM.SAMPLE", count, seed, formula, *keys))

    def check(self, id: int, formula: str, *keys: Key) -> bool:
        """`BM.CHECK`: whether the formula selects this id."""
        return cast(bool, self.run("BM.CHECK", id, formula, *keys))

    def compare(self, a: Key, b: Key) -> Overlap:
        """`BM.COMPARE`: the overlap of two keys or ranges."""
        return cast(Overlap, self.run("BM.COMPARE", a, b))

    def explain(self, formula: str, *keys: Key) -> dict[str, Any]:
        """`BM.EXPLAIN`: how the formula is read, and which keys it stands on."""
        return cast(dict[str, Any], self.run("BM.EXPLAIN", formula, *keys))

    def expand(self, *keys: Key) -> list[str]:
        """`BM.EXPAND`: the names of the keys that exist, shard after shard."""
        return list(self.ask("BM.EXPAND", *keys))

    def store(
        self,
        dest: Key,
        formula: str,
        *keys: Key,
        ttl: int | None = None,
        encoding: Literal["plain", "sparse"] | None = None,
    ) -> int:
        """`BM.STORE`: keeps the ids in `dest`, and gives their number. Each shard writes alone."""
        words = options(EX=ttl) + ([encoding] if encoding else [])
        return cast(int, self.run("BM.STORE", dest, *words, formula, *keys))

    def history(self, id: int, *keys: Key, grace: bool = False) -> Attendance:
        """`BM.HISTORY`: one id's days and streaks, from a key per day."""
        return cast(Attendance, self.run("BM.HISTORY", id, *options(GRACE=grace), "KEYS", *keys))

    def calendar(
        self,
        keys: Key,
        *,
        start: str | int | None = None,
        end: str | int | None = None,
        base: Literal[0, 1] | None = None,
        grace: bool = False,
    ) -> Attendance:
        """`BM.CALENDAR`: the same from one user's own keys, which are never sharded."""
        words = options(FROM=start, TO=end, BASE=base, GRACE=grace)
        return cast(Attendance, Bitmill(self.redis).run("BM.CALENDAR", *words, "KEYS", keys))

    def field_counts(self, type: str, key: Key, *selection: Key) -> FieldCounts:
        """`BM.FIELDCOUNTS`: how often each value occurs. `selection` is a formula and its keys."""
        return cast(FieldCounts, self.run("BM.FIELDCOUNTS", type, key, *selection))

    def percentiles(
        self, type: str, key: Key, percents: Iterable[float], *selection: Key
    ) -> Percentiles:
        """`BM.PERCENTILES`: nearest-rank values. `selection` is a formula and its keys."""
        listed = ",".join(map(str, percents))
        return cast(Percentiles, self.run("BM.PERCENTILES", type, key, listed, *selection))

    def names(self, dictionary: Key, ids: Iterable[int]) -> list[str | None]:
        """`BM.DICTNAMES`: the name behind each id. One dictionary serves all the shards."""
        batches = in_batches(map(operator.index, ids), lambda _: 1, _NAMES_AT_ONCE)
        pages = (send(self.redis, "BM.DICTNAMES", dictionary, *batch) for batch in batches)
        return [name for page in pages for name in page]

    def add(self, key: Key, ids: Iterable[int], *, ttl: int | None = None) -> int:
        """`BM.ADD`: sets the ids, each in its shard, and gives how many were new."""
        return self._edit("BM.ADD", to_text(key), options(EX=ttl), ids)

    def remove(self, keys: Key, ids: Iterable[int]) -> int:
        """`BM.REM`: clears the ids in a key or a range, and gives how many were set."""
        return self._edit("BM.REM", to_text(keys), [], ids)

    def _edit(self, command: str, key: str, words: list[Word], ids: Iterable[int]) -> int:
        if self.shards:
            require_tag(key)
        offsets = defaultdict[str, list[int]](list)
        for member in map(operator.index, ids):
            if not 0 <= member < 2**64:
                raise ValueError(f"an id is from 0 to 2^64-1, not {member}")
            offset, shard = divmod(member, self.shards or 1)
            offsets[tagged(key, shard) if self.shards else key].append(offset)
        return sum(send(self.redis, command, name, *words, *own) for name, own in offsets.items())


class Segments(
    Reports[
        Split[int], Split[Series], Split[Retention], Split[Funnel], Split[Histogram], Split[Stats]
    ]
):
    """What `Bitmill.split` gives: each report on it runs once for each segment, in one pass."""

    def __init__(self, mill: Bitmill, segments: Sequence[Word]):
        self._mill, self._segments = mill, segments

    def run(self, command: str, *arguments: Word) -> Any:
        return self._mill.run("BM.SPLIT", *self._segments, command.removeprefix("BM."), *arguments)
