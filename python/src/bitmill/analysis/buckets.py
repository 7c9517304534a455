"""Cuts a distribution into a few buckets that widen, so that an outlier costs only a row or two."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import count, pairwise, takewhile

from ..amounts import Number
from ..shares import share
from .answers import Bucket

# Up to here, each whole number has a bucket of its own.
_MOST_SINGLE = 31
# Values below this share of the largest are one bucket.
_SMALLEST_SHARE = 10_000


def edges_of_counts(least: int, most: int) -> list[int]:
    """Where each bucket starts, for values such as a number of days."""
    if most <= _MOST_SINGLE:
        return list(range(least, most + 1))
    return [*range(least, 10), *(n for n in _round_numbers(most, (1, 2, 3, 5)) if n >= 10)]


def edges_of_amounts(most: Number) -> list[Number]:
    """From 0 up, by 1, 2 and 5, with no more places than `most` has."""
    places = -int(most.as_tuple().exponent) if isinstance(most, Decimal) else 0
    units = int(most * 10**places)
    steps = [n for n in _round_numbers(units, (1, 2, 5)) if n * _SMALLEST_SHARE >= units]
    if not places:
        return [0, *steps]
    return [
        0,
        *(n // 10**places if n % 10**places == 0 else Decimal(n).scaleb(-places) for n in steps),
    ]


def of_counts(segment: str | None, least: int, users: Sequence[int], most: int) -> list[Bucket]:
    """`users[0]` have the value `least`, and so on. `most` is the largest of all the segments."""
    edges = edges_of_counts(least, most)
    sizes = [sum(users[low - least : high - least]) for low, high in pairwise([*edges, most + 1])]
    return of_whole_numbers(segment, edges, sizes, most)


def of_whole_numbers(
    segment: str | None, edges: Sequence[int], sizes: Sequence[int], most: int
) -> list[Bucket]:
    return [
        Bucket(
            segment,
            f"{low:,}" + f" to {high - 1:,}" * (high > low + 1),
            low,
            high,
            size,
            share(size, sum(sizes)),
        )
        for (low, high), size in zip(pairwise([*edges, most + 1]), sizes, strict=True)
    ]


def of_amounts(edges: Sequence[Number], sizes: Sequence[int]) -> list[Bucket]:
    """`sizes[0]` is of the values below the first edge. The lowest are dropped while empty."""
    lows: list[Number | None] = [None, *edges]
    buckets = [
        Bucket(None, _label(low, high), low, high, size, share(size, sum(sizes)))
        for low, high, size in zip(lows, [*edges, None], sizes, strict=True)
    ]
    return buckets[next((at for at, size in enumerate(sizes) if size), len(sizes)) :]


def largest(least: int, histograms: Sequence[Sequence[int]]) -> int:
    """The largest value that some user has, or one below `least` if there are no users."""
    found = (value for users in histograms for value, size in enumerate(users, least) if size)
    return max(found, default=least - 1)


def _label(low: Number | None, high: Number | None) -> str:
    start, end = (None if edge is None else f"{Decimal(edge):,f}" for edge in (low, high))
    if start is None:
        return f"below {end}"
    return f"{start} or more" if end is None else f"{start} to <{end}"


def _round_numbers(most: int, digits: Sequence[int]) -> Iterator[int]:
    numbers = (digit * 10**power for power in count() for digit in digits)
    return takewhile(lambda number: number <= most, numbers)
