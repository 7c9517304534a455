"""`Chart`: a title and its panels, as a file, in a notebook, or for a page to draw."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import vl_convert
from jinja2.utils import htmlsafe_json_dumps
from rich.cells import cell_len, chop_cells

from ..errors import BitmillError
from ..text import printable
from .panel import Panel, shortened
from .theme import MUTED, WIDTH, Theme, config

FORMATS = (".png", ".svg", ".html")


@dataclass(frozen=True, repr=False)
class Chart:
    title: str
    subtitle: str
    panels: list[Panel]
    warnings: Sequence[str] = ()
    # The notes of the report itself.
    remarks: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"<Chart {self.title!r}>"

    @property
    def notes(self) -> list[str]:
        """What a reader must know to read the panels rightly."""
        own = [note for panel in self.panels for note in panel.notes]
        return list(dict.fromkeys([*own, *self.remarks]))

    def save(self, path: str | PathLike[str], theme: Theme = "light") -> None:
        """The name's ending chooses the format. A page follows its reader's theme."""
        match (path := Path(path)).suffix.lower():
            case ".png":
                path.write_bytes(self.png(theme))
            case ".svg":
                path.write_text(self.svg(theme), encoding="utf-8")
            case ".html":
                path.write_text(self.html(), encoding="utf-8")
            case _:
                raise BitmillError("a chart's name must end in .png or .svg, or in .html")

    def png(self, theme: Theme = "light") -> bytes:
        return vl_convert.vegalite_to_png(self.spec(theme), scale=2, allowed_base_urls=[])

    def svg(self, theme: Theme = "light") -> str:
        return vl_convert.vegalite_to_svg(self.spec(theme), allowed_base_urls=[])

    def html(self) -> str:
        """One page with tooltips, which needs no network."""
        page = jinja2.Template(_asset("page.html"), autoescape=True, finalize=as_shown)
        return str(page.render(chart=self, script=script(), style=style()))

    def spec(self, theme: Theme = "light") -> dict[str, Any]:
        """The whole chart in Vega-Lite, which `altair.Chart.from_dict` takes."""
        if not self.panels:
            raise BitmillError("the report has no rows, so there is nothing to draw")
        parts = [
            panel.marks.properties(
                data=alt.NamedData(f"panel{number}"),
                width=WIDTH,
                height=panel.height,
                title=alt.Title(
                    shortened(panel.heading, 100), fontSize=14, offset=10, frame="group"
                ),
            )
            for number, panel in enumerate(self.panels)
        ]
        texts = [self.subtitle, *map("Warning: {}".format, self.warnings)]
        below = [line for text in texts for line in _wrapped(text, 120)]
        title = alt.Title(
            _wrapped(self.title, 84), subtitle=below, fontSize=19, offset=20, subtitlePadding=8
        )
        notes = _wrapped(" ".join(self.notes), 140, most=8) or ""
        footer = alt.Title(
            notes, orient="bottom", fontSize=12, fontWeight="normal", color=MUTED, offset=18
        )
        body = alt.VConcatChart(vconcat=parts, title=footer, spacing=32)
        body = body.resolve_scale(color="independent")
        spec = alt.VConcatChart(vconcat=[body], title=title, padding=24).to_dict(validate=False)
        return spec | {
            "config": config(theme),
            "datasets": {f"panel{number}": one.rows for number, one in enumerate(self.panels)},
        }

    def for_page(self) -> str:
        """JSON for a `data-chart` in single quotes. `draw.js` sets the widths and the theme."""
        chart = {
            "themes": {"light": config("light"), "dark": config("dark")},
            "panels": [
                {
                    "heading": printable(panel.heading),
                    "leastWidth": panel.least_width,
                    "spec": panel.marks.to_dict(validate=False, context={"top_level": False})
                    | {"data": {"values": panel.rows}, "height": panel.height},
                }
                for panel in self.panels
            ],
        }
        return htmlsafe_json_dumps(chart, separators=(",", ":"))

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        """A notebook that cannot draw Vega-Lite shows the picture."""
        return {"application/vnd.vegalite.v6+json": self.spec(), "image/svg+xml": self.svg()}


@functools.cache
def script() -> str:
    """The JavaScript that draws charts on a page: Vega, from vl-convert, and `draw.js`."""
    return f"{vl_convert.javascript_bundle()}\n{_asset('draw.js')}"  # type: ignore[call-arg]


def style() -> str:
    return _asset("chart.css")


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def as_shown(value: object) -> object:
    """For a template: a name may hold bytes and controls that a page must not."""
    return printable(value) if type(value) is str else value


def _wrapped(text: str, width: int, most: int = 3) -> list[str]:
    """About `most` lines at most, by the room that letters take: a Chinese one takes two."""
    lines: list[str] = []
    for word in shortened(text, most * width - 20).split():
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, width)
    return lines
