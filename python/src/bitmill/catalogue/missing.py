"""Says which keys of a request are missing, and which ones were probably meant."""

import re
from collections.abc import Sequence

from redis import ResponseError

from ..client import Bitmill
from ..keys import Range, tagged
from ..text import quoted
from .contents import ask_each
from .dates import split_at_date
from .entries import Catalogue
from .names import nearest, suggestion
from .scanning import count_keys, scan

# In a larger database, a suggestion is not worth the wait.
_MOST_KEYS_TO_SCAN = 2_000_000
_MOST_SUGGESTED_FOR = 20
_ESCAPED = re.compile(r"\\(?=\[[^\[\]]*\.\.)")


def absent(mill: Bitmill, arguments: Sequence[str]) -> list[str]:
    """The key arguments that stand for no key that exists, in any shard."""
    arguments = list(dict.fromkeys(arguments))
    shards = range(mill.shards or 1)
    asked = [
        ("BM.EXPAND", own) if Range.parse(own) else ("EXISTS", _ESCAPED.sub("", own))
        for argument in arguments
        for own in (tagged(argument, shard) if mill.shards else argument for shard in shards)
    ]
    # An error counts as a key, since the request itself will report it.
    replies = ask_each(mill.redis, asked)
    return [argument for argument in arguments if not any([next(replies) for _ in shards])]


def warnings_for(
    mill: Bitmill, missing: Sequence[str], catalogue: Catalogue | None = None
) -> list[str]:
    """A sentence for each of the arguments that `absent` gave."""
    advice = dict.fromkeys(missing, "") | advice_on(mill, missing, catalogue)
    return [
        f"{quoted(key)} has no key, and counts as empty{more}"
        if Range.parse(key)
        else f"key {quoted(key)} does not exist, and counts as empty{more}"
        for key, more in advice.items()
    ]


def advice_on(
    mill: Bitmill, missing: Sequence[str], catalogue: Catalogue | None = None
) -> dict[str, str]:
    """The end of a sentence about each of the first few missing keys or ranges."""
    try:
        is_known = catalogue and catalogue.is_whole
        if missing and not is_known and count_keys(mill.redis) <= _MOST_KEYS_TO_SCAN:
            catalogue = scan(mill)
    except ResponseError:
        # An operator may forbid `SCAN`, or rename it, and the answer stands without advice.
        return {}
    return {key: _advice(key, catalogue) for key in missing[:_MOST_SUGGESTED_FOR] if catalogue}


def _advice(argument: str, catalogue: Catalogue) -> str:
    span, dated = Range.parse(argument), split_at_date(argument)
    around = (span.prefix, span.suffix) if span else dated and (dated[0], dated[2])
    if not around:
        if kept := catalogue.by_name.get(argument):
            return f"; the event of that name has the keys {quoted(kept[0].range)}"
        return suggestion(argument, [s.key for s in catalogue.segments + catalogue.texts])
    events = {f"{event.prefix}*{event.suffix}": event for event in reversed(catalogue.events)}
    for near in nearest("*".join(around), list(events)):
        event = events[near]
        if dated and not span and dated[1].start in event.starts:
            return f"; did you mean {quoted(event.key(dated[1].start))}?"
        return f"; the nearest keys are {quoted(event.range)}"
    return ""
