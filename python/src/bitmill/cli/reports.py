"""A command for each report. Its arguments are the server command's own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from redis import ResponseError

from .. import replies
from ..client import Bitmill
from ..connection import Reply
from ..errors import BitmillError
from ..keys import TAG, Range
from ..results import Members
from ..syntax import Request, parse
from . import exports, tables
from .target import Target

# Each report's summary and arguments, and whether it has a chart.
_REPORTS = {
    "count": ("Count the ids that a formula selects.", "FORMULA KEYS...", False),
    "members": (
        "List the ids that a formula selects.",
        "[AFTER id] [LIMIT n] [REV] FORMULA KEYS...",
        False,
    ),
    "sample": ("List some of those ids, at random.", "COUNT SEED FORMULA KEYS...", False),
    "compare": ("Measure the overlap of two keys or ranges.", "A B", False),
    "series": (
        "Count a formula at each step of a range.",
        "[BY unit] [WHOLE] [FILTER formula keys...] FORMULA KEYS...",
        True,
    ),
    "retention": (
        "Show how many of each cohort return.",
        "[PERIODS n] [BY unit] [WHOLE] [EXACT|WITHIN|ONWARD] [FIRST] [WHERE key] "
        "[FILTER formula keys...] KEYS COHORTS RETURNS",
        True,
    ),
    "funnel": (
        "Count the ids that reach each step.",
        "[ORDERED|STRICT] [WINDOW n] [WITHOUT keys] [TIMES] [WHERE key] [FILTER formula keys...] "
        "KEYS STEP...",
        True,
    ),
    "histogram": (
        "Count the ids that are in exactly 1, 2, ... of the keys.",
        "[WHERE key] [FILTER formula keys...] KEYS KEY...",
        True,
    ),
    "split": (
        "Run a report once for each segment.",
        "NUMKEYS SEGMENT... [FIELD type] [TOP n] REPORT ARGUMENT...",
        True,
    ),
    "fieldstats": ("Sum packed fields.", "TYPE KEYS [FORMULA KEYS...]", False),
    "fieldcounts": ("Count each value of a packed field.", "TYPE KEY [FORMULA KEYS...]", True),
    "percentiles": ("Rank packed fields.", "TYPE KEY P[,P...] [FORMULA KEYS...]", False),
}


def _command(name: str, summary: str, syntax: str, has_chart: bool) -> click.Command:
    @click.command(name, help=f"{summary}\n\nThe arguments are those of BM.{name.upper()}.")
    @click.argument("arguments", nargs=-1, required=True, metavar=syntax)
    @click.option(
        "--format",
        type=click.Choice(["table", "csv", "json"], case_sensitive=False),
        default="table",
        help="A table for people, CSV, or the server's reply as JSON.",
    )
    @click.option(
        "--plot",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
        hidden=not has_chart,
        help="Also draw a chart, as .png, .svg or .html.",
    )
    @click.pass_obj
    def report(target: Target, /, arguments: tuple[str, ...], **options: Any) -> None:
        if (plot := options["plot"]) and not has_chart:
            raise click.UsageError(
                f"{name} has no chart; series, retention, funnel and histogram do"
            )
        if plot and plot.suffix.lower() not in (".png", ".svg", ".html"):
            raise click.BadParameter(
                "the name must end in .png or .svg, or .html", param_hint="--plot"
            )
        _show(target, parse(f"BM.{name}", arguments), **options)

    return _with_member_options(report) if name == "members" else report


def _with_member_options(command: click.Command) -> click.Command:
    every: Callable[[click.Command], click.Command] = click.option(
        "--all", "every_page", is_flag=True, help="Go on to the last page."
    )
    named: Callable[[click.Command], click.Command] = click.option(
        "--dict", "dictionary", metavar="KEY", help="Add each id's name from this dictionary."
    )
    return named(every(command))


def _show(
    target: Target,
    request: Request,
    format: str,
    plot: Path | None,
    every_page: bool = False,
    dictionary: str | None = None,
) -> None:
    with target.connect() as mill:
        reply = _ask(mill, request)
        if every_page:
            reply = _with_later_pages(mill, request, reply)
        answer = replies.read(request, reply)
        if dictionary is not None:
            answer = replace(answer, names=mill.names(dictionary, answer.ids))
            reply = [*reply, answer.names]

    if plot:
        from .. import charts

        charts.save(answer, plot, request=request)
    if format == "json":
        click.echo(exports.as_json(reply))
    elif format == "csv":
        click.echo(exports.as_csv(answer), nl=False)
    else:
        tables.show(answer)
    if isinstance(answer, Members) and answer.next is not None:
        click.echo(f"There are more: add --all, or AFTER {answer.next}.", err=True)


def _ask(mill: Bitmill, request: Request) -> Reply:
    """A range with no keys is nearly always a typo, so it is an error and not a table of zeros."""
    words = list(request.words)
    for at in request.keys:
        if span := Range.parse(words[at]):
            words[at] = span.spelled(add=("some",))
    try:
        return mill.ask(request.command, *words)
    except ResponseError as error:
        if "wrong number of arguments" in str(error):
            raise click.UsageError("some arguments are missing") from error
        if not mill.shards and any(TAG in key for key in request.key_arguments()):
            raise BitmillError(f"{error}. If {TAG} stands for a shard, add --shards N") from error
        raise


def _with_later_pages(mill: Bitmill, request: Request, page: Reply) -> Reply:
    after, ids = page
    while after is not None:
        after, more = mill.ask(request.command, "AFTER", after, *request.without("AFTER"))
        ids += more
    return [None, ids]


REPORTS = [_command(name, *description) for name, description in _REPORTS.items()]
