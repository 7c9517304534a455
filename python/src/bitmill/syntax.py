"""Which arguments of a request are options, which are keys, and which are formulas.

The server cannot be asked: its key specs leave out keys such as the one after `WHERE`. A request
that is malformed is read as far as it makes sense, since the server will say what is wrong with it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

# Each command's fixed arguments (`k` a key, `-` anything else), its options, and what ends it.
_SYNTAX = {
    "BM.COUNT": ("", "", "formula"),
    "BM.EXPLAIN": ("", "", "formula"),
    "BM.CHECK": ("-", "", "formula"),
    "BM.SAMPLE": ("--", "", "formula"),
    "BM.MEMBERS": ("", "AFTER LIMIT REV STRINGS", "formula"),
    "BM.STORE": ("k", "EX PLAIN SPARSE GROUP-SIZES", "formula"),
    "BM.SERIES": ("", "BY WHOLE FILTER", "formula"),
    "BM.FIELDSTATS": ("-k", "", "formula"),
    "BM.FIELDCOUNTS": ("-k", "", "formula"),
    "BM.PERCENTILES": ("-k-", "", "formula"),
    "BM.RETENTION": ("", "PERIODS BY WHOLE EXACT WITHIN ONWARD FIRST WHERE FILTER", "KEYS"),
    "BM.FUNNEL": ("", "ORDERED STRICT WINDOW WITHOUT TIMES WHERE FILTER", "KEYS"),
    "BM.HISTOGRAM": ("", "WHERE FILTER", "KEYS"),
    "BM.HISTORY": ("-", "GRACE", "KEYS"),
    "BM.CALENDAR": ("", "FROM TO BASE GRACE", "KEYS"),
    "BM.COMPARE": ("", "", "keys"),
    "BM.EXPAND": ("", "", "keys"),
}
_TAKE_A_KEY = {"WHERE", "WITHOUT"}
_TAKE_A_VALUE = set("AFTER LIMIT EX GROUP-SIZES BY PERIODS WINDOW FROM TO BASE FIELD TOP".split())
# A word of a formula that is not a function's.
_NAME = re.compile(r"\b[^\W\d]\w*+(?!\s*\()")


@dataclass
class Request:
    """`keys` and `formulas` are positions in `words`, and `options` those of the options' words."""

    command: str
    words: list[str]
    keys: list[int] = field(default_factory=list)
    formulas: list[int] = field(default_factory=list)
    options: dict[str, int] = field(default_factory=dict)
    # For `BM.SPLIT`, the report that it runs.
    inner: "Request | None" = None
    # Whether it has keys where a cluster client looks for them.
    is_routable: bool = False

    def value(self, option: str) -> str | None:
        return self.words[self.options[option] + 1] if option in self.options else None

    def without(self, option: str) -> list[str]:
        """The words, less an option and its value."""
        at = self.options.get(option)
        return self.words if at is None else self.words[:at] + self.words[at + 2 :]

    def key_arguments(self) -> list[str]:
        return [self.words[at] for at in self.keys]


def parse(command: str, words: Sequence[str]) -> Request:
    request = Request(command.upper(), list(words))
    if request.command == "BM.SPLIT":
        _read_split(request)
    elif request.command in _SYNTAX:
        fixed, options, ending = _SYNTAX[request.command]
        request.keys += [at for at, kind in enumerate(fixed[: len(words)]) if kind == "k"]
        request.is_routable = bool(request.keys)
        _read_ending(request, _read_options(request, len(fixed), options.split()), ending)
    return request


def with_keys_word(request: Request) -> list[str]:
    """The words, with the optional `KEYS` by which any cluster client finds the node."""
    if request.command not in ("BM.MEMBERS", "BM.SERIES") or not request.is_routable:
        return request.words
    at = request.formulas[-1] + 1
    keyword = ["KEYS"] if at in request.keys else []
    return request.words[:at] + keyword + request.words[at:]


def _read_options(request: Request, at: int, options: Sequence[str]) -> int:
    """Gives the position after the last option."""
    words = request.words
    while at + 1 < len(words) and (option := words[at].upper()) in options:
        # `BM.SERIES whole days` has a name that is spelled like an option.
        is_formula = request.command == "BM.SERIES" and at + 2 == len(words)
        if is_formula or option in request.options:
            break
        request.options[option] = at
        at += 1
        if option == "FILTER":
            request.formulas.append(at)
            end = min(at + 1 + len(set(_NAME.findall(words[at]))), len(words))
            request.keys += range(at + 1, end)
            at = end
        elif option in _TAKE_A_KEY:
            request.keys.append(at)
            at += 1
        elif option in _TAKE_A_VALUE:
            at += 1
    return at


def _read_ending(request: Request, at: int, ending: str) -> None:
    words = request.words
    if at >= len(words):
        return
    if ending == "KEYS":
        if words[at].upper() != "KEYS":
            return
        at += 1
    elif ending == "formula":
        request.formulas.append(at)
        at += 1
        may_say_keys = request.command in ("BM.MEMBERS", "BM.SERIES") and at + 1 < len(words)
        if may_say_keys and words[at].upper() == "KEYS":
            at += 1
    request.keys += range(at, len(words))
    request.is_routable |= at < len(words)


def _read_split(request: Request) -> None:
    words = request.words
    if not (words and words[0].isdecimal() and 0 < int(words[0]) < len(words) - 1):
        return
    request.keys += range(1, 1 + int(words[0]))
    at = _read_options(request, 1 + int(words[0]), ["FIELD", "TOP"])
    if at == len(words):
        return
    request.is_routable = True
    request.inner = inner = parse(f"BM.{words[at]}", words[at + 1 :])
    request.keys += [at + 1 + key for key in inner.keys]
    request.formulas += [at + 1 + formula for formula in inner.formulas]
