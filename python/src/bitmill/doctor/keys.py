"""Walks one database for damaged keys, wasteful ones, and dictionaries."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf

from redis import Redis, ResponseError

from ..connection import Reply, as_map, in_batches, send, send_all
from ..keys import escape
from ..signatures import HEAD_BYTES, signed_as
from ..text import in_bytes, quoted, to_bytes, to_text
from .finding import Finding

_KEYS_AT_ONCE = 256
_BYTES_AT_ONCE = 4 << 20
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
        for names in scan(server, "string"):
            self.keys += len(names)
            self._check_strings(server, names)
        for names in scan(server, "hash"):
            self.keys += len(names)
            self._check_hashes(server, names)
        # SCAN may give a key twice.
        self.findings = list(dict.fromkeys(self.findings))

    def _check_strings(self, server: Redis, names: list[str]) -> None:
        lengths = zip(names, send_all(server, [("STRLEN", name) for name in names]), strict=True)
        sizes = {name: size for name, size in lengths if self._ok(name, size)}
        # A module that reads a counter or a short string makes the server store it in a larger
        # form. Such a value is too small to be wasteful, so it matters only if it is in our format.
        small = [name for name, size in sizes.items() if size < _LEAST_SAVING]
        heads = send_all(server, [("GETRANGE", name, 0, HEAD_BYTES - 1) for name in small])
        for name, head in zip(small, heads, strict=True):
            if not (self._ok(name, head) and signed_as(to_bytes(head))):
                del sizes[name]
        for batch in in_batches(sizes.items(), lambda key: key[1], _BYTES_AT_ONCE):
            asked = [(verb, escape(k)) for k, _ in batch for verb in ("BM.VERIFY", "BM.INFO")]
            replies = iter(send_all(server, asked))
            for (name, _), verdict, info in zip(batch, replies, replies, strict=True):
                if self._ok(name, verdict) and self._ok(name, info) and info:
                    self._check_size(server, name, as_map(info))

    def _check_size(self, server: Redis, name: str, info: dict[str, Reply]) -> None:
        if info["encoding"] == "plain":
            self._check_plain(name, info)
        elif info["bytes"] >= _LEAST_SAVING and info.get("packed-bytes", inf) < info["bytes"]:
            self._check_packing(server, name, info)

    def _check_packing(self, server: Redis, name: str, info: dict[str, Reply]) -> None:
        # The server's spare room counts too, if this user may ask for it.
        [used] = send_all(server, [("MEMORY USAGE", name)])
        size, packed = used if isinstance(used, int) else info["bytes"], info["packed-bytes"]
        if _is_worth_it(size, packed):
            kind = "number" if info["encoding"] == "numbers" else "sparse"
            message = (
                f"{kind} key {quoted(name)} takes {in_bytes(size)}, and would take about "
                f"{in_bytes(packed)} if it were packed"
            )
            remedy = "once the key has stopped growing, run BM.CONVERT key SMALLEST"
            self.findings.append(Finding("size", False, self.place, message, remedy))

    def _check_plain(self, name: str, info: dict[str, Reply]) -> None:
        size, most = info["bytes"], _most_sparse_bytes(info)
        if _is_worth_it(size, most):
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
                "sparse bitmap or a number key, run BM.REPAIR key"
            )
            self.findings.append(Finding("damage", True, self.place, message, remedy))
        else:
            message = f"key {quoted(name)} was not checked: {reply}"
            remedy = "run the doctor again once that is mended"
            self.findings.append(Finding("node", False, self.place, message, remedy))
        return False


def scan(server: Redis, kind: str, pattern: str = "*") -> Iterator[list[str]]:
    names = map(to_text, server.scan_iter(to_bytes(pattern), count=_KEYS_AT_ONCE, _type=kind))
    return in_batches(names, lambda _: 1, _KEYS_AT_ONCE)


def _is_worth_it(size: int, smaller: int) -> bool:
    return smaller <= size // 2 and size - smaller >= _LEAST_SAVING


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
