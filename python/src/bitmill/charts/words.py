"""Numbers as a chart or a page writes them, and the address of the users behind one."""

from decimal import Decimal
from functools import lru_cache
from urllib.parse import quote_plus

from ..shares import percent


def amount(number: int | Decimal | float | None) -> str:
    """Counts and sums are exact. An average has two places, or three digits if it is small."""
    match number:
        case None:
            return ""
        case int():
            return f"{number:,}"
        case Decimal():
            return f"{number:,f}"
    return f"{number:.3g}" if 0 < abs(number) < 0.1 else f"{number:,.2f}"


def rounded(average: float | None) -> str:
    """For a cell with little room."""
    return f"{average:,.0f}" if average and abs(average) >= 100 else amount(average)


def change(share: float | None) -> str:
    return "" if share is None else f"{share:+.1%}".replace("-", "−")


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def with_share(users: int, share: float | None) -> str:
    return f"{users:,}" if share is None else f"{users:,} · {percent(share)}"


def in_grid(value: float | None, columns: int, is_sum: bool) -> str:
    """A cohort's cell in brief."""
    return rounded(value) if is_sum else percent(value, digits=int(columns <= 14))


def of_cohort(total: int | Decimal, value: float | None, size: int, is_sum: bool) -> str:
    """A cohort's cell in full. `value` is its `total` for each member."""
    if is_sum:
        return f"{amount(value)} each, {amount(total)} in all"
    return f"{percent(value)}, {total:,} of {size:,} users"


def cell(column: str | int, period: str | None, segment: str | None) -> str:
    """The arguments of `analysis.users` for one number of a report, as the query of an address."""
    return f"column={column}{_parameter('period', period)}{_parameter('segment', segment)}"


@lru_cache(maxsize=1024)
def _parameter(name: str, value: str | None) -> str:
    return "" if value is None else f"&{name}={quote_plus(value, errors='surrogateescape')}"
