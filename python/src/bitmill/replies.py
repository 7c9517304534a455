"""Reads a command's reply into its result. Numbers from 2^63 up arrive as text."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from . import results
from .amounts import Number, number, number_or_none
from .connection import Reply, as_map
from .syntax import Request


def read(request: Request, reply: Reply) -> Any:
    match request.command:
        case "BM.COUNT" | "BM.STORE" | "BM.ADD" | "BM.REM":
            return int(reply)
        case "BM.NUMSET" | "BM.NUMSTORE" | "BM.DICTFORGET":
            return int(reply)
        case "BM.CHECK" | "BM.DICTCREATE":
            return bool(reply)
        case "BM.MCHECK" | "BM.MARK":
            return list(map(bool, reply))
        case "BM.WHICH" | "BM.EXPAND" | "BM.DICTNAMES":
            return list(reply)
        case "BM.NUMINCRBY" | "BM.NUMGET" | "BM.DICTASSIGN" | "BM.DICTIDS":
            return list(map(number_or_none, reply))
        case "BM.MEMBERS" if "DICT" in request.options:
            return results.Names(reply[1], _number(reply[0]))
        case "BM.MEMBERS":
            return results.Members(_numbers(reply[1]), _number(reply[0]))
        case "BM.SAMPLE":
            return results.Members(_numbers(reply))
        case "BM.COMPARE":
            fields = as_map(reply)
            a, b, both, either = (int(fields[name]) for name in ("a", "b", "both", "either"))
            return results.Overlap(a, b, both, either, float(fields["jaccard"]))
        case "BM.SERIES":
            return results.Series([(label, int(count)) for label, count in reply])
        case "BM.RETENTION":
            return results.Retention([_cohort(*row) for row in reply], "SUM" in request.options)
        case "BM.FUNNEL":
            return _funnel(request.words, reply)
        case "BM.HISTOGRAM":
            return results.Histogram(_numbers(reply))
        case "BM.HISTORY" | "BM.CALENDAR":
            fields = as_map(reply)
            return results.Attendance(*map(fields.__getitem__, results.Attendance.__match_args__))
        case "BM.FIELDSTATS" if has_rows(reply):
            return results.FieldSeries([(label, _field_stats(stats)) for label, stats in reply])
        case "BM.FIELDSTATS":
            return _field_stats(reply)
        case "BM.FIELDCOUNTS":
            return results.FieldCounts({value: int(count) for value, count in reply})
        case "BM.PERCENTILES":
            return results.Percentiles(_percentiles(request.words[2], reply))
        case "BM.NUMSTATS":
            return _number_stats(request, as_map(reply))
        case "BM.NUMSERIES":
            return results.NumberSeries([(at, int(n), number(total)) for at, n, total in reply])
        case "BM.NUMTOP":
            is_named = "DICT" in request.options
            rows = [(who if is_named else int(who), number(value)) for who, value in reply]
            return results.Ranking(rows, is_named)
        case "BM.SPLIT" if request.inner:
            return results.Split([(label, read(request.inner, part)) for label, part in reply])
        case "BM.EXPLAIN":
            return _explanation(reply)
    raise ValueError(f"{request.command} is not a query or a report")


def has_rows(field_stats: Reply) -> bool:
    """Whether a reply of `BM.FIELDSTATS` is a row for each key of a range, and not one map."""
    return isinstance(field_stats, list) and all(isinstance(row, list) for row in field_stats)


def _number(reply: Reply) -> int | None:
    return None if reply is None else int(reply)


def _numbers(reply: Reply) -> list[int]:
    return [int(number) for number in reply]


def _cohort(label: str, size: Reply, cells: Reply) -> results.Cohort:
    return results.Cohort(label, int(size), [number_or_none(cell) for cell in cells])


def _funnel(arguments: Sequence[str], reply: Reply) -> results.Funnel:
    counts, times = (reply[0], _numbers(reply[1])) if isinstance(reply[0], list) else (reply, None)
    return results.Funnel(list(arguments[-len(counts) :]), _numbers(counts), times)


def _field_stats(reply: Reply) -> results.FieldStats:
    stats = as_map(reply)
    mean = None if stats["mean"] is None else float(stats["mean"])
    return results.FieldStats(
        int(stats["count"]), int(stats["sum"]), _number(stats["min"]), _number(stats["max"]), mean
    )


def _percentiles(percents: str, values: Reply) -> list[tuple[float, Any]]:
    wanted = [float(percent.strip().strip("pP%")) for percent in percents.split(",")]
    return list(zip(wanted, map(number_or_none, values or [None] * len(wanted)), strict=True))


def _number_stats(request: Request, stats: dict[str, Reply]) -> results.NumberStats:
    percentiles, buckets = [], []
    if percents := request.value("PERCENTILES"):
        percentiles = _percentiles(percents, stats["percentiles"])
    if listed := request.value("BUCKETS"):
        edges: list[Number] = [Decimal(e) if "." in e else int(e) for e in listed.split(",")]
        counts = _numbers(stats["buckets"])
        buckets = list(map(results.Bucket, [None, *edges], [*edges, None], counts))
    least, most = number_or_none(stats["min"]), number_or_none(stats["max"])
    mean = None if stats["mean"] is None else float(stats["mean"])
    return results.NumberStats(
        int(stats["count"]), number(stats["sum"]), least, most, mean, percentiles, buckets
    )


def _explanation(reply: Reply) -> dict[str, Any]:
    explained = as_map(reply)
    names = [as_map(name) for name in explained["names"]]
    return explained | {"names": [n | {"keys": list(map(as_map, n["keys"]))} for n in names]}
