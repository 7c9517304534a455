"""Finds small files of text that one query can read, since planning it costs more than a file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from . import totals
from .files import InputFile, Part

_MOST_FILE_BYTES = 4 << 20
# The rows of a run are held in memory until all have been checked.
_MOST_RUN_BYTES = 16 << 20


@dataclass(frozen=True)
class _Looks:
    part: Part
    first_line: bytes
    has_quotes: bool
    may_end_with_totals: bool

    def can_follow(self, leader: "_Looks") -> bool:
        """Folders may be columns, quotes need a check, and a warning of totals names its file."""
        return (
            self.first_line == leader.first_line
            and self.part.origin.parent == leader.part.origin.parent
            and (leader.has_quotes or not self.has_quotes)
            and not self.may_end_with_totals
        )


def in_runs(files: Iterable[InputFile]) -> Iterator[tuple[InputFile, list[Part]]]:
    """Each file that leads a run, and the files after it that start with the same line."""
    run: tuple[InputFile, list[Part]] | None = None
    leader, size = None, 0
    for file in files:
        looks = _looks(file)
        size += file.size
        if run and leader and looks and looks.can_follow(leader) and size <= _MOST_RUN_BYTES:
            run[1].append(looks.part)
            continue
        if run:
            yield run
        run, leader, size = (file, []), looks, 0
    if run:
        yield run


def _looks(file: InputFile) -> _Looks | None:
    if file.size > _MOST_FILE_BYTES or not (found := file.tidy_text()):
        return None
    part, text = found
    last_line = text.rstrip(b" \t\r\n,;|").rpartition(b"\n")[2].decode(errors="replace")
    has_totals = any(totals.says_total(cell.strip()) for cell in re.split('[,;|\t"]', last_line))
    return _Looks(part, text[: text.find(b"\n") + 1] or text, b'"' in text, has_totals)
