"""Real servers on loopback, with the module that `$BITMILL_MODULE` names."""

import os
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import redis

ROOT = Path(__file__).resolve().parents[2]
MODULE = os.environ.get("BITMILL_MODULE", f"{ROOT}/target/debug/libbitmill.so")
_TOOLS = Path(os.environ.get("BITMILL_TOOLS", Path.home() / ".cache/bitmill"))
_OTHERS = {
    "redis8": _TOOLS / "redis-8.8/bin/redis-server",
    "valkey": _TOOLS / "valkey-9.1/bin/valkey-server",
}
# `scripts/test` names the servers that are not installed.
PROGRAMS = {"system": "redis-server"} | {k: str(v) for k, v in _OTHERS.items() if v.exists()}
_SLOTS = 16384
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Server:
    port: int
    client: redis.Redis

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    def run(self, *words: str | bytes | int) -> Any:
        execute: Any = self.client.execute_command
        return execute(*words)

    def info(self, section: str) -> Any:
        return self.client.info(section)

    def dump(self) -> dict[bytes, Any]:
        """Every string key, with its bytes."""
        return {key: self.run("GET", key) for key in self.client.scan_iter(_type="string")}


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def free_port() -> int:
    """Below the ports that the system hands out, with the cluster bus's port free as well."""
    while True:
        port = random.SystemRandom().randrange(8000, 11_000)
        with socket.socket() as own, socket.socket() as bus, suppress(OSError):
            own.bind(("127.0.0.1", port))
            bus.bind(("127.0.0.1", port + 10_000))
            return port


@contextmanager
def started(
    *options: str, program: str = "redis-server", module: str | None = MODULE
) -> Iterator[Server]:
    command = [program, "--save", "", "--repl-diskless-sync-delay", "0"]
    command += ["--loadmodule", module] if module else []
    with TemporaryDirectory() as folder, running([*command, *options], folder) as server:
        yield server


@contextmanager
def running(command: list[str], folder: str, ready: str = "Ready to") -> Iterator[Server]:
    """Adds an address and a log to the command, and waits for `ready` in that log."""
    port, log = free_port(), Path(folder, "log")
    log.touch()
    own = ["--bind", "127.0.0.1", "--port", str(port), "--logfile", "log"]
    with subprocess.Popen([*command, *own], cwd=folder) as process:
        try:
            # Its own log, and not a PING, which another server on this port would answer too.
            eventually(lambda: ready in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            with redis.Redis("127.0.0.1", port, socket_timeout=None) as client:
                yield Server(port, client)
        finally:
            process.kill()


@contextmanager
def started_cluster(
    program: str = "redis-server", modules: tuple[str | None, ...] = (MODULE,) * 3
) -> Iterator[list[Server]]:
    """A primary for each of `modules`, with an equal share of the slots."""
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(started("--cluster-enabled", "yes", program=program, module=module))
            for module in modules
        ]
        for at, node in enumerate(nodes):
            first, end = (_SLOTS * share // len(nodes) for share in (at, at + 1))
            node.run("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            node.run("CLUSTER", "SET-CONFIG-EPOCH", at + 1)
        for at, node in enumerate(nodes):
            for other in nodes[:at]:
                node.run("CLUSTER", "MEET", "127.0.0.1", other.port)
        eventually(lambda: all(b"state:ok" in node.run("CLUSTER", "INFO") for node in nodes))
        yield nodes
