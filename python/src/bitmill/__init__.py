"""A client for bitmill: bitmap analytics on Redis and Valkey.

>>> mill = Bitmill.from_url("redis://127.0.0.1:6390")
>>> mill.series("day", "active:[2024-06-01..2024-06-30]").to_pandas()
"""

from .client import Bitmill
from .errors import BitmillError, InputError, ServerError, ShardingError, UnknownOutcomeError
from .formulas import quote
from .keys import escape

__all__ = [
    "Bitmill",
    "BitmillError",
    "InputError",
    "ServerError",
    "ShardingError",
    "UnknownOutcomeError",
    "escape",
    "quote",
]
