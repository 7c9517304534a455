"""The reports that can run whole or once for each segment. Each method builds one command."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeVar, cast

from .text import Word

Key = str | bytes
Unit = Literal["hour", "day", "week", "month", "quarter", "year"]
# A formula, and then one key argument for each of its names.
Filter = Sequence[Key]

CountT = TypeVar("CountT")
SeriesT = TypeVar("SeriesT")
RetentionT = TypeVar("RetentionT")
FunnelT = TypeVar("FunnelT")
HistogramT = TypeVar("HistogramT")
StatsT = TypeVar("StatsT")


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


class Reports(ABC, Generic[CountT, SeriesT, RetentionT, FunnelT, HistogramT, StatsT]):
    """The type parameters are what each report gives: its result, or a `Split` of them."""

    @abstractmethod
    def run(self, command: str, *arguments: Word) -> Any: ...

    def count(self, formula: str, *keys: Key) -> CountT:
        """`BM.COUNT`: how many ids the formula selects."""
        return cast(CountT, self.run("BM.COUNT", formula, *keys))

    def series(
        self,
        formula: str,
        *keys: Key,
        by: Unit | None = None,
        whole: bool = False,
        filter: Filter | None = None,
    ) -> SeriesT:
        """`BM.SERIES`: the formula's count at each step of a range."""
        words = options(BY=by, WHOLE=whole, FILTER=filter)
        return cast(SeriesT, self.run("BM.SERIES", *words, formula, *keys))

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
        where: Key | None = None,
        filter: Filter | None = None,
    ) -> RetentionT:
        """`BM.RETENTION`: how many of each cohort return in each later period."""
        words = options(
            PERIODS=periods, BY=by, WHOLE=whole, FIRST=first, WHERE=where, FILTER=filter
        )
        answer = self.run("BM.RETENTION", returning, *words, "KEYS", cohorts, returns)
        return cast(RetentionT, answer)

    def funnel(
        self,
        *steps: Key,
        order: Literal["ordered", "strict"] | None = None,
        window: int | None = None,
        without: Key | None = None,
        times: bool = False,
        where: Key | None = None,
        filter: Filter | None = None,
    ) -> FunnelT:
        """`BM.FUNNEL`: how many ids reach each step."""
        words = [order] if order else []
        more = options(WINDOW=window, WITHOUT=without, TIMES=times, WHERE=where, FILTER=filter)
        return cast(FunnelT, self.run("BM.FUNNEL", *words, *more, "KEYS", *steps))

    def histogram(
        self, *keys: Key, where: Key | None = None, filter: Filter | None = None
    ) -> HistogramT:
        """`BM.HISTOGRAM`: how many ids are in exactly 1, 2, ... of the keys."""
        words = options(WHERE=where, FILTER=filter)
        return cast(HistogramT, self.run("BM.HISTOGRAM", *words, "KEYS", *keys))

    def field_stats(self, type: str, key: Key, *selection: Key) -> StatsT:
        """`BM.FIELDSTATS`. `selection` is a formula and its keys. A range gives a `FieldSeries`."""
        return cast(StatsT, self.run("BM.FIELDSTATS", type, key, *selection))
