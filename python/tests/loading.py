"""Loads small files, in a folder of the test's own, and reads back what they gave."""

import io
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pytest

from bitmill import Bitmill, InputError, escape
from bitmill.load import load

# The `command` fixture moves to an empty folder.
IN_EMPTY_FOLDER = pytest.mark.usefixtures("command")
CLEAN = "user,at,event\n1,2024-06-01 10:00:00,buy\n2,2024-06-01 23:59:59,buy\n7,2024-06-13,see\n"
EXPECTED = {"buy:2024-06-01": [1, 2], "see:2024-06-13": [7]}


def loaded(mill: Bitmill, *contents: str | bytes, **options: Any) -> dict[str, list[int]]:
    files = [Path(f"part[{number}].data") for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    options = {"id": "user", "time": "at", "key": "<event>:%Y-%m-%d"} | options
    return {k: mill.members("OR", escape(k)).ids for k in load(mill, files, **options).keys}


def refusal(mill: Bitmill, *contents: str | bytes, **options: Any) -> str:
    with pytest.raises(InputError) as caught:
        loaded(mill, *contents, **options)
    assert mill.redis.dbsize() == 0
    return str(caught.value)


def parquet(query: str) -> bytes:
    with duckdb.connect() as database:
        database.execute(f"COPY ({query}) TO 'made.parquet'")
    return Path("made.parquet").read_bytes()


def zipped(members: dict[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def names(mill: Bitmill, key: str, dictionary: str = "users") -> set[str | None]:
    return set(mill.names(dictionary, mill.iter_members("OR", escape(key))))


def numbers(mill: Bitmill, key: str) -> dict[int, int | Decimal | None]:
    ids = list(mill.iter_members("OR", key))
    return dict(zip(ids, mill.number_get(key, ids), strict=True))
