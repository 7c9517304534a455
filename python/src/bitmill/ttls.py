"""How long a key is to live."""

import math
from datetime import timedelta

Ttl = int | timedelta


def in_seconds(ttl: Ttl | None) -> int | None:
    """A part of a second is rounded up, so that no key expires early."""
    return math.ceil(ttl.total_seconds()) if isinstance(ttl, timedelta) else ttl
