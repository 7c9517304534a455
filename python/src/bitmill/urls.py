"""From a URL to a client: of one server, of its whole cluster, or of a Sentinel's primary."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url

from .connection import Client, as_map
from .errors import BitmillError
from .plans import Plan, ask_one
from .syntax import Request
from .text import quoted
from .wire import perform

# A long report is no reason to give up, and RESP3 tells a map from an array.
_SETTINGS: dict[str, Any] = {"socket_connect_timeout": 10, "socket_timeout": None, "protocol": 3}
_SENTINEL_SECONDS = 3
_SENTINEL_PORT = 26379
_SENTINEL_FORM = "redis+sentinel://[user:password@]host:port[,host:port]/name[/db]"


@dataclass(frozen=True)
class Address:
    """`settings` are those of a redis-py client for the server that holds the data."""

    settings: dict[str, Any]
    is_cluster: bool = False
    sentinels: tuple[tuple[str, int], ...] = ()
    service: str = ""
    sentinel_login: dict[str, Any] | None = None

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Raises `ValueError` if it is no URL of a server."""
        if not re.match(r"(?i)rediss?\+sentinel://", url):
            return cls(_settings(url))
        scheme, _, rest = url.partition("+")
        found = re.fullmatch(r"\w+://([^/?]*@)?([^/?]+)/([^/?]+)(/[0-9]*)?(\?.*)?", rest)
        if not found:
            raise ValueError(f"a Sentinel URL has the form {_SENTINEL_FORM}")
        login, hosts, service, database, query = found.groups("")
        settings = _settings(f"{scheme}://{login}{database}{query}")
        own = {name: settings.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        places = [urlsplit(f"//{host}") for host in hosts.split(",")]
        sentinels = tuple((at.hostname or "localhost", at.port or _SENTINEL_PORT) for at in places)
        return cls(settings, False, sentinels, unquote(service), own)

    def client(self, library: Any = redis, **more: Any) -> Any:
        """`library` is `redis` or `redis.asyncio`."""
        settings = _SETTINGS | more | self.settings
        if self.sentinels:
            return self.sentinel(library).master_for(self.service, **settings)
        if self.is_cluster:
            return library.RedisCluster(**settings)
        if "path" in settings:
            settings["connection_class"] = library.UnixDomainSocketConnection
        elif settings.pop("ssl", False):
            settings["connection_class"] = library.SSLConnection
        return library.Redis.from_pool(library.ConnectionPool(**settings))

    def sentinel(self, library: Any = redis) -> Any:
        secure = {name: value for name, value in self.settings.items() if name.startswith("ssl")}
        patience = dict.fromkeys(["socket_timeout", "socket_connect_timeout"], _SENTINEL_SECONDS)
        own = secure | patience | (self.sentinel_login or {})
        return library.Sentinel(self.sentinels, sentinel_kwargs=own)

    def in_database_0(self) -> "Address":
        """Where to ask what the server is, since Sentinels and clusters refuse any other."""
        return replace(self, settings={k: v for k, v in self.settings.items() if k != "db"})

    def resolved(self) -> Plan["Address"]:
        """Asks the server at this address whether it is part of something larger."""
        if self.sentinels:
            return self
        mode = as_map((yield from ask_one(Request("HELLO", []))))["mode"]
        if mode == "cluster":
            return (yield from self._of_cluster())
        return (yield from self._of_sentinel()) if mode == "sentinel" else self

    def _of_cluster(self) -> Plan["Address"]:
        if database := self.settings.get("db"):
            raise BitmillError(
                f"this server is in a cluster, where only database 0 can be used; take /{database} "
                "out of the URL"
            )
        settings = {"host": "localhost"} | self.in_database_0().settings
        if settings.pop("path", None):
            # The other nodes can be reached only over the network, so this one is too.
            lines = (yield from ask_one(Request("CLUSTER", ["NODES"]))).splitlines()
            own = next(line.split()[1] for line in lines if "myself" in line.split()[2])
            host, _, port = own.partition("@")[0].rpartition(":")
            settings |= {"host": host or "localhost", "port": int(port)}
        return Address(settings, is_cluster=True)

    def _of_sentinel(self) -> Plan["Address"]:
        primaries = yield from ask_one(Request("SENTINEL", ["MASTERS"]))
        names = [as_map(primary)["name"] for primary in primaries]
        if len(names) != 1 or "path" in self.settings:
            raise BitmillError(
                f"this is a Sentinel that watches {', '.join(map(quoted, names)) or 'nothing'}; "
                f"name one primary, as in {_SENTINEL_FORM}"
            )
        settings = dict(self.settings)
        place = settings.pop("host", "localhost"), settings.pop("port", 6379)
        login = {name: settings.get(name) for name in ("username", "password")}
        return Address(settings, False, (place,), names[0], login)


def connect(url: str) -> Client:
    address = Address.parse(url)
    with address.in_database_0().client() as server:
        address = perform(server, address.resolved())
    client: Client = address.client()
    return client


def _settings(url: str) -> dict[str, Any]:
    settings: dict[str, Any] = dict(parse_url(url))
    if settings.pop("connection_class", None) is redis.SSLConnection:
        settings["ssl"] = True
    return settings
