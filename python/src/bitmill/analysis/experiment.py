"""Each arm's users and conversions, by `BM.COUNT`, and how sure the differences are."""

import re

from ..catalogue import Event, Segment
from ..formulas import quote
from ..shares import share
from ..text import counted, quoted
from . import significance
from .answers import Arm, ExperimentAnswer
from .inquiry import Inquiry
from .options import QuestionError
from .questions import Experiment
from .significance import Outcome

_MOST_ARMS = 50
# Sound experiments should almost never be accused, so this is far below the usual 0.05.
_UNEVEN_BELOW = 0.001
_FEWEST_FOR_A_TEST = 5
_CONTROL = re.compile(r"(?<![a-z])control\Z", re.IGNORECASE)


def answer(inquiry: Inquiry, question: Experiment) -> ExperimentAnswer:
    goal = inquiry.one(question.goal or "")
    found = _find_arms(inquiry, question)
    inquiry.read([goal, *(arm for arm in found.values() if isinstance(arm, list))], None)
    goals, *exposures = (quote(inquiry.keys(event)) for event in inquiry.events)

    # Who is in each arm, and who of those converted.
    formulas = []
    for arm in found.values():
        if isinstance(arm, Segment):
            formulas.append((quote(arm.argument), f"{quote(arm.argument)} & any({goals})"))
        else:
            exposure = exposures.pop(0)
            formulas.append((f"any({exposure})", f"ordered({exposure}, {goals})"))
    in_several = f"atleast(2, {', '.join(members for members, _ in formulas)})"

    def count(formula: str) -> int:
        return int(inquiry.run("BM.COUNT", *inquiry.where.within(formula).words))

    # Conversions come first, so that whoever joins meanwhile cannot take a rate past 1.
    converted = [count(f"{converts} & ~{in_several}") for _, converts in formulas]
    sizes = [count(f"{members} & ~{in_several}") for members, _ in formulas]
    outcomes = list(map(Outcome, sizes, converted))
    left_out, base = count(in_several), outcomes[0]
    arms = [
        Arm(
            name,
            *outcome,
            share(outcome.converted, outcome.users),
            *(significance.lift(outcome, base) if at else (None, None, None)),
            significance.p_of_equal_rates(outcome, base) if at else None,
        )
        for at, (name, outcome) in enumerate(zip(found, outcomes, strict=True))
    ]
    even_split_p = significance.p_of_even_split([arm.users for arm in arms])
    _remark(inquiry, arms, left_out, even_split_p)
    if any(isinstance(arm, Segment) for arm in found.values()):
        inquiry.notes.append(
            "Every conversion in the range counts, so start it with the experiment."
        )
    title = f"Conversion to {goal[0].name} in each arm of {', '.join(question.events)}"
    return ExperimentAnswer(
        arms=arms, left_out=left_out, even_split_p=even_split_p, **inquiry.heading(title)
    )


def _find_arms(inquiry: Inquiry, question: Experiment) -> dict[str, Segment | list[Event]]:
    arms: dict[str, Segment | list[Event]] = {}
    for pattern in question.events:
        found: dict[str, Segment | list[Event]] = {**inquiry.catalogue.find_events(pattern)}
        found = {s.name: s for s in inquiry.catalogue.find_segments(pattern)} or found
        if not found:
            raise inquiry.catalogue.no_segment(pattern)
        arms |= {name: found[name] for name in sorted(found, key=lambda n: not _CONTROL.search(n))}
    arms.pop(question.goal or "", None)
    if not 2 <= len(arms) <= _MOST_ARMS:
        given = quoted(" ".join(question.events))
        raise QuestionError(
            f"an experiment has from 2 to {_MOST_ARMS} arms, and {given} "
            f"stands for {len(arms):,}; give a pattern such as 'checkout:*', or each arm"
        )
    return arms


def _remark(inquiry: Inquiry, arms: list[Arm], left_out: int, even_split_p: float | None) -> None:
    if left_out:
        inquiry.notes.append(f"Left out: {counted(left_out, 'user')} in more than one arm.")
    if len(arms) > 2:
        inquiry.notes.append(
            "Each p-value is of one comparison, and is not adjusted for the others."
        )
    if even_split_p is not None and even_split_p < _UNEVEN_BELOW:
        sizes = ", ".join(f"{arm.users:,}" for arm in arms)
        inquiry.warnings.append(
            f"arms of {sizes} users are unlikely to be an even split (p < {_UNEVEN_BELOW}); if "
            "they were meant to be, the assignment is faulty and the result cannot be trusted"
        )
    if any(min(arm.converted, arm.users - arm.converted) < _FEWEST_FOR_A_TEST for arm in arms):
        inquiry.warnings.append(
            f"an arm has under {_FEWEST_FOR_A_TEST} users who converted, or who did not, so its "
            "interval and p-value are rough"
        )
