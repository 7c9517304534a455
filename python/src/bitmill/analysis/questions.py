"""An analyst's questions. Each is checked as it is made, and can be spelled as plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import date
from typing import Any, ClassVar, Generic, TypeVar

from ..catalogue.names import suggestion
from ..periods import Step
from ..text import quoted
from . import answers
from .options import OPTIONS, Option, QuestionError

A = TypeVar("A", bound=answers.Answer, covariant=True)


@dataclass(frozen=True)
class Question(Generic[A]):
    """`events` is a name or several. The type parameter is the answer that the question gets."""

    kind: ClassVar[str]
    usage: ClassVar[str]
    # How many events it takes, at least and at most.
    takes: ClassVar[tuple[int, int]]

    events: Sequence[str]
    _: KW_ONLY
    start: str | date | None = None
    end: str | date | None = None
    last: str | None = None
    where: str | None = None
    tz: str | None = None
    title: str | None = None

    def __post_init__(self) -> None:
        events = (self.events,) if isinstance(self.events, str) else tuple(self.events)
        object.__setattr__(self, "events", events)
        least, most = self.takes
        if not least <= len(events) <= most or not all(isinstance(e, str) and e for e in events):
            wanted = f"from {least} to {most:,} events" if most > least else "one event"
            raise QuestionError(f"{self.kind} takes {wanted}, as in: {self.kind} {self.usage}")
        for name, option in self.takes_options().items():
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, option.value(given))
        if self.start and self.last:
            raise QuestionError("from and last both say where the range starts; keep one")

    @classmethod
    def takes_options(cls) -> dict[str, Option]:
        """By the name of their field."""
        own = {field.name for field in fields(cls)}
        return {name: option for name, option in OPTIONS.items() if name in own}

    def options(self) -> dict[str, str]:
        """Those that are set, as `parse` takes them."""
        given = ((option.name, getattr(self, f)) for f, option in self.takes_options().items())
        return {
            name: "true" if value is True else str(value)
            for name, value in given
            if value is not None and value is not False
        }


@dataclass(frozen=True, kw_only=True)
class Splittable(Question[A]):
    """`top` keeps the segments with the most users."""

    split: str | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top and not self.split and self.kind != "trend":
            raise QuestionError("top keeps the largest segments, so it needs split")


@dataclass(frozen=True, kw_only=True)
class Trend(Splittable[answers.TrendAnswer]):
    """Users in each period, and for numbers their sum. A * gives a line for each match."""

    kind, usage, takes = "trend", "EVENT...", (1, 1000)
    by: Step | None = None


@dataclass(frozen=True, kw_only=True)
class Lifecycle(Splittable[answers.LifecycleAnswer]):
    """New, returning, resurrected and dormant users in each period."""

    kind, usage, takes = "lifecycle", "EVENT", (1, 1)
    by: Step | None = None
    dictionary: str | None = None


@dataclass(frozen=True, kw_only=True)
class Stickiness(Splittable[answers.StickinessAnswer]):
    """Daily over 30-day actives, and on how many days users came."""

    kind, usage, takes = "stickiness", "EVENT", (1, 1)


@dataclass(frozen=True, kw_only=True)
class Cohorts(Splittable[answers.CohortsAnswer]):
    """How many of those who started in each period came back in each later one."""

    kind, usage, takes = "cohorts", "START [RETURN]", (1, 2)
    by: Step | None = None
    first: bool = False
    sum: bool = False
    periods: int | None = None
    dictionary: str | None = None


@dataclass(frozen=True, kw_only=True)
class Conversion(Splittable[answers.ConversionAnswer]):
    """How many users took each step in order; by period of entry, if asked."""

    kind, usage, takes = "conversion", "STEP STEP...", (2, 32)
    by: Step | None = None
    # In days.
    window: int | None = None
    strict: bool = False
    dictionary: str | None = None


@dataclass(frozen=True, kw_only=True)
class Top(Question[answers.TopAnswer]):
    """The users with the largest sums, or the most days, and how those are distributed."""

    kind, usage, takes = "top", "EVENT", (1, 1)
    top: int | None = None
    dictionary: str | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment(Question[answers.ExperimentAnswer]):
    """Each arm's rate of conversion, and its lift over the first. Arms are segments or events."""

    kind, usage, takes = "experiment", "PATTERN...", (1, 100)
    goal: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.goal:
            raise QuestionError("experiment needs a goal: the event that counts as a conversion")


KINDS: dict[str, type[Question[Any]]] = {
    question.kind: question
    for question in (Trend, Lifecycle, Stickiness, Cohorts, Conversion, Top, Experiment)
}


def parse(kind: str, events: Sequence[str], options: Mapping[str, object]) -> Question[Any]:
    """Options have the command's names, without dashes. One that is empty or None is not set."""
    if kind not in KINDS:
        advice = suggestion(kind, list(KINDS)) or f"; there are {', '.join(KINDS)}"
        raise QuestionError(f"there is no report {quoted(kind)}{advice}")
    known = {option.name: name for name, option in KINDS[kind].takes_options().items()}
    given: dict[str, Any] = {k: v for k, v in options.items() if v is not None and v != ""}
    for name, value in given.items():
        if name not in known:
            advice = suggestion(name, list(known)) or f"; it has {', '.join(known)}"
            raise QuestionError(f"{kind} has no option {quoted(name)}{advice}")
        if not isinstance(value, str | int | date):
            raise QuestionError(f"{name} must be one word, number or date")
    return KINDS[kind](events, **{known[name]: value for name, value in given.items()})
