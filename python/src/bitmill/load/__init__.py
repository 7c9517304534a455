"""Loads files of events into bitmaps and number keys.

With the template `<event>:%Y-%m-%d`, the row `7, 2024-06-01 13:05, signup` sets id 7 in the key
`signup:2024-06-01`. A load has four stages:

1. `rows` has DuckDB read and check each file, by the SQL of `query`.
2. `staging` holds the rows back if their ids must first be linked, or numbered by a dictionary.
3. `grouping` sorts them out by key into the `spool`, a temporary file.
4. Only when `targets` has found every key fit do `writes` send them to the server, in `batches`.
"""

from .job import load
from .summary import Loaded

__all__ = ["Loaded", "load"]
