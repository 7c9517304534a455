import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from click.testing import CliRunner, Result
from servers import PROGRAMS, Server, started, started_cluster

from bitmill import Bitmill
from bitmill.cli.main import bitmill

Command = Callable[[str], Result]


@pytest.fixture(scope="session")
def _shared_server() -> Iterator[Server]:
    with started() as server:
        yield server


@pytest.fixture
def server(_shared_server: Server) -> Server:
    """An empty server."""
    _shared_server.run("FLUSHALL")
    return _shared_server


@pytest.fixture(scope="session", params=PROGRAMS)
def cluster(request: pytest.FixtureRequest) -> Iterator[list[Server]]:
    """Three primaries, of each installed server in turn. Tests share it, and do not empty it."""
    with started_cluster(PROGRAMS[request.param]) as nodes:
        yield nodes


@pytest.fixture
def mill(server: Server) -> Iterator[Bitmill]:
    with Bitmill.from_url(server.url) as mill:
        yield mill


@pytest.fixture
def command(server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Command:
    """Runs `bitmill` with a shell's line of arguments, on `server`, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    runner = CliRunner(env={"BITMILL_URL": server.url}, catch_exceptions=False)
    return lambda line: runner.invoke(bitmill, shlex.split(line), color=False)
