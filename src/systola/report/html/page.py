"""The one layout of all reports: a title, headline figures, and cards on a grid."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import altair as alt
from jinja2 import Template

from systola.cache import cached
from systola.errors import as_path
from systola.outputs import Outputs
from systola.report.html.templates import templates
from systola.report.view.facts import Column, Fact

VEGA_SNIPPET = "window.vegaEmbed = vegaEmbed;"
"""With no snippet, vl-convert starts a JavaScript engine, which a limit on memory kills."""


@dataclass(frozen=True, slots=True)
class Table:
    """As in the terminal, a column without any text is left out."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]

    @property
    def shown(self) -> list[tuple[int, Column]]:
        return [(at, x) for at, x in enumerate(self.columns) if any(row[at] for row in self.rows)]


@dataclass(frozen=True, slots=True)
class Partial:
    """A template of web/, and the `values` that it shows."""

    template: str
    values: Any


Block = alt.Chart | alt.LayerChart | Table | Partial | str


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    blocks: Sequence[Block]
    note: str = ""
    span: int = 12
    """Twelfths of the page's width."""


@dataclass(frozen=True, slots=True)
class Page:
    title: str
    details: Sequence[str]
    figures: Sequence[Fact]
    sections: Sequence[Section]


def template(name: str, **filters: Callable[..., Any]) -> Template:
    environment = templates("systola.report.html")
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["partial"] = lambda block: isinstance(block, Partial)
    # Sorted keys would shuffle the lines of every tooltip.
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    environment.filters.update(filters)
    return environment.get_template(name)


def page_html(page: Page) -> str:
    return template("page.html", spec=_spec).render(page=page, vega=_vega())


def write_page(page: Page, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a page of one's own. An earlier one with this title is replaced, if it is unedited."""
    Outputs(page.title, force=overwrite).write({as_path(path, "the page's path"): page_html(page)})


def _spec(chart: alt.Chart | alt.LayerChart) -> Mapping[str, Any]:
    fitted = chart.properties(width="container", autosize={"type": "fit-x", "contains": "padding"})
    return fitted.to_dict(validate=False)


@cache
def _vega() -> str:
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])

    def bundle() -> bytes:
        import vl_convert

        return vl_convert.javascript_bundle(VEGA_SNIPPET, vl_version=version).encode()

    return cached("charts", (version, metadata.version("vl-convert-python")), bundle).decode()
