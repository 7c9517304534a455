"""Holds each key's ids in a temporary file, so that memory does not grow with the input."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import numpy
from numpy.typing import NDArray

Ids = NDArray[numpy.unsignedinteger]

# A key with more rows than this is sorted and sent in several rounds.
_ROUND_IDS = 1 << 24


class Spool:
    def __init__(self, file: IO[bytes]):
        self._file = file
        # For each key, three numbers a piece: its offset in the file, its ids, and bytes an id.
        self._pieces = defaultdict[str, "array[int]"](lambda: array("q"))
        self.highest: dict[str, int] = {}

    def add(self, key: str, ids: Ids) -> None:
        highest = int(ids.max())
        self.highest[key] = max(highest, self.highest.get(key, 0))
        piece = ids.astype(numpy.uint32 if highest < 2**32 else numpy.uint64)
        self._pieces[key].extend((self._file.tell(), len(piece), piece.itemsize))
        self._file.write(piece.data)

    def rounds(self, key: str) -> Iterator[tuple[Ids, int]]:
        """The key's ids, ascending and distinct within a round, and how many rows gave them."""
        numbers = iter(self._pieces[key])
        held: list[Ids] = []
        rows = 0
        for offset, count, width in zip(numbers, numbers, numbers, strict=True):
            if rows + count > _ROUND_IDS and held:
                yield _distinct(held), rows
                held, rows = [], 0
            self._file.seek(offset, os.SEEK_SET)
            held.append(numpy.frombuffer(self._file.read(count * width), dtype=f"u{width}"))
            rows += count
        yield _distinct(held), rows


def _distinct(pieces: list[Ids]) -> Ids:
    ids = numpy.concatenate(pieces)
    ids.sort()
    distinct: Ids = ids[numpy.concatenate(([True], ids[1:] != ids[:-1]))]
    return distinct
