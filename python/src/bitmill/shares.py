"""Percentages, as the tables and the charts both show them."""

from .amounts import Number
from .results import Retention


def share(part: Number, whole: int) -> float | None:
    return float(part / whole) if whole else None


def percent(share: float | None, digits: int = 1) -> str:
    """Rounding never makes a few into none, or most into all."""
    if share is None:
        return ""
    if share in (0, 1):
        return f"{share:.0%}"
    least = 10 ** -(digits + 2)
    if share < least:
        return f"<{least:.{digits}%}"
    return f">{1 - least:.{digits}%}" if share > 1 - least else f"{share:.{digits}%}"


def darkest_share(retention: Retention) -> float:
    """Period 0 is often everyone, and would leave the rest of a cohort grid pale."""
    later = (share or 0 for cohort in retention.cohorts for share in cohort.shares()[1:])
    return max(later, default=0) or 1
