"""The one layout of all reports: a title, headline figures, and cards on a grid."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from platformdirs import user_cache_path

from systola.errors import SystolaError
from systola.files import write_atomically
from systola.report.parts import Fact

OPENING = '<!doctype html>\n<html lang="en" data-generator="systola report">'


@dataclass(frozen=True, slots=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """So many columns start at the left; the rest are figures."""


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
    environment = Environment(
        loader=PackageLoader("systola.report.html", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["partial"] = lambda block: isinstance(block, Partial)
    environment.filters.update(filters)
    return environment.get_template(name)


def page_html(page: Page) -> str:
    return template("page.html", spec=_spec).render(opening=OPENING, page=page, vega=_vega())


def write_page(page: Page, path: Path) -> None:
    """Replace whatever is there: the caller has checked the destination."""
    with write_atomically(path, overwrite=True) as scratch:
        scratch.write_text(page_html(page), "utf-8", errors="backslashreplace", newline="\n")


def is_page(path: Path) -> bool:
    """Whether `write_page` wrote this file."""
    try:
        with path.open("rb") as file:
            return file.read(len(OPENING)) == OPENING.encode()
    except OSError:
        return False


def _spec(chart: alt.Chart | alt.LayerChart) -> Mapping[str, Any]:
    fitted = chart.properties(width="container", autosize={"type": "fit-x", "contains": "padding"})
    return fitted.to_dict(validate=False)


@cache
def _vega() -> str:
    """Bundling takes most of a second, so the result is kept where the user's cache allows."""
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    name = f"vega-lite-{version}-vl-convert-{metadata.version('vl-convert-python')}.js"
    kept = user_cache_path("systola") / name
    with suppress(OSError):
        return kept.read_bytes().decode()
    bundle = vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]
    with suppress(OSError, SystolaError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(kept, overwrite=True) as scratch:
            scratch.write_bytes(bundle.encode())
    return bundle
