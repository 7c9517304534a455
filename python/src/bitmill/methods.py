"""The methods of `Bitmill`, whether they block, are awaited or are queued."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from numbers import Integral
from typing import Any, Literal
from uuid import UUID

from . import replies
from .amounts import Amount, Number, as_text
from .calling import Mode, operation
from .connection import Reply
from .dictionaries import names_of
from .formulas import has_quotes
from .paging import pages_of_members
from .plans import Plan, ask_one, at_once, then
from .reports import Filter, Key, Reports, Segments, options
from .results import Attendance, FieldCounts, Members, Names, Overlap, Percentiles
from .shards import over_shards
from .syntax import Request, parse
from .text import Word, to_text
from .ttls import Ttl, in_seconds

# An id, or with a dictionary a name.
Who = int | str | bytes
Amounts = Mapping[Any, Amount] | Iterable[tuple[Who, Amount]]
Encoding = Literal["plain", "sparse"]
# Unix seconds, ISO 8601 with an offset, or a `datetime` that has a zone.
Time = int | float | str | datetime


class Methods(Reports[Mode]):
    shards: int | None

    def __init__(self, shards: int | None):
        if shards is not None and shards < 1:
            raise ValueError(f"shards must be at least 1, not {shards}")
        self.shards = shards

    def _ask(self, request: Request) -> Plan[Reply]:
        return over_shards(self.shards, request) if self.shards else ask_one(request)

    def _plan(self, command: str, *arguments: Word) -> Plan[Any]:
        request = _request(command, *arguments)
        return then(self._ask(request), lambda reply: replies.read(request, reply))

    def _pages(self, formula: str, *keys: Key, **given: Any) -> Iterator[Plan[list[Any]]]:
        request = _request("BM.MEMBERS", *options(**given), formula, *keys)
        return pages_of_members(self.shards, request)

    @operation
    def ask(self, command: str, *arguments: Word) -> Plan[Reply]:
        """The reply to a command in the server's own words, merged over the shards."""
        return self._ask(_request(command, *arguments))

    def split(
        self, *segments: Key, field: str | None = None, top: int | None = None
    ) -> Segments[Mode]:
        """`BM.SPLIT`: call a report on the result, as in `split("br", "jp").count("OR", days)`."""
        return Segments(self, [len(segments), *segments, *options(FIELD=field, TOP=top)])

    @operation
    def members(
        self,
        formula: str,
        *keys: Key,
        after: int | None = None,
        limit: int | None = None,
        reverse: bool = False,
    ) -> Plan[Members]:
        """`BM.MEMBERS`: one page of ids."""
        words = options(AFTER=after, LIMIT=limit, REV=reverse)
        return self._plan("BM.MEMBERS", *words, formula, *keys)

    @operation
    def member_names(
        self,
        dictionary: Key,
        formula: str,
        *keys: Key,
        after: int | None = None,
        limit: int | None = None,
        reverse: bool = False,
    ) -> Plan[Names]:
        """`BM.MEMBERS DICT`: one page of names, in the order of their ids."""
        words = options(DICT=dictionary, AFTER=after, LIMIT=limit, REV=reverse)
        return self._plan("BM.MEMBERS", *words, formula, *keys)

    @operation
    def sample(self, count: int, seed: int, formula: str, *keys: Key) -> Plan[Members]:
        """`BM.SAMPLE`: `count` ids at random, the same ones for the same seed."""
        return self._plan("BM.SAMPLE", count, seed, formula, *keys)

    @operation
    def check(self, id: Who, formula: str, *keys: Key, dictionary: Key | None = None) -> Plan[bool]:
        """`BM.CHECK`: whether the formula selects this id, or with a `dictionary` this name."""
        if dictionary is None:
            return self._plan("BM.CHECK", id, formula, *keys)
        flags = self._plan("BM.MCHECK", "DICT", dictionary, 1, _one(id), formula, *keys)
        return then(flags, operator.itemgetter(0))

    @operation
    def check_many(
        self, who: Iterable[Who], formula: str, *keys: Key, dictionary: Key | None = None
    ) -> Plan[list[bool]]:
        """`BM.MCHECK`: the same for each of many, with the formula read once."""
        if not (each := _each(who)):
            return at_once([])
        return self._plan("BM.MCHECK", *options(DICT=dictionary), len(each), *each, formula, *keys)

    @operation
    def which(self, who: Who, *keys: Key, dictionary: Key | None = None) -> Plan[list[str]]:
        """`BM.WHICH`: the names of the keys that hold this member."""
        return self._plan("BM.WHICH", _one(who), *options(DICT=dictionary), "KEYS", *keys)

    @operation
    def compare(self, a: Key, b: Key) -> Plan[Overlap]:
        """`BM.COMPARE`: the overlap of two keys or ranges."""
        return self._plan("BM.COMPARE", a, b)

    @operation
    def explain(self, formula: str, *keys: Key) -> Plan[dict[str, Any]]:
        """`BM.EXPLAIN`: how the formula is read, and which keys it stands on."""
        return self._plan("BM.EXPLAIN", formula, *keys)

    @operation
    def expand(self, *keys: Key) -> Plan[list[str]]:
        """`BM.EXPAND`: the names of the keys that exist, shard after shard."""
        return self._plan("BM.EXPAND", *keys)

    @operation
    def history(self, id: int, *keys: Key, grace: bool = False) -> Plan[Attendance]:
        """`BM.HISTORY`: one id's days and streaks, from a key per day."""
        return self._plan("BM.HISTORY", id, *options(GRACE=grace), "KEYS", *keys)

    @operation
    def calendar(
        self,
        keys: Key,
        *,
        start: str | int | None = None,
        end: str | int | None = None,
        base: Literal[0, 1] | None = None,
        grace: bool = False,
    ) -> Plan[Attendance]:
        """`BM.CALENDAR`: the same from one user's own keys, which are never sharded."""
        words = options(FROM=start, TO=end, BASE=base, GRACE=grace)
        request = _request("BM.CALENDAR", *words, "KEYS", keys)
        return then(ask_one(request), lambda reply: replies.read(request, reply))

    @operation
    def field_counts(self, type: str, key: Key, *selection: Key) -> Plan[FieldCounts]:
        """`BM.FIELDCOUNTS`: how often each value occurs. `selection` is a formula and its keys."""
        return self._plan("BM.FIELDCOUNTS", type, key, *selection)

    @operation
    def percentiles(
        self, type: str, key: Key, percents: Iterable[float] | str, *selection: Key
    ) -> Plan[Percentiles]:
        """`BM.PERCENTILES`: nearest-rank values. `selection` is a formula and its keys."""
        listed = percents if isinstance(percents, str) else ",".join(map(str, percents))
        return self._plan("BM.PERCENTILES", type, key, listed, *selection)

    @operation
    def mark(
        self,
        who: Who,
        *keys: Key,
        dictionary: Key | None = None,
        at: Time | None = None,
        ttl: Ttl | None = None,
        encoding: Encoding | None = None,
    ) -> Plan[list[bool]]:
        """`BM.MARK`: sets one member in several keys, and tells in which it is new.

        `at` is the time of the event, which decides the key that `[today..]` stands for.
        """
        words = options(DICT=dictionary, AT=_time(at), EX=in_seconds(ttl)) + (
            [encoding] if encoding else []
        )
        return self._plan("BM.MARK", _one(who), *words, "KEYS", *keys)

    @operation
    def add(self, key: Key, ids: Iterable[int], *, ttl: Ttl | None = None) -> Plan[int]:
        """`BM.ADD`: sets the ids, each in its shard, and gives how many were new."""
        each = _ids(ids)
        return (
            self._plan("BM.ADD", key, *options(EX=in_seconds(ttl)), *each) if each else at_once(0)
        )

    @operation
    def remove(self, keys: Key, ids: Iterable[int]) -> Plan[int]:
        """`BM.REM`: clears the ids in a key or a range, and gives how many were set."""
        each = _ids(ids)
        return self._plan("BM.REM", keys, *each) if each else at_once(0)

    @operation
    def store(
        self,
        dest: Key,
        formula: str,
        *keys: Key,
        ttl: Ttl | None = None,
        encoding: Encoding | None = None,
        snapshot: bool = False,
    ) -> Plan[int]:
        """`BM.STORE`: keeps the ids in `dest`, and gives their number. Each shard writes alone."""
        # With no key after the formula, the server would read `SNAPSHOT` as the formula.
        snapshot = snapshot and (bool(keys) or has_quotes(formula))
        words = options(SNAPSHOT=snapshot, EX=in_seconds(ttl)) + ([encoding] if encoding else [])
        return self._plan("BM.STORE", dest, *words, formula, *keys)

    @operation
    def number_increment(
        self,
        key: Key,
        amounts: Amounts,
        *,
        decimals: int | None = None,
        dictionary: Key | None = None,
        at: Time | None = None,
        ttl: Ttl | None = None,
    ) -> Plan[list[Number]]:
        """`BM.NUMINCRBY`: adds an amount to each member's number, and gives the new numbers."""
        words = options(EX=in_seconds(ttl), DECIMALS=decimals, AT=_time(at)) + _by_name(dictionary)
        pairs = _pairs(amounts)
        return self._plan("BM.NUMINCRBY", key, *words, *pairs) if pairs else at_once([])

    @operation
    def number_set(
        self,
        key: Key,
        amounts: Amounts,
        *,
        decimals: int | None = None,
        dictionary: Key | None = None,
        at: Time | None = None,
        ttl: Ttl | None = None,
    ) -> Plan[int]:
        """`BM.NUMSET`: sets each member's number, and gives how many members are new."""
        words = options(EX=in_seconds(ttl), DECIMALS=decimals, AT=_time(at)) + _by_name(dictionary)
        pairs = _pairs(amounts)
        return self._plan("BM.NUMSET", key, *words, *pairs) if pairs else at_once(0)

    @operation
    def number_get(
        self, key: Key, who: Iterable[Who], *, dictionary: Key | None = None
    ) -> Plan[list[Number | None]]:
        """`BM.NUMGET`: each one's number, or None if it is not a member."""
        each = _each(who)
        return self._plan("BM.NUMGET", key, *_by_name(dictionary), *each) if each else at_once([])

    @operation
    def number_store(
        self,
        dest: Key,
        measure: str,
        *keys: Key,
        ttl: Ttl | None = None,
        snapshot: bool = False,
        filter: Filter | None = None,
    ) -> Plan[int]:
        """`BM.NUMSTORE`: keeps a measure as a number key, and gives its number of members."""
        words = options(FILTER=filter, SNAPSHOT=snapshot, EX=in_seconds(ttl))
        return self._plan("BM.NUMSTORE", dest, *words, measure, *keys)

    @operation
    def create_dictionary(self, dictionary: Key) -> Plan[bool]:
        """`BM.DICTCREATE`: False if it exists already. One dictionary serves all the shards."""
        return self._plan("BM.DICTCREATE", dictionary)

    @operation
    def assign(self, dictionary: Key, names: Iterable[Who]) -> Plan[list[int]]:
        """`BM.DICTASSIGN`: the id of each name. A new name gets the next free one."""
        each = _each(names)
        return self._plan("BM.DICTASSIGN", dictionary, *each) if each else at_once([])

    @operation
    def ids(self, dictionary: Key, names: Iterable[Who]) -> Plan[list[int | None]]:
        """`BM.DICTIDS`: the id of each name, or None if it has none."""
        each = _each(names)
        return self._plan("BM.DICTIDS", dictionary, *each) if each else at_once([])

    @operation
    def names(self, dictionary: Key, ids: Iterable[int]) -> Plan[list[str | None]]:
        """`BM.DICTNAMES`: the name behind each id, or None if there is none."""
        return names_of(to_text(dictionary), list(map(operator.index, ids)))

    @operation
    def forget(self, dictionary: Key, names: Iterable[Who]) -> Plan[int]:
        """`BM.DICTFORGET`: removes the names, and gives how many there were."""
        each = _each(names)
        return self._plan("BM.DICTFORGET", dictionary, *each) if each else at_once(0)


