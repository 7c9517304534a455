"""The options that say how an answer is put out."""

from collections.abc import Callable
from pathlib import Path

import click

from .. import exports
from ..table import Report

Decorator = Callable[[click.Command], click.Command]


def format_option(json: str) -> Decorator:
    return click.option(
        "--format",
        type=click.Choice(["table", "csv", "json"], case_sensitive=False),
        default="table",
        help=f"A table for people, CSV, or {json} as JSON.",
    )


def echo_rows(report: Report, format: str) -> None:
    if format == "csv":
        click.echo(exports.as_csv(report), nl=False)
    else:
        click.echo(exports.rows_as_json(report))


def plot_option(has_chart: bool = True) -> Decorator:
    def check(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
        if path and not has_chart:
            raise click.UsageError(
                f"{context.info_name} has no chart; series, retention, funnel and histogram do"
            )
        if path and path.suffix.lower() not in (".png", ".svg", ".html"):
            raise click.BadParameter("the name must end in .png or .svg, or .html")
        return path

    return click.option(
        "--plot",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
        hidden=not has_chart,
        callback=check,
        help="Also draw a chart, as .png, .svg or .html.",
    )
