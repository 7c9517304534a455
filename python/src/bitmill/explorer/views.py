"""The seven views, and the question that each opens on."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from ..analysis import KINDS
from ..catalogue import Catalogue
from .address import ViewAddress


class View(NamedTuple):
    name: str
    asks: str


VIEWS = {
    "trend": View("Trend", "How many users are there, and how is that changing?"),
    "cohorts": View("Retention", "Do the users who start keep coming back?"),
    "conversion": View("Conversion", "How many users get from one step to the next?"),
    "lifecycle": View("Lifecycle", "Who is new, who came back, and who went quiet?"),
    "stickiness": View("Stickiness", "How much of a habit is it?"),
    "top": View("Top users", "Who does it most, or spends the most?"),
    "experiment": View("Experiment", "Did a variant do better, or was it chance?"),
}

# These only choose what a view opens on, and its controls show the choice.
_STARTING = re.compile("sign.?up|regist|install|join", re.IGNORECASE)
_USING = re.compile("activ|visit|log.?in|open|session|view", re.IGNORECASE)
_CHOOSING = re.compile("cart|basket|checkout|trial", re.IGNORECASE)
_PAYING = re.compile("buy|purchas|order|pa(y|id)|spen[dt]|revenue", re.IGNORECASE)
_TESTING = re.compile(r"exp|variant|test|(\b|_)(ab|arm)(\b|_)", re.IGNORECASE)
_CARRIED = ("from", "to", "last", "tz", "split", "top", "dict")


class Openings:
    """Guesses at a likely first question for each view, from the names in a catalogue."""

    def __init__(self, catalogue: Catalogue):
        self._names = catalogue.by_name
        by_length = sorted(catalogue.events, key=lambda one: one.start - one.end)
        names = [one.name for one in by_length]
        numbers = [one.name for one in by_length if one.has_numbers]
        patterns = [*catalogue.event_patterns, *catalogue.segment_patterns]
        self._usual = _first(_USING, names) or "".join(names[:1])
        self._start = _first(_STARTING, self._overlapping(names, [self._usual]))
        self._steps = self._funnel(names, numbers)
        self._paying = _first(_PAYING, numbers + names) or "".join(numbers[:1])
        self._arms = _first(_TESTING, reversed(patterns))

    def first(self, kind: str, event: str = "") -> ViewAddress:
        """It is about `event` if one is given, and is unfinished where there is no good guess."""
        events, options = [event or self._usual], {}
        if kind == "cohorts" and self._start and not event:
            events = [self._start, self._usual]
        elif kind == "cohorts":
            options = {"first": "true"}
        elif kind == "conversion" and not event:
            events = self._steps
        elif kind == "top":
            events = [event or self._paying or self._usual]
        elif kind == "experiment":
            events, options = [self._arms], {"goal": event or self._paying or self._usual}
        return ViewAddress(kind, list(dict.fromkeys(filter(None, events)))).setting(options)

    def carried_over(self, address: ViewAddress, kind: str) -> ViewAddress:
        """Another view of the same dates and users, and of the same event if one was picked."""
        if kind == address.kind:
            return address
        is_one = len(address.events) == 1 and address.events[0] in self._names
        is_picked = is_one and address.events != self.first(address.kind).events
        kept = {k: v for k, v in address.options.items() if k in _CARRIED and takes(kind, k)}
        if "split" not in kept:
            kept.pop("top", None)
        fresh = self.first(kind, address.events[0] if is_picked else "")
        return replace(fresh.setting(kept), filters=address.filters)

    def _funnel(self, names: list[str], numbers: list[str]) -> list[str]:
        choosing = _first(_CHOOSING, self._overlapping(names, [self._start, self._usual]))
        steps = [self._start, choosing or self._usual]
        names, numbers = (self._overlapping(each, steps) for each in (names, numbers))
        return [*steps, _first(_PAYING, numbers + names) or "".join(numbers[:1])]

    def _overlapping(self, names: list[str], others: list[str]) -> list[str]:
        """Those that share some dates with each of the `others`."""

        def overlap(one: str, other: str) -> bool:
            pairs = product(self._names[one], self._names[other])
            return any(a.start < b.end and b.start < a.end for a, b in pairs)

        return [name for name in names if all(overlap(name, other) for other in others if other)]


def still_to_pick(address: ViewAddress) -> str | None:
    """What an unfinished question lacks, as a request to the reader."""
    if address.kind == "experiment" and not (address.events and "goal" in address.options):
        return "Pick the arms of an experiment, and its goal. Each arm is a segment or an event."
    if len(address.events) < KINDS[address.kind].takes[0]:
        return "Add a step: a funnel has at least two." if address.events else "Pick an event."
    return None


def takes(kind: str, option: str) -> bool:
    return any(one.name == option for one in KINDS[kind].takes_options().values())


def _first(pattern: re.Pattern[str], names: Iterable[str]) -> str:
    return next(filter(pattern.search, names), "")
