"""Walks one database for damaged keys, wasteful plain ones, and dictionaries."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from redis import Redis, ResponseError

from ..connection import Reply, as_map, in_batches, send, send_all
from ..keys import escape
from ..text import in_bytes, quoted, to_text
from .finding import Finding

_KEYS_AT_ONCE = 256
_BYTES_AT_ONCE = 4 << 20
# A shorter string cannot hold the signature of a sparse key or of a filter.
_SIGNATURE_BYTES = 8
_LEAST_SAVING = 4096
_CONTAINER_IDS, _BITSET_BYTES, _ENTRY_BYTES, _HEADER_BYTES = 65536, 8192, 17, 96


@dataclass
class Survey:
    """Of the keys at one `place`. `dictionaries` has each one's TTL, or -1."""

    place: str
    keys: int = 0
    dictionaries: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def walk(self, server: Redis) -> None:
        # Reading would make every key look fresh to eviction. Redis 7.0 cannot be told otherwise.
        with suppress(ResponseError):
            send(server, "CLIENT", "NO-TOUCH", "ON")
        for names in _scan(server, "string"):
            self.keys += len(names)
            self._check_strings(server, names)
        for names in _scan(server, "hash"):
            self.keys += len(names)
            self._check_hashes(server, names)
        # SCAN may give a key twice.
        self.findings = list(dict.fromkeys(self.findings))

    def _check_strings(self, server: Redis, names: list[str]) -> None:
        lengths = zip(names, send_all(server, [("STRLEN", name) for name in names]), strict=True)
        sized = [(k, size) for k, size in lengths if self._ok(k, size) and size >= _SIGNATURE_BYTES]
        for batch in in_batches(sized, lambda key: key[1], _BYTES_AT_ONCE):
            asked = [(verb, escape(k)) for k, _ in batch for verb in ("BM.VERIFY", "BM.INFO")]
            replies = iter(send_all(server, asked))
            for (name, _), verdict, info in zip(batch, replies, replies, strict=True):
                if self._ok(name, verdict) and self._ok(name, info) and info:
                    self._check_size(name, as_map(info))

    def _check_size(self, name: str, info: dict[str, Reply]) -> None:
        if info["encoding"] != "plain":
            return
        size, most = info["bytes"], _most_sparse_bytes(info)
        if most <= size // 2 and size - most >= _LEAST_SAVING:
            message = (
                f"plain key {quoted(name)} takes {in_bytes(size)}, and would take at most "
                f"{in_bytes(most)} as a sparse one"
            )
            remedy = "if no stock command such as SETBIT uses the key, run BM.CONVERT key SMALLEST"
            self.findings.append(Finding("size", False, self.place, message, remedy))

    def _check_hashes(self, server: Redis, names: list[str]) -> None:
        formats = send_all(server, [("HGET", name, "#format") for name in names])
        for name, format in zip(names, formats, strict=True):
            if self._ok(name, format) and str(format).startswith("bitmill dictionary"):
                # The older spelling lets this examine a server that is not upgraded yet.
                opened, ttl = send_all(server, [("BM.DICT.IDS", escape(name), ""), ("TTL", name)])
                self._ok(name, opened)
                self.dictionaries[name] = ttl if self._ok(name, ttl) else -1

    def _ok(self, name: str, reply: Reply) -> bool:
        """Whether the reply is an answer. If it is an error, that is noted."""
        if not isinstance(reply, Exception):
            return True
        _, is_damaged, how = str(reply).rpartition(" is damaged: ")
        if is_damaged:
            message = f"key {quoted(name)} is damaged: {how}"
            remedy = (
                "stop stock commands from writing to the key; then restore it, or if it is a "
                "sparse bitmap, run BM.REPAIR key"
            )
            self.findings.append(Finding("damage", True, self.place, message, remedy))
        else:
            message = f"key {quoted(name)} was not checked: {reply}"
            remedy = "run the doctor again once that is mended"
            self.findings.append(Finding("node", False, self.place, message, remedy))
        return False


def _scan(server: Redis, kind: str) -> Iterator[list[str]]:
    names = map(to_text, server.scan_iter(count=_KEYS_AT_ONCE, _type=kind))
    return in_batches(names, lambda _: 1, _KEYS_AT_ONCE)


def _most_sparse_bytes(info: dict[str, Reply]) -> int:
    """A bound on a plain key's size as a sparse one, from its count and its first and last id."""
    if not (count := int(info["count"])):
        return _HEADER_BYTES
    first, last = int(info["min"]), int(info["max"])
    containers = min(count, last // _CONTAINER_IDS - first // _CONTAINER_IDS + 1)
    runs = last - first + 1 - count + containers
    # An id takes 2 bytes in an array, and at most 4 in a bitset. A run takes 4.
    payloads = min((2 if count <= 2048 else 4) * count, 4 * runs, _BITSET_BYTES * containers)
    return _HEADER_BYTES + _ENTRY_BYTES * containers + payloads
