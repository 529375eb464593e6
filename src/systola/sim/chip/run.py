"""Building a chip with a design's memories, and clocking it through a program."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from systola.config import NPUConfig
from systola.config.coding import fold_depth
from systola.config.machine import (
    IS,
    LINE_POSITIONS,
    OS,
    Machine,
    entry_bytes,
    machine_of,
    role_dtypes,
)
from systola.dtypes import BITS, is_integer
from systola.kernels import Kernel, records
from systola.program.elements import float_format, float_values, scale_type
from systola.program.encoding import Instructions, blank
from systola.program.format import Instruction
from systola.program.image import Outcome, Program
from systola.program.rules import malformed
from systola.sim.array.edges import new_edges
from systola.sim.array.grid import OVERFLOWED, new_grid
from systola.sim.chip import drain, state
from systola.sim.chip.arrays import FEED_STAGES
from systola.sim.chip.sequencer import run_cycles
from systola.sim.numerics.adder import adder_of
from systola.sim.numerics.datapath import Datapath

CLOCK = Kernel(run_cycles, allocates=False, by_address=(state.Chip, Machine))

PE_CYCLES_A_CALL = 2**28
"""A twentieth of a second or so, after which the caller can show progress or be interrupted."""
OVERHEAD_PES = 1024
"""The rest of the chip takes as long to clock as about this many PEs."""
MOST_CELLS = 2**28
"""Of the accumulators and of the scale buffer. No program that fits in memory uses more."""


def run_program(
    config: NPUConfig,
    program: Program,
    datapath: Datapath,
    *,
    compiled: bool,
    progress: Callable[[int], None] = lambda cycles: None,
) -> Outcome:
    """Start the chip once, on the program's image. After the COUNTERS come the edges' counts."""
    chip = _build(config, machine_of(config), program, datapath, compiled=compiled)
    clock = CLOCK.compiled(datapath.variant) if compiled else CLOCK.interpreted
    control, logs, error = chip.control[0], [], ""
    cycles_a_call = 1 + PE_CYCLES_A_CALL // (config.pes + OVERHEAD_PES)
    for block, is_next_malformed in _slots(chip.machine, program):
        slots: Any = block if compiled else [Instruction(*fields) for fields in block.tolist()]
        log, control.slot = np.zeros((len(block), state.IDLE), np.int64), 0
        with np.errstate(all="ignore"):  # overflow is a result here, and the flag reports it
            while not clock(chip, slots, log, cycles_a_call):
                progress(int(chip.counters[state.CYCLES]))
        logs.append(log[: control.slot])
        if breach := control.breach or state.MALFORMED * is_next_malformed:
            error = f"at instruction {max(0, sum(map(len, logs)) - 1)}: {state.BREACHES[breach]}"
            break
    overflow = bool(control.overflow or chip.grid.marks[:, OVERFLOWED].any())
    return Outcome(program.image, np.concatenate(logs), overflow, error)


def _slots(machine: Machine, program: Program) -> Iterator[tuple[Instructions, bool]]:
    """Yield blocks to run, and whether a malformed instruction follows. The first only fetches."""
    yield blank(1), False
    for block in program.instructions():
        is_malformed = malformed(machine, block)
        if len(ends := np.flatnonzero(is_malformed | block["halt"])):
            yield block[: ends[0]], bool(is_malformed[ends[0]])
            return
        yield block, False
    yield blank(0), True


def _numbers(config: NPUConfig) -> state.Numbers:
    dtypes, codes = role_dtypes(config), np.zeros(1, np.int32)
    values = np.zeros((state.SCALE_VALUES + 1, 2**16), np.float32)
    if bits := config.weight_coding.scale_bits:
        scales = np.arange(1 << bits, dtype=f"u{bits // 8}").view(scale_type(bits))
        values[state.SCALE_VALUES, : 1 << bits] = scales
    for row, dtype in zip(values, dtypes, strict=False):
        if not is_integer(dtype) and BITS[dtype] < 32:
            row[: 1 << BITS[dtype]] = float_values(dtype)
    return state.Numbers(
        is_integer=np.array([is_integer(dtype) for dtype in dtypes]),
        float_values=values,
        mantissa_bits=np.array(
            [0 if is_integer(x) else float_format(x).nmant for x in dtypes], np.int64
        ),
        codes=codes,
        floats=codes.view(np.float32),
        activation=adder_of(config.activation_dtype),
    )


def _build(
    config: NPUConfig, machine: Machine, program: Program, datapath: Datapath, *, compiled: bool
) -> state.Chip:
    def registers(kind: Callable[[], Any]) -> Any:
        return records([kind()], compiled=compiled)

    rows, cols, arrays, lanes = machine.rows, machine.cols, machine.arrays, machine.lanes
    units, taps = machine.vector_units, machine.window_rows * machine.window_cols
    operand, total, latency = datapath.operand_type, datapath.sum_type, machine.sram_latency_cycles
    grid = new_grid(rows, cols, datapath, sums_stay=machine.dataflow == OS, arrays=arrays)
    edges = new_edges(grid, latency + FEED_STAGES)
    sram = np.zeros(machine.granules * machine.granule_bytes, np.uint8)
    sum_rows = min(machine.accumulator_rows, MOST_CELLS // (arrays * cols))
    record_bytes = lanes * entry_bytes(machine)
    transposer = {IS: (1, cols, rows), OS: (2, rows, rows)}.get(machine.dataflow, (1, 0, 0))
    blocks, depth = arrays * bool(config.block_keys), max(rows, fold_depth(machine.coding, rows))
    return state.Chip(
        machine=machine,
        numbers=_numbers(config),
        control=registers(state.Control),
        dma=registers(state.Dma),
        feeder=registers(state.Feeder),
        drain=registers(state.Drain),
        grid=grid,
        edges=edges,
        blocks=state.Blocks(
            held=np.zeros((blocks, 2, depth, max(rows, cols)), operand),
            weights=np.zeros((blocks, depth, cols), operand),
            sums=np.zeros((blocks, rows, cols), total),
            vector=np.zeros(depth, operand),
        ),
        dram=program.image,
        sram=sram,
        signed_sram=sram.view(np.int8),
        accumulators=np.zeros((2, arrays, sum_rows, cols), total),
        scales=np.zeros(
            (2, min(machine.scale_records, MOST_CELLS // record_bytes), record_bytes), np.uint8
        ),
        entries=np.zeros((lanes, 2), np.int64),
        biases=np.zeros(lanes, total),
        table=np.zeros(256, np.uint8),
        transposers=np.zeros((arrays, *transposer), operand),
        lines=np.zeros((units, machine.window_rows - 1, LINE_POSITIONS, lanes), operand),
        windows=np.zeros((units, taps, lanes), operand),
        taps=np.zeros((units, taps, lanes), operand),
        vector=np.zeros(lanes, operand),
        sums=np.zeros(lanes, total),
        folds=np.zeros((3, arrays, state.FOLD_FIELDS), np.int64),
        destinations=np.full((arrays, edges.mask + 1), -1, np.int64),
        pending_writes=np.zeros((latency + drain.STAGES + 2, units, 2), np.int64),
        bank_users=np.zeros((config.sram.banks, 2), np.int64),
        port_bits=np.zeros((state.DMA_STREAM + 1, 2), np.int64),
        dma_ranges=np.zeros((4, 2), np.int64),
        counters=np.zeros(state.IDLE + 1, np.int64),
    )
