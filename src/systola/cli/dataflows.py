"""`systola dataflows`."""

from typing import Annotated

import typer

from systola.cli import destinations, options


def dataflows(
    source: Annotated[str, typer.Argument(metavar="WORKLOAD", help=options.WORKLOAD_HELP)],
    npu: options.NpuOption = options.DEFAULT_NPU,
    settings: options.SetOption = None,
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
    force: options.ForceOption = False,
) -> None:
    """Weight-, output- and input-stationary side by side."""
    from systola.explore.dataflows import compare
    from systola.report.dataflows import dataflows_document, dataflows_page

    if html:
        destinations.check_page(html, (source, npu), force=force)
    config = options.load_config(npu, settings)
    comparison = compare(options.read_workload(source, batch, dims, prefill, decode), config)
    if html:
        from systola.report.html import dataflows as html_report
        from systola.report.html.page import write_page

        write_page(html_report.dataflows_page(comparison), html)
    if as_json:
        options.print_json(dataflows_document(comparison))
    else:
        options.show(dataflows_page(comparison))
