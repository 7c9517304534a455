"""The usual large-sample tests for rates, in closed form."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

_Z_OF_95_PERCENT = NormalDist().inv_cdf(0.975)


class Outcome(NamedTuple):
    users: int
    converted: int


def lift(arm: Outcome, base: Outcome) -> tuple[float | None, float | None, float | None]:
    """The ratio of the rates less 1, and its 95% interval by Katz's method, on the log scale."""
    if not (arm.users and base.converted):
        return None, None, None
    ratio = arm.converted * base.users / (arm.users * base.converted)
    if not arm.converted:
        return -1.0, None, None
    variance = sum(1 / each.converted - 1 / each.users for each in (arm, base))
    margin = math.exp(_Z_OF_95_PERCENT * math.sqrt(variance))
    return ratio - 1, ratio / margin - 1, ratio * margin - 1


def p_of_equal_rates(arm: Outcome, base: Outcome) -> float | None:
    """The two-sided z-test with a pooled rate, which is Pearson's test on the 2 by 2 table."""
    if not (arm.users and base.users):
        return None
    pooled = (arm.converted + base.converted) / (arm.users + base.users)
    variance = pooled * (1 - pooled) * (1 / arm.users + 1 / base.users)
    difference = arm.converted / arm.users - base.converted / base.users
    return _chi_square_tail(difference**2 / variance, 1) if variance else 1.0


def p_of_even_split(sizes: Sequence[int]) -> float | None:
    """Pearson's test against arms of one size."""
    expected = sum(sizes) / len(sizes)
    if not expected:
        return None
    return _chi_square_tail(
        sum((size - expected) ** 2 / expected for size in sizes), len(sizes) - 1
    )


def _chi_square_tail(statistic: float, freedom: int) -> float:
    """Each two further degrees of freedom add one term to the tail of 0 or 1."""
    if not statistic:
        return 1.0
    half = statistic / 2
    tail = math.erfc(math.sqrt(half)) if freedom % 2 else 0.0
    for below in range(freedom % 2, freedom, 2):
        tail += math.exp(below / 2 * math.log(half) - half - math.lgamma(below / 2 + 1))
    return min(tail, 1.0)
