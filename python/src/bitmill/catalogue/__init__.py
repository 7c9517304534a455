"""What a database holds, found by `SCAN`: its events, segments and dictionaries.

>>> ls(mill, "country:*").to_pandas()
"""

from .entries import Catalogue, Event, Segment, UnknownNameError
from .listing import Entry, Listing, ls
from .scanning import scan

__all__ = ["Catalogue", "Entry", "Event", "Listing", "Segment", "UnknownNameError", "ls", "scan"]
