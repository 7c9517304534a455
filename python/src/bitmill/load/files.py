"""Makes an input into a file that DuckDB can read, as often as it likes."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import pyarrow

from ..errors import InputError
from ..text import as_utf8, printable, quoted

STANDARD_INPUT = "-"
PARQUET_START = b"PAR1"

_BLOCK_BYTES = 1 << 20
_LINE_OF_SPACES = re.compile(rb"\n +(?=[\r\n]|\Z)")


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in names if not name.endswith("/")]
        if len(files) != 1:
            raise OSError("it is a spreadsheet, or an archive of several files; save it as CSV")
        return archive.open(files[0])


# Each kind of compression, by the bytes that it starts with.
_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"PK\3\4": _only_member,
    b"\x28\xb5\x2f\xfd": lambda path: pyarrow.input_stream(path, compression="zstd"),
    b"\x04\x22\x4d\x18": lambda path: pyarrow.input_stream(path, compression="lz4"),
}
_UNREADABLE = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, UnicodeError)


class InputFile:
    def __init__(self, given: str | os.PathLike[str], scratch: Path, encoding: str | None):
        try:
            self._encoding = encoding and codecs.lookup(encoding).name
        except LookupError:
            raise InputError(f"{quoted(str(encoding))} is not an encoding; one is cp1252") from None
        is_standard_input = given == STANDARD_INPUT
        self.name = "standard input" if is_standard_input else printable(os.fspath(given))
        self._path, self._scratch = Path(given).absolute(), scratch
        with self._naming_faults():
            if is_standard_input:
                self._keep(sys.stdin.buffer)
            # DuckDB cannot read a pipe twice, nor open a name that is not UTF-8.
            elif not self._path.is_file() or as_utf8(str(self._path)) != str(self._path):
                with self._path.open("rb") as pipe:
                    self._keep(pipe)
            self.size = self._path.stat().st_size

    @contextmanager
    def prepared(self) -> Iterator[Path]:
        """The file itself if it will do. Copying a compressed one proves that it is whole."""
        with NamedTemporaryFile(dir=self._scratch) as copy:
            with self._naming_faults():
                is_copied = self._copy_if_need_be(copy)
                copy.flush()
            yield Path(copy.name) if is_copied else self._path

    def _copy_if_need_be(self, copy: IO[bytes]) -> bool:
        with self._path.open("rb") as file:
            start = file.peek()
            opener = next((_OPENERS[m] for m in _OPENERS if start.startswith(m)), None)
            if not opener:
                if start.startswith(PARQUET_START) or not self._encoding and _is_tidy(file):
                    return False
                file.seek(0)
            with io.BufferedReader(opener(self._path)) if opener else file as source:
                if source.peek().startswith(PARQUET_START):
                    shutil.copyfileobj(source, copy)
                else:
                    _copy_tidily(source, copy, self._encoding)
        return True

    def _keep(self, pipe: IO[bytes]) -> None:
        with NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            shutil.copyfileobj(pipe, copy)
        self._path = Path(copy.name)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            raise InputError(f"{self.name}: {getattr(error, 'strerror', None) or error}") from error


def _is_tidy(text: IO[bytes]) -> bool:
    """DuckDB refuses mixed line ends and lines of spaces, and its lenient mode can lose rows."""
    returns = feeds = 0
    while block := text.read(_BLOCK_BYTES) + text.readline(_BLOCK_BYTES):
        if _LINE_OF_SPACES.search(b"\n" + block):
            return False
        returns, feeds = returns + block.count(b"\r"), feeds + block.count(b"\n")
    return returns in (0, feeds)


def _copy_tidily(source: IO[bytes], copy: IO[bytes], encoding: str | None) -> None:
    # Bytes that are not UTF-8 pass through, so that DuckDB can name their line.
    errors = "strict" if encoding else "surrogateescape"
    with io.TextIOWrapper(source, encoding or "utf-8", errors) as text:
        while block := text.read(_BLOCK_BYTES) + text.readline(_BLOCK_BYTES):
            lines = f"\n{block}".encode(errors=errors)
            copy.write(_LINE_OF_SPACES.sub(b"\n", lines)[1:])
