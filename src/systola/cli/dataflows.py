"""`systola dataflows`."""

from systola.cli import options


def dataflows(
    source: options.WorkloadArgument,
    npu: options.NpuOption = options.DEFAULT_NPU,
    settings: options.SetOption = None,
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    draft: options.DraftOption = None,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
    force: options.ForceOption = False,
) -> None:
    """Weight-, output-, input- and row-stationary compared."""
    from systola.studies.dataflows import compare

    options.check_places((source, npu), html=html)
    config = options.load_config(npu, settings)
    workload = options.read_workload(
        source, batch, dims, prefill=prefill, decode=decode, draft=draft
    )
    outputs = options.outputs_for([workload], [config], html, force=force)
    comparison = compare(workload, config)
    if html:
        from systola.report.html import dataflows as html_report
        from systola.report.html.page import page_html

        outputs.write({html: page_html(html_report.dataflows_page(comparison))})
    if as_json:
        from systola.report.files.dataflows import dataflows_document

        options.print_json(dataflows_document(comparison))
    else:
        from systola.report.terminal.dataflows import dataflows_page

        options.show(dataflows_page(comparison))
