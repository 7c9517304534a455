"""`bitmill load`."""

import time
from typing import Any

import click

from ..text import counted, quoted
from .progress import progress_bars
from .target import Target


@click.command(short_help="Load events from CSV, TSV, JSON Lines or Parquet.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--id", required=True, metavar="COLUMN", help="The column of ids.")
@click.option("--time", metavar="COLUMN", help="The column of dates, times or Unix times.")
@click.option(
    "--key",
    required=True,
    metavar="TEMPLATE",
    help="A strftime format in which <column> stands for that column's value.",
)
@click.option(
    "--tz",
    default="UTC",
    metavar="ZONE",
    help="Where days are cut, for Unix times and times with an offset (UTC).",
)
@click.option("--date-format", metavar="FORMAT", help="How the times are spelled: '%d/%m/%Y'.")
@click.option(
    "--dict", "dictionary", metavar="KEY", help="Take ids as names, and number them here."
)
@click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8: cp1252, utf-16.")
@click.option("--ttl", type=int, metavar="SECONDS", help="Expire the keys that have no TTL yet.")
@click.option("--plain", is_flag=True, help="Create plain keys, which stock bit commands can use.")
@click.pass_obj
def load(target: Target, /, files: tuple[str, ...], **options: Any) -> None:
    """Sets each row's id in the key for its date. A FILE may be compressed; - is standard input.

    All the input is checked before anything is written, and loading it twice changes nothing.

    \b
    bitmill load events.csv --id user --time at --key '<event>:%Y-%m-%d'
    """
    started = time.monotonic()
    with target.connect() as mill, progress_bars() as progress:
        from ..load import load as run

        loaded = run(mill, files, progress=progress, **options)
    span = " to ".join(map(quoted, sorted({loaded.keys[0], loaded.keys[-1]})))
    click.echo(
        f"Loaded {counted(loaded.rows, 'row')} into {counted(len(loaded.keys), 'key')} in "
        f"{time.monotonic() - started:.1f} s: {span}"
    )
