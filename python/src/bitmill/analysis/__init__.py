"""Reports by name: an analyst's questions, with no key names or ranges."""

from .questions import (
    KINDS,
    Cohorts,
    Conversion,
    Experiment,
    Lifecycle,
    Question,
    Stickiness,
    Top,
    Trend,
    parse,
)

__all__ = [
    "KINDS",
    "Cohorts",
    "Conversion",
    "Experiment",
    "Lifecycle",
    "Question",
    "Stickiness",
    "Top",
    "Trend",
    "parse",
]
