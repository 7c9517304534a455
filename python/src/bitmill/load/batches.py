"""Cuts a key's ids into batches of bounded cost, in the formats that `BM.IMPORT` takes."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy
from pyroaring import BitMap, BitMap64

from .spool import Ids, Round, Units

# The server's time on a batch follows its ids, and the containers of 65,536 ids that they touch.
_MOST_IDS = 32_768
_MOST_CONTAINERS = 1024
# A plain key grows by 8 KiB for each container, however few ids fall in it.
_MOST_PLAIN_CONTAINERS = 128
_CONTAINER_BITS = 16
_COMMANDS_AT_ONCE = 128
_NUMBERS_START = b"BMNUM\x01"


@dataclass(frozen=True)
class Batch:
    format: str
    payload: bytes
    # Its cost, as a share of what the server is given at once.
    weight: float
    # The rows of input that it accounts for.
    rows: float
    # Whether an earlier batch of the key may have had some of its ids.
    may_overlap: bool


def batches(rounds: Iterable[Round], decimals: int | None, is_plain: bool) -> Iterator[Batch]:
    for earlier_rounds, round in enumerate(rounds):
        start = 0
        while start < len(round.ids):
            count, weight = _leading_batch(round.ids[start : start + _MOST_IDS], is_plain)
            ids, end = round.ids[start : start + count], start + count
            if round.units is None:
                format, payload = _as_roaring(ids)
            else:
                format, payload = "NUMBERS", _as_numbers(ids, round.units[start:end], decimals or 0)
            rows = round.rows * count / len(round.ids)
            yield Batch(format, payload, weight, rows, earlier_rounds > 0)
            start = end


def _leading_batch(ids: Ids, is_plain: bool) -> tuple[int, float]:
    """How many of the ids make one batch, and its weight."""
    containers = ids >> _CONTAINER_BITS
    if is_plain:
        most = _MOST_PLAIN_CONTAINERS
        count = int(containers.searchsorted(containers[0] + most))
        touched = int(containers[count - 1] - containers[0]) + 1
    else:
        most = _MOST_CONTAINERS
        # Where each container after the first begins.
        starts = numpy.flatnonzero(containers[1:] != containers[:-1]) + 1
        count = int(starts[most - 1]) if len(starts) >= most else len(ids)
        touched = min(len(starts) + 1, most)
    return count, max(count / _MOST_IDS, touched / most, 1 / _COMMANDS_AT_ONCE)


def _as_roaring(ids: Ids) -> tuple[str, bytes]:
    # Only an `array` reaches the library without a Python object for each id.
    if ids[-1] < 2**32:
        return "ROARING32", BitMap(array("I", ids.astype("u4").tobytes())).serialize()
    return "ROARING64", BitMap64(array("Q", ids.tobytes())).serialize()


def _as_numbers(ids: Ids, units: Units, decimals: int) -> bytes:
    records = numpy.empty(len(ids), [("id", "<u8"), ("units", "<i8")])
    records["id"], records["units"] = ids, units
    return _NUMBERS_START + bytes([decimals, 0]) + records.tobytes()
