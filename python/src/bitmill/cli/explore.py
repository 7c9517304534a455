"""`bitmill explore` and `bitmill dashboard`."""

import logging
import socket
from contextlib import suppress
from pathlib import Path

import click

from ..text import printable
from .progress import progress_bars
from .target import Target

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("board", type=_FILE, required=False, metavar="[DASHBOARD]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8390,
    show_default=True,
    metavar="N",
    help="Where to listen. 0 takes any port that is free.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The address to listen on. Any but loopback needs a token.",
)
@click.option(
    "--token",
    envvar="BITMILL_TOKEN",
    show_envvar=True,
    metavar="SECRET",
    help="What a reader must give to see the pages.",
)
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="Another name that readers reach it by, such as a proxy's.",
)
@click.pass_obj
def explore(
    target: Target,
    board: Path | None,
    port: int,
    host: str,
    token: str | None,
    names: tuple[str, ...],
) -> None:
    """Serve the reports as pages for a browser. It only reads.

    DASHBOARD is a TOML file of reports, which becomes the first page.
    """
    from altair.utils.schemapi import disable_debug_mode
    from waitress.server import create_server

    from ..explorer import dashboards
    from ..explorer.access import Access
    from ..explorer.app import create_app
    from ..explorer.database import Database

    access = Access(host, token, names)
    if board:
        dashboards.read(board)
    # Altair would check each part of each chart against its schema, which is most of a page's time.
    disable_debug_mode()
    # A dashboard's panels wait their turn, which is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with target.connect() as mill:
        with progress_bars() as progress:
            app = create_app(Database(mill, target.url, progress), access, board)
        try:
            listener = socket.create_server((host, port), family=_family(host))
        except OSError as error:
            raise click.ClickException(
                f"cannot listen on port {port} of {printable(host)}: {error.strerror}; "
                "--port and --host choose another place"
            ) from error
        with listener, suppress(KeyboardInterrupt):
            name = f"[{host}]" if ":" in host else host
            click.echo(f"The explorer is at http://{name}:{listener.getsockname()[1]}/")
            click.echo("Ctrl-C stops it.", err=True)
            create_server(app, sockets=[listener], threads=8).run()


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


@click.command()
@click.argument("board", type=_FILE, metavar="DASHBOARD")
@click.option("--out", type=_FILE, metavar="FILE", help="By default, its own name with .html.")
@click.pass_obj
def dashboard(target: Target, board: Path, out: Path | None) -> None:
    """Write a dashboard as one HTML file, which opens with no server or network.

    DASHBOARD is a TOML file of reports. If one fails, the file says why in its place, and the exit
    status is 1.
    """
    from ..explorer import dashboards
    from ..explorer.cards import Failure, card
    from ..explorer.database import Database
    from ..explorer.rendering import standalone

    plan, out = dashboards.read(board), out or board.with_suffix(".html")
    if out.exists() and out.samefile(board):
        raise click.BadParameter("it would overwrite the dashboard itself", param_hint="--out")
    with target.connect() as mill, progress_bars() as progress:
        database = Database(mill, target.url, progress)
        cards = [card(database, report) for report in plan.reports]
    out.write_text(standalone(plan.title, cards), encoding="utf-8")
    click.echo(f"Wrote {printable(str(out))}")
    for number, one in enumerate(cards, 1):
        for problem in [one.sentence] if isinstance(one, Failure) else one.answer.warnings:
            click.echo(f"Report {number}: {printable(problem)}", err=True)
    if any(isinstance(one, Failure) for one in cards):
        raise SystemExit(1)
