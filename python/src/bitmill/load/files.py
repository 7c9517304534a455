"""Makes each input into files that DuckDB can read, as often as it likes."""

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
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile, mkdtemp
from typing import IO, Any, Protocol

import duckdb
import pyarrow

from ..errors import InputError
from ..text import as_utf8, printable, quoted
from .sql import literal, reason

STANDARD_INPUT = "-"
PARQUET_START = b"PAR1"

_ZIP_START = b"PK\3\4"
_MOST_LAYERS = 4
_BLOCK_BYTES = 1 << 20
_LINE_OF_SPACES = re.compile(rb"\n +(?=[\r\n]|\Z)")
# What macOS adds to an archive, and the checksums that Hadoop keeps beside its files.
_CLUTTER = re.compile(r"^__MACOSX/|(^|/)(\.DS_Store|\.[^/]*\.crc)$")
_SPREADSHEET_MEMBERS = {"[Content_Types].xml", "mimetype"}

# Each kind of compression, by the bytes that it starts with.
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pyarrow.CompressedInputStream(stream, "zstd"),
    b"\x04\x22\x4d\x18": lambda stream: pyarrow.CompressedInputStream(stream, "lz4"),
}
# `zipfile` raises a `RuntimeError` for a password, or a method that it lacks.
_UNREADABLE = (
    *(OSError, EOFError, UnicodeError, RuntimeError),
    *(lzma.LZMAError, zlib.error, zipfile.BadZipFile),
)


class Frame(Protocol):
    """A table of pandas, Polars or Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


File = str | os.PathLike[str] | Frame


@dataclass(frozen=True)
class Part:
    """One file of Parquet or of tidy text: an input, or a member of an archive."""

    name: str
    path: Path
    # Where the user keeps it, which may be in folders such as `event=buy`.
    origin: PurePath
    # Its share of the input's bytes, for the progress bar.
    size: float


def listed(files: File | Iterable[File]) -> list[File]:
    is_one = isinstance(files, str | os.PathLike) or _is_frame(files)
    return [files] if is_one else list(files)  # type: ignore[list-item, arg-type]


def _is_frame(given: object) -> bool:
    """A series can be read as Arrow too, but it stands for a list of paths."""
    return hasattr(type(given), "columns") or hasattr(type(given), "schema")


class InputFile:
    def __init__(
        self, given: File, database: duckdb.DuckDBPyConnection, scratch: Path, encoding: str | None
    ):
        try:
            self._encoding = encoding and codecs.lookup(encoding).name
            # This refuses a codec that is not for text, such as base64.
            io.TextIOWrapper(io.BytesIO(), self._encoding or "utf-8")
        except LookupError:
            raise InputError(f"{quoted(str(encoding))} is not an encoding; one is cp1252") from None
        self._scratch = scratch
        if not isinstance(given, str | os.PathLike):
            name, origin, path = "the data frame", PurePath(), self._saved(given, database)
        elif given == STANDARD_INPUT:
            name, origin, path = "standard input", PurePath(), self._kept(sys.stdin.buffer)
        else:
            name, origin = printable(os.fspath(given)), Path(given).absolute()
            with _naming_faults(name):
                if origin.is_dir():
                    raise OSError(f"it is a folder; name its files, as in {PurePath(name, '*')}")
                path = self._reachable(origin)
        self.size = path.stat().st_size
        self._whole = Part(name, path, origin, self.size)

    def parts(self) -> Iterator[Part]:
        """A part's file lasts until the next is asked for. Unpacking proves that it is whole."""
        part = self._whole
        with _naming_faults(part.name), part.path.open("rb") as file:
            start = file.peek()
            if start.startswith(_ZIP_START):
                yield from self._members(part, file, 1)
            elif start.startswith(PARQUET_START) or self._is_tidy_text(part, file):
                yield part
            else:
                file.seek(0)
                yield from self._unpacked(part, file, 0)

    def tidy_text(self) -> tuple[Part, bytes] | None:
        """Its one part and all its content, if it is text that DuckDB can read where it lies."""
        part = self._whole
        with _naming_faults(part.name), part.path.open("rb") as file:
            is_binary = file.peek().startswith((_ZIP_START, PARQUET_START))
            if is_binary or not self._is_tidy_text(part, file):
                return None
            file.seek(0)
            return part, file.read()

    def _is_tidy_text(self, part: Part, file: io.BufferedReader) -> bool:
        return not self._encoding and not _opener(part, file.peek()) and _is_tidy(file)

    def _unpacked(self, part: Part, stream: io.BufferedReader, layers: int) -> Iterator[Part]:
        if layers > _MOST_LAYERS:
            raise OSError(f"it is packed more than {_MOST_LAYERS} times over; unpack it first")
        start = stream.peek()
        if opener := _opener(part, start):
            inside = replace(part, origin=part.origin.parent / "unpacked")
            with _buffered(opener(stream)) as unpacked:
                yield from self._unpacked(inside, unpacked, layers + 1)
            return
        with NamedTemporaryFile(dir=self._scratch) as copy:
            if start.startswith((PARQUET_START, _ZIP_START)):
                shutil.copyfileobj(stream, copy)
            else:
                _copy_tidily(stream, copy, self._encoding)
            copy.flush()
            if start.startswith(_ZIP_START):
                yield from self._members(part, copy, layers + 1)
            else:
                yield replace(part, path=Path(copy.name))

    def _members(self, part: Part, file: IO[bytes], layers: int) -> Iterator[Part]:
        with zipfile.ZipFile(file) as archive:
            if _SPREADSHEET_MEMBERS & set(archive.namelist()):
                raise OSError("it is a spreadsheet; save it as CSV")
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not _CLUTTER.search(member.filename)
            ]
            for member in members:
                name = f"{part.name}/{printable(member.filename)}"
                origin = part.origin.parent / member.filename
                inside = Part(name, part.path, origin, part.size / len(members))
                with _naming_faults(name), archive.open(member) as stream:
                    yield from self._unpacked(inside, _buffered(stream), layers)

    def _reachable(self, path: Path) -> Path:
        """DuckDB cannot read a pipe twice, nor open a name with a backslash or not in UTF-8."""
        if not path.is_file():
            with path.open("rb") as pipe:
                return self._kept(pipe)
        if "\\" not in path.as_posix() and as_utf8(str(path)) == str(path):
            return path
        (link := self._new_path()).symlink_to(path)
        return link

    def _kept(self, pipe: IO[bytes]) -> Path:
        with (path := self._new_path()).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return path

    def _saved(self, frame: Frame, database: duckdb.DuckDBPyConnection) -> Path:
        path = self._new_path()
        try:
            database.register("frame", frame)
            database.execute(f"COPY frame TO {literal(str(path))} (FORMAT parquet)")
        except duckdb.Error as error:
            raise InputError(f"the data frame: {reason(error)}") from error
        database.unregister("frame")
        return path

    def _new_path(self) -> Path:
        return Path(mkdtemp(dir=self._scratch), "input")


