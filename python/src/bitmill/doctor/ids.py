"""Looks for ids that a dictionary has not given yet, as after it was restored without its keys.

The next new names would get those ids, and with them another person's history.
"""

import re
from collections.abc import Iterator, Sequence

from ..connection import send_all
from ..keys import TAG, escape
from ..text import quoted
from .finding import Finding
from .keys import scan
from .nodes import Node

_SHARD = re.compile(r"[^{]*\{([0-9]+)\}")


def check_ids(
    nodes: Sequence[Node], database: int, dictionary: str, keys: Sequence[str], shards: int | None
) -> Iterator[Finding]:
    highest: dict[str, int] = {}
    for pattern in keys:
        found = {k: id for n in nodes for k, id in _highest_ids(n, database, pattern, shards)}
        if not found:
            message = f"no key with members matches {quoted(pattern)}, so none was compared"
            yield Finding("dictionary", True, nodes[0].name, message, "check the pattern")
        highest |= found

    # This comes last, so that names which arrive meanwhile are no cause for alarm.
    for node in nodes:
        with node.connect(database) as server:
            [following] = send_all(server, [("HGET", dictionary, "#next")])
        if isinstance(following, str) and following.isdecimal():
            yield from _beyond(node, dictionary, int(following), highest)
            return
    message = f"there is no dictionary at {quoted(dictionary)}"
    yield Finding("dictionary", True, nodes[0].name, message, "check its name, or restore it")


def _highest_ids(
    node: Node, database: int, pattern: str, shards: int | None
) -> Iterator[tuple[str, int]]:
    with node.connect(database) as server:
        for names in scan(server, "string", pattern.replace(TAG, "{*}", 1) if shards else pattern):
            last = [("BM.MEMBERS", "REV", "LIMIT", 1, "OR", "KEYS", escape(k)) for k in names]
            for name, page in zip(names, send_all(server, last), strict=True):
                # A filter has no ids, and the survey of all keys reports the damaged ones.
                if isinstance(page, list) and page[1]:
                    tag = _SHARD.match(name) if shards else None
                    offset = int(page[1][0])
                    yield name, offset * shards + int(tag[1]) if shards and tag else offset


def _beyond(node: Node, name: str, following: int, highest: dict[str, int]) -> Iterator[Finding]:
    gap = max(highest.values(), default=0) + 1 - following
    remedy = (
        "restore the dictionary that belongs to these keys; or skip past their ids, before any new "
        f"name arrives, with HINCRBY {quoted(name)} '#next' {gap}"
    )
    for key, member in sorted(highest.items()):
        if member >= following:
            message = (
                f"key {quoted(key)} holds id {member}, but dictionary {quoted(name)} has given "
                f"only ids below {following}, so a new name would inherit it"
            )
            yield Finding("dictionary", True, node.name, message, remedy)
