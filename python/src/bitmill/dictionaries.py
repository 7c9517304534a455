"""Plans that look ids up in a dictionary."""

from collections.abc import Sequence

from .plans import Plan, ask_all
from .syntax import parse

# Others are served between two requests, so a long list is cut up.
_NAMES_AT_ONCE = 1000


def names_of(dictionary: str, ids: Sequence[int | str]) -> Plan[list[str | None]]:
    batches = (ids[at : at + _NAMES_AT_ONCE] for at in range(0, len(ids), _NAMES_AT_ONCE))
    requests = [parse("BM.DICTNAMES", [dictionary, *map(str, batch)]) for batch in batches]
    return [name for page in (yield from ask_all(requests)) for name in page]
