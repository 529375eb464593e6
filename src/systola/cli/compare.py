"""`systola compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from systola.cli import options
from systola.cli.options import option
from systola.cli.progress import progress_bar
from systola.errors import SystolaError

if TYPE_CHECKING:
    from systola.config import NPUConfig
    from systola.files import Content

NpusOption = Annotated[
    list[str] | None,
    option("--npu", "NAME_OR_FILE", "A design; give two or more. Ratios are to the first."),
]
SetOption = Annotated[
    list[str] | None,
    option("--set", "KEY=VALUE", "Change one key of every design; repeatable."),
]


def compare(
    source: options.WorkloadArgument,
    npus: NpusOption = None,
    settings: SetOption = None,
    level: options.LevelOption = "analytical",
    objective: options.ObjectiveOption = "latency",
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    generate: options.GenerateOption = None,
    draft: options.DraftOption = None,
    rate: options.RateOption = None,
    all_layers: options.AllOption = False,
    as_json: options.JsonOption = False,
    out: options.OutOption = None,
    html: options.HtmlOption = None,
    force: options.ForceOption = False,
) -> None:
    """Designs side by side, layer by layer."""
    if not npus or len(npus) < 2:
        raise SystolaError(
            "compare needs two designs or more, as in --npu edge --npu reference; "
            "for one design, use `systola run`"
        )
    from systola.npu import NPU, SIMULATED
    from systola.report.files.compare import compare_document, layers_table
    from systola.report.view.compare import view_of
    from systola.studies import compare as study

    options.check_places((source, *npus), out=out, html=html)
    designs = [load_design(npu, settings) for npu in npus]
    tokens = {"prefill": prefill, "decode": decode, "generate": generate, "draft": draft}
    workload = options.read_workload(source, batch, dims, **tokens)
    outputs = options.outputs_for([workload], designs, out, html, force=force)
    labels = study.labels_of([design.name for design in designs], npus)
    method: dict[str, Any] = {"level": level.lower(), "objective": objective.lower(), "rate": rate}
    named = dict(zip(labels, designs, strict=True))
    with progress_bar(wanted=method["level"] in SIMULATED) as progress:
        comparison = study.compare(workload, named, progress=progress, **method)

    view, files = view_of(comparison), dict[Path, "Content"]()
    if out:
        from systola.table_files import table_bytes

        files[out] = table_bytes(layers_table(comparison), out)
    if html:
        from systola.report.html import compare as html_report
        from systola.report.html.page import page_html

        files[html] = page_html(html_report.compare_page(view))
    outputs.write(files)
    if as_json:
        advice = [NPU(x.npu).advice(x.source, x) for x in comparison.reports]
        options.print_json(compare_document(comparison, advice))
    else:
        from systola.report.terminal.compare import compare_page

        options.show(compare_page(view, all_layers=all_layers))


def load_design(npu: str, settings: list[str] | None) -> "NPUConfig":
    """A setting may suit one design and not the next, so its message names the design."""
    config = options.load_config(npu, None)
    changes = options.changes_of(settings)
    try:
        return config.replace(changes) if changes else config
    except SystolaError as error:
        raise SystolaError(f"--set on {npu}: {error}") from None
