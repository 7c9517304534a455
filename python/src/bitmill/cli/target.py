"""The server that the command's first options name."""

from dataclasses import dataclass

import click

from ..client import Bitmill
from ..urls import Address


@dataclass(frozen=True)
class Target:
    url: str
    shards: int | None

    def __post_init__(self) -> None:
        try:
            Address.parse(self.url)
        except ValueError as error:
            hint = f"{error}; one is redis://127.0.0.1:6379"
            raise click.BadParameter(hint, param_hint="--url") from error

    def connect(self) -> Bitmill:
        return Bitmill.from_url(self.url, self.shards)
