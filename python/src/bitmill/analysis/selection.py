"""The users that a question's `where` selects, as a formula and its keys."""

import re
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from ..catalogue import Catalogue, Event
from ..formulas import count_names, has_quotes, quote, with_names
from ..text import quoted
from .options import QuestionError

# What `with_names` puts in place of a key in quotes.
_NAME_OF_KEY = re.compile(r"\b_\w*")
# Matches the text before a function's first operand, such as `atleast(2, `.
_BEFORE_FIRST_OPERAND = re.compile(r"\w\s*\((?:\s*[0-9]+\s*,)*\s*\Z")
# Matches the text before any operand of a function that takes only keys.
_BEFORE_KEYS = re.compile(r"\b(?:sum|min|max|latest|ordered|strictly)\s*\([^()]*\Z", re.IGNORECASE)


class Selection(NamedTuple):
    """A formula with a key argument for each name. With no formula, it selects everyone."""

    formula: str = ""
    keys: tuple[str, ...] = ()

    def within(self, other: str) -> "Selection":
        """Those who are also in another formula, whose keys are in quotes and which has no `|`."""
        both = f"({self.formula}) & {other}" if self.formula else other
        formula, *keys = with_names(both, self.keys)
        return Selection(formula, tuple(keys))

    @property
    def words(self) -> list[str]:
        return [self.formula, *self.keys]

    @property
    def filter(self) -> list[str]:
        return ["FILTER", *self.words] if self.formula else []


def select(where: str, catalogue: Catalogue, range_of: Callable[[list[Event]], str]) -> Selection:
    """A segment's name stands for its key, and an event's for whoever had it in the range."""
    if catalogue.segment(where) or where in catalogue.by_name:
        where = quote(where)
    elif not (has_quotes(where) or re.search("[&|^~(]", where)):
        return _any_segment(where, catalogue)
    elif count_names(where):
        raise QuestionError(
            'in where, each key stands in quotes, as in "plan:paid" & ~"role:staff"; '
            f"{quoted(where)} has a name with none"
        )
    formula, *keys = with_names(where, [])
    depths = [0, *accumulate((letter == "(") - (letter == ")") for letter in formula)]
    if min(depths) or depths[-1]:
        raise QuestionError(f"the parentheses of {quoted(where)} do not match")
    names = dict.fromkeys(_NAME_OF_KEY.findall(formula))
    for at, (name, key) in enumerate(zip(names, keys, strict=True)):
        if segment := catalogue.segment(key):
            keys[at] = segment.argument
        elif kept := catalogue.by_name.get(key):
            keys[at] = range_of(kept)
            formula = re.sub(rf"\b{name}\b", _users_or_keys, formula)
    return Selection(formula, tuple(keys))


def _any_segment(pattern: str, catalogue: Catalogue) -> Selection:
    if not (segments := catalogue.find_segments(pattern)):
        raise catalogue.no_segment(pattern)
    # Short names, since the server limits a formula's length.
    names = ",".join(f"_{at:x}" for at in range(len(segments)))
    return Selection(f"any({names})", tuple(segment.argument for segment in segments))


def _users_or_keys(event: re.Match[str]) -> str:
    """In `atleast(3, "visit")` an event is its keys, and in `all("view", "buy")` its users."""
    before, after = event.string[: event.start()], event.string[event.end() :]
    is_alone = _BEFORE_FIRST_OPERAND.search(before) and after.lstrip().startswith(")")
    return event[0] if is_alone or _BEFORE_KEYS.search(before) else f"any({event[0]})"
