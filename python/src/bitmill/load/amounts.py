"""SQL that reads an amount as a whole number of units. What it cannot read becomes NULL."""

import re
from collections.abc import Iterable
from dataclasses import replace

from .columns import Column
from .sql import is_integer, literal, trimmed

_OF_TEXT = "DECIMAL(38, 12)"
# How a double is printed: with an exponent, or with no zero at the end but that of `.0`.
_AS_A_DOUBLE_PRINTS = r"[eE]|\.(0|[0-9]*[1-9])$"


def as_number(column: str, kind: str) -> tuple[str, str]:
    """The amount as an integer, a decimal or a double, and which of these it is."""
    if is_integer(kind) or kind == "DOUBLE" or kind.startswith("DECIMAL"):
        return column, kind
    if kind == "BOOLEAN":
        return f"{column}::BIGINT", "BIGINT"
    text = f"{column}::VARCHAR"
    if kind == "FLOAT":
        # Through its shortest spelling, or 19.99 would be 19.98999977.
        return f"{text}::DOUBLE", "DOUBLE"
    tidied = f"replace({trimmed(text)}, '\N{MINUS SIGN}', '-')"
    casts = (f"try_cast({spelling} AS {_OF_TEXT})" for spelling in (text, tidied))
    return f"coalesce({', '.join(casts)})", _OF_TEXT


def unless_digits_are_lost(amount: Column, sources: Iterable[Column], decimals: int) -> Column:
    """Fails for a number of JSON that is too large for a double to tell its units apart."""
    sql = amount.sql
    for name, text in {c.name: c.sql for c in sources if c.is_from_json}.items():
        double = f"try_cast({text} AS DOUBLE)"
        is_a_double = f"""regexp_matches({text}, '{_AS_A_DOUBLE_PRINTS}')
            AND try_cast({text} AS {_OF_TEXT}) = try_cast({double}::VARCHAR AS {_OF_TEXT})"""
        is_large = f"abs({double}) >= {2**52 / 10**decimals}"
        advice = "; write it as a JSON string with all its places, or keep fewer --decimals"
        why = f"{literal(f'{name} may have lost digits, and reads as ')} || {text} || '{advice}'"
        is_lost = f"CASE WHEN {is_large} THEN {is_a_double} END"
        sql = f"(CASE WHEN {is_lost} THEN error({why}) ELSE {sql} END)"
    return replace(amount, sql=sql)


def as_units(number: str, kind: str, decimals: int) -> str:
    """A half is rounded away from 0."""
    if is_integer(kind):
        return f"try({number}::BIGINT * {10**decimals})"
    if kind == "DOUBLE":
        scaled = f"({number} * 1e{decimals})"
        units = f"round({scaled} + sign({scaled}) * {_noise(scaled)})"
        return f"CASE WHEN abs({scaled}) < {2**53} THEN {units}::BIGINT END"
    exact = f"try(round({number}, {decimals})::DECIMAL(38, {decimals}) * {10**decimals})"
    exact = f"try_cast({exact} AS BIGINT)"
    if _digits(kind)[0] <= 18:
        return f"coalesce(try(({number} * {10**decimals})::BIGINT), {exact})"
    # Dividing a wide decimal is slow, and most amounts are right at this guess.
    guess = f"try_cast({number}::DOUBLE * 1e{decimals} AS BIGINT)"
    is_right = _are_equal(guess, number, decimals)
    return f"CASE WHEN {is_right} THEN {guess} ELSE {exact} END"


def is_rounded(units: str, number: str, kind: str, decimals: int) -> str:
    if kind == "DOUBLE":
        scaled = f"({number} * 1e{decimals})"
        return f"abs({scaled} - {units}) > {_noise(scaled)}"
    if is_integer(kind) or _digits(kind)[1] <= decimals:
        return "false"
    return f"NOT {_are_equal(units, number, decimals)}"


def _noise(scaled: str) -> str:
    """How far a float may be from the decimal that was meant, in units.

    Floats hold 1.005 as 1.00499999999999989, and make 3 * 2.55 into 7.6499999999999995.
    """
    return f"least(1e-7 + abs({scaled}) * 1e-15, 0.01)"


def _are_equal(units: str, number: str, decimals: int) -> str:
    return f"try({units}::DECIMAL(38, 0) * {10**-decimals:.{decimals}f} = {number})"


def _digits(decimal: str) -> list[int]:
    """In all, and after the point."""
    return [int(count) for count in re.findall("[0-9]+", decimal)]


def why_no_amount(value: str) -> str:
    if re.fullmatch(r"(?i)[-+]?[0-9]*\.?[0-9]*(e[-+]?[0-9]+)?", value) and re.search(
        "[0-9]", value
    ):
        return "is too large to be held exactly with these decimals"
    return (
        "is not a plain number such as -1234.50; clean it in --sum, with replace(price, ',', '') "
        "for commas between thousands, or replace(price, ',', '.') for a decimal comma"
    )
