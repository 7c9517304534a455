"""Key templates: a strftime format in which `<column>` stands for that column's value."""

import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from ..errors import InputError
from ..keys import TAG
from ..text import quoted

# From the finest.
UNIT_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}

_PLACEHOLDER = re.compile(r"(<[^<>]*>|%[-_0]?.?)", re.DOTALL)
# The directives that a key may hold, by the unit that rows must be cut into for them.
_DIRECTIVES = {"minute": "MR", "hour": "HIklpP", "day": "YyCGgmbBhqUWVdejaAuwFDs"}


class Template:
    def __init__(self, text: str, zone: ZoneInfo):
        self.text, self._zone = text, zone
        # Literal text is at the even positions, and placeholders are at the odd ones.
        self._parts = _PLACEHOLDER.split(text)
        placeholders = self._parts[1::2]
        self.columns = [part[1:-1] for part in placeholders if part.startswith("<")]
        directives = [part for part in placeholders if part.startswith("%") and part != "%%"]
        for directive in directives:
            if not any(directive[-1] in letters for letters in _DIRECTIVES.values()):
                raise InputError(
                    f"the key template cannot hold {quoted(directive)}; it takes strftime's "
                    "directives for dates, hours and minutes, and %% for a percent sign"
                )
        if not text or any(bracket in part for part in self._parts[::2] for bracket in "<>"):
            raise InputError(f"{quoted(text)} is no key template; one is '<event>:%Y-%m-%d'")
        self._check_fits_together({directive[-1] for directive in directives})
        units = (u for u, own in _DIRECTIVES.items() if any(d[-1] in own for d in directives))
        self.unit = next(units, None)

    def key(self, start: datetime, values: Sequence[str]) -> str:
        """The key for the local time at which a unit starts, and a value for each column."""
        parts, unused = list(self._parts), iter(values)
        for at in range(1, len(parts), 2):
            parts[at] = next(unused) if parts[at][0] == "<" else self._spelled(parts[at], start)
        return "".join(parts)

    def pattern(self) -> re.Pattern[str]:
        """Matches the keys of any date, with a group for each column."""
        parts = [re.escape(part).replace(re.escape(TAG), r"\{[0-9]+\}") for part in self._parts]
        parts[1::2] = ["(.+)" if part[0] == "<" else r"[-\w /:%]+?" for part in self._parts[1::2]]
        return re.compile("".join(parts), re.DOTALL)

    def _spelled(self, directive: str, start: datetime) -> str:
        match directive[-1]:
            case "s":
                return str(int(start.replace(tzinfo=self._zone).timestamp()))
            case "q":
                return str((start.month + 2) // 3)
        return start.strftime(directive)

    @staticmethod
    def _check_fits_together(letters: set[str]) -> None:
        """Refuses two slips that would put ids in the wrong keys and show no sign of it."""
        if "M" in letters and not letters & set("HIkl"):
            raise InputError("the key template has %M, the minute, but no hour; %m is the month")
        if "V" in letters and letters & set("Yy") and not letters & set("Gg"):
            raise InputError(
                "the key template has %V with %Y, which names the wrong week around New Year; "
                "write %G-W%V"
            )
