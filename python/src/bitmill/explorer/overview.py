"""What the first page lists: events, and segments by family."""

from dataclasses import dataclass
from typing import NamedTuple

from ..catalogue import Catalogue, Event
from ..periods import adjective
from .address import ViewAddress
from .pickers import Controls, holds_words

_MOST_EVENTS, _MOST_FAMILIES, _MOST_MEMBERS = 50, 30, 16


class Link(NamedTuple):
    text: str
    url: str


class Family(NamedTuple):
    """Segments whose names differ only after the last colon. `split` is None for the rest."""

    split: Link | None
    members: list[Link]
    more: int


@dataclass(frozen=True)
class Overview:
    catalogue: Catalogue
    # What a segment's link filters or splits.
    trend: ViewAddress
    search: str

    def events(self) -> tuple[list[tuple[Event, str, str]], int]:
        """The first that match, each with how it is kept and its trend; and how many more do."""
        found = [event for event in self.catalogue.events if holds_words(event.name, self.search)]
        rows = [
            (event, adjective(event.unit), ViewAddress("trend", [event.name]).url())
            for event in found[:_MOST_EVENTS]
        ]
        return rows, len(found) - len(rows)

    def families(self) -> tuple[list[Family], int]:
        named: dict[str, list[str]] = {}
        for segment in self.catalogue.segments:
            if holds_words(segment.name, self.search):
                pattern = f"{segment.name.rpartition(':')[0]}:*"
                family = pattern if pattern in self.catalogue.segment_patterns else ""
                named.setdefault(family, []).append(segment.name)
        trend = self.trend
        split = Controls(trend, self.catalogue).split()
        families = [
            Family(
                Link(pattern, split.leads_to(pattern).url()) if pattern else None,
                [
                    Link(
                        name[max(len(pattern) - 1, 0) :],
                        ViewAddress("trend", trend.events, [name]).url(),
                    )
                    for name in names[:_MOST_MEMBERS]
                ],
                max(0, len(names) - _MOST_MEMBERS),
            )
            for pattern, names in sorted(named.items(), key=lambda one: not one[0])[:_MOST_FAMILIES]
        ]
        return families, len(named) - len(families)
