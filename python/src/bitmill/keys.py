"""The spelling of key arguments: ranges, their modifiers, and the shard's hash tag."""

import re
from dataclasses import dataclass

from .errors import ShardingError
from .text import quoted

TAG = "{}"
# A load fills some keys under such a name, and renames them once they are whole.
TEMPORARY_PREFIX = "bitmill:loading:"

# The module also takes `[1..2` with no `]` for a range, so as to report the typo.
_OPENS_RANGE = re.compile(r"\[(?=[^\[\]]*\.\.[^\[\]]*\]|[^\[\]]*[0-9]\.\.[0-9][^\[\]]*\Z)")
_RANGE = re.compile(r"(?<!\\)\[([^\[\]]*\.\.[^\[\]]*)\]")
# An open end, as in `[2024-06-01..]`, follows the clock too.
_RELATIVE_BOUND = re.compile(r"minute|hour|today|week|month|quarter|year|\.\.\s*\Z", re.IGNORECASE)


def escape(name: str) -> str:
    """The key argument that stands for exactly this name, even if the name holds `[a..b]`."""
    return _OPENS_RANGE.sub(r"\\[", name)


def require_tag(key: str) -> None:
    if TAG not in key:
        raise ShardingError(
            f"key {quoted(key)} has no {TAG}; with shards, each key needs one where the shard's "
            f"hash tag goes, as in active:{TAG}:2024-06-01"
        )


def tagged(word: str, shard: int) -> str:
    """Only the first `{}` is replaced, since a cluster reads only the first hash tag."""
    return word.replace(TAG, f"{{{shard}}}", 1)


def untagged(name: str, shard: int) -> str:
    return name.replace(f"{{{shard}}}", TAG, 1)


@dataclass(frozen=True)
class Range:
    """A key argument of the form `prefix[bounds|modifier|...]suffix`."""

    prefix: str
    bounds: str
    modifiers: tuple[str, ...]
    suffix: str

    @classmethod
    def parse(cls, argument: str) -> "Range | None":
        found = _RANGE.search(argument)
        if not found:
            return None
        bounds, *modifiers = found[1].split("|")
        return cls(argument[: found.start()], bounds, tuple(modifiers), argument[found.end() :])

    @property
    def is_relative(self) -> bool:
        return bool(_RELATIVE_BOUND.search(self.bounds))

    def has(self, modifier: str) -> bool:
        return any(given.strip().lower() == modifier for given in self.modifiers)

    def spelled(self, *, add: tuple[str, ...] = (), drop: tuple[str, ...] = ()) -> str:
        kept = [given for given in self.modifiers if given.strip().lower() not in add + drop]
        return f"{self.prefix}[{'|'.join([self.bounds, *kept, *add])}]{self.suffix}"
