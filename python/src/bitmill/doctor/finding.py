"""One thing that is wrong, or may go wrong."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["node", "module", "version", "eviction", "damage", "size", "dictionary"]


@dataclass(frozen=True)
class Finding:
    """A problem can lose data or give wrong answers as things stand. The rest is advice."""

    kind: Kind
    is_problem: bool
    node: str
    message: str
    remedy: str
