"""Finds every server of a deployment, from any one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..connection import as_map, send
from ..errors import BitmillError
from ..urls import Address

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
    def is_sentinel(self) -> bool:
        return "sentinel_masters" in self.info

    @property
    def databases(self) -> list[int]:
        return [int(name[2:]) for name in self.info if name[:2] == "db" and name[2:].isdigit()]

    def connect(self, database: int = 0) -> Redis:
        return _connect(self.settings | {"db": database})


def discover(url: str) -> list[Node]:
    """The server at `url`, which must answer, and then all that it leads to.

    A Sentinel holds no data, so it is left out, and leads to the primaries that it watches.
    """
    address = Address.parse(url).in_database_0()
    nodes: list[Node] = []
    if address.sentinels:
        with address.sentinel() as sentinel:
            places = [sentinel.discover_master(address.service)]
    elif (given := _visit(address.settings)).is_sentinel:
        places = _primaries(given)
    else:
        nodes, places = [given], list(_neighbours(given))

    shared = {name: value for name, value in address.settings.items() if name != "path"}
    for host, port in places:
        settings = shared | {"host": host, "port": port}
        try:
            found = _visit(settings)
        except RedisError as error:
            nodes.append(Node(_name(settings), settings, {}, error=str(error)))
            continue
        # One server may be known by several addresses.
        if all(found.info["run_id"] != other.info.get("run_id") for other in nodes):
            nodes.append(found)
            places += [place for place in _neighbours(found) if place not in places]
    return nodes


def _primaries(sentinel: Node) -> list[tuple[str, int]]:
    with sentinel.connect() as server:
        primaries = list(map(as_map, send(server, "SENTINEL", "MASTERS")))
    if not primaries:
        raise BitmillError(f"{sentinel.name} is a Sentinel that watches no server")
    return [(primary["ip"], int(primary["port"])) for primary in primaries]


def _connect(settings: dict[str, Any]) -> Redis:
    server: Redis = Address(settings).client(
        socket_connect_timeout=_CONNECT_SECONDS,
        socket_timeout=_REPLY_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )
    return server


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
