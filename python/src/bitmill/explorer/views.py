"""The seven views, and the question that each opens on."""

import re
from collections.abc import Iterable
from dataclasses import replace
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


def opening(kind: str, catalogue: Catalogue, event: str | None = None) -> ViewAddress:
    """A likely first question, about `event` if one is given. It is unfinished if none is."""
    by_length = sorted(catalogue.events, key=lambda one: one.start - one.end)
    names = list(dict.fromkeys(one.name for one in by_length))
    if not names:
        return ViewAddress(kind)
    numbers = [one.name for one in by_length if one.has_numbers]
    usual = _first(_USING, names) or names[0]
    start = _first(_STARTING, names)
    paying = _first(_PAYING, numbers + names) or next(iter(numbers), None)

    events, options = [event or usual], {}
    if kind == "cohorts" and start and not event:
        events = [start, usual]
    elif kind == "cohorts":
        options = {"first": "true"}
    elif kind == "conversion" and not event:
        events = list(
            dict.fromkeys(filter(None, [start, _first(_CHOOSING, names) or usual, paying]))
        )
    elif kind == "top":
        events = [event or paying or usual]
    elif kind == "experiment":
        arms = _first(_TESTING, reversed([*catalogue.event_patterns, *catalogue.segment_patterns]))
        events, options = [arms] if arms else [], {"goal": event or paying or usual}
    return ViewAddress(kind, events, options=options)


def carried_over(address: ViewAddress, kind: str, catalogue: Catalogue) -> ViewAddress:
    """Another view of the same dates and users, and of the same event if there is just one."""
    if kind == address.kind:
        return address
    is_one = len(address.events) == 1 and address.events[0] in catalogue.by_name
    fresh = opening(kind, catalogue)
    if is_one and address.events != opening(address.kind, catalogue).events:
        fresh = opening(kind, catalogue, address.events[0])
    kept = {k: v for k, v in address.options.items() if k in _CARRIED and takes(kind, k)}
    if "split" not in kept:
        kept.pop("top", None)
    return replace(fresh.setting(kept), filters=address.filters)


def still_to_pick(address: ViewAddress) -> str | None:
    """What an unfinished question lacks, as a request to the reader."""
    if address.kind == "experiment" and not (address.events and "goal" in address.options):
        return "Pick the arms of an experiment, and its goal. Each arm is a segment or an event."
    if len(address.events) < KINDS[address.kind].takes[0]:
        return "Add a step: a funnel has at least two." if address.events else "Pick an event."
    return None


def takes(kind: str, option: str) -> bool:
    return any(one.name == option for one in KINDS[kind].takes_options().values())


def _first(pattern: re.Pattern[str], names: Iterable[str]) -> str | None:
    return next(filter(pattern.search, names), None)
