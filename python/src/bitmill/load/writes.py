"""Sends the spool to the server, key by key."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice

from redis import RedisError

from ..connection import Client, Command, in_batches, send_all
from ..errors import ServerError
from ..keys import escape
from ..text import quoted
from ..wire import send_once
from .batches import batches
from .options import Writing
from .spool import Spool
from .swaps import FIRST_TTL, LATER_TTL, Swaps
from .targets import Targets

# Plain keys of these lengths are created whole. Longer ones are not worth the traffic.
_PRESIZED_BYTES = range(2 << 20, 128 << 20)
_DELETION_WEIGHT = 1 / 128


@dataclass(frozen=True)
class _Step:
    key: str
    command: Command
    # As in `Batch`.
    weight: float
    rows: float = 0
    may_repeat: bool = True
    completes_swap: bool = False


class Writer:
    def __init__(self, client: Client, spool: Spool, targets: Targets, writing: Writing):
        self._client, self._spool, self._targets, self._writing = client, spool, targets, writing
        self._swaps = Swaps(client, writing.ttl)
        self._has_numbers = any(c.decimals is not None for c in spool.contents.values())
        self._sent_rows = 0.0

    def write(self, report: Callable[[float], None]) -> None:
        """`report` is told how many of the spool's rows have been sent."""
        steps = chain.from_iterable(map(self._steps, sorted(self._spool.contents)))
        deletions = (_Step(key, ["DEL", key], _DELETION_WEIGHT) for key in self._targets.stale)
        try:
            # The next group is made while the server works on this one.
            with ThreadPoolExecutor(1) as sender:
                on_its_way = sender.submit(report, 0)
                for group in in_batches(chain(steps, deletions), lambda step: step.weight, 1):
                    on_its_way.result()
                    on_its_way = sender.submit(self._send, group, report)
                on_its_way.result()
        except BaseException as error:
            self._swaps.abandon()
            if not isinstance(error, ServerError):
                error.add_note(self._remedy())
            raise

    def _steps(self, key: str) -> Iterator[_Step]:
        content, writing = self._spool.contents[key], self._writing
        is_plain, exists = key in self._targets.plain, key in self._targets.existing
        own = batches(self._spool.rounds(key), content.decimals, is_plain)
        leading = list(islice(own, 2))
        length = content.highest // 8 + 1
        is_presized = is_plain and length in _PRESIZED_BYTES and (writing.replace or not exists)
        is_added = content.decimals is not None and writing.add
        must_be_whole = writing.replace or content.decimals is not None and not is_added
        # A new key of one batch is whole by itself.
        is_swapped = must_be_whole and (exists or len(leading) > 1 or is_presized)
        name, ttl = (self._swaps.begin(key), FIRST_TTL) if is_swapped else (key, writing.ttl)
        encoding: Command = ["PLAIN"] if is_plain else []
        if is_swapped and not is_plain and content.decimals is None:
            encoding = ["SPARSE"]

        last = None
        if is_presized:
            # The server stalls to copy a large string that grows, but reads a long argument in
            # pieces. So the key is sent at its full length first.
            last = _Step(key, ["SET", name, bytes(length), "NX", *_expiry(ttl)], weight=1)
        for batch in chain(leading, own):
            if last:
                yield last
                ttl = LATER_TTL if is_swapped else ttl
            adds = is_added or content.decimals is not None and batch.may_overlap
            options = ["ADD" if adds else "MERGE", *_expiry(ttl), *encoding]
            command = ["BM.IMPORT", escape(name), *options, batch.format, batch.payload]
            last = _Step(key, command, batch.weight, batch.rows, may_repeat=not adds)
        if last:
            yield replace(last, completes_swap=is_swapped)

    def _send(self, group: list[_Step], report: Callable[[float], None]) -> None:
        send = send_all if all(step.may_repeat for step in group) else send_once
        replies = send(self._client, [step.command for step in group])
        for step, reply in zip(group, replies, strict=True):
            if isinstance(reply, Exception):
                raise self._stopped(step.key, reply) from reply
        if whole := [step.key for step in group if step.completes_swap]:
            try:
                self._swaps.finish(whole)
            except (RedisError, ServerError) as error:
                raise self._stopped(whole[0], error) from error
        self._sent_rows += sum(step.rows for step in group)
        report(self._sent_rows)

    def _stopped(self, key: str, cause: Exception) -> ServerError:
        return ServerError(f"the load stopped at {quoted(key)}: {cause}. {self._remedy()}")

    def _remedy(self) -> str:
        if self._has_numbers and self._writing.add:
            return (
                "Some amounts may have been added, so do not run it again with --add: load all the "
                "input of these keys, old and new, with --replace"
            )
        if self._has_numbers or self._writing.replace:
            return "No key of numbers or replaced key is half filled; run it again with --replace"
        return "What it wrote is sound, so run it again once that is mended"


def _expiry(ttl: int | None) -> Command:
    return [] if ttl is None else ["EX", ttl]
