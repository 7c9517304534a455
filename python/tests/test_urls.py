"""Each kind of URL reaches the server that holds the data, from both clients."""

import asyncio
from pathlib import Path

import pytest
from conftest import Command
from sentinels import watching
from servers import Server, eventually, started

from bitmill import Bitmill, BitmillError
from bitmill.asyncio import Bitmill as AsyncBitmill
from bitmill.urls import Address


def counts(url: str, key: str) -> list[int]:
    async def awaited() -> int:
        async with AsyncBitmill.from_url(url) as mill:
            return await mill.count("OR", key)

    with Bitmill.from_url(url) as mill:
        return [mill.count("OR", key), asyncio.run(awaited())]


def test_a_sentinel_url() -> None:
    with (
        started("--requirepass", "p@ss") as primary,
        watching("sentinel auth-pass main p@ss", "requirepass own", main=primary) as sentinel,
    ):
        with Bitmill.from_url(f"redis://:p%40ss@127.0.0.1:{primary.port}/3") as mill:
            mill.add("k", [1, 2])
        with started() as stopped:
            pass
        hosts = f"127.0.0.1:{stopped.port},127.0.0.1:{sentinel.port}"
        url = f"redis+sentinel://:p%40ss@{hosts}/main/3?sentinel_password=own"
        assert counts(url, "k") == [2, 2]


def test_a_plain_url_of_a_sentinel(server: Server, command: Command) -> None:
    server.run("BM.ADD", "k", 1, 2)
    with watching(main=server) as sentinel:
        assert counts(sentinel.url, "k") == [2, 2]
        url = f"redis+sentinel://127.0.0.1:{sentinel.port}/main"
        assert command(f"--url {url} count OR k").stdout == "2\n"
        sentinel.run("SENTINEL", "MONITOR", "second", "127.0.0.1", server.port, 1)
        with pytest.raises(BitmillError, match=r"'second'.*redis\+sentinel://"):
            Bitmill.from_url(sentinel.url)


def test_a_write_follows_a_failover() -> None:
    with (
        started() as old,
        started() as new,
        watching(main=old) as sentinel,
        Bitmill.from_url(f"redis+sentinel://127.0.0.1:{sentinel.port}/main") as mill,
    ):
        assert mill.add("k", [1]) == 1
        sentinel.run("SENTINEL", "REMOVE", "main")
        sentinel.run("SENTINEL", "MONITOR", "main", "127.0.0.1", new.port, 1)
        old.run("REPLICAOF", "127.0.0.1", new.port)
        # The old primary refuses it, so it is known not to have run.
        assert mill.add("k", [2, 3]) == 2
        assert new.run("BM.COUNT", "OR", "k") == 2


def test_urls_of_a_cluster(tmp_path: Path) -> None:
    path = tmp_path / "s"
    with started("--cluster-enabled", "yes", "--unixsocket", str(path)) as node:
        node.run("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: b"state:ok" in node.run("CLUSTER", "INFO"))
        node.run("BM.ADD", "k", 1, 2)
        for url in (f"unix://{path}", f"unix://{path}?db=0", f"{node.url}/0"):
            assert counts(url, "k") == [2, 2]
        with pytest.raises(BitmillError, match="only database 0"):
            Bitmill.from_url(f"{node.url}/1")


def test_how_a_sentinel_url_is_read() -> None:
    address = Address.parse("rediss+sentinel://me:pw@a,[::1]:7/my%20set?socket_timeout=5")
    assert (address.sentinels, address.service) == ((("a", 26379), ("::1", 7)), "my set")
    assert address.settings == {
        "username": "me",
        "password": "pw",
        "ssl": True,
        "socket_timeout": 5,
    }
    with pytest.raises(ValueError, match="has the form"):
        Address.parse("redis+sentinel://a:26379")
