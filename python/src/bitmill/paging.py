"""Every member of a set, as a plan for each page. Perform each before taking the next."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from .dictionaries import names_of
from .plans import Plan, ask_one
from .shards import Fanout
from .syntax import Request, parse


def pages_of_members(shards: int | None, request: Request) -> Iterator[Plan[list[Any]]]:
    """The plans give ids, or names if the request has a `DICT`."""
    pager = _ShardPager(shards, request) if shards else _Pager(request)
    while pager.has_more:
        yield pager.next_page()


class _Pager:
    def __init__(self, request: Request):
        self.has_more, self._request, self._after = True, request, list[str]()

    def next_page(self) -> Plan[list[Any]]:
        after, members = yield from ask_one(parse("BM.MEMBERS", self._after + self._request.words))
        self.has_more, self._after = after is not None, ["AFTER", str(after)]
        return list(members if "DICT" in self._request.options else map(int, members))


class _ShardPager:
    """Keeps a place in each shard, so that no id is fetched twice."""

    def __init__(self, shards: int, request: Request):
        self._dictionary = request.value("DICT")
        self._fanout = Fanout(shards, parse("BM.MEMBERS", request.without("DICT")))
        # In reverse, ids are held negated, so that the same ascending merge serves both orders.
        self._sign = -1 if "REV" in request.options else 1
        self._held: list[list[int]] = [[] for _ in range(shards)]
        # The words that ask for the next page, of each shard that has one.
        self._after: dict[int, list[str]] = {shard: [] for shard in range(shards)}
        self._page_size = 0

    @property
    def has_more(self) -> bool:
        return bool(self._after)

    def next_page(self) -> Plan[list[Any]]:
        fanout, sign, held = self._fanout, self._sign, self._held
        low = [shard for shard in self._after if len(held[shard]) <= self._page_size]
        pages = yield from fanout.read(lambda at: self._after[at] + fanout.request.words, low)
        for shard, (after, offsets) in zip(low, pages, strict=True):
            held[shard] += [sign * (int(at) * fanout.shards + shard) for at in offsets]
            if after is None:
                del self._after[shard]
            else:
                self._after[shard], self._page_size = ["AFTER", str(after)], len(offsets)

        # An unfinished shard may have any id beyond its last page, so give none beyond that.
        known_to = min((held[shard][-1] for shard in self._after), default=2**64)
        ids = []
        for own in held:
            count = bisect_right(own, known_to)
            ids += own[:count]
            del own[:count]
        ids.sort()
        ids = ids if sign > 0 else [-member for member in ids]
        return ids if self._dictionary is None else (yield from names_of(self._dictionary, ids))
