"""`systola explain`."""

from typing import Annotated, Any

import typer

from systola.cli import options
from systola.cli.options import option
from systola.cli.progress import progress_bar
from systola.errors import SystolaError

LayerArgument = Annotated[
    str | None, typer.Argument(metavar="LAYER", help="Its name, or its number from 0.")
]
TileOption = Annotated[str | None, option("--tile", "MxKxN", "Force the layer's tile.")]


def explain(
    source: options.WorkloadArgument,
    layer: LayerArgument = None,
    npu: options.NpuOption = options.DEFAULT_NPU,
    settings: options.SetOption = None,
    tile: TileOption = None,
    level: options.LevelOption = "analytical",
    objective: options.ObjectiveOption = "latency",
    batch: options.BatchOption = None,
    dims: options.DimOption = None,
    prefill: options.PrefillOption = None,
    decode: options.DecodeOption = None,
    draft: options.DraftOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """One layer's loops, buffers, time and next best mappings."""
    from systola.npu import SIMULATED
    from systola.studies import explanation
    from systola.workload.mappings import find_layer, tile_of, with_forced

    config = options.load_config(npu, settings)
    config.refuse_several_chips("explain is for")
    tokens = {"prefill": prefill, "decode": decode, "draft": draft}
    workload = options.read_workload(source, batch, dims, **tokens)
    if layer is None and len(workload.layers) > 1:
        raise SystolaError(
            f"{workload.name} has {len(workload.layers)} layers; name one, such as "
            f"{workload.layers[0].name}, from those that `systola run` lists"
        )
    index = 0 if layer is None else find_layer(workload, layer)
    if tile is not None:
        workload = with_forced(workload, {index: tile_of(tile)})
    method: dict[str, Any] = {"level": level.lower(), "objective": objective.lower()}
    with progress_bar(wanted=method["level"] in SIMULATED) as progress:
        found = explanation.explain(config, workload, index, progress=progress, **method)
    if as_json:
        from systola.report.files.documents import explanation_document

        options.print_json(explanation_document(found))
    else:
        from systola.report.terminal.explain import explanation_page

        options.show(explanation_page(found))
