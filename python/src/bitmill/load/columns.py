"""Finds a column by its name, or a nested field by its path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from duckdb.sqltypes import VARCHAR, DuckDBPyType

from ..errors import InputError
from ..text import quoted
from .sql import literal

_MOST_COLUMNS_LISTED = 30


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    type: DuckDBPyType = VARCHAR
    # DuckDB passes a JSON number with a fraction through a double, even to give it as text.
    is_from_json: bool = False

    @property
    def kind(self) -> str:
        return str(self.type)


class MissingColumnError(InputError):
    def __init__(self, name: str, names: Sequence[str]):
        listed = ", ".join(map(quoted, [*filter(None, names)][:_MOST_COLUMNS_LISTED]))
        self.nearest = _nearest(name, names)
        guess = f"; did you mean {quoted(self.nearest)}?" if self.nearest else ";"
        has = "It has" if self.nearest else "it has"
        super().__init__(f"no column is named {quoted(name)}{guess} {has} {listed}")


def find(name: str, columns: Sequence[Column]) -> Column:
    """A column of that very name wins over a nested field."""
    for head, path in _cuts(name):
        if (column := named(head, columns)) and (found := _inside(column, path)):
            return replace(found, name=name if path else column.name)
    raise MissingColumnError(name, [column.name for column in columns])


def named(name: str, columns: Sequence[Column]) -> Column | None:
    """Case matters only between columns that differ in nothing else."""
    alike = [column for column in columns if folded(column.name) == folded(name)]
    best = [column for column in alike if column.name == name] or alike
    if len(best) > 1:
        raise InputError(f"{len(alike)} columns are named {quoted(name)}; rename all but one")
    return best[0] if best else None


def heads(name: str) -> list[str]:
    """The names of the columns that `name` may stand for, or lie in."""
    return [head for head, _ in _cuts(name)]


def folded(name: str) -> str:
    return name.strip().casefold()


def _cuts(name: str) -> list[tuple[str, list[str]]]:
    steps = name.split(".")
    return [(".".join(steps[:at]), steps[at:]) for at in range(len(steps), 0, -1)]


def _inside(column: Column, path: list[str]) -> Column | None:
    if not path:
        return column
    if column.type.id == "struct":
        fields: Any = column.type.children
        members = [
            Column(f"{column.name}.{name}", f"struct_extract_at({column.sql}, {at})", kind)
            for at, (name, kind) in enumerate(fields, 1)
        ]
        return find(".".join([column.name, *path]), members)
    if column.type.id in ("map", "list", "variant"):
        return Column(column.name, _from_json(f"({column.sql})::JSON", path), is_from_json=True)
    if column.type.id != "varchar":
        return None
    # Text that is no object has no fields, but an object that is cut off must not pass for empty.
    text = f"{column.sql}::VARCHAR"
    broken = f"error({literal(column.name + ' holds broken JSON: ')} || left({text}, 80))"
    check = f"CASE WHEN starts_with({text}, '{{') AND NOT json_valid({text}) THEN {broken} END"
    field = f"coalesce(try({_from_json(text, path)}), {check})"
    return Column(column.name, field, is_from_json=True)


def _from_json(json: str, path: list[str]) -> str:
    """A dot may also be a part of a field's own name, as in `utm.source`."""
    steps = [step.replace("~", "~0").replace("/", "~1") for step in path]
    pointers = dict.fromkeys(f"/{joint.join(steps)}" for joint in "./")
    return f"coalesce({', '.join(f'json_extract_string({json}, {literal(p)})' for p in pointers)})"


def _nearest(name: str, names: Sequence[str]) -> str | None:
    def bare(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    by_letters = {bare(other): other for other in reversed(names) if bare(other)}
    close = get_close_matches(bare(name), by_letters, n=1, cutoff=0.75)
    longer = [letters for letters in by_letters if len(bare(name)) > 2 and bare(name) in letters]
    best = close or sorted(longer, key=len)
    return by_letters[best[0]] if best else None
