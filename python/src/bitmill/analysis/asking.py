"""Hands each question to its report."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, cast

from redis import ResponseError
from redis.exceptions import ClusterCrossSlotError

from ..catalogue import Catalogue, UnknownNameError, scan
from ..catalogue.scanning import Progress
from ..client import Bitmill
from ..formulas import quote, with_names
from . import cohorts, conversion, experiment, lifecycle, stickiness, top, trend
from .answers import Users
from .inquiry import Inquiry
from .options import QuestionError
from .places import Place
from .questions import A, Cohorts, Conversion, Lifecycle, Question

_ANSWERS: dict[str, Callable[[Inquiry, Any], object]] = {
    "trend": trend.answer,
    "lifecycle": lifecycle.answer,
    "stickiness": stickiness.answer,
    "cohorts": cohorts.answer,
    "conversion": conversion.answer,
    "top": top.answer,
    "experiment": experiment.answer,
}
# Each gives the title and the formula of the users behind one number.
_BEHIND: dict[str, Callable[[Inquiry, Any, Place], tuple[str, str]]] = {
    "lifecycle": lifecycle.behind,
    "cohorts": cohorts.behind,
    "conversion": conversion.behind,
}


def report(mill: Bitmill, question: Question[A], catalogue: Catalogue | None = None) -> A:
    """Answers the question. Without a catalogue from `scan`, it scans the keys first."""
    result = answer(mill, question, catalogue)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return result


def answer(
    mill: Bitmill,
    question: Question[A],
    catalogue: Catalogue | None = None,
    progress: Progress | None = None,
) -> A:
    """As `report`, for a caller that shows the answer's `warnings` itself."""
    if not catalogue:
        # A scan for the question's own names is quicker. If one is unknown, a full scan follows,
        # so that the error can suggest another.
        with suppress(UnknownNameError):
            return answer(mill, question, scan(mill, progress, about=_names_in(question)))
        catalogue = scan(mill, progress)
    with _explaining_refusals():
        return cast(A, _ANSWERS[question.kind](Inquiry(mill, question, catalogue), question))


def users(
    mill: Bitmill,
    question: Question[Any],
    catalogue: Catalogue | None = None,
    *,
    column: str | int,
    period: str | None = None,
    segment: str | None = None,
    after: int | None = None,
    limit: int | None = None,
) -> Users:
    """A page of the users behind one number of the question's answer.

    `column` is a lifecycle's state, a cohort's "size" or cell, or a funnel's step, from 1.
    `after` is the `page.next` of the page before.
    """
    if not isinstance(question, Lifecycle | Cohorts | Conversion):
        raise QuestionError(f"users are listed for {', '.join(_BEHIND)}, and not {question.kind}")
    inquiry = Inquiry(mill, question, catalogue or scan(mill))
    with _explaining_refusals():
        title, formula = _BEHIND[question.kind](inquiry, question, Place(str(column), period))
        if segment:
            if not (found := inquiry.catalogue.segment(segment)):
                raise inquiry.catalogue.no_segment(segment)
            title, formula = f"{title}, in {segment}", f"{formula} & {quote(found.argument)}"
        words = inquiry.where.within(formula).words
        page = mill.members(*words, after=after, limit=limit)
        named = replace(page, names=inquiry.user_names(question.dictionary, page.ids))
        return Users(title, mill.count(*words), named)


def _names_in(question: Question[Any]) -> list[str]:
    given = question.options()
    names = [*question.events, *(given[name] for name in ("goal", "split") if name in given)]
    if question.where:
        names += [question.where, *with_names(question.where, [])[1:]]
    return names


@contextmanager
def _explaining_refusals() -> Iterator[None]:
    """The server speaks of commands and keys, which whoever asked has not seen."""
    try:
        yield
    except ClusterCrossSlotError as error:
        raise QuestionError(
            "in a cluster, the keys of one report must share a hash tag, as in "
            "buy:{app}:2024-06-01, or be sharded by id"
        ) from error
    except ResponseError as error:
        if any(f"bitmill.max-{limit}" in str(error) for limit in ("keys", "cells", "work")):
            raise QuestionError(
                "the report is too large for the server, so ask for a shorter range, longer "
                f"periods or fewer segments: {error}"
            ) from error
        raise
