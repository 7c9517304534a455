"""Holds each key's rows in a temporary file, so that memory does not grow with the input."""

import os
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import numpy
from numpy.typing import NDArray

Ids = NDArray[numpy.unsignedinteger]
Units = NDArray[numpy.signedinteger]

# A key with more rows than this is sorted and sent in several rounds.
_ROUND_IDS = 1 << 24
# Adding up takes this many times the memory of sorting ids alone.
_NUMBER_WEIGHT = 4
_MOST_UNITS = 2**63 - 1


@dataclass
class Content:
    """What is known of a key's rows. `decimals` is None for a set."""

    decimals: int | None
    highest: int = 0
    # No id's sum is further from 0 than this.
    bound: int = 0
    # Four numbers a piece: its offset in the file, its rows, and the bytes of an id and an amount.
    pieces: "array[int]" = field(default_factory=lambda: array("q"))


@dataclass(frozen=True)
class Round:
    """Ascending, distinct ids, with their numbers if the key has any, and the rows behind them."""

    ids: Ids
    units: Units | None
    rows: int


class Spool:
    def __init__(self, file: IO[bytes]):
        self._file = file
        self.contents: dict[str, Content] = {}
        self.rows = 0

    def add(self, key: str, decimals: int | None, ids: Ids, units: Units | None) -> None:
        """A number key with no `units` counts its rows."""
        content = self.contents.get(key) or self.contents.setdefault(key, Content(decimals))
        highest = int(ids.max())
        content.highest = max(highest, content.highest)
        self.rows += len(ids)
        ids = ids.astype(numpy.uint32 if highest < 2**32 else numpy.uint64, copy=False)
        content.pieces.extend((self._file.tell(), len(ids), ids.itemsize, 0))
        self._file.write(ids.data)
        if units is not None:
            largest = max(int(units.max()), -int(units.min()))
            content.bound += largest * len(ids)
            units = units.astype(numpy.int32 if largest < 2**31 else numpy.int64, copy=False)
            content.pieces[-1] = units.itemsize
            self._file.write(units.data)

    def rounds(self, key: str) -> Iterator[Round]:
        for ids, units in self._unsorted(key):
            rows = len(ids)
            if units is not None:
                yield Round(*_sums(ids, units, numpy.int64), rows)
                continue
            ids.sort()
            is_first = _is_first(ids)
            if self.contents[key].decimals is None:
                yield Round(ids[is_first], None, rows)
            else:
                yield Round(ids[is_first], numpy.diff(is_first.nonzero()[0], append=rows), rows)

    def overflows(self, key: str) -> bool:
        """Whether some id's sum may pass 64 bits. It is exact for a key of one round."""
        if self.contents[key].bound <= _MOST_UNITS:
            return False
        least = most = 0
        for ids, units in self._unsorted(key):
            _, sums = _sums(ids, numpy.asarray(units), object)
            least, most = least + min(sums.min(), 0), most + max(sums.max(), 0)
        return least < -_MOST_UNITS - 1 or most > _MOST_UNITS

    def _unsorted(self, key: str) -> Iterator[tuple[Ids, Units | None]]:
        content = self.contents[key]
        most = _ROUND_IDS if content.decimals is None else _ROUND_IDS // _NUMBER_WEIGHT
        numbers = iter(content.pieces)
        ids: list[Any] = []
        units: list[Any] = []
        rows = 0
        for offset, count, id_bytes, unit_bytes in zip(*[numbers] * 4, strict=True):
            if rows + count > most and ids:
                yield numpy.concatenate(ids), numpy.concatenate(units) if units else None
                ids, units, rows = [], [], 0
            self._file.seek(offset, os.SEEK_SET)
            ids.append(numpy.frombuffer(self._file.read(count * id_bytes), f"u{id_bytes}"))
            if unit_bytes:
                units.append(
                    numpy.frombuffer(self._file.read(count * unit_bytes), f"i{unit_bytes}")
                )
            rows += count
        yield numpy.concatenate(ids), numpy.concatenate(units) if units else None


def _sums(ids: Ids, units: Units, kind: type) -> tuple[Ids, Any]:
    if ids.itemsize == units.itemsize == 4:
        # Sorting each pair as one number is several times faster than sorting one by the other.
        pairs = ids.astype(numpy.uint64) << 32 | units.view(numpy.uint32)
        pairs.sort()
        ids, units = (pairs >> 32).astype(numpy.uint32), pairs.astype(numpy.int32)
    else:
        order = ids.argsort()
        ids, units = ids[order], units[order]
    # A running total may wrap around, and the differences are still exact.
    ends = numpy.append(_is_first(ids)[1:], True)
    return ids[ends], numpy.diff(units.astype(kind).cumsum()[ends], prepend=0)


def _is_first(ids: Ids) -> NDArray[numpy.bool]:
    return numpy.concatenate(([True], ids[1:] != ids[:-1]))
