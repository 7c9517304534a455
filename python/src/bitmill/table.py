"""Rows and typed columns: what a report becomes on its way to a data frame or a CSV file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from .amounts import as_text, places
from .text import as_utf8

if TYPE_CHECKING:
    import pandas
    import polars

Cell = str | int | float | Decimal | None


@dataclass(frozen=True)
class Table:
    """A column of type `Decimal` holds a measure's numbers, which are `int` with no decimals."""

    columns: dict[str, type]
    rows: list[tuple[Cell, ...]]

    def typed_columns(self) -> dict[str, tuple[str, list[Any]]]:
        """Each column's cells, and a type that holds them exactly, as pandas and Polars name it."""
        typed = {}
        for index, (name, kind) in enumerate(self.columns.items()):
            cells: list[Any] = [row[index] for row in self.rows]
            if kind is str:
                # A frame's strings are UTF-8, so other bytes are spelled out.
                typed[name] = ("String", [cell and as_utf8(cell) for cell in cells])
            elif kind is bool:
                typed[name] = ("Boolean", cells)
            elif any(isinstance(cell, Decimal) for cell in cells):
                typed[name] = ("Decimal", [None if c is None else Decimal(c) for c in cells])
            else:
                typed[name] = ("Float64" if kind is float else _integer_type(cells), cells)
        return typed


class Report(ABC):
    """An answer that can be laid out as a table."""

    @abstractmethod
    def table(self) -> Table: ...

    def records(self) -> list[dict[str, Any]]:
        """Each row, by the names of the columns."""
        table = self.table()
        return [dict(zip(table.columns, row, strict=True)) for row in table.rows]

    def to_pandas(self) -> "pandas.DataFrame":
        """Integer columns are nullable, so a nil cell never turns counts into floats."""
        import pandas

        renamed = {
            "String": "string",
            "Boolean": "boolean",
            "Int128": "object",
            "Decimal": "object",
        }
        columns = self.table().typed_columns().items()
        return pandas.DataFrame(
            {name: pandas.Series(cells, dtype=renamed.get(t, t)) for name, (t, cells) in columns}
        )

    def to_polars(self) -> "polars.DataFrame":
        import polars

        def series(name: str, kind: str, cells: list[Any]) -> polars.Series:
            if kind != "Decimal":
                return polars.Series(name, cells, getattr(polars, kind))
            scale = places(as_text(cell) for cell in cells if cell is not None)
            return polars.Series(name, cells, polars.Decimal(scale=scale))

        columns = self.table().typed_columns().items()
        return polars.DataFrame([series(name, *column) for name, column in columns])


def _integer_type(cells: list[int | None]) -> str:
    numbers = [cell for cell in cells if cell is not None]
    low, high = min(numbers, default=0), max(numbers, default=0)
    if low >= -(2**63) and high < 2**63:
        return "Int64"
    return "UInt64" if low >= 0 and high < 2**64 else "Int128"
