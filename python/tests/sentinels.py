"""A Sentinel in front of real servers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from servers import Server, running


@contextmanager
def watching(*settings: str, **primaries: Server) -> Iterator[Server]:
    """`settings` are further lines of its configuration."""
    lines = [f"sentinel monitor {name} 127.0.0.1 {s.port} 1" for name, s in primaries.items()]
    with TemporaryDirectory() as folder:
        Path(folder, "sentinel.conf").write_text("\n".join([*lines, *settings, ""]))
        with running(["redis-server", "sentinel.conf", "--sentinel"], folder, "+monitor") as server:
            yield server
