"""Makes the shards' replies into the reply that one server with all the ids would give."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction

from ..amounts import from_units, places, to_units
from ..connection import Reply, as_map, as_reply
from ..errors import ShardingError
from ..keys import untagged
from ..replies import has_rows
from ..syntax import Request

_OVERLAP_COUNTS = ("a", "b", "both", "either")


def total(replies: Sequence[Reply]) -> Reply:
    """Adds numbers, and arrays of them cell by cell. A nil cell is nil in every shard."""
    if isinstance(replies[0], list):
        return [total(cells) for cells in _side_by_side(replies)]
    if replies[0] is None:
        return None
    decimals = places(replies)
    return from_units(sum(to_units(reply, decimals) for reply in replies), decimals)


def labelled(replies: Sequence[Reply], shards: Sequence[int]) -> list[tuple[str, list[Reply]]]:
    """Each label of replies that have the same rows, with the rest of its row in every shard."""
    rows = []
    for same_row in _side_by_side(replies):
        labels = {untagged(row[0], shard) for row, shard in zip(same_row, shards, strict=True)}
        if len(labels) > 1:
            raise _disagreement()
        rows.append((labels.pop(), [row[1:] for row in same_row]))
    return rows


def report(request: Request, by_shard: Mapping[int, Reply], shard_count: int) -> Reply:
    """Merges any report that `BM.SPLIT` can run."""
    command, shards, replies = request.command, list(by_shard), list(by_shard.values())
    if command == "BM.NUMTOP":
        return _ranking(request, by_shard, shard_count)
    if command in ("BM.SERIES", "BM.RETENTION", "BM.NUMSERIES"):
        return [[label, *total(rests)] for label, rests in labelled(replies, shards)]
    if command == "BM.NUMSTATS":
        return _stats(replies)
    if command != "BM.FIELDSTATS":
        return total(replies)
    if not has_rows(replies[0]):
        return _stats(replies)
    rows = labelled(replies, shards)
    return [[label, _stats([rest[0] for rest in rests])] for label, rests in rows]


def size(command: str, reply: Reply) -> Fraction | int:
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
        case "BM.NUMSTATS":
            return Fraction(reply["sum"])
        case "BM.NUMSERIES":
            return sum(Fraction(row[2]) for row in reply)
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


def nearest_rank(percent: Fraction, count: int) -> int:
    return max(1, math.ceil(percent * count / 100))


def percentile(percent: Fraction, counts: Reply) -> int | None:
    """The nearest-rank value among merged `field_counts`."""
    rank = nearest_rank(percent, sum(int(count) for _, count in counts))
    for value, count in counts:
        rank -= int(count)
        if rank <= 0:
            return int(value)
    return None


def _stats(replies: Sequence[Reply]) -> Reply:
    """Of fields or of a measure. Percentiles cannot be added up, so they are left out."""
    parts = [as_map(reply) for reply in replies]
    decimals = places(stats["sum"] for stats in parts)
    merged = {name: total([stats[name] for stats in parts]) for name in ("count", "sum")}
    count = int(merged["count"])
    for name, pick in ("min", min), ("max", max):
        units = [to_units(stats[name], decimals) for stats in parts if int(stats["count"])]
        merged[name] = from_units(pick(units), decimals) if count else None
    added = float(to_units(merged["sum"], decimals))
    merged["mean"] = added / float(count * 10**decimals) if count else None
    if "buckets" in parts[0]:
        merged["buckets"] = total([stats["buckets"] for stats in parts])
    return merged


def _ranking(request: Request, by_shard: Mapping[int, Reply], shard_count: int) -> Reply:
    """No id is in two shards, so the overall top is among the shards' own."""
    decimals = places(value for rows in by_shard.values() for _, value in rows)
    sign = 1 if "REV" in request.options else -1
    ranked = sorted(
        (sign * to_units(value, decimals), int(offset) * shard_count + shard)
        for shard, rows in by_shard.items()
        for offset, value in rows
    )
    kept = ranked[: int(request.words[0])]
    return [[as_reply(member), from_units(sign * units, decimals)] for units, member in kept]


def _side_by_side(replies: Sequence[Reply]) -> list[tuple[Reply, ...]]:
    if len({len(reply) for reply in replies}) > 1:
        raise _disagreement()
    return list(zip(*replies, strict=True))


def _disagreement() -> ShardingError:
    return ShardingError(
        "the shards' reports have different rows; check that the nodes have the same version and "
        "the same bitmill.timezone"
    )
