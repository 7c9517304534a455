"""A report, or the users behind one of its numbers, as a file."""

import re
from collections.abc import Callable, Iterable, Iterator

from flask import Response

from ..analysis.answers import Answer, Users
from ..charts import chart
from ..exports import as_csv, rows_as_json

_USERS_AT_ONCE = 10_000
_FORMATS: dict[str, tuple[str, Callable[[Answer], str | bytes]]] = {
    "csv": ("text/csv", as_csv),
    "json": ("application/json", rows_as_json),
    "png": ("image/png", lambda answer: chart(answer).png()),
    "svg": ("image/svg+xml", lambda answer: chart(answer).svg()),
}
FORMATS = tuple(_FORMATS)


def report(answer: Answer, format: str) -> Response:
    media_type, write = _FORMATS[format]
    return _file(write(answer), media_type, answer.title, format)


def all_users(page_after: Callable[[int | None, int], Users]) -> Response:
    """The first page is read before the response starts, so that a refusal can be a page."""
    first = page_after(None, _USERS_AT_ONCE)

    def text(users: Users) -> Iterator[str]:
        yield as_csv(users)
        while users.page.next is not None:
            users = page_after(users.page.next, _USERS_AT_ONCE)
            yield as_csv(users).partition("\n")[2]

    return _file(text(first), "text/csv", first.title, "csv")


def _file(body: str | bytes | Iterable[str], media_type: str, title: str, ending: str) -> Response:
    name = "-".join(re.findall("[a-z0-9]+", title.lower()))[:80] or "report"
    disposition = {"Content-Disposition": f'attachment; filename="{name}.{ending}"'}
    return Response(body, mimetype=media_type, headers=disposition)