def _buffered(stream: Any) -> io.BufferedReader:
    return io.BufferedReader(stream)


def _opener(part: Part, start: bytes) -> Callable[[IO[bytes]], Any] | None:
    # Brotli alone starts with no mark of its own.
    if part.origin.suffix.lower() == ".br" and not start.startswith(PARQUET_START):
        return lambda stream: pyarrow.CompressedInputStream(stream, "brotli")
    return next((opener for mark, opener in _OPENERS.items() if start.startswith(mark)), None)


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def _is_tidy(text: IO[bytes]) -> bool:
    """DuckDB refuses mixed line ends and lines of spaces, and its lenient mode can lose rows."""
    has_bare_feeds = has_returns = False
    while block := text.read(_BLOCK_BYTES) + text.readline(_BLOCK_BYTES):
        if _LINE_OF_SPACES.search(b"\n" + block):
            return False
        if b"\r" in block:
            has_returns = True
            has_bare_feeds |= block.count(b"\r") != block.count(b"\n")
        else:
            has_bare_feeds |= b"\n" in block
    return not (has_returns and has_bare_feeds)


def _copy_tidily(source: IO[bytes], copy: IO[bytes], encoding: str | None) -> None:
    # Bytes that are not UTF-8 pass through, so that DuckDB can name their line.
    errors = "strict" if encoding else "surrogateescape"
    with io.TextIOWrapper(source, encoding or "utf-8", errors) as text:
        while block := text.read(_BLOCK_BYTES) + text.readline(_BLOCK_BYTES):
            lines = f"\n{block}".encode(errors=errors)
            copy.write(_LINE_OF_SPACES.sub(b"\n", lines)[1:])
