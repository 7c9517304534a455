"""SQL that reads ids, names and the values in keys. What it cannot read becomes NULL."""

import re

from .sql import is_fractional, is_integer, let, matches, trimmed

# From these up, a float may be the rounding of some other id.
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}
# How programs spell a missing value. Case counts, since Nan and Na are people's names.
_MISSING = (
    r"NULL|[Nn]ull|\(null\)|<null>|NONE|[Nn]one|undefined|NaN|nan|NaT|<?NA>?|#?N/A|n/a|\\N|-|"
)
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,' \u00a0\u202f]*(e[-+]?[0-9]+)?", re.IGNORECASE)


def is_missing(column: str) -> str:
    """A condition that holds for an empty cell, and for a mark that stands for one."""
    return f"coalesce({matches(trimmed(f'{column}::VARCHAR'), _MISSING)}, true)"


def as_id(column: str, kind: str) -> str:
    number = f"try_cast({column} AS UBIGINT)"
    if is_integer(kind):
        return number
    if is_fractional(kind):
        most = _EXACT_BELOW.get(kind, 2**64)
        return f"CASE WHEN {column} = floor({column}) AND {column} < {most} THEN {number} END"
    # A cast alone would round 1.5. Data frames write 7 as 7.0, but 7.000 may be seven thousand.
    text = f"{column}::VARCHAR"
    is_whole = matches("id", r"\+?[0-9]+|[0-9]{1,15}[.,]00?")
    digits = "regexp_extract(id, '[0-9]+')"
    tidied = let("id", trimmed(text), f"CASE WHEN {is_whole} THEN {digits} END")
    clean = f"CASE WHEN {matches(text, '[0-9]+')} THEN {text} ELSE {tidied} END"
    return f"try_cast({clean} AS UBIGINT)"


def as_value(column: str, kind: str) -> str:
    """A part of a key, as bytes, which may still have spaces around them."""
    if kind == "BLOB":
        return f"nullif({column}, ''::BLOB)"
    text = _as_text(column, kind)
    # The first test is only a shortcut, for text that starts with visible ASCII.
    return f"""encode(CASE WHEN {text} BETWEEN '!' AND '~' THEN {text}
        ELSE nullif({trimmed(text)}, '') END)"""


def as_name(column: str, kind: str) -> str:
    if kind == "BLOB":
        return f"CASE WHEN NOT {is_missing(column)} THEN {column} END"
    name = trimmed(_as_text(column, kind))
    return f"CASE WHEN NOT {matches(name, _MISSING)} THEN encode({name}) END"


def _as_text(column: str, kind: str) -> str:
    """A whole float loses its `.0`, so that it agrees with the same integer."""
    if not is_fractional(kind):
        return f"{column}::VARCHAR"
    text = f"regexp_replace({column}::VARCHAR, '\\.0+$', '')"
    return f"CASE WHEN abs({column}) < {_EXACT_BELOW.get(kind, 10**38)} THEN {text} END"


def why_no_id(value: str) -> str:
    if not _NUMBER.fullmatch(value):
        return "is not a number; to give such ids numbers, add --dict KEY"
    if "e" in value.lower() or re.fullmatch(r"[0-9]{8,}\.0", value):
        return "is a float that may have lost digits; export the ids as integers or as text"
    return (
        "is not a whole number from 0 to 2^64-1 in plain digits; remove any separators, or add "
        "--dict KEY to take ids as names"
    )
