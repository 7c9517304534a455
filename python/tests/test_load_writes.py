"""What a load does to the server."""

import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from conftest import Command
from servers import Server, started

from bitmill import Bitmill, InputError, ServerError
from bitmill.load import batches, grouping, job, load, rows, spool

LOAD = "load events.csv --id user --time day --key a:%F"


def write(*users: object, day: str = "2024-06-01") -> None:
    Path("events.csv").write_text("user,day\n" + "".join(f"{user},{day}\n" for user in users))


@pytest.mark.parametrize("plain", [False, True])
def test_random_rows_in_small_chunks_rounds_and_batches(
    mill: Bitmill, server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, plain: bool
) -> None:
    monkeypatch.setattr(rows, "_BATCH_ROWS", 200)
    monkeypatch.setattr(job, "_CHUNK_BYTES", 8000)
    monkeypatch.setattr(spool, "_ROUND_IDS", 300)
    monkeypatch.setattr(batches, "_MOST_IDS", 90)
    monkeypatch.setattr(batches, "_MOST_CONTAINERS", 20)
    monkeypatch.setattr(batches, "_MOST_PLAIN_CONTAINERS", 3)
    chance, model, lines = random.Random(1), defaultdict(set), ["user,day"]
    for _ in range(3000):
        user = chance.getrandbits(chance.choice([8, 17, 20] if plain else [8, 17, 32, 33, 64]))
        month, day = chance.randint(1, 3), chance.randint(1, 28)
        model[f"m:{month}"].add(user)
        lines.append(f"{user},2024-{month:02}-{day:02}")
    (file := tmp_path / "events.csv").write_text("\n".join(lines))

    assert load(mill, file, id="user", time="day", key="m:%-m", plain=plain).rows == 3000
    assert {key: set(mill.iter_members("OR", key)) for key in model} == model
    before, changes = server.dump(), server.info("persistence")["rdb_changes_since_last_save"]
    load(mill, file, id="user", time="day", key="m:%-m", plain=plain)
    assert server.dump() == before
    assert server.info("persistence")["rdb_changes_since_last_save"] == changes


def test_existing_keys_keep_their_ids_encoding_and_ttl(command: Command, server: Server) -> None:
    server.run("SET", "a:2024-06-01", b"\x80", "EX", 5000)
    write(7)
    assert "Loaded 1 row into 1 key" in command(f"{LOAD} --ttl 100").stdout
    assert server.run("GET", "a:2024-06-01") == b"\x81"
    assert server.run("TTL", "a:2024-06-01") > 100

    write(7, day="2024-06-02")
    command(f"{LOAD} --ttl 100 --plain")
    assert server.run("GET", "a:2024-06-02") == b"\x01"
    assert 0 < server.run("TTL", "a:2024-06-02") <= 100


def test_a_large_plain_key_is_what_setbit_would_make(command: Command, server: Server) -> None:
    write(5, 20_000_001)
    command(f"{LOAD} --plain --ttl 100")
    for id in (5, 20_000_001):
        server.run("SETBIT", "stock", id, 1)
    assert server.run("GET", "a:2024-06-01") == server.run("GET", "stock")
    assert 0 < server.run("TTL", "a:2024-06-01") <= 100


def test_a_key_that_cannot_take_the_ids_stops_all_writing(command: Command, server: Server) -> None:
    Path("events.csv").write_text(f"user,day\n1,2024-06-01\n{2**32},2024-06-02\n")
    assert "a plain key ends at 2^32-1" in command(f"{LOAD} --plain").stderr
    server.run("LPUSH", "a:2024-06-02", "x")
    assert "cannot load into 'a:2024-06-02': WRONGTYPE" in command(LOAD).stderr
    assert server.run("DBSIZE") == 1


def test_an_interrupted_load_is_simply_run_again(tmp_path: Path) -> None:
    file = tmp_path / "events.csv"
    file.write_text("user,key\n" + "".join(f"{n},{n % 300}\n" for n in range(900)))

    def interrupt(stage: str, total: float, done: float) -> None:
        if stage == "Sending" and done:
            server.run("CONFIG", "SET", "maxmemory", 1)

    with started() as server, Bitmill.from_url(server.url) as mill:
        with pytest.raises(ServerError, match="maxmemory.*run it again"):
            load(mill, file, id="user", key="k<key>", progress=interrupt)
        assert 0 < server.run("DBSIZE") < 300
        server.run("CONFIG", "SET", "maxmemory", 0)
        load(mill, file, id="user", key="k<key>")
        assert mill.histogram("k[0..299]").counts[:2] == [900, 0]


def test_names_get_ids_only_from_sound_input(command: Command, server: Server) -> None:
    write("zoë", "ada", "")
    assert "row 3 below the header: user is empty" in command(f"{LOAD} --dict users").stderr
    assert server.run("DBSIZE") == 0

    write("zoë", "007", " zoë", "7")
    for _ in range(2):
        assert command(f"{LOAD} --dict users").exit_code == 0
        listed = command("members OR a:2024-06-01 --dict users --format csv")
        assert listed.stdout == "id,name\n0,zoë\n1,007\n2,7\n"


def test_a_lost_dictionary_is_not_started_afresh(command: Command, server: Server) -> None:
    write("ada")
    command(f"{LOAD} --dict users")
    server.run("DEL", "users")
    write("bob", day="2024-06-02")
    assert "keys such as 'a:2024-06-01' exist" in command(f"{LOAD} --dict users").stderr
    assert server.run("DBSIZE") == 1


def test_a_template_of_too_many_keys_is_refused(
    mill: Bitmill, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(grouping, "MOST_KEYS", 2)
    (file := tmp_path / "events.csv").write_text("user\n1\n2\n3\n")
    with pytest.raises(InputError, match="over 2 keys"):
        load(mill, file, id="user", key="<user>")


def test_standard_input(server: Server, mill: Bitmill) -> None:
    arguments = ["--url", server.url, "load", "-", "--id", "user", "--key", "all"]
    ran = subprocess.run(
        [sys.executable, "-m", "bitmill", *arguments], input=b"user\n4\n", capture_output=True
    )
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert mill.members("OR", "all").ids == [4]
