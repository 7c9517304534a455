"""The whole state of a view, as its address holds it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

from ..analysis import Question, parse
from ..catalogue import Catalogue
from ..errors import BitmillError
from ..formulas import has_quotes, quote
from ..text import quoted, to_text

Pairs = list[tuple[str, str]]


def read_query(query: bytes) -> Pairs:
    """A key's name is any bytes, which a web framework's own reading would not keep."""
    return parse_qsl(to_text(query), errors="surrogateescape")


def as_query(pairs: Iterable[tuple[str, str]]) -> str:
    return urlencode(list(pairs), safe=":*", errors="surrogateescape")


@dataclass(frozen=True)
class ViewAddress:
    """A question that may be unfinished or wrong. A user must match all of the `filters`."""

    kind: str
    events: Sequence[str] = ()
    filters: Sequence[str] = ()
    options: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, kind: str, pairs: Pairs) -> Self:
        lists: dict[str, list[str]] = {"event": [], "where": []}
        options: dict[str, str] = {}
        for name, value in pairs:
            if name in lists:
                lists[name].append(value)
            elif options.setdefault(name, value) != value:
                raise BitmillError(f"the address gives {quoted(name)} twice; keep one")
        return cls(kind, lists["event"], lists["where"], options)

    @classmethod
    def of(cls, question: Question[Any]) -> Self:
        events = [("event", event) for event in question.events]
        return cls.read(question.kind, [*events, *question.options().items()])

    def url(self, ending: str = "") -> str:
        """The view's own, or with an ending such as `.csv` or `/users`, that of a part of it."""
        pairs = [("event", event) for event in self.events] + list(self.options.items())
        query = as_query(pairs + [("where", one) for one in self.filters])
        return f"/{self.kind}{ending}?{query}".removesuffix("?")

    def setting(self, options: Mapping[str, str]) -> Self:
        """An empty value takes its option away."""
        return replace(self, options={k: v for k, v in {**self.options, **options}.items() if v})

    def question(self, catalogue: Catalogue) -> Question[Any]:
        where = "".join(self.filters)
        if len(self.filters) > 1:
            where = " & ".join(_as_operand(one, catalogue) for one in self.filters)
        return parse(self.kind, self.events, {**self.options, "where": where})


def _as_operand(where: str, catalogue: Catalogue) -> str:
    """A filter means the same beside others as alone: a name, a pattern or a formula."""
    if where in catalogue.by_name:
        return quote(where)
    if keys := [quote(segment.argument) for segment in catalogue.find_segments(where)]:
        return f"any({', '.join(keys)})" if len(keys) > 1 else keys[0]
    if has_quotes(where) or "(" in where:
        return f"({where})"
    raise catalogue.no_segment(where)
