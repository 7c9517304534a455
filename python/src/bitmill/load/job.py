"""One load, from its options to the last batch."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow

from ..catalogue.scanning import Progress
from ..client import Bitmill
from ..connection import in_batches
from ..errors import InputError
from ..ttls import Ttl, in_seconds
from . import options
from .delimited import Dialect
from .dictionary import Numbering, check_is_not_lost, forgotten_dictionary_warnings
from .files import File, InputFile, listed
from .grouping import Sorter
from .options import Wanted, Writing
from .rows import Rows
from .spool import Spool
from .sql import open_database
from .staging import StagedRows
from .summary import Loaded
from .targets import check_kinds, check_targets, every_shard
from .times import TimeReader
from .writes import Writer

_CHUNK_BYTES = 16 << 20
_IDS_LOOKED_UP = 200


def load(
    mill: Bitmill,
    files: File | Iterable[File],
    *,
    id: str | Iterable[str],
    key: str | Iterable[str] = (),
    count: str | Iterable[str] = (),
    sum: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    decimals: int | None = None,
    time: str | None = None,
    where: str | None = None,
    skip_empty: bool = False,
    tz: str = "UTC",
    source_tz: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    columns: str | Sequence[str] | None = None,
    quote: str | None = None,
    dictionary: str | None = None,
    ttl: Ttl | None = None,
    plain: bool = False,
    replace: bool = False,
    add: bool = False,
    dry_run: bool = False,
    progress: Progress = lambda stage, total, done: None,
) -> Loaded:
    """Puts each row's id in the keys that the templates give it, as `bitmill load` does.

    `files` are paths or data frames. `sum` maps a template to the column or SQL that it adds up.
    An `InputError` means that no bitmap was written. Any other error says how to go on.
    """
    zone = options.zone(tz)
    times = TimeReader(zone.key, options.zone(source_tz).key if source_tz else None, date_format)
    outputs = options.outputs(key, count, sum, decimals, zone, mill.shards)
    has_names = dictionary is not None
    wanted = Wanted(options.several(id), time, outputs, where, has_names, skip_empty, decimals)
    writing = Writing(replace, add, plain, in_seconds(ttl))
    dialect = Dialect(columns.split(",") if isinstance(columns, str) else columns, quote)
    _warn(options.date_warnings(wanted))

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bitmill-")))
        database = stack.enter_context(open_database(scratch, zone.key))
        spool = Spool(stack.enter_context((scratch / "spool").open("w+b")))
        inputs = [InputFile(file, database, scratch, encoding) for file in listed(files)]
        summary, sorter = Loaded(), Sorter(wanted)
        rows = Rows(database, inputs, wanted, dialect, times, summary)
        checked = rows.batches(partial(progress, "Checking"))
        chunks = _in_chunks(stack.enter_context(closing(checked)))

        if has_names or len(wanted.ids) > 1:
            staged = _stage(chunks, StagedRows(database), len(wanted.ids), sorter, summary)
            if dictionary is not None:
                check_kinds(mill.redis, mill.shards, every_shard(sorter.keys, mill.shards), writing)
                check_is_not_lost(mill.redis, dictionary, sorter.key_matcher())
                client = None if dry_run else mill.redis
                staged.number(Numbering(client, dictionary, partial(progress, "Numbering")))
            chunks = _in_chunks(staged.batches())
        sample: list[int] = []
        for chunk in chunks:
            sample = sample or chunk["id0"][:: len(chunk) // _IDS_LOOKED_UP + 1].to_pylist()
            sorter.spool(chunk, mill.shards, spool)
        _check_has_keys(sorter, summary)

        targets = check_targets(mill.redis, mill.shards, sorter.keys, spool, writing)
        _warn(chain(rows.warnings(), sorter.warnings()))
        if not has_names:
            _warn(forgotten_dictionary_warnings(mill.redis, sample))
        if not dry_run:
            Writer(mill.redis, spool, targets, writing).write(
                partial(progress, "Sending", spool.rows)
            )
        # A name that has no id yet has no shard either.
        summary.keys = sorted(sorter.keys if dry_run and has_names else spool.contents)
        summary.skipped = dict(sorter.skipped)
        return summary


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)


def _in_chunks(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.Table]:
    """Each key costs some time in each chunk, so chunks are large."""
    return map(pyarrow.Table.from_batches, in_batches(batches, lambda b: b.nbytes, _CHUNK_BYTES))


def _stage(
    chunks: Iterable[pyarrow.Table],
    staged: StagedRows,
    id_columns: int,
    sorter: Sorter,
    summary: Loaded,
) -> StagedRows:
    """Reads all the input, and links its ids."""
    for chunk in chunks:
        sorter.survey(chunk)
        staged.add(chunk)
    _check_has_keys(sorter, summary)
    for _ in range(1, id_columns):
        linked, unlinked = staged.link()
        summary.linked += linked
        summary.unlinked += unlinked
    return staged


def _check_has_keys(sorter: Sorter, summary: Loaded) -> None:
    if not summary.rows:
        raise InputError(". ".join(["the input has no rows", *summary.notes()]))
    if not sorter.keys:
        raise InputError("no row has every column that a key needs; check the columns' names")
