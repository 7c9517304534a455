"""Fills the templates, for the explorer's pages and for a dashboard's file."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files

import jinja2

from ..charts import figure
from ..text import counted
from .cards import Card, Failure
from .dashboards import entry
from .views import VIEWS

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__)),
    autoescape=True,
    finalize=figure.as_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"views": VIEWS, "dashboard_entry": entry}
_TEMPLATES.filters |= {"counted": counted}
_TEMPLATES.tests["failure"] = lambda card: isinstance(card, Failure)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def style() -> str:
    return figure.style() + static("explorer.css")


def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def standalone(title: str, cards: Sequence[Card | Failure]) -> str:
    """A dashboard as one page, which needs no server and no network."""
    written = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    assets = {"style": style(), "script": figure.script()}
    return render("standalone", title=title, cards=cards, written=written, **assets)
