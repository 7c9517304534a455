"""Loads files of events into bitmaps.

With the template `<event>:%Y-%m-%d`, the row `7, 2024-06-01 13:05, signup` sets id 7 in the key
`signup:2024-06-01`. DuckDB reads and checks the rows, and their ids wait in a temporary file. Only
when all the input has proved sound do they go to the server, key by key, as Roaring batches.
"""

from .job import Loaded, load

__all__ = ["Loaded", "load"]
