"""What a database holds, found by `SCAN`: its events, segments and dictionaries."""

from .entries import Catalogue, Event, Segment

__all__ = ["Catalogue", "Event", "Segment"]
