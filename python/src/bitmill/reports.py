"""The reports that can run whole or once for each segment. Each method builds one command."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, cast

from .amounts import Amount, as_text
from .calling import Caller, Mode, SplitCaller, operation, report
from .plans import Plan
from .results import (
    FieldSeries,
    FieldStats,
    Funnel,
    Histogram,
    NumberSeries,
    NumberStats,
    Ranking,
    Retention,
    Series,
)
from .text import Word

Key = str | bytes
Unit = Literal["hour", "day", "week", "month", "quarter", "year"]
# A formula, and then one key argument for each of its names; or a formula of quoted keys alone.
Filter = Sequence[Key]
Stats = FieldStats | FieldSeries


def options(**given: Word | Sequence[Key] | None) -> list[Word]:
    """Spells options as the server takes them. True is a flag; None and False are left out."""
    words: list[Word] = []
    for name, value in given.items():
        if value is True:
            words.append(name)
        elif isinstance(value, list | tuple):
            words += [name, *value]
        elif value is not None and value is not False:
            words += [name, cast(Word, value)]
    return words


class Reports(Caller[Mode]):
    @operation
    def run(self, command: str, *arguments: Word) -> Plan[Any]:
        """A command in the server's own words, with the result that its own method would give."""
        return self._plan(command, *arguments)

    @report
    def count(self, formula: str, *keys: Key) -> Plan[int]:
        """`BM.COUNT`: how many ids the formula selects."""
        return self._plan("BM.COUNT", formula, *keys)

    @report
    def series(
        self,
        formula: str,
        *keys: Key,
        by: Unit | None = None,
        whole: bool = False,
        filter: Filter | None = None,
    ) -> Plan[Series]:
        """`BM.SERIES`: the formula's count at each step of a range."""
        words = options(BY=by, WHOLE=whole, FILTER=filter)
        return self._plan("BM.SERIES", *words, formula, *keys)

    @report
    def retention(
        self,
        cohorts: Key,
        returns: Key,
        *,
        periods: int | None = None,
        by: Unit | None = None,
        whole: bool = False,
        returning: Literal["exact", "within", "onward"] = "exact",
        first: bool = False,
        sum: bool = False,
        at_least: Amount | None = None,
        where: Key | None = None,
        filter: Filter | None = None,
    ) -> Plan[Retention]:
        """`BM.RETENTION`: how many of each cohort return in each later period.

        With `sum`, a cell adds up their numbers. With `at_least`, a smaller number is no return.
        """
        words = options(
            PERIODS=periods, BY=by, WHOLE=whole, FIRST=first, WHERE=where, FILTER=filter
        )
        words += options(SUM=sum, ATLEAST=None if at_least is None else as_text(at_least))
        return self._plan("BM.RETENTION", returning, *words, "KEYS", cohorts, returns)

    @report
    def funnel(
        self,
        *steps: Key,
        order: Literal["ordered", "strict"] | None = None,
        window: int | None = None,
        without: Key | None = None,
        times: bool = False,
        where: Key | None = None,
        filter: Filter | None = None,
    ) -> Plan[Funnel]:
        """`BM.FUNNEL`: how many ids reach each step."""
        words = [order] if order else []
        more = options(WINDOW=window, WITHOUT=without, TIMES=times, WHERE=where, FILTER=filter)
        return self._plan("BM.FUNNEL", *words, *more, "KEYS", *steps)

    @report
    def histogram(
        self, *keys: Key, where: Key | None = None, filter: Filter | None = None
    ) -> Plan[Histogram]:
        """`BM.HISTOGRAM`: how many ids are in exactly 1, 2, ... of the keys."""
        words = options(WHERE=where, FILTER=filter)
        return self._plan("BM.HISTOGRAM", *words, "KEYS", *keys)

    @report
    def field_stats(self, type: str, key: Key, *selection: Key) -> Plan[Stats]:
        """`BM.FIELDSTATS`. `selection` is a formula and its keys. A range gives a `FieldSeries`."""
        return self._plan("BM.FIELDSTATS", type, key, *selection)

    @report
    def number_stats(
        self,
        measure: str,
        *keys: Key,
        percentiles: Iterable[Amount] = (),
        buckets: Iterable[Amount] = (),
        filter: Filter | None = None,
    ) -> Plan[NumberStats]:
        """`BM.NUMSTATS`: the count, sum and spread of a measure. `buckets` are ascending edges."""
        words = options(FILTER=filter, PERCENTILES=_listed(percentiles), BUCKETS=_listed(buckets))
        return self._plan("BM.NUMSTATS", *words, measure, *keys)

    @report
    def number_series(
        self,
        measure: str,
        *keys: Key,
        by: Unit | None = None,
        whole: bool = False,
        filter: Filter | None = None,
    ) -> Plan[NumberSeries]:
        """`BM.NUMSERIES`: a measure's members and sum at each step of a range."""
        words = options(FILTER=filter, BY=by, WHOLE=whole)
        return self._plan("BM.NUMSERIES", *words, measure, *keys)

    @report
    def number_top(
        self,
        count: int,
        measure: str,
        *keys: Key,
        reverse: bool = False,
        dictionary: Key | None = None,
        filter: Filter | None = None,
    ) -> Plan[Ranking]:
        """`BM.NUMTOP`: the members with the largest numbers, or with `reverse` the smallest."""
        words = options(FILTER=filter, REV=reverse, DICT=dictionary)
        return self._plan("BM.NUMTOP", count, *words, measure, *keys)


class Segments(Reports[Mode], SplitCaller[Mode]):
    """What `Bitmill.split` gives: each report on it runs once for each segment, in one pass."""

    def __init__(self, mill: Caller[Mode], segments: Sequence[Word]):
        self._mill: Caller[Mode] = mill
        self._segments = segments

    def _plan(self, command: str, *arguments: Word) -> Plan[Any]:
        name = command.removeprefix("BM.")
        return self._mill._plan("BM.SPLIT", *self._segments, name, *arguments)

    def _perform(self, plan: Plan[Any]) -> Any:
        return self._mill._perform(plan)


def _listed(amounts: Iterable[Amount]) -> str | None:
    return amounts if isinstance(amounts, str) else ",".join(map(as_text, amounts)) or None
