"""Checks the keys that a load will write, before it writes any."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from redis import ResponseError

from ..connection import Client, Reply, as_map, in_batches, send_all
from ..errors import InputError, ServerError, too_few_shards
from ..keys import escape, tagged
from ..text import counted, quoted, to_text
from .options import Output, Writing
from .spool import Spool

_COMMANDS_AT_ONCE = 128
_PLAIN_ID_LIMIT = 2**32
_NUMBERS = "numbers"


@dataclass(frozen=True)
class Targets:
    # The encoding of each key that exists.
    existing: dict[str, str]
    # The keys that are plain, or are to be.
    plain: set[str]
    # Shards that have none of the rows of a key that is replaced.
    stale: list[str]


def check_targets(
    client: Client, shards: int | None, keys: Mapping[str, Output], spool: Spool, writing: Writing
) -> Targets:
    """`keys` have `{}` for their shard, and those of the spool have its tag."""
    # A key of numbers is new or not, and is replaced or not, in all of its shards together.
    whole = {key: o for key, o in keys.items() if writing.replace or o.decimals is not None}
    decimals = every_shard(whole, shards) | {k: c.decimals for k, c in spool.contents.items()}
    existing = check_kinds(client, shards, decimals, writing)
    new_encoding = "plain" if writing.plain else _default_encoding(client)

    def is_plain(key: str) -> bool:
        if key not in existing or writing.replace and (writing.plain or existing[key] == _NUMBERS):
            return new_encoding == "plain"
        return existing[key] == "plain"

    plain = {key for key, c in spool.contents.items() if c.decimals is None and is_plain(key)}
    for key, content in spool.contents.items():
        if key in plain and content.highest >= _PLAIN_ID_LIMIT:
            raise InputError(
                f"{quoted(key)} would need bit {content.highest}, but a plain key ends at 2^32-1; "
                "load into sparse keys, or add --dict KEY"
            )
        if spool.overflows(key):
            raise InputError(
                f"an id's sum in {quoted(key)} would pass 2^63 units; give fewer --decimals, or "
                "divide the amounts"
            )
    stale = [key for key in existing if writing.replace and key not in spool.contents]
    return Targets(existing, plain, stale)


def every_shard(keys: Mapping[str, Output], shards: int | None) -> dict[str, int | None]:
    """The decimals of each key on the server that these stand for."""
    return {
        tagged(key, shard) if shards else key: output.decimals
        for key, output in keys.items()
        for shard in range(shards or 1)
    }


def check_kinds(
    client: Client, shards: int | None, decimals: Mapping[str, int | None], writing: Writing
) -> dict[str, str]:
    """Gives the encoding of each key that exists. `decimals` are None for a set."""
    existing = _encodings(client, decimals)
    if shards:
        further = {re.sub(r"\{[0-9]+\}", f"{{{shards}}}", key, count=1) for key in decimals}
        if _encodings(client, further):
            raise too_few_shards(shards)
    if writing.replace:
        return existing
    for key, encoding in sorted(existing.items()):
        if (encoding == _NUMBERS) != (decimals[key] is not None):
            held, given = ("numbers", "a set") if encoding == _NUMBERS else ("a set", "numbers")
            raise InputError(
                f"{quoted(key)} holds {held}, and this load has {given} for it; choose another "
                "template, or add --replace"
            )
        if encoding == _NUMBERS and not writing.add:
            raise InputError(
                f"{quoted(key)} holds numbers already; add --replace to swap them for this "
                "input's, or --add if this input is new and adds to them"
            )
    _check_decimals(client, {k: decimals[k] for k, e in existing.items() if e == _NUMBERS})
    return existing


def _encodings(client: Client, keys: Iterable[str]) -> dict[str, str]:
    """The encoding of each key that exists. One that cannot take ids is an error."""
    found = {}
    for name, reply in _ask_about(client, keys, "BM.EXPLAIN", "OR"):
        for key in as_map(as_map(reply)["names"][0])["keys"]:
            found[name] = as_map(key)["encoding"]
    return found


def _check_decimals(client: Client, decimals: Mapping[str, int | None]) -> None:
    for name, reply in _ask_about(client, decimals, "BM.INFO"):
        if reply and (own := as_map(reply)["decimals"]) != decimals[name]:
            raise InputError(
                f"{quoted(name)} has {counted(own, 'decimal')}, and this load has "
                f"{decimals[name]}; to add to it, use --sum with --decimals {own}"
            )


def _ask_about(client: Client, keys: Iterable[str], *command: str) -> Iterator[tuple[str, Reply]]:
    """Each key, and the reply to the command that ends with it. A refusal stops the load."""
    for names in in_batches(keys, lambda _: 1, _COMMANDS_AT_ONCE):
        replies = send_all(client, [(*command, escape(name)) for name in names])
        for name, reply in zip(names, replies, strict=True):
            if isinstance(reply, ResponseError):
                raise ServerError(f"cannot load into {quoted(name)}: {reply}") from reply
            yield name, reply


def _default_encoding(client: Client) -> str:
    """A hosted server may not tell. It then refuses an id that is too large when that is sent."""
    try:
        settings: Any = client.config_get("bitmill.new-key-encoding")
    except ResponseError:
        return "sparse"
    return to_text(next(iter(settings.values()), "sparse"))
