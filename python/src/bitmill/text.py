"""Key names are any bytes. Here they are `str`, with invalid UTF-8 held as `os.fsdecode` does."""

import unicodedata
from collections.abc import Iterable, Sequence

Word = str | bytes | int

# Controls, surrogates, unassigned code points, and line and paragraph separators.
_UNPRINTABLE = {"Cc", "Cs", "Cn", "Zl", "Zp"}
# These reorder the text around them, such as the numbers in a table's row.
_DIRECTION_CHANGES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
_LONGEST_QUOTATION = 120


def to_text(word: Word) -> str:
    if isinstance(word, str):
        return str(word)
    if isinstance(word, bytes):
        return word.decode(errors="surrogateescape")
    # Its spelling would pass for the name of a key that is missing, and so count as nobody.
    if word is None or isinstance(word, Iterable):
        raise TypeError(
            f"a key or other argument is text, bytes or a number, not {type(word).__name__}; "
            "give several keys one by one, as in count('OR', *keys)"
        )
    return str(word)


def to_bytes(word: Word) -> bytes:
    return word if isinstance(word, bytes) else str(word).encode(errors="surrogateescape")


def printable(text: str) -> str:
    """Spells out whatever a terminal would obey, or an SVG file could not hold."""
    return text if text.isprintable() else "".join(map(_spelled_out, text))


def _spelled_out(letter: str) -> str:
    if "\udc80" <= letter <= "\udcff":
        return f"\\x{to_bytes(letter).hex()}"
    is_unsafe = (
        unicodedata.category(letter) in _UNPRINTABLE
        or unicodedata.bidirectional(letter) in _DIRECTION_CHANGES
    )
    return letter.encode("unicode_escape").decode() if is_unsafe else letter


def quoted(word: Word) -> str:
    """A user's text, as a message shows it."""
    text = to_text(word)
    cut = "..." if len(text) > _LONGEST_QUOTATION else ""
    return f"'{printable(text[:_LONGEST_QUOTATION])}{cut}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def in_bytes(size: float) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} bytes"


def as_utf8(text: str) -> str:
    """Spells out only the bytes that are not UTF-8, for formats that can hold any character."""
    return to_bytes(text).decode(errors="backslashreplace")
