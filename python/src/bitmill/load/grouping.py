"""Sorts a chunk's rows out by the keys that they fall in."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy
import pyarrow
from numpy.typing import NDArray

from ..errors import InputError
from ..keys import tagged
from ..text import quoted, to_text
from .options import Output, Wanted
from .spool import Spool
from .sql import as_numpy
from .template import UNIT_SECONDS

MOST_KEYS = 1_000_000

_EPOCH = datetime(1970, 1, 1)
# NumPy sorts codes up to this in linear time.
_MOST_SMALL_CODES = 1 << 16

Indices = NDArray[numpy.integer]
Order = Indices | slice
# What its rows have in common, and where they lie in their order.
Group = tuple[tuple[Any, ...], slice]


@dataclass(frozen=True)
class _Factor:
    """A column as a code for each row, and what each code stands for. None is an empty cell."""

    codes: Indices
    meanings: Sequence[Any]


class Sorter:
    def __init__(self, wanted: Wanted):
        self._wanted = wanted
        # Each key so far, with `{}` for its shard, and what fills it.
        self.keys: dict[str, Output] = {}
        # For each template, the values that its columns have had together.
        self._values = defaultdict[Output, set[tuple[str, ...]]](set)
        self.skipped = defaultdict[str, int](int)

    def survey(self, chunk: pyarrow.Table) -> None:
        """Learns the keys of rows that have no ids yet."""
        for output, _, groups in self._grouped(chunk, None):
            for parts, _ in groups:
                self._key(output, parts)

    def spool(self, chunk: pyarrow.Table, shards: int | None, spool: Spool) -> None:
        ids, owners = as_numpy(chunk["id0"]), None
        if shards:
            ids, remainders = divmod(ids, shards)
            owners = _Factor(remainders.astype(numpy.int32), range(shards))
        if ids.max() < 2**32:
            ids = ids.astype(numpy.uint32)
        for output, order, groups in self._grouped(chunk, owners):
            members, units = ids[order], None
            if output.amount is not None:
                amounts = self._amounts(chunk, output)
                units = as_numpy(amounts.fill_null(0) if amounts.null_count else amounts)[order]
            for parts, rows in groups:
                key = self._key(output, parts[:-1] if shards else parts)
                if key is None:
                    self.skipped[output.template.text] += rows.stop - rows.start
                    continue
                own_units = None if units is None else units[rows]
                key = tagged(key, parts[-1]) if shards else key
                spool.add(key, output.decimals, members[rows], own_units)
        _check_key_count(len(spool.contents))

    def key_matcher(self) -> Callable[[str], bool]:
        """Tells whether a name is one that this load would give to a key of some date."""
        patterns = [(output.template.pattern(), seen) for output, seen in self._values.items()]
        return lambda name: any(
            (found := pattern.fullmatch(name)) and found.groups() in seen
            for pattern, seen in patterns
        )

    def warnings(self) -> Iterator[str]:
        spellings = defaultdict[tuple[str, str], set[str]](set)
        for output, seen in self._values.items():
            for at, column in enumerate(output.template.columns):
                for values in seen:
                    spellings[column, _plainly(values[at])].add(values[at])
        clashes = defaultdict[str, list[list[str]]](list)
        for (column, _), alike in spellings.items():
            if len(alike) > 1:
                clashes[column].append(sorted(alike))
        for column, (first, *others) in ((c, sorted(alike)) for c, alike in clashes.items()):
            more = f", as do {len(others):,} more such groups" if others else ""
            yield (
                f"{quoted(column)} has {' and '.join(map(quoted, first[:3]))}, which differ only "
                f"in case or typing, and get keys of their own{more}"
            )

    def _amounts(self, chunk: pyarrow.Table, output: Output) -> pyarrow.ChunkedArray:
        return chunk[f"amount{self._wanted.amounts.index(str(output.amount))}"]

    def _grouped(
        self, chunk: pyarrow.Table, owners: _Factor | None
    ) -> Iterator[tuple[Output, Order, list[Group]]]:
        """For each template, an order of the rows in which those of one key lie together.

        A group's parts are its time, its columns' values, whether it has amounts, and its shard.
        """
        values = {c: _of_values(chunk[f"value{at}"]) for at, c in enumerate(self._wanted.values)}
        units = {output.template.unit for output in self._wanted.outputs}
        times = {unit: _of_times(chunk["start"], unit) for unit in units}
        for output in self._wanted.outputs:
            factors = [times[output.template.unit], *(values[c] for c in output.template.columns)]
            if output.amount is not None and self._amounts(chunk, output).null_count:
                is_valid = self._amounts(chunk, output).is_valid().to_numpy()
                factors.append(_Factor(is_valid.view(numpy.uint8), [None, True]))
            else:
                factors.append(_constant(len(chunk), True))
            yield output, *_groups([*factors, *filter(None, [owners])])
            _check_key_count(len(self.keys))

    def _key(self, output: Output, parts: tuple[Any, ...]) -> str | None:
        """Two groups may have one key: a month has several days, and values lose their spaces."""
        if None in parts:
            return None
        start, values = parts[0], parts[1:-1]
        key = output.template.key(_EPOCH + timedelta(seconds=start), values)
        self._values[output].add(values)
        filler = self.keys.setdefault(key, output)
        if filler is not output and (filler.decimals, output.decimals) != (None, None):
            raise InputError(
                f"both {quoted(filler.template.text)} and {quoted(output.template.text)} fill "
                f"{quoted(key)}; a key of numbers needs a template of its own"
            )
        return key


def _plainly(value: str) -> str:
    """The same for values that a reader would take for one."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().rstrip(".").split())