def _request(command: str, *arguments: Word) -> Request:
    return parse(command, [to_text(word) for word in arguments])


def _each(who: Iterable[Who]) -> list[Who]:
    if isinstance(who, str | bytes):
        raise TypeError("give a list of members; a string would be taken letter by letter")
    return list(map(_one, who))


def _one(who: Who) -> Who:
    """`str()` would make one member, such as "None" or "<NA>", of all missing values."""
    if isinstance(who, bool) or not isinstance(who, (int, str, bytes, Integral, UUID)):
        raise TypeError(f"a member is an id or a name, not {who!r}")
    return who


def _ids(ids: Iterable[int]) -> list[int]:
    each = list(map(operator.index, ids))
    for member in min(each, default=0), max(each, default=0):
        if not 0 <= member < 2**64:
            raise ValueError(f"an id is from 0 to 2^64-1, not {member}")
    return each


def _pairs(amounts: Amounts) -> list[Word]:
    # A pandas Series has `items` too, though it is no Mapping.
    pairs = amounts.items() if hasattr(amounts, "items") else amounts
    return [word for who, amount in pairs for word in (_one(who), as_text(amount))]


def _by_name(dictionary: Key | None) -> list[Word]:
    return [] if dictionary is None else ["DICT", dictionary, "NAMES"]


def _time(at: Time | None) -> Word | None:
    if isinstance(at, datetime):
        if at.utcoffset() is None:
            raise ValueError(f"the time {at} has no zone, so its day is unknown; give it a tzinfo")
        at = at.timestamp()
    return int(at // 1) if isinstance(at, float) else at
