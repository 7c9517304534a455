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


def select(where: str, catalogue: Catalogue, range_of: Callable[[Event], str]) -> Selection:
    """A segment's name stands for its key, and an event's for whoever had it in the range."""
    formula, *keys = with_names(_as_formula(where, catalogue), [])
    depths = [0, *accumulate((letter == "(") - (letter == ")") for letter in formula)]
    if min(depths) or depths[-1]:
        raise QuestionError(f"the parentheses of {quoted(where)} do not match")
    names = dict.fromkeys(_NAME_OF_KEY.findall(formula))
    for at, (name, key) in enumerate(zip(names, keys, strict=True)):
        if segment := catalogue.segment(key):
            keys[at] = segment.argument
        elif kept := catalogue.by_name.get(key):
            keys[at] = range_of(kept[0])
            formula = re.sub(rf"\b{name}\b", f"any({name})", formula)
    return Selection(formula, tuple(keys))


def _as_formula(where: str, catalogue: Catalogue) -> str:
    """One name or pattern needs no quotes."""
    if catalogue.segment(where) or where in catalogue.by_name:
        return quote(where)
    if not (has_quotes(where) or re.search("[&|^~(]", where)):
        if not (segments := catalogue.find_segments(where)):
            raise catalogue.no_segment(where)
        return " | ".join(quote(segment.key) for segment in segments)
    if count_names(where):
        raise QuestionError(
            'in where, each key stands in quotes, as in "plan:paid" & ~"role:staff"; '
            f"{quoted(where)} has a name with none"
        )
    return where
