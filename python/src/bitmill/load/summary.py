"""What became of the input's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..text import counted, quoted


@dataclass
class Loaded:
    """Each row of the input is counted in one of `rows`, `filtered`, `empty` and `blank`."""

    rows: int = 0
    # Those that the rows fell in, sorted.
    keys: list[str] = field(default_factory=list)
    # Rows that `where` left out, that had no id or time, and whose every cell was empty.
    filtered: int = 0
    empty: int = 0
    blank: int = 0
    # Lines of titles and the like.
    above_header: int = 0
    # For each template, the rows that lacked one of its columns, or its amount.
    skipped: dict[str, int] = field(default_factory=dict)
    # Rows with an amount that rounding changed.
    rounded: int = 0
    # Later ids that count for an account, and those that do not because they had several.
    linked: int = 0
    unlinked: int = 0

    def notes(self) -> Iterator[str]:
        """A sentence for each count that is not 0, other than `rows`."""
        if self.filtered:
            yield f"Left out {counted(self.filtered, 'row')} by --where"
        if self.empty:
            yield f"Left out {counted(self.empty, 'row')} with no id or time"
        if self.blank:
            yield f"Left out {counted(self.blank, 'blank row')}"
        if self.above_header:
            yield f"Left out {counted(self.above_header, 'line')} above the header"
        for template, rows in self.skipped.items():
            yield f"Skipped {quoted(template)} for {counted(rows, 'row')} with an empty column"
        if self.rounded:
            yield f"Rounded the amounts of {counted(self.rounded, 'row')}"
        if self.linked:
            yield f"Linked {counted(self.linked, 'id')} to an account"
        if self.unlinked:
            yield f"Kept {counted(self.unlinked, 'id')} apart, as seen with two or more accounts"
