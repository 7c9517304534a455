"""Which arguments of a request are options, which are keys, and which are formulas.

The server cannot be asked: its key specs leave out keys such as the one after `WHERE`. A request
that is malformed is read as far as it makes sense, since the server will say what is wrong with it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .formulas import count_names, has_quotes, with_names

_BY = "[BY hour|day|week|month|quarter|year] [WHOLE]"
_FILTER = "[FILTER formula keys...]"
_AMOUNTS = "key [EX seconds] [DECIMALS n] [AT time] [DICT dict] [NAMES] id amount [id amount]..."

# The arguments of each command, as the manual writes them. Requests are read by these lines.
GRAMMAR = {
    "BM.COUNT": "formula keys...",
    "BM.EXPLAIN": "formula keys...",
    "BM.CHECK": "id formula keys...",
    "BM.MCHECK": "[DICT dict] count who... formula [KEYS] keys...",
    "BM.WHICH": "who [DICT dict] KEYS keys...",
    "BM.SAMPLE": "count seed formula keys...",
    "BM.MEMBERS": "[AFTER id] [LIMIT n] [REV] [STRINGS] [DICT dict] formula [KEYS] keys...",
    "BM.COMPARE": "a b",
    "BM.EXPAND": "keys...",
    "BM.STORE": "dest [EX seconds] [PLAIN|SPARSE] [SNAPSHOT] [GROUP-SIZES sizes] formula keys...",
    "BM.ADD": "key [EX seconds] [PLAIN|SPARSE] id...",
    "BM.REM": "keys id...",
    "BM.MARK": "who [DICT dict] [AT time] [EX seconds] [PLAIN|SPARSE] KEYS key...",
    "BM.SERIES": f"{_BY} {_FILTER} formula [KEYS] keys...",
    "BM.RETENTION": f"[PERIODS n] {_BY} [EXACT|WITHIN|ONWARD] [FIRST] [SUM] [ATLEAST n] "
    f"[WHERE key] {_FILTER} KEYS cohorts returns",
    "BM.FUNNEL": f"[ORDERED|STRICT] [WINDOW n] [WITHOUT keys] [TIMES] [WHERE key] {_FILTER} "
    "KEYS keys...",
    "BM.HISTOGRAM": f"[WHERE key] {_FILTER} KEYS keys...",
    "BM.SPLIT": "numkeys segments... [FIELD type] [TOP n] "
    "COUNT|SERIES|RETENTION|FUNNEL|HISTOGRAM|FIELDSTATS|NUMSTATS|NUMSERIES|NUMTOP argument...",
    "BM.HISTORY": "id [GRACE] KEYS keys...",
    "BM.CALENDAR": "[FROM x] [TO x] [BASE 0|1] [GRACE] KEYS keys",
    "BM.FIELDSTATS": "type keys [formula keys...]",
    "BM.FIELDCOUNTS": "type key [formula keys...]",
    "BM.PERCENTILES": "type key p[,p...] [formula keys...]",
    "BM.NUMINCRBY": _AMOUNTS,
    "BM.NUMSET": _AMOUNTS,
    "BM.NUMGET": "key [DICT dict] [NAMES] id...",
    "BM.NUMSTATS": f"{_FILTER} [PERCENTILES p[,p...]] [BUCKETS edge[,edge...]] "
    "measure [KEYS] keys...",
    "BM.NUMSERIES": f"{_FILTER} {_BY} measure [KEYS] keys...",
    "BM.NUMTOP": f"n {_FILTER} [REV] [DICT dict] measure [KEYS] keys...",
    "BM.NUMSTORE": f"dest {_FILTER} [EX seconds] [SNAPSHOT] measure keys...",
    "BM.DICTCREATE": "dict",
    "BM.DICTASSIGN": "dict name...",
    "BM.DICTIDS": "dict name...",
    "BM.DICTNAMES": "dict id...",
    "BM.DICTFORGET": "dict name...",
}
# A second sending of these could change the data again, or give another reply than the first.
_UNSAFE_TO_REPEAT = {
    f"BM.{name}"
    for name in "STORE ADD REM MARK NUMINCRBY NUMSET NUMSTORE DICTCREATE DICTFORGET".split()
}
KEY_TERMS = {"key", "keys", "dest", "a", "b", "cohorts", "returns", "segments"}
# These were names before they were options, as in `BM.SERIES whole days`, and may still be.
_ALSO_NAMES = {"WHOLE", "FILTER", "SNAPSHOT", "DICT"}
_TERM = re.compile(r"\[(?:[^\[\]]|\[[^\]]*\])*\](?:\.\.\.)?|\S+")
_OPTION = re.compile(r"\[(?!KEYS\])[A-Z]")
_NEEDS_NO_KEY = re.compile(r"""[\s(~]*(?:["']|\w+\s*\()""")

# A word of a grammar, or a run of options: each option's word, with the terms that follow it.
_Term = str | dict[str, list[str]]


@dataclass
class Request:
    """`keys`, `formulas`, `members` and `dictionary` are positions in `words`.

    `options` has the positions of the options' own words. A `formula` may be a measure.
    """

    command: str
    words: list[str]
    keys: list[int] = field(default_factory=list)
    formulas: list[int] = field(default_factory=list)
    options: dict[str, int] = field(default_factory=dict)
    # The ids that it is about, or with `DICT` their names. An id's amount follows it.
    members: range = range(0)
    dictionary: int | None = None
    # For `BM.SPLIT`, the report that it runs, whose words end this request's.
    inner: "Request | None" = None
    # Whether it has all that its grammar asks for.
    is_complete: bool = False

    @property
    def may_repeat(self) -> bool:
        return self.command in GRAMMAR and self.command not in _UNSAFE_TO_REPEAT

    def value(self, option: str) -> str | None:
        return self.words[self.options[option] + 1] if option in self.options else None

    def positions(self, *options: str) -> set[int]:
        """Of some options, where they are given, and of their values."""
        given = ((self.options[o], _OPTIONS[self.command][o]) for o in options if o in self.options)
        return {at + step for at, terms in given for step in range(1 + len(terms))}

    def without(self, *options: str) -> list[str]:
        dropped = self.positions(*options)
        return [word for at, word in enumerate(self.words) if at not in dropped]

    def key_arguments(self) -> list[str]:
        return [self.words[at] for at in self.keys]


def parse(command: str, words: Sequence[str]) -> Request:
    """Each key in quotes becomes a name in its formula, and one of the key arguments."""
    request = Request(command.upper(), list(words))
    if request.command in GRAMMAR:
        request.is_complete = _Reader(request).read(_TERMS[request.command])
    return request


def with_keys_word(request: Request) -> list[str]:
    """The words, with the optional `KEYS` by which a cluster finds the node."""
    if not (request.is_complete and "[KEYS]" in GRAMMAR[request.command]):
        return request.words
    at = request.formulas[-1] + 1
    keyword = ["KEYS"] if at in request.keys else []
    return request.words[:at] + keyword + request.words[at:]


class _Reader:
    """Notes the positions in a request. Each step tells whether the words were there."""

    def __init__(self, request: Request):
        self.request, self.words, self.at = request, request.words, 0
        self.count: int | None = None

    @property
    def left(self) -> int:
        return len(self.words) - self.at

    def read(self, terms: Sequence[_Term]) -> bool:
        for index, term in enumerate(terms):
            if isinstance(term, dict):
                self.options(term, precedes_formula=terms[index + 1] == "formula")
            elif term == "[formula keys...]" and not self.left:
                return True
            elif not self.left:
                return False
            elif term in ("formula", "measure", "[formula keys...]"):
                self.formula(self.left - 1, may_say_keys="[KEYS]" in terms)
                return True
            elif term == "argument...":
                return self.nested()
            elif term == "id" and "amount" in terms:
                self.request.members = range(self.at, len(self.words), 2)
                return self.left % 2 == 0
            elif not self.term(term):
                return False
        return not self.left

    def term(self, term: str) -> bool:
        name, word, length = term.removesuffix("..."), self.words[self.at], 1
        if name != term:
            length = self.left if self.count is None else self.count
        if not 0 < length <= self.left or (name.isupper() and word.upper() not in name.split("|")):
            return False
        self.count = None
        if name in ("count", "numkeys"):
            self.count = int(word) if word.isdecimal() and len(word) < 20 else 0
        elif name in KEY_TERMS:
            self.request.keys += range(self.at, self.at + length)
        elif name in ("id", "who"):
            self.request.members = range(self.at, self.at + length)
        elif name == "dict":
            self.request.dictionary = self.at
        self.at += length
        return True

    def options(self, options: dict[str, list[str]], precedes_formula: bool) -> None:
        while self.left > 1 and (option := self.words[self.at].upper()) in options:
            is_name = precedes_formula and option in _ALSO_NAMES and self.one_key_follows()
            if is_name or option in self.request.options:
                return
            self.request.options[option] = self.at
            self.at += 1
            if option == "NAMES":
                return
            if option == "FILTER":
                self.formula(min(count_names(self.words[self.at]), self.left - 1))
                continue
            for term in options[option][: self.left]:
                if term in KEY_TERMS or term == "dict":
                    self.term(term)
                else:
                    self.at += 1

    def one_key_follows(self) -> bool:
        if self.left == 3 and self.words[self.at + 1].upper() == "KEYS":
            return True
        return self.left == 2 and not _NEEDS_NO_KEY.match(self.words[-1])

    def formula(self, following: int, may_say_keys: bool = False) -> None:
        """Reads a formula and the `following` words that are its keys."""
        first, end = self.at + 1, self.at + 1 + following
        formula = self.words[self.at]
        may_be_keyword = may_say_keys and following > 1 and self.words[first].upper() == "KEYS"
        # Where the formula's names need every argument, that word is a key's name.
        if may_be_keyword and count_names(formula) < following:
            first += 1
        if has_quotes(formula):
            self.words[self.at], *keys = with_names(formula, self.words[first:end])
            self.words[first:end] = keys
            is_bare = may_say_keys and first == self.at + 1
            if (
                is_bare
                and len(keys) > count_names(self.words[self.at])
                and keys[0].upper() == "KEYS"
            ):
                # The server would take this key for the keyword.
                self.words.insert(first, "KEYS")
                first += 1
            end = first + len(keys)
        self.request.formulas.append(self.at)
        self.request.keys += range(first, end)
        self.at = end

    def nested(self) -> bool:
        request, start = self.request, self.at
        request.inner = inner = parse(f"BM.{self.words[start - 1]}", self.words[start:])
        self.words[start:] = inner.words
        request.keys += [start + at for at in inner.keys]
        request.formulas += [start + at for at in inner.formulas]
        return inner.is_complete


def _terms(grammar: str) -> list[_Term]:
    terms: list[_Term] = []
    for term in _TERM.findall(grammar):
        if not _OPTION.match(term):
            terms.append(term)
            continue
        words, *following = term[1:-1].split()
        run = terms.pop() if terms and isinstance(terms[-1], dict) else {}
        assert isinstance(run, dict)
        terms.append(run | dict.fromkeys(words.split("|"), following))
    return terms


_TERMS = {command: _terms(grammar) for command, grammar in GRAMMAR.items()}
_OPTIONS = {
    command: next((term for term in terms if isinstance(term, dict)), {})
    for command, terms in _TERMS.items()
}
