"""Makes the shards' replies into the reply that one server with all the ids would give."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from ..connection import Reply, as_map, as_reply
from ..errors import ShardingError
from ..keys import untagged
from ..replies import has_rows

_OVERLAP_COUNTS = ("a", "b", "both", "either")


def total(replies: Sequence[Reply]) -> Reply:
    """Adds counts, and arrays of them cell by cell. A nil cell is nil in every shard."""
    if isinstance(replies[0], list):
        return [total(cells) for cells in _side_by_side(replies)]
    return None if replies[0] is None else as_reply(sum(map(int, replies)))


def labelled(replies: Sequence[Reply], shards: Sequence[int]) -> list[tuple[str, list[Reply]]]:
    """Each label of replies that have the same rows, with the rest of its row in every shard."""
    rows = []
    for same_row in _side_by_side(replies):
        labels = {untagged(row[0], shard) for row, shard in zip(same_row, shards, strict=True)}
        if len(labels) > 1:
            raise _disagreement()
        rows.append((labels.pop(), [row[1:] for row in same_row]))
    return rows


def report(command: str, replies: Sequence[Reply], shards: Sequence[int]) -> Reply:
    """Merges any report that `BM.SPLIT` can run. `shards` says whose each reply is."""
    if command in ("BM.SERIES", "BM.RETENTION"):
        return [[label, *total(rests)] for label, rests in labelled(replies, shards)]
    if command != "BM.FIELDSTATS":
        return total(replies)
    if not has_rows(replies[0]):
        return _field_stats(replies)
    rows = labelled(replies, shards)
    return [[label, _field_stats([rest[0] for rest in rests])] for label, rests in rows]


def size(command: str, reply: Reply) -> int:
    """What `TOP` ranks a segment by."""
    match command:
        case "BM.COUNT":
            return int(reply)
        case "BM.SERIES" | "BM.RETENTION":
            return sum(int(row[1]) for row in reply)
        case "BM.FUNNEL":
            return int(reply[0][0] if isinstance(reply[0], list) else reply[0])
        case "BM.HISTOGRAM":
            return sum(map(int, reply))
    maps = [row[1] for row in reply] if has_rows(reply) else [reply]
    return sum(int(stats["count"]) for stats in maps)


def overlap(replies: Sequence[Reply]) -> Reply:
    merged = {name: total([as_map(reply)[name] for reply in replies]) for name in _OVERLAP_COUNTS}
    both, either = float(merged["both"]), float(merged["either"])
    return merged | {"jaccard": both / either if either else 0.0}


def field_counts(replies: Sequence[Reply]) -> Reply:
    counts = Counter[int]()
    for reply in replies:
        counts.update({value: int(count) for value, count in reply})
    return [[value, as_reply(count)] for value, count in sorted(counts.items())]


def percentile(percent: Fraction, counts: Reply) -> int | None:
    """The nearest-rank value among merged `field_counts`."""
    rank = max(1, math.ceil(percent * sum(int(count) for _, count in counts) / 100))
    for value, count in counts:
        rank -= int(count)
        if rank <= 0:
            return int(value)
    return None


def _field_stats(replies: Sequence[Reply]) -> Reply:
    parts = [stats for stats in map(as_map, replies) if int(stats["count"])]
    count, added = (sum(int(stats[name]) for stats in parts) for name in ("count", "sum"))
    return {
        "count": as_reply(count),
        "sum": as_reply(added),
        "min": min((stats["min"] for stats in parts), default=None),
        "max": max((stats["max"] for stats in parts), default=None),
        "mean": float(added) / float(count) if count else None,
    }


def _side_by_side(replies: Sequence[Reply]) -> list[tuple[Reply, ...]]:
    if len({len(reply) for reply in replies}) > 1:
        raise _disagreement()
    return list(zip(*replies, strict=True))


def _disagreement() -> ShardingError:
    return ShardingError(
        "the shards' reports have different rows; check that the nodes have the same version and "
        "the same bitmill.timezone"
    )
