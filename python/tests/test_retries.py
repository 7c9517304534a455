"""Nothing that is unsafe to repeat is sent twice, though the wrapped client would retry it."""

import asyncio
import inspect
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from typing import Any

import pytest
import redis
from redis.crc import key_slot
from servers import MODULE, Server, eventually, started_cluster

from bitmill import Bitmill, UnknownOutcomeError
from bitmill.asyncio import Bitmill as AsyncBitmill
from bitmill.results import Members

TIMEOUT = 0.3


class Relay(ThreadingTCPServer):
    """Passes bytes on to a server. It loses the next reply to a request that holds `victim`."""

    daemon_threads = True

    def __init__(self, port: int):
        super().__init__(("127.0.0.1", 0), _Passing)
        self.port, self.target = self.server_address[1], port
        self.victim, self.hangs_up, self.sendings = b"nothing", False, 0
        # So many such requests are first answered as by a server that is starting.
        self.refusals = 0


class _Passing(BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        relay, is_losing = self.server, False
        with socket.create_connection(("127.0.0.1", relay.target)) as far, suppress(OSError):
            while data := (source := select([self.request, far], [], [])[0][0]).recv(1 << 16):
                if relay.refusals and relay.victim in data:
                    relay.refusals -= 1
                    self.request.sendall(b"-LOADING Redis is loading the dataset in memory\r\n")
                elif source is not far:
                    relay.sendings += data.count(relay.victim)
                    is_losing |= relay.victim in data and relay.sendings == 1
                    far.sendall(data)
                elif not is_losing:
                    self.request.sendall(data)
                elif relay.hangs_up:
                    return


@contextmanager
def relaying(server: Server) -> Iterator[Relay]:
    with Relay(server.port) as relay:
        Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield relay
        finally:
            relay.shutdown()


@pytest.fixture(scope="module")
def loop() -> Iterator[Callable[[Any], Any]]:
    """Awaits what needs awaiting."""
    with asyncio.Runner() as runner:
        yield lambda value: runner.run(value) if inspect.iscoroutine(value) else value


@pytest.fixture(scope="module")
def lone_node() -> Iterator[Server]:
    with started_cluster(modules=(MODULE,)) as [node]:
        yield node


@pytest.fixture(params=["blocking", "asyncio", "cluster", "asyncio-cluster"])
def setting(request: pytest.FixtureRequest, loop: Any) -> Iterator[tuple[Any, Server, Relay]]:
    """A client with redis-py's default retries, whose connections go through a relay."""
    is_async, is_cluster = "asyncio" in request.param, "cluster" in request.param
    library: Any = redis.asyncio if is_async else redis
    server = request.getfixturevalue("lone_node" if is_cluster else "server")
    server.run("FLUSHALL")
    server.run("BM.ADD", "{t}acc", 1, 2)
    server.run("BM.ADD", "{t}day", 2, 3)
    with relaying(server) as relay:
        settings: dict[str, Any] = {"host": "127.0.0.1", "port": relay.port}
        if is_cluster:
            settings["address_remap"] = lambda _: ("127.0.0.1", relay.port)
        kind = library.RedisCluster if is_cluster else library.Redis
        client = kind(**settings, socket_timeout=TIMEOUT)
        yield (AsyncBitmill if is_async else Bitmill)(client), server, relay
        loop(client.aclose() if is_async else client.close())


def toggle(mill: Any) -> Any:
    return mill.store("{t}acc", "a ^ b", "{t}acc", "{t}day")


def has_toggled(server: Server) -> bool:
    return bool(server.run("BM.MEMBERS", "OR", "{t}acc")[1] == [1, 3])


@pytest.mark.parametrize("hangs_up", [False, True], ids=["late", "lost"])
def test_a_store_is_sent_once(setting: Any, loop: Any, hangs_up: bool) -> None:
    mill, server, relay = setting
    relay.victim, relay.hangs_up = b"a ^ b", hangs_up
    with pytest.raises(UnknownOutcomeError, match=r"outcome of BM\.STORE is unknown") as raised:
        loop(toggle(mill))
    assert isinstance(raised.value, redis.ConnectionError)
    assert isinstance(raised.value, redis.TimeoutError)
    eventually(lambda: has_toggled(server))
    assert relay.sendings == 1 and loop(mill.count("OR", "{t}day")) == 2


@pytest.mark.parametrize("setting", ["blocking"], indirect=True)
def test_an_error_that_the_caller_is_handling_is_no_reason_to_send_again(setting: Any) -> None:
    mill, _, relay = setting
    relay.victim, relay.hangs_up = b"a ^ b", True
    try:
        raise redis.ReadOnlyError("from an earlier request")
    except redis.ReadOnlyError:
        with pytest.raises(UnknownOutcomeError):
            toggle(mill)
    assert relay.sendings == 1


@pytest.mark.parametrize("setting", ["blocking", "asyncio"], indirect=True)
def test_a_write_waits_for_a_server_that_is_loading(setting: Any, loop: Any) -> None:
    mill, server, relay = setting
    relay.victim, relay.refusals, relay.sendings = b"a ^ b", 4, 1  # So no reply is lost.
    assert loop(toggle(mill)) == 2 and has_toggled(server) and not relay.refusals


def test_a_late_report_is_sent_once(setting: Any, loop: Any) -> None:
    mill, _, relay = setting
    relay.victim = b"a | b"
    with pytest.raises(redis.TimeoutError) as raised:
        loop(mill.count("a | b", "{t}acc", "{t}day"))
    assert relay.sendings == 1 and not isinstance(raised.value, UnknownOutcomeError)


def test_a_read_outlives_a_broken_connection(setting: Any, loop: Any) -> None:
    mill, _, relay = setting
    relay.victim, relay.hangs_up = b"a | b", True
    assert loop(mill.count("a | b", "{t}acc", "{t}day")) == 3
    assert relay.sendings == 2


def test_a_write_outlives_a_connection_that_closed_while_idle(setting: Any, loop: Any) -> None:
    mill, server, _ = setting
    assert loop(mill.count("OR", "{t}day")) == 2
    server.run("CLIENT", "KILL", "TYPE", "normal")
    loop(asyncio.sleep(TIMEOUT))
    assert loop(toggle(mill)) == 2 and has_toggled(server)


@pytest.mark.parametrize("setting", ["blocking", "asyncio"], indirect=True)
@pytest.mark.parametrize("kind", ["own", "transaction", "wrapped"])
def test_a_pipeline_is_sent_once(setting: Any, loop: Any, kind: str) -> None:
    mill, server, relay = setting
    relay.victim, relay.hangs_up = b"a ^ b", True
    wrapped = type(mill)(mill.redis.pipeline())
    pipeline = wrapped if kind == "wrapped" else mill.pipeline(kind == "transaction")
    toggle(pipeline)
    with pytest.raises(UnknownOutcomeError):
        loop(pipeline.execute())
    eventually(lambda: has_toggled(server))
    assert relay.sendings == 1

    # The client's other users still have their retries.
    relay.victim, relay.sendings = b"an echo", 0
    assert loop(mill.redis.echo("an echo")) == b"an echo" and relay.sendings == 2


@pytest.mark.parametrize("setting", ["blocking"], indirect=True)
def test_a_watched_transaction_is_not_started_again(setting: Any) -> None:
    mill, _, relay = setting
    relay.victim, relay.hangs_up = b"a ^ b", True

    def watched(pipeline: Any) -> None:
        pipeline.multi()
        toggle(Bitmill(pipeline))

    with pytest.raises(UnknownOutcomeError):
        mill.redis.transaction(watched, "{t}day")
    assert relay.sendings == 1


@pytest.mark.parametrize("kind", [Bitmill, AsyncBitmill])
def test_a_write_follows_its_slot(cluster: list[Server], loop: Any, kind: Any) -> None:
    key = next(k for n in count() if slot_of(k := f"{{{kind.__module__}{n}}}") < 5000)
    slot, (source, target, _) = slot_of(key), cluster
    mill = kind.from_url(source.url)
    assert loop(mill.count("OR", key)) == 0
    ids = [node.run("CLUSTER", "MYID") for node in cluster]
    target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[0])
    source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[1])
    assert loop(mill.add(key, [1])) == 1
    for node in target, source, cluster[2]:
        node.run("CLUSTER", "SETSLOT", slot, "NODE", ids[1])

    pipeline = mill.pipeline()
    pipeline.mark(2, key), pipeline.store(key, "k ^ ids(2, 3)", key), pipeline.members("OR", key)
    assert loop(pipeline.execute()) == [[True], 2, Members([1, 3])]
    loop(mill.aclose() if kind is AsyncBitmill else mill.close())


def slot_of(key: str) -> int:
    return key_slot(key.encode())
