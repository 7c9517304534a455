"""Exact percentiles of a measure over shards, which no sum of the shards' own can give.

The answer lies between the least and the greatest of the shards' own percentiles. That span is cut
into buckets, whose counts do add up, and the bucket that holds the rank is cut again until it is
one unit wide. Similar shards need a round or two, and no amount of data needs more than a few.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from ..amounts import from_units, places, to_units
from ..connection import Reply, as_map
from ..errors import ShardingError
from ..plans import Plan
from .merge import nearest_rank

_EDGES_AT_ONCE = 512
_LEAST_CUTS = 4
# Enough to cut 2^64 units down to one, twice over.
_MOST_ROUNDS = 64

# Given `BUCKETS` edges, each segment's merged `BM.NUMSTATS` map, by its label.
Counting = Callable[[str], Plan[dict[str, Reply]]]


@dataclass
class _Search:
    """For one percentile of one segment, which is from `low` to `high` units."""

    label: str
    percent: Fraction
    low: int
    high: int
    rounds: int = 0

    def edges(self, cuts: int) -> set[int]:
        return {self.low + (self.high + 1 - self.low) * cut // cuts for cut in range(cuts + 1)}

    def narrow(self, edges: list[int], stats: Reply, decimals: int) -> None:
        """If the data has changed, the rank may now be outside the span, which then follows it."""
        self.rounds += 1
        if stats is None or not int(stats["count"]) or self.rounds > _MOST_ROUNDS:
            raise ShardingError("the numbers kept changing while their percentiles were sought")
        rank = nearest_rank(self.percent, int(stats["count"]))
        counts = accumulate(map(int, stats["buckets"]))
        bucket = next(at for at, count in enumerate(counts) if count >= rank)
        least, most = (to_units(stats[name], decimals) for name in ("min", "max"))
        self.low = max(least, edges[bucket - 1]) if bucket else least
        self.high = min(most, edges[bucket] - 1) if bucket < len(edges) else most


def percentiles(
    percents: Sequence[Fraction], segments: dict[str, list[Reply]], counting: Counting
) -> Plan[dict[str, list[Reply]]]:
    """`segments` has each shard's `BM.NUMSTATS` map for each label, with its own percentiles."""
    decimals = places(as_map(part)["sum"] for parts in segments.values() for part in parts)
    searches: dict[str, list[_Search]] = {}
    for label, parts in segments.items():
        own = [stats["percentiles"] for stats in map(as_map, parts) if int(stats["count"])]
        spans = [[to_units(v, decimals) for v in values] for values in zip(*own, strict=True)]
        searches[label] = [
            _Search(label, percent, min(span), max(span))
            for percent, span in zip(percents, spans, strict=False)
        ]

    while open := [s for each in searches.values() for s in each if s.low < s.high]:
        open = open[: _EDGES_AT_ONCE // (_LEAST_CUTS + 1)]
        cuts = _EDGES_AT_ONCE // len(open) - 1
        edges = sorted(set[int]().union(*(search.edges(cuts) for search in open)))
        counted = yield from counting(",".join(str(from_units(edge, decimals)) for edge in edges))
        for search in open:
            search.narrow(edges, counted.get(search.label), decimals)

    return {
        label: [from_units(search.low, decimals) for search in each] or [None] * len(percents)
        for label, each in searches.items()
    }
