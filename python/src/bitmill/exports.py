"""Answers for programs and spreadsheets."""

import csv
import io
import json
from decimal import Decimal

from .amounts import as_text
from .connection import Reply
from .results import table_of
from .table import Cell, Report
from .text import as_utf8, printable

# A spreadsheet would run a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")
# JavaScript reads a number as a float, and past this one several whole numbers share a float.
_LARGEST_SAFE = 2**53 - 1


def as_csv(answer: Report | int) -> str:
    table, text = table_of(answer), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows(map(_inert, row) for row in table.rows)
    return text.getvalue()


def as_json(reply: Reply) -> str:
    return json.dumps(_valid(reply))


def rows_as_json(report: Report) -> str:
    """Unlike in a server's reply, an id or a sum that a reader might round is a string."""
    return as_json(_safe(report.records()))


def _safe(value: Reply) -> Reply:
    if isinstance(value, list):
        return [_safe(item) for item in value]
    if isinstance(value, dict):
        return {name: _safe(item) for name, item in value.items()}
    return str(value) if isinstance(value, int) and abs(value) > _LARGEST_SAFE else value


def _inert(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, Decimal):
        return as_text(cell)
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    is_number = text.removeprefix("-").isdecimal()
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) and not is_number else text


def _valid(reply: Reply) -> Reply:
    """JSON has no way to hold bytes that are not UTF-8, nor a reader more digits than a float's."""
    if isinstance(reply, Decimal):
        return float(reply) if Decimal(repr(float(reply))) == reply else as_text(reply)
    if isinstance(reply, list):
        return [_valid(item) for item in reply]
    if isinstance(reply, dict):
        return {name: _valid(value) for name, value in reply.items()}
    return as_utf8(reply) if isinstance(reply, str) else reply
