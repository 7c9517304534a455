"""The numbers of number keys. Nothing here rounds, whatever the `decimal` context is."""

from collections.abc import Iterable
from decimal import Decimal
from numbers import Real

from .connection import Reply, as_reply

# A `Decimal` if the key has decimals, and then with exactly that many places.
Number = int | Decimal
Amount = Number | float | str


def as_text(amount: Amount) -> str:
    """Plain decimal text, with no exponent. A float is taken as it prints."""
    if isinstance(amount, str):
        return amount
    if not isinstance(amount, Real | Decimal):
        raise TypeError(f"an amount is a number or decimal text, not {amount!r}")
    return format(Decimal(int(amount) if isinstance(amount, bool) else str(amount)), "f")


def number(reply: Reply) -> Number:
    return Decimal(reply) if places([reply]) else int(reply)


def number_or_none(reply: Reply) -> Number | None:
    return None if reply is None else number(reply)


def places(replies: Iterable[Reply]) -> int:
    """The decimals of some numbers. A shard that has none of the keys replies with no decimals."""
    return max((len(r.partition(".")[2]) for r in replies if isinstance(r, str)), default=0)


def to_units(reply: Reply, decimals: int) -> int:
    whole, _, fraction = str(reply).partition(".")
    return int(whole + fraction.ljust(decimals, "0"))


def from_units(units: int, decimals: int) -> Reply:
    """The number as the module sends it."""
    return format(Decimal(f"{units}e-{decimals}"), "f") if decimals else as_reply(units)
