"""Each thing that would bite is set up on real servers, and must be found."""

import random
import shlex
from dataclasses import replace
from typing import Any

import pytest
from conftest import Command
from sentinels import watching
from servers import MODULE, Server, eventually, started, started_cluster

from bitmill.doctor import checkup, examine
from bitmill.doctor.keys import _most_sparse_bytes
from bitmill.doctor.nodes import discover


def kinds(server: Server) -> list[tuple[str, bool]]:
    return [(finding.kind, finding.is_problem) for finding in examine(server.url).findings]


def test_a_sound_server(command: Command, server: Server) -> None:
    server.run("BM.ADD", "sparse", "1..100", 2**40)
    server.run("SET", "dense[1..2]", random.Random(1).randbytes(100_000))
    server.run("BM.BF.ADD", "filter", "x")
    server.run("BM.DICT.CREATE", "users")
    server.run("HSET", "hash", "a", "b")
    result = command("doctor")
    assert result.exit_code == 0 and "1 server and 5 keys: no problems" in result.stdout


def test_damaged_and_wasteful_keys_are_found_by_reading(command: Command, server: Server) -> None:
    for key in (b"torn\xff\n", b"elsewhere"):
        server.run("BM.ADD", key, 1, 2, 3)
        server.run("SETBIT", key, 200, 1)
    server.run("MOVE", "elsewhere", 3)
    server.run("BM.DICT.CREATE", "users")
    server.run("HDEL", "users", "#next")
    server.run("SETBIT", "thin", 8_000_000, 1)
    server.run("CONFIG", "RESETSTAT")
    changes = server.info("persistence")["rdb_changes_since_last_save"]

    result = command("doctor")
    assert result.exit_code == 1 and "3 problems" in result.stdout
    for said in ("'torn\\xff\\n' is damaged", "/3: key 'elsewhere' is", "'users' is damaged"):
        assert said in result.stdout
    assert "'thin' takes 1.0 MB" in result.stdout
    assert server.info("persistence")["rdb_changes_since_last_save"] == changes
    assert "cmdstat_keys" not in server.info("commandstats")


def test_the_promised_size_is_never_too_low(server: Server) -> None:
    chance = random.Random(1)
    for count, spread in [(1, 1), (2049, 65_536), (3000, 10**7), (5000, 5000), (5000, 5100)]:
        ids = [10**6 + id for id in chance.sample(range(spread), count)]
        server.run("DEL", "k")
        server.run("BM.ADD", "k", *ids)
        server.run("BM.CONVERT", "k", "SPARSE")
        most = _most_sparse_bytes({"count": count, "min": min(ids), "max": max(ids)})
        assert server.run("STRLEN", "k") <= most


