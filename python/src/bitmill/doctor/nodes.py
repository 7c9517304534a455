"""Finds every server of a deployment, from any one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from redis import ConnectionPool, Redis, RedisError, UnixDomainSocketConnection
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from ..connection import send

_CONNECT_SECONDS = 3
_REPLY_SECONDS = 30


@dataclass(frozen=True)
class Node:
    """`info` is what `INFO` gave. It is empty if the node did not answer, and `error` says why."""

    name: str
    settings: dict[str, Any]
    info: dict[str, Any]
    version: str | None = None
    error: str = ""

    @property
    def is_replica(self) -> bool:
        return self.info.get("role") == "slave"

    @property
    def databases(self) -> list[int]:
        return [int(name[2:]) for name in self.info if name[:2] == "db" and name[2:].isdigit()]

    def connect(self, database: int = 0) -> Redis:
        return _connect(self.settings | {"db": database})


def discover(url: str) -> list[Node]:
    """The server at `url`, which must answer, and then all that it leads to."""
    given: dict[str, Any] = dict(parse_url(url))
    nodes = [_visit(given)]
    shared = {name: value for name, value in given.items() if name != "path"}
    if shared.get("connection_class") is UnixDomainSocketConnection:
        del shared["connection_class"]
    tried = set()
    for node in nodes:
        for host, port in _neighbours(node):
            if (host, port) in tried:
                continue
            tried.add((host, port))
            settings = shared | {"host": host, "port": port}
            try:
                found = _visit(settings)
            except RedisError as error:
                nodes.append(Node(_name(settings), settings, {}, error=str(error)))
                continue
            # One server may be known by several addresses.
            if all(found.info["run_id"] != other.info.get("run_id") for other in nodes):
                nodes.append(found)
    return nodes


def _connect(settings: dict[str, Any]) -> Redis:
    patience: dict[str, Any] = {
        "socket_connect_timeout": _CONNECT_SECONDS,
        "socket_timeout": _REPLY_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }
    return Redis.from_pool(ConnectionPool(**patience | settings))


def _name(settings: dict[str, Any]) -> str:
    return settings.get("path") or f"{settings.get('host')}:{settings.get('port', 6379)}"


def _visit(settings: dict[str, Any]) -> Node:
    with _connect(settings) as server:
        info: Any = server.info()
        module: Any = server.info("bitmill")
    return Node(_name(settings), settings, info, module.get("bitmill_version"))


def _neighbours(node: Node) -> Iterator[tuple[str, int]]:
    if node.info.get("cluster_enabled"):
        with node.connect() as server:
            lines = send(server, "CLUSTER", "NODES").splitlines()
        for _, address, flags, *_ in map(str.split, lines):
            host, _, port = address.partition("@")[0].rpartition(":")
            if host and "myself" not in flags:
                yield host, int(port)
        return
    if node.is_replica:
        yield node.info["master_host"], node.info["master_port"]
    for number in range(node.info.get("connected_slaves", 0)):
        if replica := node.info.get(f"slave{number}"):
            yield replica["ip"], replica["port"]
