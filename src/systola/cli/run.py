"""`systola run`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from systola.cli import options
from systola.cli.options import option
from systola.cli.progress import progress_bar
from systola.errors import SystolaError

if TYPE_CHECKING:
    from systola.files import Content

WorkloadArgument = Annotated[
    str | None, typer.Argument(metavar="WORKLOAD", help=options.WORKLOAD_HELP)
]
ResultOption = Annotated[Path | None, option("--result", "Y.npy", "Write the outputs, or A × B.")]
RequantiseOption = Annotated[
    int | None,
    option("--requantise", "SHIFT", "Shift C right; store it as array.dtype."),
]
MappingsOption = Annotated[
    Path | None,
    option("--mappings", "FILE", "Force those of an edited --out table."),
]
TimelineOption = Annotated[
    Path | None,
    option("--timeline", "FILE.json", "Write a timeline for Perfetto."),
]


def run(
    source: WorkloadArgument = None,
    npu: options.NpuOption = options.DEFAULT_NPU,
    settings: options.SetOption = None,
    level: options.LevelOption = "analytical",
    objective: options.ObjectiveOption = "latency",
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    generate: options.GenerateOption = None,
    draft: options.DraftOption = None,
    rate: options.RateOption = None,
    inputs: options.InputOption = None,
    labels: options.LabelsOption = None,
    until: options.UntilOption = None,
    mappings: MappingsOption = None,
    a: options.AOption = None,
    b: options.BOption = None,
    result: ResultOption = None,
    requantise: RequantiseOption = None,
    all_layers: options.AllOption = False,
    as_json: options.JsonOption = False,
    out: options.OutOption = None,
    html: options.HtmlOption = None,
    timeline: TimelineOption = None,
    force: options.ForceOption = False,
) -> None:
    """Cycles, energy, area and the bottleneck, layer by layer."""
    from systola.model.results import Computation
    from systola.npu import NPU, SIMULATED
    from systola.outputs import digest_of_file

    tokens = {"prefill": prefill, "decode": decode, "generate": generate, "draft": draft}
    sizes = {"--batch": batch, "--dim": dims or None} | {f"--{x}": tokens[x] for x in tokens}
    matrix_options = {"--a": a, "--b": b, "--requantise": requantise}
    check_mode(source, matrix_options, sizes | {"--input": inputs, "--mappings": mappings})
    for name, value in (("--labels", labels), ("--until", until), ("--result", source and result)):
        if value is not None and not inputs:
            raise SystolaError(f"{name} needs a trained model and its --input; add that")
    # The model checks these two. Typer could, but would import the model even for `--help`.
    method: dict[str, Any] = {"level": level.lower(), "objective": objective.lower(), "rate": rate}
    read = source, npu, a, b, inputs, labels, mappings
    options.check_places(read, out=out, html=html, result=result, timeline=timeline)
    chip = NPU(options.load_config(npu, settings))
    paths = out, html, result, timeline
    found = values = None
    with progress_bar(wanted=method["level"] in SIMULATED or bool(inputs)) as progress:
        method["progress"] = progress
        if a and b:
            from systola.sim.numerics.operands import load_matrix

            matrices = load_matrix(a), load_matrix(b)
            detail = any(paths) and (digest_of_file(a), digest_of_file(b), requantise)
            outputs = options.outputs_for([], [chip.config], *paths, force=force, detail=detail)
            product = chip.run(*matrices, requantise=requantise, **method)
            report, values, found = product.report, product.C, Computation(product.overflow)
        elif inputs:
            workload = options.read_workload(source or "", batch, dims, **tokens)
            sources = [inputs, *([workload.file.path] if workload.file else [])]
            about = any(paths) and (*map(digest_of_file, sources), until)
            outputs = options.outputs_for(
                [workload], [chip.config], *paths, force=force, detail=about
            )
            inferred = chip.infer(
                workload, inputs, labels=labels, until=until, mappings=mappings, **method
            )
            report, values = inferred.report, inferred.outputs
            found = Computation(inferred.overflow, inferred.samples, inferred.accuracy)
        else:
            workload = options.read_workload(source or "", batch, dims, **tokens)
            outputs = options.outputs_for([workload], [chip.config], *paths, force=force)
            report = chip.estimate(workload, mappings=mappings, **method)
    advice = chip.advice(report.source, report)
    if a:
        # `--batch` cannot add to real matrices.
        advice[None] = tuple(
            replace(entry, change="an A with twice the rows") if entry.what == "batch" else entry
            for entry in advice[None]
        )

    files: dict[Path, Content] = {}
    if timeline:
        from systola.report.files.timeline import timeline_json

        files[timeline] = timeline_json(report.source, report)
    if result:
        files[result] = result_bytes(result, values)
    if out:
        from systola.report.files.tables import run_table
        from systola.table_files import table_bytes

        files[out] = table_bytes(run_table(report), out)
    if html:
        from systola.report.html import run as html_report
        from systola.report.html.page import page_html

        files[html] = page_html(html_report.run_page(report, advice, found))
    outputs.write(files)
    if as_json:
        from systola.report.files.documents import run_document

        options.print_json(run_document(report, advice, found))
    else:
        from systola.report.terminal.run import run_page

        options.show(run_page(report, advice, all_layers=all_layers, found=found))


def result_bytes(path: Path, values: Any) -> bytes:
    from systola.arrays import npy_bytes, npz_bytes

    if path.suffix.lower() == ".npz":
        return npz_bytes(values if isinstance(values, dict) else {"output": values})
    if isinstance(values, dict):
        raise SystolaError(f"--result {path}: the model has {len(values)} outputs; end it in .npz")
    return npy_bytes(values)


def check_mode(
    source: str | None, matrix_options: dict[str, Any], workload_options: dict[str, Any]
) -> None:
    """Refuse a mix of the two ways to run, where an option would go unheeded."""
    if source is None and (matrix_options["--a"] is None or matrix_options["--b"] is None):
        raise SystolaError(
            "run needs a WORKLOAD, such as resnet50 or 256x4096x4096, or both --a and --b"
        )
    unheeded, purpose = (
        (workload_options, "a WORKLOAD, not real matrices")
        if source is None
        else (matrix_options, "real matrices, not a WORKLOAD")
    )
    for name, value in unheeded.items():
        if value is not None:
            raise SystolaError(f"{name} is for {purpose}; leave out one or the other")
