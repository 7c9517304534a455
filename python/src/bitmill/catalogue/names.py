"""Patterns over names, and the names that a misspelled one was probably meant for."""

import re
from collections.abc import Callable, Sequence

from ..text import quoted

_MOST_SUGGESTIONS = 3
# Out of 100. Names that score nearly as well as the best one are suggested with it.
_LEAST_LIKENESS, _NEARLY = 60, 5
_WORD = re.compile(r"[^\W_]+")


def matcher(pattern: str) -> Callable[[str], object]:
    """`*` stands for any text. Nothing else is special, since names may hold `?` and `[`."""
    first, *rest = map(re.escape, pattern.split("*"))
    # Atomic groups never backtrack, so a pattern with many stars cannot take exponential time.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + "".join(f".*{last}" for last in rest[-1:]), re.S).fullmatch


def nearest(name: str, names: Sequence[str]) -> list[str]:
    from rapidfuzz import fuzz, process

    wanted = name.casefold().strip()
    if alike := [other for other in names if other.casefold() == wanted]:
        return alike[:_MOST_SUGGESTIONS]
    # `country:UK` for `country:United Kingdom`, and `buy` for `app:buy` or `buy:{app}`.
    family, colon, last = wanted.rpartition(":")
    longer = [
        other
        for other in names
        if other.casefold().endswith(f":{wanted}")
        or other.casefold().startswith(f"{wanted}:{{")
        or (
            len(last) > 1
            and other.casefold().startswith(family + colon + last[0])
            and _initials(other[len(family + colon) :]) == last
        )
    ]
    if longer:
        return longer[:_MOST_SUGGESTIONS]
    scored = process.extract(
        wanted,
        names,
        scorer=fuzz.ratio,
        processor=str.casefold,
        limit=_MOST_SUGGESTIONS,
        score_cutoff=_LEAST_LIKENESS,
    )
    return [other for other, score, _ in scored if score >= scored[0][1] - _NEARLY]


def suggestion(name: str, names: Sequence[str]) -> str:
    """The end of a message about `name`, or nothing if no other is near it."""
    near = nearest(name, names)
    return f"; did you mean {' or '.join(map(quoted, near))}?" if near else ""


def _initials(text: str) -> str:
    return "".join(word[0] for word in _WORD.findall(text.casefold()))
