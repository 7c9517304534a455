"""The command's entry point, and the one place where an error becomes a message."""

import signal
import sys
from typing import Any

import click
import redis

from ..errors import BitmillError
from ..text import printable
from .doctor import doctor
from .explore import dashboard, explore
from .load import load
from .ls import ls
from .named import report
from .reports import REPORTS
from .target import Target


class _Group(click.Group):
    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in report.commands:
            context.fail(f"That report is `bitmill report {name}`.")
        return super().get_command(context, name)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.NoSuchOption as error:
            if (name := error.option_name) not in ("--url", "--shards"):
                raise
            example = f"bitmill {name} ... {context.invoked_subcommand} ..."
            raise click.UsageError(f"{name} goes before the subcommand: {example}") from error
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except (BitmillError, redis.RedisError, redis.RedisClusterException, OSError) as error:
            raise click.ClickException(printable(str(error)) + _hint(error)) from error


def _hint(error: Exception) -> str:
    if "unknown command" in str(error):
        return "\nThe server lacks bitmill, or has an older version; `bitmill doctor` tells which."
    if isinstance(error, redis.AuthenticationError):
        return "\nGive the password in the URL: redis://USER:PASSWORD@HOST:PORT"
    if isinstance(error, redis.ConnectionError):
        return "\nName the server with --url or BITMILL_URL."
    return ""


@click.group(
    "bitmill",
    cls=_Group,
    commands=[load, ls, report, explore, dashboard, doctor, *REPORTS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--url",
    default="redis://127.0.0.1:6379",
    envvar="BITMILL_URL",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The server, or any node of a cluster.",
)
@click.option(
    "--shards",
    type=click.IntRange(1, 16384),
    metavar="N",
    help="Id u is bit u / N of shard u % N, and {} in a key stands for the shard's hash tag.",
)
@click.version_option(package_name="bitmill")
@click.pass_context
def bitmill(context: click.Context, url: str, shards: int | None) -> None:
    """Loads events into bitmill, and shows its reports."""
    context.obj = Target(url, shards)


def main() -> None:
    # A terminal that is not UTF-8 must not stop a table at the first foreign letter.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Ending by an exception lets a load remove its temporary files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    bitmill(prog_name="bitmill")
