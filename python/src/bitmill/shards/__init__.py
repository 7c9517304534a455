"""Answers over data that is sharded by id: id `u` is bit `u // n` of shard `u % n`.

With 4 shards, `BM.COUNT "ids(0, 99) & any(days)" active:{}:[1..7]` becomes four commands such as
`BM.COUNT "ids(0, 24) & any(days)" active:{3}:[1..7]`. No id is in two shards, so the counts add up.
"""

from ..connection import Client, Reply
from ..syntax import Request
from ..wire import perform
from .fanout import Fanout
from .questions import over_shards

__all__ = ["Fanout", "ask_shards", "over_shards"]


def ask_shards(client: Client, shards: int, request: Request) -> Reply:
    """The merged reply, on a blocking client."""
    return perform(client, over_shards(shards, request))
