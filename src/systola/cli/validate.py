"""`systola validate`: errors against measured hardware."""

from pathlib import Path
from typing import Annotated

import typer

from systola.cli import options
from systola.cli.options import option
from systola.cli.progress import progress_bar
from systola.errors import SystolaError


def validate(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE.csv", help="Workloads and their measured times.")
    ],
    npu: Annotated[str | None, option("--npu", "NAME_OR_FILE", "The design measured.")] = None,
    device: Annotated[
        str | None, option("--device", "NAME_OR_FILE", "The device measured.")
    ] = None,
    settings: options.SetOption = None,
    fit: Annotated[
        bool,
        typer.Option("--fit", help="Tune a few keys; score each row with a fit to the others."),
    ] = False,
    fit_keys: Annotated[
        list[str] | None, option("--fit-keys", "KEY,...", "What to tune; at most four.")
    ] = None,
    out: Annotated[Path | None, option("--out", "FITTED.toml", "Write the fitted file.")] = None,
    columns: Annotated[
        str | None,
        option("--columns", "NAME,...", "From the left, as m,n,k,time; or as batch=HEADING."),
    ] = None,
    where: Annotated[
        list[str] | None, option("--where", "HEADING=VALUE", "Read only the rows that have it.")
    ] = None,
    time: Annotated[str | None, option("--time", "HEADING", "The measured column.")] = None,
    unit: Annotated[str | None, option("--unit", "UNIT", "s, ms, us, ns or cycles.")] = None,
    dtype: Annotated[
        str | None, option("--dtype", "TYPE", "The type of all runs, whatever the table says.")
    ] = None,
    clock_ghz: Annotated[
        float | None, option("--clock-ghz", "F", "The clock of cycles.  [default: the design's]")
    ] = None,
    symmetric_padding: Annotated[
        bool,
        typer.Option("--symmetric-padding", help="Even kernels gave one output more than P and Q."),
    ] = False,
    as_json: options.JsonOption = False,
    html: options.HtmlOption = None,
    force: options.ForceOption = False,
) -> None:
    """Errors against measured run times, beside the roofline's."""
    from systola.config.device import Device, device_toml
    from systola.config.template import as_toml
    from systola.outputs import Outputs, check_place

    if out and not fit:
        raise SystolaError("--out writes the fitted file; add --fit")
    options.check_places((table, npu, device), html=html)
    check_place("--out", out, (".toml",), (table, npu, device))
    with progress_bar("reading") as progress:
        from systola.api import validation as api
        from systola.report.terminal.validation import validation_document

        result = api.validate(
            table,
            npu,
            device,
            overrides=options.assignments("--set", settings, "clock_ghz=1.4"),
            fit=fit,
            fit_keys=",".join(fit_keys or ()),
            columns=columns or (),
            where=options.assignments("--where", where, "gpu=a100"),
            time=time,
            unit=unit,
            dtype=dtype,
            clock_ghz=clock_ghz,
            symmetric_padding=symmetric_padding,
            progress=progress,
        )
    files = {}
    if out and (chip := result.fitted):
        content = device_toml(chip) if isinstance(chip, Device) else as_toml(chip, out.parent)
        keys = ", ".join(parameter.key for parameter in result.parameters)
        files[out] = f"# Fitted to measured times: {keys}.\n{content}"
    if html:
        from systola.report.html.page import page_html
        from systola.report.html.validation import validation_page

        files[html] = page_html(validation_page(result))
    subject = result.measurements.rows, result.chip, [x.key for x in result.parameters]
    Outputs(subject, force=force).write(files)
    if as_json:
        options.print_json(validation_document(result))
    else:
        options.show(result)