def _check_key_count(count: int) -> None:
    if count > MOST_KEYS:
        raise InputError(
            f"the template gives over {MOST_KEYS:,} keys; check that it names the right columns, "
            "or load the input in parts"
        )


def _constant(rows: int, meaning: object) -> _Factor:
    return _Factor(numpy.broadcast_to(numpy.uint8(0), rows), [meaning])


def _of_values(column: pyarrow.ChunkedArray) -> _Factor:
    encoded = column.dictionary_encode("encode").combine_chunks()
    values = encoded.dictionary.to_pylist()
    return _Factor(as_numpy(encoded.indices), [v and to_text(v).strip() for v in values])


def _of_times(column: pyarrow.ChunkedArray, unit: str | None) -> _Factor:
    if unit is None:
        return _constant(len(column), 0)
    seconds = UNIT_SECONDS[unit]
    steps = as_numpy(column) // seconds
    first, last = int(steps.min()), int(steps.max())
    steps -= first
    return _Factor(steps, range(first * seconds, (last + 1) * seconds, seconds))


def _groups(factors: list[_Factor]) -> tuple[Order, list[Group]]:
    codes, size = factors[0].codes, 1
    for factor in (factor for factor in factors if len(factor.meanings) > 1):
        count = len(factor.meanings)
        codes = factor.codes if size == 1 else codes.astype(numpy.int64) * count + factor.codes
        if (size := size * count) > _MOST_SMALL_CODES:
            present, codes = numpy.unique(codes, return_inverse=True)
            size = len(present)
    codes = codes.astype(numpy.min_scalar_type(size - 1))
    # Logs are in order of time already, and that is all that many templates need.
    order = slice(None) if (codes[1:] >= codes[:-1]).all() else codes.argsort(kind="stable")
    ordered = codes[order]
    starts = numpy.concatenate(([0], numpy.flatnonzero(ordered[1:] != ordered[:-1]) + 1))
    firsts = starts if isinstance(order, slice) else order[starts]
    meanings = [[f.meanings[code] for code in f.codes[firsts].tolist()] for f in factors]
    rows = map(slice, starts.tolist(), [*starts[1:].tolist(), len(codes)])
    return order, list(zip(zip(*meanings, strict=True), rows, strict=True))
