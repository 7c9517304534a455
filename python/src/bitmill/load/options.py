"""What a load is to read and to fill, with every option checked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo, available_timezones

from ..errors import InputError
from ..keys import TAG, require_tag
from ..text import as_utf8, quoted
from .template import UNIT_SECONDS, Template

_MOST_DECIMALS = 9
_MOST_TTL = 2**40


@dataclass(frozen=True, eq=False)
class Output:
    """The keys of one template. `amount` is the SQL that they sum, if they do."""

    template: Template
    # None for sets.
    decimals: int | None = None
    amount: str | None = None


@dataclass(frozen=True)
class Wanted:
    """The columns and the rows to read. `time` may be None if no template has a date."""

    ids: Sequence[str]
    time: str | None
    outputs: Sequence[Output]
    where: str | None
    ids_are_names: bool
    skip_empty: bool
    # None if a fraction is an error.
    decimals: int | None

    def __post_init__(self) -> None:
        if not self.ids:
            raise InputError("name the column of ids with --id")
        if not self.outputs:
            raise InputError("name the keys to fill with --key, --count or --sum")
        if self.unit and self.time is None:
            raise InputError(
                "the key template has a date in it; name the column of times with --time"
            )
        for sql in self.amounts if self.where is None else [self.where, *self.amounts]:
            if not sql.strip():
                raise InputError("--where and --sum cannot take empty SQL")
            if as_utf8(sql) != sql:
                raise InputError(f"the SQL {quoted(sql)} is not UTF-8")
        if self.decimals is not None and not self.amounts:
            raise InputError("--decimals is for --sum, and there is none")
        if not 0 <= (self.decimals or 0) <= _MOST_DECIMALS:
            raise InputError(f"--decimals must be from 0 to {_MOST_DECIMALS}, not {self.decimals}")

    @cached_property
    def values(self) -> list[str]:
        """The columns that keys are named by."""
        return list(dict.fromkeys(c for output in self.outputs for c in output.template.columns))

    @cached_property
    def amounts(self) -> list[str]:
        return list(dict.fromkeys(o.amount for o in self.outputs if o.amount is not None))

    @cached_property
    def unit(self) -> str | None:
        """The finest that any template cuts times into."""
        units = {output.template.unit for output in self.outputs}
        return next((unit for unit in UNIT_SECONDS if unit in units), None)

    def names(self) -> list[str]:
        return [*self.ids, *self.values, *([] if self.time is None else [self.time])]


@dataclass(frozen=True)
class Writing:
    """How the keys are to be written."""

    replace: bool
    add: bool
    plain: bool
    ttl: int | None

    def __post_init__(self) -> None:
        if self.replace and self.add:
            raise InputError("give --replace or --add, not both")
        if self.ttl is not None and not 0 < self.ttl <= _MOST_TTL:
            raise InputError(f"--ttl must be from 1 to {_MOST_TTL} seconds, not {self.ttl}")


def several(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def outputs(
    keys: str | Iterable[str],
    counts: str | Iterable[str],
    sums: Mapping[str, str] | Iterable[tuple[str, str]],
    decimals: int | None,
    zone: ZoneInfo,
    shards: int | None,
) -> list[Output]:
    def template(text: str) -> Template:
        parsed = Template(text, zone)
        if shards:
            require_tag(text)
        elif TAG in text:
            raise InputError(
                f"the key template has {TAG}, which stands for a shard; add --shards N"
            )
        return parsed

    pairs = list(sums.items() if isinstance(sums, Mapping) else sums)
    if any(isinstance(pair, str) for pair in pairs):
        raise InputError("sum takes a template with what to add up, as in {'spent:%F': 'price'}")
    return [
        *(Output(template(text)) for text in several(keys)),
        *(Output(template(text), 0) for text in several(counts)),
        *(Output(template(text), decimals or 0, amount) for text, amount in pairs),
    ]


def date_warnings(wanted: Wanted) -> Iterable[str]:
    for template in (output.template for output in wanted.outputs):
        if re.search(r"%-?[dm]\W?%-?[dm]\W?%[Yy]", template.text):
            yield (
                f"the date in {quoted(template.text)} does not start with its year, so "
                "`bitmill ls` and the reports by name will not see an event; write %Y-%m-%d"
            )
        if template.unit:
            continue
        has_no_date = f"the key template {quoted(template.text)} has no date in it"
        if meant := _with_directives(template.text):
            yield f"{has_no_date}; for one, write {quoted(meant)}"
        elif wanted.time is not None and not wanted.unit:
            daily = quoted(f"{template.text}:%Y-%m-%d")
            yield f"{has_no_date}, so --time names no key; for a key a day, write {daily}"


def _with_directives(text: str) -> str | None:
    """`k:%Y-%m-%d` for `k:YYYY-MM-DD`. None if the text spells no date in such a way."""
    directives = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d", "HH": "%H"}
    if not re.search(r"(?i)YYYY|YY\W?MM|(DD|MM)\W?YY", text):
        return None
    spelled = re.sub(
        r"(?i)(?<![a-z])(?:[YMDH]{2}|T(?=HH))+(?![a-z])",
        lambda date: re.sub("|".join(directives), lambda m: directives[m[0]], date[0].upper()),
        text,
    )
    return None if spelled == text else spelled.replace("%H:%m", "%H:%M")


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower():
                return ZoneInfo(known)
    raise InputError(f"{quoted(name)} is not a time zone; one is America/New_York")
