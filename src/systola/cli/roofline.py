"""`systola roofline`: devices and designs on one roofline."""

from typing import Annotated

import typer

from systola.cli import options
from systola.cli.options import option
from systola.errors import SystolaError


def roofline(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WORKLOAD]...", help=f"{options.WORKLOAD_HELP}  [default: five named products]"
        ),
    ] = None,
    devices: Annotated[
        list[str] | None,
        option("--device", "NAME_OR_FILE", "A device; repeatable.  [default: the catalogue]"),
    ] = None,
    npus: Annotated[
        list[str] | None, option("--npu", "NAME_OR_FILE", "Add a design; repeatable.")
    ] = None,
    settings: options.SetOption = None,
    host: Annotated[bool, typer.Option("--host", help="Measure this computer and add it.")] = False,
    dtype: Annotated[
        str | None,
        option("--dtype", "TYPE", "What the devices compute in.  [default: fp16, or the nearest]"),
    ] = None,
    traffic: Annotated[
        str | None, option("--traffic", "KIND", "single-pass or mapped.  [default: single-pass]")
    ] = None,
    reuse: Annotated[
        float | None, option("--reuse", "R", "Take a naive loop's traffic, divided by R.")
    ] = None,
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    generate: options.GenerateOption = None,
    draft: options.DraftOption = None,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
    force: options.ForceOption = False,
) -> None:
    """Devices and designs on one roofline: which wins, and why."""
    from systola.api import roofline as api
    from systola.config.device import Device
    from systola.report.files.roofline import roofline_document
    from systola.workload.products import PRODUCTS

    options.check_places((*(sources or ()), *(devices or ()), *(npus or ())), html=html)
    if settings and not npus:
        raise SystolaError("--set changes a design; name one, as in --npu reference")
    tokens = {"prefill": prefill, "decode": decode, "generate": generate, "draft": draft}
    workloads = [options.read_workload(x, batch, dims, **tokens) for x in sources or PRODUCTS]
    designs = [options.load_config(npu, settings) for npu in npus or ()]
    others = [Device.load(name) for name in devices or ()]
    outputs = options.outputs_for(workloads, designs, html, force=force, detail=(others, host))
    result = api.roofline(
        workloads,
        others or None,
        designs,
        host=host,
        dtype=dtype,
        traffic=traffic,
        reuse=reuse,
    )
    if html:
        from systola.report.html.page import page_html
        from systola.report.html.roofline import roofline_page

        outputs.write({html: page_html(roofline_page(result))})
    if as_json:
        options.print_json(roofline_document(result))
    else:
        options.show(result)
