"""The user's own SQL, of `--where` and `--sum`.

Every cell of CSV and JSON is read as text, so that no guess of a type can differ from one file to
the next. Here such a cell becomes an exact decimal wherever the expression uses it as a number.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice
from typing import Any

import duckdb

from ..errors import InputError
from ..text import quoted
from .columns import Column, named
from .ids import is_missing
from .source import Source
from .sql import is_fractional, is_integer, literal, reason

_BEFORE, _AFTER = "SELECT (", "\n)"
_DOLLAR_FIELD = re.compile(r"""('[^']*'|"[^"]*")|(?<=\.)(\$\w+)""")
_PATH = re.compile(r"[\w$][\w$ .]*")
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "^"}
_ORDERING = re.compile("COMPARE_(GREATER|LESS)|BETWEEN")
_EQUALITY = re.compile("COMPARE_(NOT_?)?(EQUAL|IN|DISTINCT_FROM)")
# Their result is one of their operands, so those are numbers if the result is used as one.
_EXTREMES = {"greatest", "least"}
_MOST_READINGS = 256
_EXACT = "DECIMAL(38, 9)"
# Each factor adds nine places to a product, and a decimal has only 38 digits.
_MOST_EXACT_FACTORS = 3
# Text that may have more places than an exact decimal keeps, as a rate of exchange does.
_FINER_THAN_EXACT = r"\.[0-9]{10}|[eE]-"
# Text that a float may round, as it would a long id.
_LONGER_THAN_FLOAT = "^[^.]*[0-9]{16}"

Node = dict[str, Any]


@dataclass(frozen=True)
class _Mention:
    """A column's name in the text. `start` and `end` count bytes."""

    name: str
    start: int
    end: int
    is_number: bool


class Expression:
    def __init__(self, database: duckdb.DuckDBPyConnection, option: str, text: str):
        self._database, self._option, self.text = database, option, text
        sql = _DOLLAR_FIELD.sub(lambda found: found[1] or f'"{found[2]}"', text)
        self._sql = f"{_BEFORE}{sql}{_AFTER}".encode()
        for end in sorted(set(_compared_constants(self._parsed())), reverse=True):
            self._sql = self._sql[:end] + f"::{_EXACT}".encode() + self._sql[end:]
        parsed = self._parsed()
        self._syntax_error: str | None = parsed.get("error_message")
        self._divides_whole = '"function_name": "//"' in json.dumps(parsed)
        self._mentions = sorted(_mentions(parsed, set()), key=lambda mention: mention.start)

    def _parsed(self) -> Node:
        query = "SELECT json_serialize_sql(?)"
        [(tree,)] = self._database.execute(query, [self._sql.decode()]).fetchall()
        return dict(json.loads(tree))

    def names(self) -> list[str]:
        """The columns that it may stand on."""
        return [self.text] if self._syntax_error else [m.name for m in self._mentions]

    def condition(self, source: Source, find: Callable[[str], Column]) -> str:
        # In a `CASE`, DuckDB skips the right side of an `AND` whose left side is false.
        frame = "CASE WHEN {} THEN true ELSE false END"
        return self._bound(source, find, lambda kind: True, frame).sql

    def amount(self, source: Source, find: Callable[[str], Column]) -> Column:
        """A column's name needs no quotes, whatever it holds."""
        if named(self.text, source.columns) or self._syntax_error and _PATH.fullmatch(self.text):
            return find(self.text)
        if [(m.start, m.end) for m in self._mentions] == [(len(_BEFORE), len(self._sql) - 2)]:
            return find(self._mentions[0].name)
        return self._bound(source, find, lambda kind: is_integer(kind) or is_fractional(kind))

    def _bound(
        self,
        source: Source,
        find: Callable[[str], Column],
        is_best: Callable[[str], bool],
        frame: str = "{}",
    ) -> Column:
        """Decides which text cells are numbers, by trying ever more until DuckDB accepts the SQL.

        The first reading whose type `is_best` wins, or else the first that is accepted at all.
        """
        if self._syntax_error:
            raise self._refusal(
                f"{self._syntax_error}; a column whose name has spaces, or is a word of SQL, "
                'goes in "double quotes"'
            )
        columns = {mention: find(mention.name) for mention in self._mentions}
        texts = [mention for mention, column in columns.items() if column.kind == "VARCHAR"]
        certain = [mention for mention in texts if mention.is_number]
        open = [mention for mention in texts if not mention.is_number]
        choices = chain.from_iterable(combinations(open, n) for n in range(len(open) + 1))
        kind = _EXACT if self.text.count("*") < _MOST_EXACT_FACTORS else "DOUBLE"
        accepted, errors = [], []
        for chosen in islice(choices, _MOST_READINGS):
            numbers = [*certain, *chosen]
            sql, floats = (
                frame.format(self._spelled(columns, numbers, each)) for each in (kind, "DOUBLE")
            )
            try:
                # In `WHERE`, DuckDB refuses what is not a function of one row, such as `sum()`.
                query = f"SELECT {sql} FROM {source.table} WHERE {sql} IS NULL"
                exact = Column(self.text, sql, self._database.sql(query).types[0])
            except (duckdb.BinderException, duckdb.CatalogException) as error:
                errors.append(reason(error).split("; Candidate")[0].replace("WHERE clause", "it"))
                continue
            accepted.append(_unrounded(exact, floats, [columns[each] for each in numbers]))
            if is_best(exact.kind):
                return accepted[-1]
        if accepted:
            return accepted[0]
        raise self._refusal(errors[0])

    def _spelled(self, columns: dict[_Mention, Column], numbers: list[_Mention], kind: str) -> str:
        pieces, at = [], len(_BEFORE) - 1
        for mention, column in columns.items():
            sql = self._as_number(column, kind) if mention in numbers else column.sql
            pieces += [self._sql[at : mention.start].decode(), f"({sql})"]
            at = mention.end
        return "".join(pieces) + self._sql[at:].decode()

    def _as_number(self, column: Column, kind: str) -> str:
        if self._divides_whole:
            raise self._refusal(
                f"{quoted(column.name)} is read as a decimal, whose fraction // would keep; "
                "write trunc(a / b)"
            )
        text = column.sql
        before = literal(f"{self._option} takes {column.name} for a number, but it holds '")
        after = literal("'; clean it with replace(), or cast it to its type, as in ::DATE")
        refusal = f"error({before} || {text} || {after})"
        number = f"try_cast({text} AS {kind})"
        if kind == "DOUBLE":
            # NaN marks a missing value, but DuckDB would take it for the largest of numbers.
            number = f"nullif({number}, 'NaN')"
        return f"coalesce({number}, CASE WHEN NOT {is_missing(text)} THEN {refusal} END)"

    def _refusal(self, why: str) -> InputError:
        return InputError(f"{self._option} {quoted(self.text)}: {why}")


