"""The row-stationary part of the comparison of dataflows, in words and rows."""

from collections.abc import Sequence

from systola.report import text
from systola.report.view.facts import Column, headed
from systola.sim.array.row_mapping import PE_INPUTS, PE_SUMS, PE_WEIGHTS
from systola.studies.dataflows import Comparison
from systola.studies.row_stationary import RowCheck, RowLayer, convolution_of
from systola.workload.layers import Product

MAPPING = "Row-stationary lays copies of a set of PEs, filter rows × output rows, on the array."
LAYER_COLUMNS = (
    Column("Layer", shrinks_to=12),
    *headed("Filter", "Output", "Set", "Copies", "Busy PEs", "Of the array", words=0),
)


def layer_rows(layers: Sequence[RowLayer]) -> list[list[str]]:
    return [
        [
            layer.name,
            f"{layer.convolution.down.kernel}×{layer.convolution.across.kernel}",
            f"{layer.convolution.down.outputs}×{layer.convolution.across.outputs}",
            f"{layer.mapping.set_rows}×{layer.mapping.set_cols}",
            f"{layer.mapping.sets:,}",
            f"{layer.counts.busy_pes:,}",
            text.percent(layer.counts.busy_pes / (layer.mapping.rows * layer.mapping.cols)),
        ]
        for layer in layers
    ]


def check_sentence(check: RowCheck) -> str:
    piece = check.piece
    sizes = (
        f"{piece.down.outputs}×{piece.across.outputs} outputs, "
        f"{text.plural(piece.channels * piece.groups, 'channel')} and "
        f"{text.plural(piece.filters * piece.groups, 'filter')}"
    )
    return (
        f"stepped {check.layer}{f', cropped to {sizes},' * check.cropped} and gave NumPy's "
        "result, with the counts that its formula gives"
    )


def notes(comparison: Comparison) -> list[str]:
    rows = comparison.row_stationary
    if not rows:
        return [
            "Row-stationary, Eyeriss's dataflow, needs a workload with 1-D or 2-D convolutions."
        ]
    lines = [
        f"Row-stationary is counted on one array, with dense weights, and is not timed or priced. "
        f"Each of its PEs holds {PE_WEIGHTS} weights, {PE_INPUTS} inputs and {PE_SUMS} sums, "
        "as in Eyeriss."
    ]
    if elsewhere := len(rows.layers) - rows.compared:
        lines.append(
            f"The reads and writes leave out {text.plural(elsewhere, 'depthwise convolution')} "
            "that the vector unit runs."
        )
    layers = comparison.workload.layers
    if solid := sum(
        isinstance(x, Product) and bool(x.axes) and not convolution_of(x) for x in layers
    ):
        lines.append(f"Row-stationary leaves out {text.plural(solid, '3-D convolution')}.")
    return lines
