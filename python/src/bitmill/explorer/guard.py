"""What every request must pass, and what every response tells the browser."""

import re
from urllib.parse import quote, urlsplit

from flask import Flask, abort, redirect, request
from werkzeug import Response

from .access import Access
from .address import as_query, read_query
from .rendering import render

_HEADERS = {
    # Vega styles its pictures in place. No script runs but the explorer's own.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def install(app: Flask, access: Access) -> None:
    @app.before_request
    def check() -> Response | None:
        if not access.answers_to(_host_name()):
            abort(403, "The explorer does not answer to this host name; --allow-host adds one.")
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        is_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        if is_foreign and not is_link:
            abort(403, "Another site may link to the explorer, but may not use it.")
        return None if request.endpoint == "asset" else _check_token(access)

    @app.after_request
    def instruct(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _host_name() -> str:
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def _cookie_name() -> str:
    """A browser shares cookies among a host's ports, so explorers would overwrite each other's."""
    return "_".join(["bitmill_explorer", *re.findall(r":([0-9]+)\Z", request.host)])


def _check_token(access: Access) -> Response | None:
    if access.token is None:
        return None
    typed = request.values.get("token")
    if typed is not None and access.admits(token=typed):
        # The token leaves the address, so that a link which is passed on does not hold it.
        query = as_query(pair for pair in read_query(request.query_string) if pair[0] != "token")
        path = quote(f"/{request.path.lstrip('/')}")
        response = redirect(f"{path}?{query}".removesuffix("?"), 303)
        response.set_cookie(_cookie_name(), access.cookie, httponly=True, samesite="Lax")
        return response
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if typed is None and access.admits(bearer, request.cookies.get(_cookie_name(), "")):
        return None
    page = render("token", is_wrong=typed is not None)
    return Response(page, 401, {"WWW-Authenticate": "Bearer"}, mimetype="text/html")
