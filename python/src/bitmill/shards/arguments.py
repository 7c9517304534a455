"""The arguments that must be understood here, since no shard is sent them as they stand."""

import re
from fractions import Fraction

from ..errors import ShardingError
from ..text import quoted

_PERCENT = re.compile(r"\s*[pP]?([0-9]+\.?[0-9]*|\.[0-9]+)%?\s*")


def whole_number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**64):
        raise ShardingError(f"{what} must be a whole number below 2^64, not {quoted(text)}")
    return int(text)


def percents(listed: str) -> list[Fraction]:
    return list(map(_percent, listed.split(",")))


def _percent(text: str) -> Fraction:
    found = _PERCENT.fullmatch(text)
    if not found or Fraction(found[1]) > 100:
        raise ShardingError(f"a percentile must be a number from 0 to 100, not {quoted(text)}")
    return Fraction(found[1])
