"""Options that may be given only once. Click would keep the last, and silently drop the rest."""

from typing import Any

import click


def only_once(advice: str = "keep one") -> dict[str, Any]:
    """The arguments for `click.option` that refuse a second value."""

    def check(_: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
        if len(set(values)) > 1:
            raise click.UsageError(f"{option.opts[0]} is given more than once; {advice}")
        return values[0] if values else None

    return {"multiple": True, "callback": check}
