"""`systola probe`."""

import platform
from pathlib import Path
from typing import Annotated

import typer

from systola.cli import options
from systola.cli.options import option
from systola.cli.progress import progress_bar


def probe(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PROBE]...", help="matmul, cache, layout, simd or bandwidth.  [default: all]"
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer sizes and repeats.")] = False,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
    save: Annotated[
        Path | None,
        option("--save", "DEVICE.toml", "Write a device file; adds matmul and bandwidth."),
    ] = None,
    force: options.ForceOption = False,
) -> None:
    """Measure this computer: its arithmetic, caches and memory."""
    from systola.config.device import device_toml
    from systola.outputs import Outputs, check_place
    from systola.report.files.probe import probe_document
    from systola.report.terminal.probe import probe_page
    from systola.studies.probe.device import DEVICE_PROBES, device_of
    from systola.studies.probe.probes import measure

    options.check_places((), html=html)
    check_place("--save", save, (".toml",), ())
    names = [*names, *DEVICE_PROBES] if names and save else names
    outputs = Outputs((platform.node(), names), [html, save], force=force)
    with progress_bar() as progress:
        found = measure(names or (), quick=quick, progress=progress)
    files = {save: device_toml(device_of(found))} if save else {}
    if html:
        from systola.report.html import probe as html_report
        from systola.report.html.page import page_html

        files[html] = page_html(html_report.probe_page(found))
    outputs.write(files)
    if as_json:
        options.print_json(probe_document(found))
    else:
        options.show(probe_page(found))
