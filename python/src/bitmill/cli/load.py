"""`bitmill load`."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ..text import counted, printable, quoted
from .layout import warn
from .progress import progress_bars
from .repeats import last_counts, only_once
from .target import Target

_KEYS_SHOWN = 20


@click.command(short_help="Load events from CSV, TSV, JSON Lines or Parquet.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--id",
    required=True,
    multiple=True,
    metavar="COLUMN",
    help="The column of ids. Repeat it for anonymous ids, which are linked to the first.",
)
@click.option(
    "--time", metavar="COLUMN", help="The column of dates, times or Unix times.", **last_counts()
)
@click.option(
    "--key",
    multiple=True,
    metavar="TEMPLATE",
    help="A strftime format in which <column> stands for that column's value. May be repeated.",
)
@click.option("--count", multiple=True, metavar="TEMPLATE", help="Keys of each id's rows, counted.")
@click.option(
    "--sum",
    nargs=2,
    multiple=True,
    metavar="TEMPLATE SQL",
    help="Keys of each id's sum of a column or an expression.",
)
@click.option(
    "--decimals",
    type=int,
    metavar="N",
    help="Round each amount to N places, up to 9.",
    **last_counts(),
)
@click.option(
    "--where",
    metavar="SQL",
    help="Take only the rows for which this is true.",
    **only_once("join the conditions with AND or OR"),
)
@click.option(
    "--skip-empty",
    is_flag=True,
    help="Leave out rows with no id or time, and skip a key whose column is empty.",
)
@click.option(
    "--tz",
    default=["UTC"],
    metavar="ZONE",
    help="Where days are cut, for Unix times and times with an offset (UTC).",
    **last_counts(),
)
@click.option(
    "--source-tz", metavar="ZONE", help="The zone of times that name none.", **last_counts()
)
@click.option(
    "--date-format",
    metavar="FORMAT",
    help="How the times are spelled: '%d/%m/%Y'.",
    **last_counts(),
)
@click.option(
    "--dict",
    "dictionary",
    metavar="KEY",
    help="Take ids as names, and number them here.",
    **last_counts(),
)
@click.option(
    "--encoding", metavar="NAME", help="Of text that is not UTF-8: cp1252, utf-16.", **last_counts()
)
@click.option(
    "--columns", metavar="A,B,...", help="The names, for text with no header.", **last_counts()
)
@click.option(
    "--quote", metavar="CHAR", help="The mark around cells of text, or none.", **last_counts()
)
@click.option(
    "--ttl",
    type=int,
    metavar="SECONDS",
    help="Expire the keys that have no TTL yet.",
    **last_counts(),
)
@click.option("--plain", is_flag=True, help="Create plain keys, which stock bit commands can use.")
@click.option("--replace", is_flag=True, help="Swap each key for its new content, in one step.")
@click.option("--add", is_flag=True, help="Add to number keys that exist.")
@click.option("--dry-run", is_flag=True, help="Print the summary and some keys, and write nothing.")
@click.pass_obj
def load(target: Target, /, files: tuple[str, ...], **options: Any) -> None:
    """Sets each row's id in the keys for its date. A FILE may be compressed; - is standard input.

    All the input is checked before anything is written. Loading sets twice changes nothing, and
    number keys that exist need --replace or --add. A COLUMN may be a nested field, as in a.b.c.

    \b
    bitmill load events.csv --id user --time at --key '<event>:%Y-%m-%d'
    bitmill load orders.csv --id user --time at --sum 'spent:%Y-%m-%d' price --decimals 2
    """
    if not (options["key"] or options["count"] or options["sum"]):
        raise click.UsageError("Missing option '--key', '--count' or '--sum'.")
    started = time.monotonic()
    with target.connect() as mill, _explained(), progress_bars() as progress:
        from ..load import load as run

        loaded = run(mill, files, progress=progress, **options)
    keys = loaded.keys
    amounts = f"{counted(loaded.rows, 'row')} into {counted(len(keys), 'key')}"
    span = " to ".join(map(quoted, sorted({keys[0], keys[-1]})))
    if options["dry_run"]:
        click.echo(f"Would load {amounts}: {span}")
    else:
        click.echo(f"Loaded {amounts} in {time.monotonic() - started:.1f} s: {span}")
    for note in loaded.notes():
        click.echo(note)
    if options["dry_run"]:
        shown = keys[:: math.ceil(len(keys) / _KEYS_SHOWN)]
        click.echo(f"Nothing was written. The keys {'are' if shown == keys else 'include'}:")
        for key in shown:
            click.echo(f"  {printable(key)}")


@contextmanager
def _explained() -> Iterator[None]:
    """Prints the load's warnings, and its advice on how to go on if it is stopped."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        except BaseException as error:
            warn(getattr(error, "__notes__", []))
            raise
        finally:
            warn(str(warning.message) for warning in caught)
