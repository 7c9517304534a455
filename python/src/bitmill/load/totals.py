"""Recognises the row of totals with which spreadsheets and reports end."""

import re
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from .columns import Column
from .source import Source

ADVICE = "it looks like a row of totals; remove it"

_WORD = re.compile(
    r"(?i)\W*((grand|sub) ?)?(total[se]?|totaal|summe?|sum|gesamt|合计|合計|итого)\b"
)


def says_total(text: str) -> bool:
    return _WORD.match(text) is not None


def is_totals(
    database: DuckDBPyConnection, source: Source, row: int, labels: Sequence[Column]
) -> bool:
    """Whether it is the last row of a text file, and says so or has none of several `labels`."""
    if not source.is_text or row == 0:
        return False
    cells, label_cells = (", ".join(c.sql for c in columns) for columns in (source.columns, labels))
    rest = f"FROM {source.table} OFFSET {row}"
    query = f"SELECT [{cells}], [{label_cells}] FROM ({rest}) WHERE NOT {source.is_blank} LIMIT 2"
    match database.execute(query).fetchall():
        case [(texts, label_texts)]:
            has_no_labels = len(labels) > 1 and not any(label_texts)
            return has_no_labels or any(map(says_total, filter(None, texts)))
    return False
