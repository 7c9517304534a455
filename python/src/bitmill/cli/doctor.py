"""`bitmill doctor`."""

from collections import defaultdict

import click

from ..doctor import Finding, examine
from ..text import counted, printable
from .target import Target

_MOST_ALIKE = 10


@click.command(short_help="Look for what would bite. It only reads.")
@click.option("--all", "lists_all", is_flag=True, help=f"List over {_MOST_ALIKE} of one kind.")
@click.option("--dict", "dictionary", metavar="KEY", help="Check that it gave every id in --keys.")
@click.option(
    "--keys", multiple=True, metavar="PATTERN", help="The keys that hold its ids. May be repeated."
)
@click.pass_obj
def doctor(target: Target, lists_all: bool, dictionary: str | None, keys: tuple[str, ...]) -> None:
    """Checks the server, its replicas and the rest of its cluster, and reads their keys with SCAN.

    It exits with 1 if it finds a problem, and with 0 if it has only advice.
    """
    if (dictionary is None) != (not keys):
        raise click.UsageError("--dict and --keys go together, as in --dict users --keys 'paid*'")
    checkup = examine(target.url, dictionary, keys, target.shards)
    for node, version in checkup.versions.items():
        click.echo(printable(f"{node}: {f'bitmill {version}' if version else 'no bitmill'}"))

    alike = defaultdict[tuple[bool, str], list[Finding]](list)
    for finding in checkup.findings:
        alike[finding.is_problem, finding.remedy].append(finding)
    for (is_problem, remedy), findings in alike.items():
        label = click.style("problem", "red") if is_problem else click.style("advice", "yellow")
        shown = findings if lists_all else findings[:_MOST_ALIKE]
        click.echo()
        for finding in shown:
            click.echo(f"{label}: {printable(f'{finding.node}: {finding.message}')}")
        if len(shown) < len(findings):
            click.echo(f"  and {len(findings) - len(shown):,} more; --all lists them")
        click.echo(f"  To mend: {remedy}.")

    problems = sum(finding.is_problem for finding in checkup.findings)
    checked = f"{counted(len(checkup.versions), 'server')} and {counted(checkup.keys, 'key')}"
    click.echo(
        f"\nChecked {checked}: {counted(problems, 'problem') if problems else 'no problems'}."
    )
    if problems:
        raise click.exceptions.Exit(1)
