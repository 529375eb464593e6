"""`systola compile`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from systola.cli import options
from systola.cli.options import option


def compile(
    source: Annotated[
        str, typer.Argument(metavar="MODEL", help="A trained .tflite or .onnx file.")
    ],
    out: Annotated[Path, option("--out", "FOLDER", "The folder to write.")] = Path("program"),
    npu: options.NpuOption = options.DEFAULT_NPU,
    settings: options.SetOption = None,
    objective: options.ObjectiveOption = "latency",
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    inputs: Annotated[
        Path | None, option("--input", "X.npy", "The samples to quantise a float model on.")
    ] = None,
    until: options.UntilOption = None,
    as_json: options.JsonOption = False,
    force: options.ForceOption = False,
) -> None:
    """Write the program that runs a trained network on a design."""
    from systola.report.files.program import program_document, program_files
    from systola.simulation.bundle import compile_model

    config = options.load_config(npu, settings)
    workload = options.read_workload(source, batch, dims)
    goal: Any = objective.lower()
    bundle = compile_model(config, workload, goal, inputs, until)
    files = program_files(bundle)
    outputs = options.outputs_for([bundle.report.source], [config], force=force)
    outputs.write({out / name: content for name, content in files.items()})
    if as_json:
        options.print_json(program_document(bundle))
    else:
        from systola.report.terminal.program import program_page

        options.show(program_page(bundle, out, files))
