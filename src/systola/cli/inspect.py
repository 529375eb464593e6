"""`systola inspect`."""

from typing import Annotated

import typer

from systola.cli import destinations, options


def inspect(
    source: Annotated[str, typer.Argument(metavar="WORKLOAD", help=options.WORKLOAD_HELP)],
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    as_json: options.JsonOption = False,
    out: options.OutOption = None,
    force: options.ForceOption = False,
) -> None:
    """What was read: layers, MACs, parameters and unmodelled operators."""
    if out:
        from systola.report import tables

        destinations.check_table(out, tables.WORKLOAD_COLUMNS, [source], force=force)
    workload = options.read_workload(source, batch, dims, prefill, decode)
    if out:
        tables.write_table(tables.workload_table(workload), out)
    if as_json:
        from systola.report.documents import workload_document

        options.print_json(workload_document(workload))
    else:
        from systola.report.workload import workload_page

        options.show(workload_page(workload))
