"""A command for each report. Its arguments are the server command's own."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from redis import ResponseError

from .. import exports, replies
from ..catalogue import missing
from ..client import Bitmill
from ..connection import Reply
from ..errors import BitmillError
from ..keys import TAG, Range
from ..results import Members, Names
from ..syntax import GRAMMAR, Request, parse
from . import layout, tables
from .outputs import Decorator, format_option, plot_option
from .target import Target

# Each command's summary, and whether it has a chart.
_REPORTS = {
    "count": ("Count the ids that a formula selects.", False),
    "members": ("List the ids that a formula selects.", False),
    "sample": ("List some of those ids, at random.", False),
    "compare": ("Measure the overlap of two keys or ranges.", False),
    "series": ("Count a formula at each step of a range.", True),
    "retention": ("Show how many of each cohort return.", True),
    "funnel": ("Count the ids that reach each step.", True),
    "histogram": ("Count the ids that are in exactly 1, 2, ... of the keys.", True),
    "split": ("Run a report once for each segment.", True),
    "fieldstats": ("Sum packed fields.", False),
    "fieldcounts": ("Count each value of a packed field.", True),
    "percentiles": ("Rank packed fields.", False),
    "numstats": ("Sum a measure, and give its percentiles and buckets.", True),
    "numseries": ("Sum a measure at each step of a range.", True),
    "numtop": ("List the ids with the largest numbers.", True),
    "store": ("Keep the ids that a formula selects in a key.", False),
    "numstore": ("Keep a measure in a number key.", False),
}
# Their first key is written, and need not exist.
_STORES = ("BM.STORE", "BM.NUMSTORE")


def _command(name: str, summary: str, has_chart: bool) -> click.Command:
    command = f"BM.{name.upper()}"
    about = f'{summary}\n\nThe arguments are those of {command}. A "key" in quotes needs none.'

    @plot_option(has_chart)
    @format_option("the server's reply")
    @click.command(name, help=about)
    @click.argument("arguments", nargs=-1, required=True, metavar=GRAMMAR[command])
    @click.pass_obj
    def report(target: Target, /, arguments: tuple[str, ...], **options: Any) -> None:
        _show(target, parse(command, arguments), **options)

    return _with_member_options(report) if name == "members" else report


def _with_member_options(command: click.Command) -> click.Command:
    every: Decorator = click.option(
        "--all", "every_page", is_flag=True, help="Go on to the last page."
    )
    named: Decorator = click.option(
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
    if dictionary is not None and "DICT" in request.options:
        raise click.UsageError("--dict and DICT both name the members; keep one")
    with target.connect() as mill:
        keys = [request.words[at] for at in _sources(request)]
        absent = missing.absent(mill, [key for key in keys if not Range.parse(key)])
        reply = _ask(mill, request)
        warnings = missing.warnings_for(mill, absent)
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
        layout.echo(tables.lines(answer))
    layout.warn(warnings)
    if isinstance(answer, Members | Names) and answer.next is not None:
        click.echo(f"There are more: add --all, or AFTER {answer.next}.", err=True)


def _sources(request: Request) -> list[int]:
    return request.keys[request.command in _STORES :]


def _ask(mill: Bitmill, request: Request) -> Reply:
    """A range with no keys is nearly always a typo, so it is an error and not a table of zeros."""
    words = list(request.words)
    for at in _sources(request):
        if span := Range.parse(words[at]):
            words[at] = span.spelled(add=("some",))
    try:
        return mill.ask(request.command, *words)
    except ResponseError as error:
        if "wrong number of arguments" in str(error):
            raise click.UsageError("some arguments are missing") from error
        if not mill.shards and any(TAG in key for key in request.key_arguments()):
            raise BitmillError(f"{error}. If {TAG} stands for a shard, add --shards N") from error
        if re.search("has no key that exists|no shard has a key", str(error)):
            ranges = [key for key in request.key_arguments() if Range.parse(key)]
            advice = missing.advice_on(mill, missing.absent(mill, ranges)[:1])
            raise BitmillError(f"{error}{''.join(advice.values())}") from error
        raise


def _with_later_pages(mill: Bitmill, request: Request, page: Reply) -> Reply:
    after, ids = page
    while after is not None:
        after, more = mill.ask(request.command, "AFTER", after, *request.without("AFTER"))
        ids += more
    return [None, ids]


REPORTS = [_command(name, *description) for name, description in _REPORTS.items()]
