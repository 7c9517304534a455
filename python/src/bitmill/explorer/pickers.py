"""A view's controls. Each is a list of links to other addresses, so nothing can be misspelled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import pairwise

from ..analysis import KINDS
from ..analysis.options import UNITS
from ..catalogue import Catalogue, Event
from ..errors import BitmillError
from ..formulas import quote
from ..periods import DAY, fits, last_before
from ..text import counted, printable
from .address import ViewAddress
from .views import takes

_MOST_LISTED = 50
_SHOWN_AT_FIRST = 6
# The most events and filters. Each one's picker has links that name them all, so pages grow fast.
_MOST_PICKED = 100
_SPANS = {"7d": "7 days", "30d": "30 days", "90d": "90 days", "12m": "12 months"}
_WINDOWS = (1, 3, 7, 14, 30, 60, 90)

# Each choice's value, and then its label and a hint. The empty value takes the setting away.
Choices = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Picker:
    id: str
    caption: str
    # None for a picker that adds something.
    chosen: str | None
    choices: Choices
    leads_to: Callable[[str], ViewAddress]

    @property
    def shown(self) -> str:
        if self.chosen is not None and self.chosen in self.choices:
            return self.choices[self.chosen][0]
        return self.chosen or "Pick…"

    def search(self, text: str = "") -> tuple[list[str], int]:
        """The first values whose labels hold every word of `text`, and how many more do."""
        found = [value for value, (label, _) in self.choices.items() if holds_words(label, text)]
        if text:
            # The shortest comes first, so that a whole name is never crowded out.
            found.sort(key=lambda value: len(self.choices[value][0]))
        return found[:_MOST_LISTED], max(0, len(found) - _MOST_LISTED)


@dataclass(frozen=True)
class Controls:
    address: ViewAddress
    catalogue: Catalogue

    def __post_init__(self) -> None:
        if len(self.address.events) + len(self.address.filters) > _MOST_PICKED:
            raise BitmillError(
                f"a view has room for {_MOST_PICKED} events and filters; a pattern such as "
                "click:* stands for many"
            )

    def subjects(self) -> Iterator[Picker]:
        """What the report is about, and how it is measured."""
        address = self.address
        match address.kind:
            case "trend":
                families = _patterns(self.catalogue.event_patterns, "event")
                yield from self._list("Event", "Compare", {**self._events, **families})
            case "conversion":
                yield from self._list("Step", "Add a step", self._events)
                within = {str(days): counted(days, "day") for days in _WINDOWS}
                yield self._option("window", "Within", {"": "Any time"} | within)
            case "cohorts":
                yield self._event(0, "Started with", self._events)
                yield self._event(1, "Came back for", {"": ("The same event", ""), **self._events})
                yield self._option(
                    "first", "Joins a cohort", {"": "Every time", "true": "The first time"}
                )
                if "sum" in address.options or any(one.has_numbers for one in self._kept[-1:]):
                    sums = {"": "Users who return", "true": "Sum per member"}
                    yield self._option("sum", "Measure", sums)
            case "experiment":
                arms = _patterns(self.catalogue.segment_patterns, "segment")
                arms |= _patterns(self.catalogue.event_patterns, "event")
                yield self._event(0, "Arms", arms)
                yield self._setting("goal", "Goal", self._events)
            case _:
                yield self._event(0, "Event", self._events)
        if address.kind == "top":
            sizes = {str(size): f"Top {size}" for size in (25, 50, 100, 500)}
            yield self._option("top", "Show", {"": "Top 10"} | sizes)
            yield from self.names()

    def scope(self) -> Iterator[Picker]:
        """When, and for whom."""
        address = self.address
        yield self._dates()
        if takes(address.kind, "by"):
            steps = {one.unit for one in self._kept} or {"day"}
            units = {u: u.capitalize() for u in UNITS if any(fits(step, u) for step in steps)}
            unset = "All together" if address.kind == "conversion" else "Automatic"
            yield self._option("by", "By", {"": unset} | units)
        if takes(address.kind, "split") and (self._families or "split" in address.options):
            yield self.split()
        if "split" in address.options or (address.kind == "trend" and "top" in address.options):
            sizes = {str(size): f"Largest {size}" for size in (3, _SHOWN_AT_FIRST, 10, 25)}
            yield self._option("top", "Show", sizes | {"": "All"})
        for at in range(len(address.filters) + bool(self._filters)):
            yield self._filter(at)

    def names(self) -> Iterator[Picker]:
        """A report uses the only dictionary by itself."""
        dictionaries = {name: name for name in self.catalogue.dictionaries}
        if len(dictionaries) > 1:
            yield self._option("dict", "Names from", {"": "No dictionary"} | dictionaries)

    def find(self, id: str) -> Picker | None:
        return next(
            (p for p in [*self.subjects(), *self.scope(), *self.names()] if p.id == id), None
        )

    @cached_property
    def days(self) -> tuple[date, date]:
        """The first and the last of the chosen events' data."""
        events = self._kept or self.catalogue.events
        if not events:
            return date.today(), date.today()
        end = max(one.end for one in events)
        return min(one.start for one in events).date(), last_before(end, "day").date()

    @cached_property
    def _kept(self) -> list[Event]:
        names = [*self.address.events, self.address.options.get("goal", "")]
        found = (self.catalogue.find_events(name) for name in names if name)
        return [one for events in found for kept in events.values() for one in kept]

    @cached_property
    def _events(self) -> Choices:
        named = self.catalogue.by_name.items()
        return {name: (name, "amounts" * kept[0].has_numbers) for name, kept in named}

    @cached_property
    def _families(self) -> Choices:
        return _patterns(self.catalogue.segment_patterns, "segment")

    @cached_property
    def _filters(self) -> Choices:
        segments = self.catalogue.segments
        inside = {one.name: (one.name, "") for one in segments}
        return inside | {f"~{quote(one.argument)}": (f"not {one.name}", "") for one in segments}

    def _list(self, caption: str, adding: str, choices: Choices) -> Iterator[Picker]:
        count = len(self.address.events)
        removable = {"": ("Remove", ""), **choices} if count > 1 else choices
        for at in range(max(count, 1)):
            yield self._event(at, f"{caption} {at + 1}" if count > 1 else caption, removable)
        if 0 < count < KINDS[self.address.kind].takes[1]:
            yield replace(self._event(count, adding, choices), chosen=None)

    def _event(self, at: int, caption: str, choices: Choices) -> Picker:
        events = self.address.events

        def leads_to(name: str) -> ViewAddress:
            address = replace(self.address, events=_with(events, at, name))
            is_many = self.catalogue.event_patterns.get(name, 0) > _SHOWN_AT_FIRST
            is_cut = is_many and address.kind == "trend"
            return address.setting({"top": str(_SHOWN_AT_FIRST)}) if is_cut else address

        return Picker(f"event-{at}", caption, "".join(events[at : at + 1]), choices, leads_to)

    def _filter(self, at: int) -> Picker:
        filters = self.address.filters

        def leads_to(formula: str) -> ViewAddress:
            return replace(self.address, filters=_with(filters, at, formula))

        if at == len(filters):
            return Picker(f"where-{at}", "Filter", None, self._filters, leads_to)
        choices = {"": ("Remove", ""), **self._filters}
        return Picker(f"where-{at}", "And" if at else "Only", filters[at], choices, leads_to)

    def split(self) -> Picker:
        def leads_to(pattern: str) -> ViewAddress:
            is_many = self.catalogue.segment_patterns.get(pattern, 0) > _SHOWN_AT_FIRST
            top = str(_SHOWN_AT_FIRST) * is_many
            return self.address.setting({"split": pattern, "top": top})

        picker = self._setting("split", "Split by", {"": ("Nothing", ""), **self._families})
        return replace(picker, leads_to=leads_to)

    def _dates(self) -> Picker:
        # The last days of data that ended long ago are of more use than the empty ones since.
        is_over = self.days[1] < date.today() - DAY
        end = self.days[1].isoformat() * is_over
        spans = {k: (f"Last {words}", f"to {end}" * is_over) for k, words in _SPANS.items()}

        def leads_to(span: str) -> ViewAddress:
            return self.address.setting({"from": "", "last": span, "to": end * bool(span)})

        start, to, last = (self.address.options.get(name, "") for name in ("from", "to", "last"))
        is_listed = not start and to == end * bool(last) and last in ("", *spans)
        custom = f"{start or (last and f'Last {last}') or 'Start'} to {to or 'now'}"
        choices = {"": ("All dates", ""), **spans}
        return Picker("dates", "Dates", last if is_listed else custom, choices, leads_to)

    def _option(self, name: str, caption: str, labels: Mapping[str, str]) -> Picker:
        return self._setting(name, caption, {value: (text, "") for value, text in labels.items()})

    def _setting(self, name: str, caption: str, choices: Choices) -> Picker:
        chosen = self.address.options.get(name, "")
        return Picker(name, caption, chosen, choices, lambda v: self.address.setting({name: v}))


def holds_words(name: str, search: str) -> bool:
    return not search or all(w in printable(name).casefold() for w in search.casefold().split())


def _patterns(counts: Mapping[str, int], noun: str) -> dict[str, tuple[str, str]]:
    """Of `exp:*` and `exp:cart:*`, only the longer is offered if both match the same names."""
    repeats = {a for a, b in pairwise(counts) if b.startswith(a[:-1]) and counts[a] == counts[b]}
    return {one: (one, counted(count, noun)) for one, count in counts.items() if one not in repeats}


def _with(items: Sequence[str], at: int, item: str) -> list[str]:
    """An empty item removes the one that was there."""
    return [*items[:at], *[item] * bool(item), *items[at + 1 :]]
