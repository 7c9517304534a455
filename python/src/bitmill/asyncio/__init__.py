"""The client for asyncio. Its methods are those of `bitmill.Bitmill`, awaited.

>>> async with Bitmill.from_url("redis://127.0.0.1:6390") as mill:
...     await mill.mark(7, "visit:[today..]")
"""

from .client import Bitmill, Pipeline

__all__ = ["Bitmill", "Pipeline"]
