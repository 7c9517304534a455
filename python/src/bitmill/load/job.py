"""One load, from its options to the last batch."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo, available_timezones

import numpy
import pyarrow

from ..client import Bitmill
from ..connection import in_batches
from ..errors import InputError, too_few_shards
from ..keys import TAG, require_tag, tagged
from ..text import quoted, to_text
from .batches import check_fit, default_encoding, encodings, send_spool
from .dictionary import NamedRows, create_unless_lost
from .files import InputFile
from .rows import Rows, Wanted
from .spool import Ids, Spool
from .sql import open_database
from .template import Template
from .times import TimeReader

MOST_KEYS = 1_000_000
_CHUNK_BYTES = 16 << 20
_MOST_TTL = 2**40
_EPOCH = datetime(1970, 1, 1)

File = str | os.PathLike[str]
# Takes the name of a stage, how much there is to do in it, and how much of that is done.
Progress = Callable[[str, float, float], None]


@dataclass(frozen=True)
class Loaded:
    """`keys` are those that the rows fell in, sorted."""

    rows: int
    keys: list[str]


def load(
    mill: Bitmill,
    files: File | Iterable[File],
    *,
    id: str,
    key: str,
    time: str | None = None,
    tz: str = "UTC",
    date_format: str | None = None,
    encoding: str | None = None,
    dictionary: str | None = None,
    ttl: int | None = None,
    plain: bool = False,
    progress: Progress = lambda stage, total, done: None,
) -> Loaded:
    """Sets each row's id in the key that the template `key` gives it, as `bitmill load` does.

    An `InputError` means that no bitmap was written. After any other error, run it again.
    """
    zone = _zone(tz)
    template, times = Template(key, zone), TimeReader(zone.key, date_format)
    _check_options(mill, key, template, time, ttl)
    wanted = Wanted(id, time, template.columns, template.unit, dictionary is not None)
    paths = [files] if isinstance(files, str | os.PathLike) else files

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bitmill-")))
        database = stack.enter_context(open_database(scratch, zone.key))
        spool = Spool(stack.enter_context((scratch / "spool").open("w+b")))
        inputs = [InputFile(path, scratch, encoding) for path in paths]
        size = sum(file.size for file in inputs)

        checked = Rows(database, inputs, wanted, times).batches(partial(progress, "Checking", size))
        chunks = _in_chunks(stack.enter_context(closing(checked)))
        if dictionary is not None:
            chunks = _numbered(mill, dictionary, template, chunks, NamedRows(database), progress)
        if not (rows := _sort_out(chunks, template, mill.shards, spool)):
            raise InputError("the input has no rows")

        existing = encodings(mill.redis, spool.highest)
        plain_keys = _check_keys(mill, spool, existing, plain)
        send_spool(mill.redis, spool, plain_keys, existing, ttl, partial(progress, "Sending", rows))
        return Loaded(rows, sorted(spool.highest))


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower():
                return ZoneInfo(known)
    raise InputError(f"{quoted(name)} is not a time zone; one is America/New_York")


def _check_options(
    mill: Bitmill, key: str, template: Template, time: str | None, ttl: int | None
) -> None:
    if template.unit and time is None:
        raise InputError("the key template has a date in it; name the column of times with --time")
    if ttl is not None and not 0 < ttl <= _MOST_TTL:
        raise InputError(f"--ttl must be from 1 to {_MOST_TTL} seconds, not {ttl}")
    if mill.shards:
        require_tag(key)
    elif TAG in key:
        raise InputError(f"the key template has {TAG}, which stands for a shard; add --shards N")


def _in_chunks(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.Table]:
    """Each key costs some time in each chunk, so chunks are large."""
    return map(pyarrow.Table.from_batches, in_batches(batches, lambda b: b.nbytes, _CHUNK_BYTES))


def _sort_out(
    chunks: Iterable[pyarrow.Table], template: Template, shards: int | None, spool: Spool
) -> int:
    """Files every row's id under its key, and gives the number of rows."""
    rows = 0
    for chunk in chunks:
        rows += len(chunk)
        for name, ids in _by_key(chunk, template):
            _add_to_shards(spool, name, ids, shards)
        _check_key_count(len(spool.highest))
    return rows


def _by_key(chunk: pyarrow.Table, template: Template) -> Iterator[tuple[str, Ids]]:
    """A key may come more than once: a month has several days, and values lose their spaces."""
    parts = chunk.column_names[1:]
    groups = chunk.group_by(parts, use_threads=False).aggregate([("id", "list")])
    lists = groups["id_list"].combine_chunks()
    ids, ends = lists.values.to_numpy(), lists.offsets.to_pylist()
    rows = zip(*(groups[name].to_pylist() for name in parts), strict=True)
    for at, (*values, start) in enumerate(rows):
        name = template.key(_EPOCH + timedelta(seconds=start), _tidied(values))
        yield name, ids[ends[at] : ends[at + 1]]


def _tidied(values: Iterable[bytes]) -> tuple[str, ...]:
    return tuple(to_text(value).strip() for value in values)


def _add_to_shards(spool: Spool, name: str, ids: Ids, shards: int | None) -> None:
    if not shards:
        spool.add(name, ids)
        return
    offsets, owners = divmod(ids, shards)
    order = owners.astype(numpy.min_scalar_type(shards)).argsort(kind="stable")
    present, starts = numpy.unique(owners[order], return_index=True)
    for shard, own in zip(present.tolist(), numpy.split(offsets[order], starts[1:]), strict=True):
        spool.add(tagged(name, shard), own)


def _check_key_count(count: int) -> None:
    if count > MOST_KEYS:
        raise InputError(
            f"the template gives over {MOST_KEYS:,} keys; check that it names the right columns, "
            "or load the input in parts"
        )


def _numbered(
    mill: Bitmill,
    dictionary: str,
    template: Template,
    chunks: Iterable[pyarrow.Table],
    named: NamedRows,
    progress: Progress,
) -> Iterator[pyarrow.Table]:
    """Reads all the chunks, and only then gives the first name an id."""
    for chunk in chunks:
        named.add(chunk)
    parts = named.distinct_parts(MOST_KEYS + 1)
    if not parts:
        return
    _check_key_count(len(parts))
    values, pattern = {_tidied(row[:-1]) for row in parts}, template.pattern()

    def is_own_key(name: str) -> bool:
        found = pattern.fullmatch(name)
        return found is not None and found.groups() in values

    create_unless_lost(mill.redis, dictionary, is_own_key)
    named.assign(mill.redis, dictionary, partial(progress, "Numbering"))
    yield from _in_chunks(named.numbered())


def _check_keys(mill: Bitmill, spool: Spool, existing: dict[str, str], plain: bool) -> set[str]:
    """Gives the keys that are plain, or are to be."""
    if mill.shards:
        further = {
            re.sub(r"\{[0-9]+\}", f"{{{mill.shards}}}", key, count=1) for key in spool.highest
        }
        if encodings(mill.redis, further):
            raise too_few_shards(mill.shards)
    new_encoding = "plain" if plain else default_encoding(mill.redis)
    plain_keys = {key for key in spool.highest if existing.get(key, new_encoding) == "plain"}
    check_fit(spool.highest, plain_keys)
    return plain_keys
