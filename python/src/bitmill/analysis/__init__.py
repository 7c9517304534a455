"""Reports by name: an analyst's questions, with no key names or ranges.

>>> report(mill, Cohorts(["signup", "visit"], by="week", split="country:*")).to_pandas()
"""

from .answers import Answer
from .asking import answer, report, users
from .options import QuestionError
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
    "Answer",
    "Cohorts",
    "Conversion",
    "Experiment",
    "Lifecycle",
    "Question",
    "QuestionError",
    "Stickiness",
    "Top",
    "Trend",
    "answer",
    "parse",
    "report",
    "users",
]
