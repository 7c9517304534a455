"""Keys in quotes inside a formula. The server knows only names, so each is given one."""

import re
from collections.abc import Sequence

# Python's `\w` lacks letters that the server takes, such as Hindi's vowel signs. Beyond ASCII, the
# server refuses whatever is not part of a name.
_LETTER = r"[\w\x80-\U0010ffff]"
# A key in quotes, or a word that is not a function's; either may take the surplus keys.
_OPERAND = re.compile(
    rf"""(?<!{_LETTER}) (?P<operand>
        (?<!["']) (?: "(?:[^"]|"")*+" | '(?:[^']|'')*+' ) (?!{_LETTER}|["'])
        | (?![0-9]) {_LETTER}++ (?!\s*\()
    ) (?P<dots>\s*\.\.\.)?""",
    re.VERBOSE | re.ASCII,
)
_QUOTES = ('"', "'")
_LONGEST_NAME = 32


def quote(key: str) -> str:
    """The key argument as it is written inside a formula, whatever characters it has."""
    return '"' + key.replace('"', '""') + '"'


def has_quotes(formula: str) -> bool:
    return '"' in formula or "'" in formula


def count_names(formula: str) -> int:
    """How many key arguments must follow the formula."""
    return sum(not operand.startswith(_QUOTES) for operand in _operands(formula))


def with_names(formula: str, keys: Sequence[str]) -> list[str]:
    """The formula with names for its quoted keys, and then all its key arguments in order.

    `a & "tag:x"` and `[k]` give `[a & _tag_x, k, tag:x]`. Too many or too few `keys` stay too
    many or too few, so the server still refuses them.
    """
    operands, surplus = _operands(formula), max(0, len(keys) - count_names(formula))
    taken, names = {*operands, *keys}, dict[str, str]()
    taken.update(_unquoted(operand) for operand in operands if operand.startswith(_QUOTES))
    given, arguments = list(keys), list[str]()
    for operand, takes_surplus in operands.items():
        count = surplus if takes_surplus else 0
        if not operand.startswith(_QUOTES):
            count += 1
        else:
            names[operand] = _new_name(_unquoted(operand), taken)
            arguments.append(_unquoted(operand))
        arguments += given[:count]
        del given[:count]

    def named(found: re.Match[str]) -> str:
        return names.get(found["operand"], found["operand"]) + (found["dots"] or "")

    return [_OPERAND.sub(named, formula), *arguments, *given]


def _operands(formula: str) -> dict[str, bool]:
    """Each name and quoted key in order of first appearance, and whether it takes the surplus."""
    operands: dict[str, bool] = {}
    for found in _OPERAND.finditer(formula):
        operands[found["operand"]] = operands.get(found["operand"], False) or bool(found["dots"])
    return operands


def _unquoted(operand: str) -> str:
    return operand[1:-1].replace(operand[0] * 2, operand[0])


def _new_name(key: str, taken: set[str]) -> str:
    """It resembles the key, since the server's errors speak of the name."""
    name = "_" + re.sub(r"[^A-Za-z0-9]+", "_", key)[:_LONGEST_NAME].strip("_")
    while name in taken:
        name += f"_{len(taken)}"
    taken.add(name)
    return name
