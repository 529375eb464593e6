"""Recording a stimulus on the cycle level's array.

Its PEs carry no valid bits. A twin array is therefore clocked beside the real one, with a 1 in
place of every activation and a single 1 among the weights of each sum: wherever the twin holds a 1,
the real value is valid. Latencies are so measured on the simulated wiring.
"""

from dataclasses import replace

import numpy as np

from systola.kernels import Kernel
from systola.program.elements import Matrix
from systola.sim.array.edges import Edges, clock_array, new_edges
from systola.sim.array.grid import INPUTS, OVERFLOWED, SUMS, WEIGHTS, Grid, new_grid, window
from systola.sim.numerics.adder import NARROW_FLOAT
from systola.sim.numerics.datapath import design_datapath
from systola.sim.numerics.order import peak
from systola.sim.trace.folding import LOAD_CYCLE
from systola.sim.trace.recording import Recording
from systola.sim.trace.stimulus import Stimulus

REAL, TWIN = range(2)
INTERPRETED_PE_S = 0.3e-6
INTERPRETED_ROUNDING_PE_S = 6e-6

CLOCK = Kernel(clock_array, allocates=False)


def simulate(stimulus: Stimulus) -> Recording:
    folding, config = stimulus.folding, stimulus.folding.config
    datapath = design_datapath(config, folding.k * peak(stimulus.a) * peak(stimulus.b))
    grid = new_grid(folding.rows, folding.cols, datapath, sums_stay=folding.sums_stay, arrays=2)
    edges = new_edges(grid)
    pe_s = INTERPRETED_ROUNDING_PE_S if datapath.adder.kind == NARROW_FLOAT else INTERPRETED_PE_S
    work_s = 2 * folding.cycles * folding.rows * folding.cols * pe_s
    clock = CLOCK.compiled(datapath.variant) if CLOCK.pays_to_compile(work_s) else clock_array

    recording = _blank(grid, folding.cycles, *folding.watched)
    offers = {REAL: stimulus, TWIN: _twin(stimulus)}
    with np.errstate(all="ignore"):  # overflow is a result here, and the flag reports it
        for cycle in range(folding.cycles):
            for unit, offer in offers.items():
                _offer(grid, edges, unit, cycle, offer)
                clock(grid, edges, unit, cycle)
            _sample(grid, edges, cycle, recording)
    return recording


def _twin(stimulus: Stimulus) -> Stimulus:
    counted = stimulus.swaps if stimulus.folding.sums_stay else stimulus.shadow_rows == 0
    first_tile = np.zeros_like(stimulus.first_tile)
    first_tile[0] = not stimulus.folding.sums_stay
    return replace(stimulus, first_tile=first_tile, lefts=stimulus.valid, tops=counted)


def _offer(grid: Grid, edges: Edges, unit: int, cycle: int, stimulus: Stimulus) -> None:
    line = unit, cycle & edges.mask
    edges.lefts[line] = stimulus.lefts[cycle]
    edges.tops[line] = stimulus.tops[cycle]
    edges.shadow_rows[line] = stimulus.shadow_rows[cycle]
    edges.swaps[line] = stimulus.swaps[cycle]
    edges.bottoms[line] = 0  # `os` writes only the columns that it unloads
    if cycle == LOAD_CYCLE:
        grid.shadows[unit] = stimulus.first_tile.ravel()


def _blank(grid: Grid, cycles: int, rows: int, cols: int) -> Recording:
    pes, edge = (cycles, rows, cols), (cycles, grid.cols)
    return Recording(
        weights=np.zeros(pes, grid.weights.dtype),
        activations=np.zeros(pes, grid.inputs.dtype),
        sums=np.zeros(pes, grid.sums.dtype),
        shadows=np.zeros(pes, grid.shadows.dtype),
        valid=np.zeros(pes, np.bool_),
        outputs=np.zeros(edge, grid.sums.dtype),
        output_valid=np.zeros(edge, np.bool_),
        overflow=np.zeros(cycles, np.bool_),
    )


def _sample(grid: Grid, edges: Edges, cycle: int, recording: Recording) -> None:
    _, rows, cols = recording.valid.shape

    def watched(registers: Matrix) -> Matrix:
        return registers.reshape(grid.rows, grid.cols)[:rows, :cols]

    recording.weights[cycle] = watched(grid.weights[REAL, window(grid, REAL, WEIGHTS)])
    recording.activations[cycle] = watched(grid.inputs[REAL, window(grid, REAL, INPUTS)])
    recording.sums[cycle] = watched(grid.sums[REAL, window(grid, REAL, SUMS)])
    recording.shadows[cycle] = watched(grid.shadows[REAL])
    recording.valid[cycle] = watched(grid.inputs[TWIN, window(grid, TWIN, INPUTS)])
    recording.outputs[cycle] = edges.bottoms[REAL, cycle & edges.mask]
    recording.output_valid[cycle] = edges.bottoms[TWIN, cycle & edges.mask]
    # A float that leaves its range becomes infinite, and raises no flag.
    finite = np.isfinite(recording.sums[cycle]) & np.isfinite(recording.shadows[cycle])
    raised = grid.marks[REAL, OVERFLOWED] or not finite.all()
    recording.overflow[cycle] = raised or recording.overflow[cycle - 1]
