"""A Sentinel in front of real servers."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import redis
from servers import Server, eventually, free_port


@contextmanager
def watching(*settings: str, password: str | None = None, **primaries: Server) -> Iterator[Server]:
    """`settings` are further lines of its configuration."""
    with TemporaryDirectory() as folder:
        port, log = free_port(), Path(folder, "log")
        log.touch()
        lines = ["bind 127.0.0.1", f"port {port}", "logfile log"]
        lines += [f"requirepass {password}"] if password else []
        lines += [f"sentinel monitor {name} 127.0.0.1 {s.port} 1" for name, s in primaries.items()]
        Path(folder, "sentinel.conf").write_text("\n".join([*lines, *settings, ""]))
        command = ["redis-server", "sentinel.conf", "--sentinel"]
        with subprocess.Popen(command, cwd=folder) as process:
            try:
                eventually(lambda: "+monitor" in log.read_text() or process.poll() is not None)
                assert process.poll() is None, log.read_text()
                with redis.Redis("127.0.0.1", port, password=password) as client:
                    yield Server(port, client)
            finally:
                process.kill()