def test_eviction() -> None:
    with started("--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru") as server:
        assert kinds(server) == [("eviction", False)]
        server.run("BM.DICT.CREATE", "users")
        assert kinds(server) == [("eviction", True)]
        server.run("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
        assert kinds(server) == []
        server.run("EXPIRE", "users", 1000)
        assert kinds(server) == [("eviction", True)]


def test_a_replica_without_the_module_is_found_from_either_end() -> None:
    with (
        started() as primary,
        started("--replicaof", "127.0.0.1", str(primary.port), module=None) as replica,
    ):
        eventually(lambda: "slave0" in primary.info("replication"))
        for server in (primary, replica):
            [finding] = examine(server.url).findings
            assert (finding.kind, finding.node) == ("module", f"127.0.0.1:{replica.port}")


def test_another_version(server: Server) -> None:
    [node] = discover(server.url)
    [finding] = checkup._module_findings([node, replace(node, name="old", version="0.1.0")])
    assert (finding.kind, finding.node) == ("version", "old")


def test_every_node_of_a_cluster_is_examined() -> None:
    with started_cluster(modules=(MODULE, MODULE, None)) as nodes:
        nodes[1].run("SETBIT", "c", 8_000_000, 1)
        found = [(finding.kind, finding.node) for finding in examine(nodes[0].url).findings]
        names = [f"127.0.0.1:{node.port}" for node in nodes]
        assert found == [("module", names[2]), ("size", names[1])]
        nodes[2].client.shutdown(nosave=True)
        assert kinds(nodes[0])[0] == ("node", True)


def test_counters_and_short_strings_keep_their_encoding(server: Server) -> None:
    values: Any = {f"k{n}": value for n, value in enumerate([7, 2**62, "a short string", "x" * 44])}
    server.client.mset(values)
    before = [server.client.object("encoding", key) for key in values]
    server.run("SET", "cut", b"\x89BMROAR\n")
    assert kinds(server) == [("damage", True)]
    assert [server.client.object("encoding", key) for key in values] == before
    assert b"raw" not in before


def test_a_sentinel_leads_to_all_that_it_watches(server: Server) -> None:
    with started() as other, watching(one=server, two=other) as sentinel:
        server.run("SETBIT", "thin", 8_000_000, 1)
        other.run("SETBIT", "thin", 8_000_000, 1)
        names = [f"127.0.0.1:{node.port}" for node in (server, other)]
        found = examine(sentinel.url).findings
        assert {(finding.kind, finding.node) for finding in found} == {("size", n) for n in names}
        named = examine(f"redis+sentinel://127.0.0.1:{sentinel.port}/two")
        assert list(named.versions) == names[1:]


@pytest.mark.parametrize(("kind", "write"), [("sparse", "BM.ADD"), ("number", "BM.NUMSET")])
def test_a_key_far_over_its_packed_size(server: Server, kind: str, write: str) -> None:
    ids = random.Random(1).sample(range(40 * 65_536), 20_000)
    for at in range(0, len(ids), 500):
        server.run(write, "loose", *ids[at : at + 500])
    assert kinds(server) == []
    # Growth by the server's own rule doubles the room, as it did for keys before version 0.3.
    value = server.run("GETDEL", "loose")
    server.run("SET", "loose", value[:100])
    server.run("APPEND", "loose", value[100:])
    [finding] = examine(server.url).findings
    assert f"{kind} key 'loose' takes" in finding.message and not finding.is_problem
    server.run("BM.CONVERT", "loose", "SMALLEST")
    assert kinds(server) == []


def test_a_damaged_number_key(server: Server) -> None:
    server.run("BM.NUMSET", "spent", "DECIMALS", 2, 7, "19.90")
    assert kinds(server) == []
    server.run("APPEND", "spent", "x")
    assert kinds(server) == [("damage", True)]


def test_a_dictionary_that_is_older_than_its_keys(command: Command, server: Server) -> None:
    server.run("BM.DICTCREATE", "users")
    server.run("BM.DICTMARK", "users", "paid:may", "NAMES", "ann")
    backup: Any = server.client.dump("users")
    server.run("BM.DICTMARK", "users", "paid", "NAMES", "bob")
    server.run("BM.ADD", "other", 1000)
    line = "doctor --dict users --keys 'paid*'"
    assert command(line).exit_code == 0

    server.run("RESTORE", "users", 0, backup, "REPLACE")
    result = command(line)
    assert result.exit_code == 1 and "1 problem." in result.stdout
    assert "'paid' holds id 1" in result.stdout
    server.run(*shlex.split(result.stdout[result.stdout.index("HINCRBY") :].partition(".\n")[0]))
    assert command(line).exit_code == 0
    [eve] = server.run("BM.DICTASSIGN", "users", "eve")
    assert server.run("BM.GETBIT", "paid", eve) == 0

    server.run("BM.ADD", "seen:{2}", 1)
    assert "holds id 6" in command("--shards 4 doctor --dict users --keys 'seen:{}'").stdout
    assert "no dictionary at 'user'" in command("doctor --dict user --keys 'paid*'").stdout
    assert "matches 'payd*'" in command("doctor --dict users --keys 'payd*'").stdout
    assert command("doctor --dict users").exit_code == 2
