"""Options of one value. Click would keep the last, and silently drop the rest."""

from typing import Any

import click

from .layout import warn


def only_once(advice: str = "keep one") -> dict[str, Any]:
    """The arguments for `click.option` that refuse a second value."""

    def check(_: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
        if len(set(values)) > 1:
            raise click.UsageError(f"{option.opts[0]} is given more than once; {advice}")
        return values[0] if values else None

    return {"multiple": True, "callback": check}


def last_counts() -> dict[str, Any]:
    """The same for a warning, since scripts may rely on a later value overriding an earlier one."""

    def check(_: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
        if len(set(values)) > 1:
            warn([f"{option.opts[0]} is given more than once, and only the last counts"])
        return values[-1] if values else None

    return {"multiple": True, "callback": check}
