"""`bitmill report KIND`: a subcommand for each of an analyst's questions."""

from pathlib import Path
from typing import Any

import click

from ..analysis import KINDS, Question, QuestionError, answer
from . import answer_tables, layout
from .outputs import echo_rows, format_option, plot_option
from .progress import progress_bars
from .repeats import only_once
from .target import Target

_WITH_DISTRIBUTION = ("stickiness", "conversion", "top")
_IF_REPEATED = {
    "where": """join the filters with & or |, as in '"plan:paid" & "country:br"'""",
    "split": "give one pattern, as in 'country:*'",
}
# What other tools, and the server's own commands, call the same reports.
_ALSO_CALLED = {"retention": "cohorts", "funnel": "conversion"}


def _command(kind: type[Question[Any]]) -> click.Command:
    @click.command(kind.kind, help=kind.__doc__)
    @click.argument("events", nargs=-1, required=True, metavar=kind.usage)
    @click.pass_obj
    def command(
        target: Target,
        /,
        format: str,
        plot: Path | None,
        commands: bool,
        distribution: bool = False,
        **options: Any,
    ) -> None:
        try:
            question = kind(**options)
        except QuestionError as error:
            raise click.UsageError(str(error)) from error
        with target.connect() as mill, progress_bars() as progress:
            result = answer(mill, question, progress=progress)
        if plot:
            from .. import charts

            charts.save(result, plot)
        if commands:
            layout.echo(result.command_lines())
        elif format == "table":
            lines = answer_tables.distribution_lines if distribution else answer_tables.lines
            layout.echo(lines(result))
        else:
            echo_rows(result.distribution() if distribution else result, format)
        layout.warn(result.warnings)

    for field, option in kind.takes_options().items():
        takes: dict[str, Any] = {"is_flag": True}
        if option.placeholder:
            once = only_once(_IF_REPEATED.get(field, "keep one"))
            takes = {"metavar": option.placeholder, **once}
        click.option(f"--{option.name}", field, help=option.help, **takes)(command)
    if kind.kind in _WITH_DISTRIBUTION:
        only = "Print only how the users are distributed."
        click.option("--distribution", is_flag=True, help=only)(command)
    instead = "Print the Redis commands in place of the answer."
    click.option("--commands", is_flag=True, help=instead)(command)
    return plot_option()(format_option("a list of rows")(command))


class _Reports(click.Group):
    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in _ALSO_CALLED:
            context.fail(f"That report is `bitmill report {_ALSO_CALLED[name]}`.")
        return super().get_command(context, name)


report = _Reports(
    "report",
    commands=list(map(_command, KINDS.values())),
    help="Ask an analyst's question, with no key names or ranges.\n\n`bitmill ls` lists events.",
)
