"""`systola probe`."""

from pathlib import Path
from typing import Annotated

import typer

from systola.cli import destinations, options
from systola.cli.progress import progress_bar
from systola.files import refuse_existing, write_atomically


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
        typer.Option(
            "--save", metavar="DEVICE.toml", help="Write a device file; adds matmul and bandwidth."
        ),
    ] = None,
    force: options.ForceOption = False,
) -> None:
    """Measure this computer: its arithmetic, caches and memory."""
    from systola.config.device import device_toml
    from systola.host.device import DEVICE_PROBES, device_of
    from systola.report import probe as report

    if html:
        destinations.check_page(html, (), force=force)
    if save:
        destinations.check_destination("--save", save, (".toml",), ())
        refuse_existing(save, overwrite=force)
        names = names and [*names, *DEVICE_PROBES]
    with progress_bar("starting") as progress:
        found = report.probe(*names or (), quick=quick, progress=progress)
    if save:
        with write_atomically(save, overwrite=force) as scratch:
            scratch.write_text(device_toml(device_of(found)), encoding="utf-8")
    if html:
        from systola.report.html.page import write_page
        from systola.report.html.probe import probe_page

        write_page(probe_page(found), html)
    if as_json:
        options.print_json(report.probe_document(found))
    else:
        options.show(report.probe_page(found))
