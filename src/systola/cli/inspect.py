"""`systola inspect`."""

from systola.cli import options


def inspect(
    source: options.WorkloadArgument,
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    generate: options.GenerateOption = None,
    draft: options.DraftOption = None,
    as_json: options.JsonOption = False,
    out: options.OutOption = None,
    force: options.ForceOption = False,
) -> None:
    """What was read: layers, MACs, parameters and what is missing."""
    options.check_places([source], out=out)
    tokens = {"prefill": prefill, "decode": decode, "generate": generate, "draft": draft}
    workload = options.read_workload(source, batch, dims, **tokens)
    if out:
        from systola.report.files.tables import workload_table
        from systola.table_files import table_bytes

        outputs = options.outputs_for([workload], [], force=force)
        outputs.write({out: table_bytes(workload_table(workload), out)})
    if as_json:
        from systola.report.files.documents import workload_document

        options.print_json(workload_document(workload))
    else:
        from systola.report.terminal.workload import workload_page

        options.show(workload_page(workload))
