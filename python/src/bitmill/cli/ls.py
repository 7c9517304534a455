"""`bitmill ls`."""

from collections.abc import Iterator, Sequence

import click

from .. import catalogue
from ..catalogue import Entry, Listing
from ..catalogue.names import suggestion
from ..text import counted, in_bytes, printable, quoted
from . import layout
from .layout import Left, Row, cell, laid_out
from .outputs import echo_rows, format_option
from .progress import progress_bars
from .target import Target


@format_option("a list of rows")
@click.command(short_help="List the events and segments that the database holds.")
@click.argument("pattern", required=False)
@click.option("--all", "every", is_flag=True, help="Give each of many siblings a row.")
@click.pass_obj
def ls(target: Target, pattern: str | None, every: bool, format: str) -> None:
    """Lists events, which are keys that differ only in a date, and segments, which have none.

    It finds them by SCAN, whatever program wrote them. In PATTERN, * stands for any text.
    """
    with target.connect() as mill, progress_bars() as progress:
        listing = catalogue.ls(mill, pattern, every=every, progress=progress)
    if format == "table":
        layout.echo(["\n\n".join("\n".join(part) for part in _parts(listing, pattern))])
    else:
        echo_rows(listing, format)
    layout.warn(listing.catalogue.warnings)


def _parts(listing: Listing, pattern: str | None) -> Iterator[Sequence[str]]:
    entries, found = listing.entries, listing.catalogue
    if events := [_event(entry) for entry in entries if entry.kind.startswith("event")]:
        headings = ["event", "holds", "per", "first", "last", "gaps", "size", "keys"]
        yield list(laid_out(headings, events))
    if segments := [_segment(entry) for entry in entries if entry.kind.startswith("segment")]:
        yield list(laid_out(["segment", "holds", "users", "size"], segments))
    if dictionaries := [[cell(entry.name)] for entry in entries if entry.kind == "dictionary"]:
        yield list(laid_out(["dictionary"], dictionaries))

    if not entries and pattern:
        names = [*found.by_name, *found.event_patterns, *found.segment_patterns]
        advice = suggestion(pattern, names + [segment.name for segment in found.segments])
        yield [f"Nothing matches {quoted(pattern)}{advice or '.'}"]
    elif not entries:
        yield ["There are no events or segments. `bitmill load` makes them from a file."]
    if family := next((entry.name for entry in entries if entry.count), None):
        opens = "Add --all" if family == pattern else f"Run `bitmill ls {quoted(family)}`"
        yield [printable(f"{opens} to list each of those.")]
    if (others := len(found.texts) + len(found.unfit)) and not pattern:
        yield [
            f"Left out: {counted(others, 'name')} of text, counters, filters or unreadable keys."
        ]


def _event(entry: Entry) -> Row:
    if entry.count:
        return [
            cell(entry.name),
            Left(counted(entry.count, "event")),
            *[Left()] * 3,
            "",
            "",
            Left(),
        ]
    described = map(
        cell, (entry.name, entry.holds, entry.unit, entry.first, entry.last, entry.gaps)
    )
    return [*described, _size(entry), cell(entry.keys)]


def _segment(entry: Entry) -> Row:
    if entry.count:
        return [cell(entry.name), Left(counted(entry.count, "segment")), "", ""]
    return [cell(entry.name), cell(entry.holds), cell(entry.users), _size(entry)]


def _size(entry: Entry) -> str:
    return "-" if entry.bytes is None else in_bytes(entry.bytes)