def _unrounded(exact: Column, floats: str, numbers: list[Column]) -> Column:
    """Takes `floats` for a row in which an exact decimal would round one of the `numbers`."""
    if not numbers:
        return exact
    if exact.kind.startswith("DECIMAL"):
        # The first cast drops the noise in a float's last digits.
        floats = f"({floats})::{_EXACT}::{exact.kind}"
    is_finer, is_longer = (
        " OR ".join(f"regexp_matches({number.sql}, '{pattern}')" for number in numbers)
        for pattern in (_FINER_THAN_EXACT, _LONGER_THAN_FLOAT)
    )
    needs_floats = f"({is_finer}) AND ({is_longer}) IS NOT TRUE"
    return replace(exact, sql=f"(CASE WHEN {needs_floats} THEN {floats} ELSE {exact.sql} END)")


def _mentions(tree: Any, parameters: set[str], is_number: bool = False) -> Iterator[_Mention]:
    """`parameters` are those of the lambdas around `tree`, which are no columns."""
    if isinstance(tree, list):
        for item in tree:
            yield from _mentions(item, parameters, is_number)
    elif isinstance(tree, dict) and tree.get("class") == "COLUMN_REF":
        steps, start = tree["column_names"], tree["query_location"]
        if steps[0] not in parameters and not re.fullmatch("(?i)current_(date|time.*)", steps[0]):
            yield _Mention(".".join(steps), start, start + tree["query_location_length"], is_number)
    elif isinstance(tree, dict):
        if tree.get("syntax_type") == "LAMBDA_KEYWORD":
            parameters = parameters | {name.name for name in _mentions(tree["lhs"], set())}
        if "class" in tree:
            is_inherited = is_number and tree.get("function_name") in _EXTREMES
            is_number = is_inherited or _takes_numbers(tree)
        for name, child in tree.items():
            if name != "subquery":
                yield from _mentions(child, parameters, is_number)


def _compared_constants(tree: Any) -> Iterator[int]:
    """The ends of the integers that a function's result is compared with for equality.

    DuckDB would round text to the integer's type, so that `trim(' 0.4') = 0` would be true.
    """
    if isinstance(tree, dict) and "class" in tree and _tests_equality(tree):
        first, *others = _operands(tree)
        for one, constants in [(first, others), (others[0], [first])] if others else []:
            if _may_give_text(one):
                for node in constants:
                    if node["class"] == "CONSTANT" and node["literal"]["kind"] == "INTEGER":
                        yield node["query_location"] + node["query_location_length"]
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _compared_constants(child)


def _may_give_text(node: Node) -> bool:
    """For a node that is compared with a number. Columns are then read as numbers themselves."""
    if node.get("function_name") in _EXTREMES:
        return any(map(_may_give_text, _operands(node)))
    return node["class"] in ("FUNCTION", "OPERATOR", "CASE") and not _takes_numbers(node)


def _tests_equality(node: Node) -> bool:
    """A `nullif` with no operands is left for DuckDB to refuse."""
    is_nullif = node.get("function_name") == "nullif" and bool(node["arguments"])
    return is_nullif or _EQUALITY.fullmatch(node["type"]) is not None


def _takes_numbers(node: Node) -> bool:
    """Whether its operands are numbers. To DuckDB, '0.4' equals 0, and '9' is more than '10'."""
    if node.get("function_name") in _ARITHMETIC:
        return True
    if not re.search("COMPARE|BETWEEN", node["type"]) and node.get("function_name") != "nullif":
        return False
    operands = list(_operands(node))
    if _ORDERING.search(node["type"]) and all(o["class"] == "COLUMN_REF" for o in operands):
        return True
    return any(_is_numeric(operand) for operand in operands)


def _operands(node: Node) -> Iterator[Node]:
    for child in node.values():
        for item in child if isinstance(child, list) else [child]:
            if isinstance(item, dict) and "class" in (operand := item.get("expression", item)):
                yield operand


def _is_numeric(node: Node) -> bool:
    if node["class"] == "CONSTANT":
        return node["literal"]["kind"] not in ("STRING", "NULL", "BOOLEAN") and bool(
            re.fullmatch(r"-?[0-9.][0-9._e+-]*", node["literal"].get("text", ""), re.IGNORECASE)
        )
    return node.get("function_name") in _ARITHMETIC and any(map(_is_numeric, _operands(node)))
