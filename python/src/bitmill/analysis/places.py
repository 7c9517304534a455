"""Names one number of an answer, so that the users behind it can be listed."""

from collections.abc import Sequence
from typing import NamedTuple

from ..periods import Step
from ..text import quoted
from .answers import Period
from .options import QuestionError
from .spans import Span


class Place(NamedTuple):
    """A column of the report's table, and the label of a row's period."""

    column: str
    period: str | None

    def among(self, columns: Sequence[str]) -> str:
        if self.column not in columns:
            shown = columns if len(columns) < 6 else [*columns[:3], "...", columns[-1]]
            raise QuestionError(
                f"there is no column {quoted(self.column)}, only {', '.join(shown)}"
            )
        return self.column

    def period_in(self, span: Span, by: Step) -> Period:
        periods = list(span.periods(by))
        for period in periods:
            if period.label == self.period:
                return period
        raise QuestionError(
            f"there is no period {quoted(self.period or '')}, only {periods[0].label} to "
            f"{periods[-1].label}"
        )
