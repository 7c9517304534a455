"""The explorer's routes.

A page holds its controls, and comes at once. Its script then fetches each report as a fragment,
so a slow one shows that it is working, and one that fails spoils no other.
"""

import re
from collections.abc import Callable
from pathlib import Path

from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from ..analysis import answer, users
from ..analysis.answers import Users
from ..charts import figure
from ..errors import BitmillError
from . import dashboards, downloads, guard
from .access import Access
from .address import ViewAddress, as_query, read_query
from .cards import card
from .database import REFUSALS, Database
from .overview import Overview
from .pickers import Controls
from .rendering import render, static, style
from .views import VIEWS, still_to_pick

_USERS_ON_A_PAGE = 100
_CELL = ("column", "period", "segment")


def create_app(database: Database, access: Access, dashboard: Path | None = None) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 10_000
    guard.install(app, access)
    pages = _Pages(database, dashboard)
    view = f"/<any({', '.join(VIEWS)}):kind>"
    routes: dict[str, Callable[..., ResponseReturnValue]] = {
        "/": pages.home,
        "/overview": pages.overview,
        "/assets/<name>": pages.asset,
        view: pages.view,
        f"{view}.<any({', '.join(downloads.FORMATS)}):format>": pages.download,
        f"{view}/<any(answer, card):size>": pages.report,
        f"{view}/choices/<id>": pages.choices,
        f"{view}/users": pages.users,
        f"{view}/users.csv": pages.all_users,
    }
    for rule, page in routes.items():
        app.get(rule)(page)
    app.post("/refresh")(pages.refresh)
    for refusal in REFUSALS:
        app.register_error_handler(refusal, pages.refused)
    app.register_error_handler(HTTPException, _turned_away)
    return app


class _Pages:
    def __init__(self, database: Database, dashboard: Path | None):
        self._database, self._dashboard = database, dashboard
        self._assets = {
            "charts.js": ("text/javascript", figure.script()),
            "explorer.js": ("text/javascript", static("explorer.js")),
            "explorer.css": ("text/css", style()),
            "icon.svg": ("image/svg+xml", static("icon.svg")),
        }

    def asset(self, name: str) -> ResponseReturnValue:
        media_type, text = self._assets.get(name) or abort(404)
        response = Response(text, mimetype=media_type, headers={"Cache-Control": "no-cache"})
        response.add_etag()
        return response.make_conditional(request)

    def home(self) -> str:
        if not self._dashboard:
            return self.overview()
        return self._page("dashboard", "dashboard", dashboard=dashboards.read(self._dashboard))

    def overview(self) -> str:
        catalogue, trend = self._database.catalogue, self._database.openings.first("trend")
        overview = Overview(catalogue, trend, request.args.get("search", ""))
        return self._page("overview", "overview", overview=overview)

    def refresh(self) -> ResponseReturnValue:
        self._database.refresh()
        return "", 204

    def view(self, kind: str) -> ResponseReturnValue:
        address, catalogue = _address(kind)[0], self._database.catalogue
        if not catalogue.events:
            return redirect("/overview")
        first = self._database.openings.first(kind)
        if not request.query_string and first.url() != address.url():
            return redirect(first.url())
        controls = Controls(address, catalogue)
        return self._page("view", kind, address, controls=controls, lacks=still_to_pick(address))

    def report(self, kind: str, size: str) -> str:
        return render(size, card=card(self._database, _address(kind)[0]))

    def choices(self, kind: str, id: str) -> str:
        address, given = _address(kind, "search")
        picker = Controls(address, self._database.catalogue).find(id) or abort(404)
        return render("choices", picker=picker, search=given.get("search", ""))

    def download(self, kind: str, format: str) -> Response:
        catalogue = self._database.catalogue
        question = _address(kind)[0].question(catalogue)
        return downloads.report(answer(self._database.mill, question, catalogue), format)

    def users(self, kind: str) -> str:
        address, given = _address(kind, *_CELL, "after")
        after = given.pop("after", None)
        if after and not (re.fullmatch("[0-9]{1,20}", after) and int(after) < 2**64):
            raise BitmillError("after must be a user's id")
        found = self._users(address, given)(int(after) if after else None, _USERS_ON_A_PAGE)
        values = {"users": found, "cell": as_query(given.items()), "is_first": not after}
        controls = Controls(address, self._database.catalogue)
        return self._page("users", kind, address, controls=controls, **values)

    def all_users(self, kind: str) -> Response:
        return downloads.all_users(self._users(*_address(kind, *_CELL)))

    def refused(self, error: Exception) -> ResponseReturnValue:
        status = 400 if isinstance(error, BitmillError) else 502
        return self._page("refusal", "", sentence=self._database.sentence(error)), status

    def _users(
        self, address: ViewAddress, cell: dict[str, str]
    ) -> Callable[[int | None, int], Users]:
        mill, catalogue = self._database.mill, self._database.catalogue
        question = address.question(catalogue)
        if "column" not in cell:
            raise BitmillError("the address names no column, so it leads to no number's users")
        column, period, segment = cell["column"], cell.get("period"), cell.get("segment")
        return lambda after, limit: users(
            mill,
            question,
            catalogue,
            column=column,
            period=period,
            segment=segment,
            after=after,
            limit=limit,
        )

    def _page(
        self, template: str, tab: str, address: ViewAddress | None = None, **more: object
    ) -> str:
        openings = self._database.openings
        tabs = {
            kind: openings.carried_over(address, kind).url() if address else f"/{kind}"
            for kind in VIEWS
        }
        frame = {"database": self._database, "has_dashboard": bool(self._dashboard), "tabs": tabs}
        return render(template, tab=tab, address=address, **frame, **more)


def _address(kind: str, *others: str) -> tuple[ViewAddress, dict[str, str]]:
    """The view that the request is about, and those of its parameters that are not the view's."""
    pairs = read_query(request.query_string)
    own = [pair for pair in pairs if pair[0] not in others]
    return ViewAddress.read(kind, own), {name: value for name, value in pairs if name in others}


def _turned_away(error: HTTPException) -> ResponseReturnValue:
    """It tells nothing of the database, since the reader may have no right to it."""
    sentence = {
        404: f"There is no page at {request.path}.",
        500: "The explorer failed, which is a bug. Its terminal has the details.",
    }.get(error.code or 500, error.description)
    return render("turned_away", sentence=sentence), error.code or 500
