"""A dashboard is a TOML file with a title, and a `[[report]]` for each of its panels."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from ..analysis import Question, parse
from ..errors import BitmillError
from ..text import as_utf8, quoted
from .address import ViewAddress

_MOST_REPORTS = 100


@dataclass(frozen=True)
class Dashboard:
    title: str
    reports: list[ViewAddress]


def read(path: Path) -> Dashboard:
    try:
        return _dashboard(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem)
    except OSError as error:
        raise BitmillError(f"the dashboard {path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BitmillError(f"the dashboard {path} is not UTF-8 text; save it so") from error
    except BitmillError as error:
        raise BitmillError(f"in the dashboard {path}, {error}") from error
    except (ValueError, RecursionError) as error:
        raise BitmillError(f"the dashboard {path} is not valid TOML: {error}") from error


def entry(question: Question[Any]) -> str | None:
    """The text that adds this report to a dashboard. TOML cannot hold bytes that are not UTF-8."""
    options = {
        option.name: getattr(question, field)
        for field, option in question.takes_options().items()
        if option.name in question.options()
    }
    # The library would give each event a line of its own.
    names = (tomli_w.dumps({"x": one}).removeprefix("x = ").rstrip() for one in question.events)
    text = f'[[report]]\nkind = "{question.kind}"\nevents = [{", ".join(names)}]\n'
    text += tomli_w.dumps(options)
    # A page would spell these controls as `\x85`, which TOML does not read.
    text = re.sub("[\x80-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)
    return text if text == as_utf8(text) else None


def _dashboard(fields: dict[str, Any], name: str) -> Dashboard:
    title, reports = fields.pop("title", name), fields.pop("report", [])
    if fields:
        raise BitmillError(
            f"{quoted(next(iter(fields)))} is not known; there is a title, and then each report "
            "starts with the line [[report]]"
        )
    if not isinstance(title, str):
        raise BitmillError("the title must be text in quotes")
    if not (reports and isinstance(reports, list) and all(isinstance(r, dict) for r in reports)):
        raise BitmillError("there is no report; each starts with the line [[report]]")
    if len(reports) > _MOST_REPORTS:
        raise BitmillError(f"there are {len(reports)} reports, and {_MOST_REPORTS} is the most")
    return Dashboard(title, [_report(number, one) for number, one in enumerate(reports, 1)])


def _report(number: int, options: dict[str, Any]) -> ViewAddress:
    kind = options.pop("kind", None)
    events = options.pop("events") if "events" in options else options.pop("event", [])
    try:
        if not isinstance(kind, str):
            raise BitmillError('it needs a kind, as in kind = "trend"')
        if not isinstance(events, str | list):
            raise BitmillError('events must be names in quotes, as in events = ["visit", "buy"]')
        return ViewAddress.of(parse(kind, events, options))
    except BitmillError as error:
        raise BitmillError(f"report {number} is wrong: {error}") from error
