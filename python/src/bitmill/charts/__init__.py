"""Answers as pictures. One definition serves files, notebooks and the explorer.

>>> chart(mill.series("day", "active:[2024-06-01..2024-06-30]")).save("actives.png")
"""

from os import PathLike
from typing import Any

from ..syntax import Request
from . import answers
from .figure import FORMATS, Chart

__all__ = ["FORMATS", "Chart", "chart", "save"]


def chart(answer: Any, title: str | None = None, request: Request | None = None) -> Chart:
    """The chart of a result. The `request` of a server's report tells what was counted."""
    asked = request and (request.inner or request).value("BY")
    heading, panels = answers.draw(answer, (asked or "period").lower())
    return Chart(title or heading, " ".join(request.words) if request else "", panels)


def save(
    answer: Any,
    path: str | PathLike[str],
    title: str | None = None,
    request: Request | None = None,
) -> None:
    chart(answer, title, request).save(path)
