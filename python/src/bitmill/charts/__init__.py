"""Answers as pictures. One definition serves files, notebooks and the explorer.

>>> chart(mill.series("day", "active:[2024-06-01..2024-06-30]")).save("actives.png")
"""

from os import PathLike

from ..analysis.answers import Answer
from ..syntax import Request
from ..table import Report
from . import answers, results
from .figure import FORMATS, Chart

__all__ = ["FORMATS", "Chart", "chart", "save"]


def chart(report: Report, title: str | None = None, request: Request | None = None) -> Chart:
    """The chart of any result. For one of the server's own, `request` tells what was counted."""
    if isinstance(report, Answer):
        panels = answers.draw(report)
        return Chart(title or report.title, report.subtitle, panels, report.warnings, report.notes)
    asked = (request.inner or request).value("BY") if request else None
    heading, panels = results.draw(report, asked and asked.lower())
    return Chart(title or heading, " ".join(request.words) if request else "", panels)


def save(
    report: Report,
    path: str | PathLike[str],
    title: str | None = None,
    request: Request | None = None,
) -> None:
    chart(report, title, request).save(path)
