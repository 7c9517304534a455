"""Answers over data that is sharded by id: id `u` is bit `u // n` of shard `u % n`.

With 4 shards, `BM.COUNT "ids(0, 99) & any(days)" active:{}:[1..7]` becomes four commands such as
`BM.COUNT "ids(0, 24) & any(days)" active:{3}:[1..7]`. No id is in two shards, so the counts add up.
"""

from .fanout import Fanout
from .questions import ask_shards

__all__ = ["Fanout", "ask_shards"]
