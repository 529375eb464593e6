"""How a layer lies on a design's arrays or lanes, before any tiling is chosen."""

from typing import NamedTuple

from systola.config.coding import Coding, column_bits, fold_depth, is_coded, kept_of
from systola.config.machine import (
    ACTIVATION,
    IS,
    OS,
    SUM,
    WEIGHT,
    WS,
    Machine,
    array_load_cycles,
    ceil_div,
    drain_pace,
    entry_bytes,
    table_bytes,
)
from systola.model.cost.shape import (
    NO_SECOND,
    PRODUCT,
    WINDOW,
    Shape,
    coding_of,
    has_weights,
    is_depthwise,
    is_tiled,
)
from systola.program.format import ARRAY, COUNTED, LANES

A, B, C, SECOND = 1, 2, 4, 8
"""The operands, as bits of a set."""
MEETING, UNHINDERED = 16, 32
"""Beside the resident operands: that two are one tensor, or that their drawbacks do not count."""

NO_SCALES, SAME_SCALES, CHANNEL_SCALES = range(3)
SEPARATE_STREAMS = 4


class Layout(NamedTuple):
    """How a tile's work is cut into folds."""

    engine: int
    dataflow: int
    """The lanes work as `ws` does."""
    pack: int
    """The groups that share one fold: along its diagonal, or a lane each."""
    merges_taps: bool
    """Whether a fold runs along a row of the kernel, or else stays within one tap."""
    block_rows: int
    block_cols: int
    """The taps that the lanes take at once."""
    load_cycles: int
    depth: int
    """The length of k that a fold of the array covers, which sparsity makes more than its rows."""
    across: int
    """The arrays that take different folds of the output."""
    ways: int
    """The arrays that take the same fold, and each a part of its stream."""


class Job(NamedTuple):
    shape: Shape
    resident: int
    """The set of operands that stay in SRAM between layers."""
    shared: bool
    """Whether its streams may meet in a bank, and so take turns."""
    layout: Layout
    a_bits: int
    b_bits: int
    c_bits: int
    coding: Coding
    """Of B."""
    passes: int
    """The times that each fold runs, because an operand is wider than the multiplier."""
    even: bool
    """Whether tiles must start on even channels, since two share a byte."""
    drain_lanes: int
    drain_words: int
    scales: int
    record_bytes: int
    table_bytes: int
    stripe_steps: int
    """The length of one piece along its `stripe_axis`, or 0 if the layer runs whole."""


def job_of(
    machine: Machine, shape: Shape, resident: int, ways: int = 0, stripe_steps: int = 0
) -> Job:
    """Without `ways`, the arrays share out a tile in the way that is quickest for themselves."""
    bits = machine.bits
    a_bits, b_bits, c_bits = bits[shape.a.role], bits[shape.b.role], bits[shape.c.role]
    passes = ceil_div(a_bits, bits[ACTIVATION]) * ceil_div(b_bits, bits[WEIGHT])
    has_second = shape.second_rows != NO_SECOND
    shared = machine.one_bank or resident & MEETING != 0
    shared = shared or (
        has_second and shape.kind == PRODUCT and machine.granules < SEPARATE_STREAMS
    )
    layout = Layout(COUNTED, WS, 1, False, 1, 1, 0, 1, 1, 1)
    coding = coding_of(machine, shape)
    if is_tiled(shape):
        layout = _quickest_layout(machine, shape, a_bits, coding)
    if ways and has_ways(layout):
        layout = _split(layout, machine.arrays // ways, ways)
    narrowest = min(a_bits, c_bits, 8 if shape.b.role == WEIGHT else b_bits)
    narrowest = min(narrowest, bits[ACTIVATION]) if has_second else narrowest
    lanes, words = drain_pace(machine, c_bits)
    scales = NO_SCALES if shape.c.role == SUM else SAME_SCALES
    # A quantised layer with weights has a scale for each channel, whether or not it has a bias.
    if shape.per_channel or (scales == SAME_SCALES and has_weights(shape) and machine.integer):
        scales = CHANNEL_SCALES
    columns = shape.n * min(layout.pack, shape.groups)
    table = table_bytes(machine) if shape.looks_up and shape.c.role != SUM else 0
    return Job(
        shape=shape,
        resident=resident,
        shared=shared,
        layout=layout,
        a_bits=a_bits,
        b_bits=b_bits,
        c_bits=c_bits,
        coding=coding,
        passes=passes,
        even=narrowest < 8,
        drain_lanes=lanes,
        drain_words=words,
        scales=scales,
        record_bytes=min(lanes, columns) * entry_bytes(machine),
        table_bytes=table,
        stripe_steps=stripe_steps,
    )


def with_resident(job: Job, resident: int) -> Job:
    """Return it with other operands resident, whose streams meet no more and no less."""
    return Job(
        job.shape,
        resident,
        job.shared,
        job.layout,
        job.a_bits,
        job.b_bits,
        job.c_bits,
        job.coding,
        job.passes,
        job.even,
        job.drain_lanes,
        job.drain_words,
        job.scales,
        job.record_bytes,
        job.table_bytes,
        job.stripe_steps,
    )


def has_ways(layout: Layout) -> bool:
    return layout.engine == ARRAY and layout.dataflow != OS


def weight_bytes(machine: Machine, job: Job) -> int:
    """Return the size of a layer's weights as they lie in SRAM, tile after tile."""
    shape, layout, rows = job.shape, job.layout, job.shape.k
    if layout.engine == LANES:
        rows = k_folds(shape, layout, False, 1, shape.taps) * layout.load_cycles
    return ceil_div(shape.groups * shape.n * column_bits(job.coding, rows), 8) * has_weights(shape)


def sharings(machine: Machine, shape: Shape, resident: int, steps: int) -> list[Job]:
    """Return a job for each way in which the arrays can share out a tile, the usual way first."""
    usual, ways = job_of(machine, shape, resident, 0, steps), 1
    jobs = [usual]
    while has_ways(usual.layout) and machine.arrays % ways == 0:
        if ways != usual.layout.ways:
            jobs.append(job_of(machine, shape, resident, ways, steps))
        ways *= 2
    return jobs


def shape_weight_bytes(machine: Machine, shape: Shape) -> int:
    """Return the bytes of a shape's weights. Only a depthwise one must be laid out to tell."""
    if is_depthwise(shape):
        return weight_bytes(machine, job_of(machine, shape, 0, 0, 0))
    return ceil_div(shape.groups * shape.n * column_bits(coding_of(machine, shape), shape.k), 8)


def executed_macs(job: Job) -> int:
    """Return those that neither a mask hides nor sparsity skips."""
    return (
        job.shape.macs // job.shape.k * kept_of(job.coding, job.shape.k)
        if job.coding.block > 1
        else job.shape.macs
    )


def stored_b_bits(job: Job) -> float:
    shape = job.shape
    if not is_coded(job.coding):
        return float(shape.b_elements) * job.b_bits
    return float(shape.groups * shape.n) * column_bits(job.coding, shape.k)


def merges_taps(job: Job, channels: int) -> bool:
    """Along a row of the kernel, a resident input has all its tensor's channels, not a tile's."""
    shape = job.shape
    if job.resident & A and not job.resident & UNHINDERED:
        return job.layout.merges_taps and shape.a.gap == 0 and channels * shape.taps == shape.k
    return job.layout.merges_taps


def _quickest_layout(machine: Machine, shape: Shape, a_bits: int, coding: Coding) -> Layout:
    x, y, _, _ = shape.windows
    channels = shape.k // shape.taps
    layouts = []
    if shape.kind == PRODUCT:
        pack = 1
        if machine.dataflow == WS and not is_coded(coding):
            pack = max(1, min(machine.rows // channels, machine.cols // shape.n, shape.groups))
        merges = shape.groups == 1 and x.dilation == 1 and channels * a_bits % 8 == 0
        load, depth = array_load_cycles(machine), fold_depth(coding, machine.rows)
        layouts.append(Layout(ARRAY, machine.dataflow, pack, merges, 1, 1, load, depth, 1, 1))
    if shape.kind == WINDOW or is_depthwise(shape):
        load = 0 if shape.kind == WINDOW else 1
        layouts.append(Layout(LANES, WS, machine.lanes, False, 1, 1, load, 1, 1, 1))
    if is_depthwise(shape) and shape.kind == PRODUCT and x.dilation == 1 and x.kernel > 1:
        cols = min(x.kernel, machine.window_cols)
        for rows in (1, min(y.kernel, machine.window_rows) if y.dilation == 1 else 1):
            load = (rows - 1) * machine.window_cols + cols
            if cols > 1:
                layouts.append(Layout(LANES, WS, machine.lanes, False, rows, cols, load, 1, 1, 1))
    best, best_cycles = layouts[0], 0
    for layout in layouts:
        arrays = machine.arrays if layout.engine == ARRAY else machine.vector_units
        if arrays == 1 and len(layouts) == 1:
            break
        depth = k_folds(shape, layout, layout.merges_taps, channels, shape.taps)
        scan = scanned(shape, layout, shape.m)
        # The stream of `os` is the sum itself, and a window slides along all of its stream.
        most_ways = 1 if layout.dataflow == OS or layout.block_cols > 1 else arrays
        for ways in range(1, most_ways + 1):
            if arrays % ways == 0:
                split = _split(layout, arrays // ways, ways)
                rounds, stream = rounds_of(machine, split, shape.groups, shape.m, scan, shape.n)
                fixed, each = fold_terms(machine, split, machine.one_bank, rounds, stream)
                cycles = fixed + depth * each
                if not best_cycles or cycles < best_cycles:
                    best, best_cycles = split, cycles
    return best


def _split(layout: Layout, across: int, ways: int) -> Layout:
    engine, dataflow, pack, merges, rows, cols, load, depth, _, _ = layout
    return Layout(engine, dataflow, pack, merges, rows, cols, load, depth, across, ways)


def k_folds(shape: Shape, layout: Layout, merges: bool, channels: int, taps: int) -> int:
    """Return the folds that are summed into each result, for a tile of those channels and taps."""
    x, y, z, _ = shape.windows
    if layout.block_cols > 1:
        return (
            ceil_div(x.kernel, layout.block_cols) * ceil_div(y.kernel, layout.block_rows) * z.kernel
        )
    if merges:
        return y.kernel * z.kernel * ceil_div(x.kernel * channels, layout.depth)
    return taps * ceil_div(channels, layout.depth)


def scanned(shape: Shape, layout: Layout, positions: int) -> int:
    """Return the vectors that a fold reads for a tile. A sliding window reads every input once."""
    if layout.block_cols == 1:
        return positions
    x, y, _, _ = shape.windows
    cols = min(positions, x.outputs)
    rows = min(positions // cols, y.outputs)
    scanned_rows = (rows - 1) * y.stride + layout.block_rows if layout.block_rows > 1 else rows
    return positions // (rows * cols) * scanned_rows * ((cols - 1) * x.stride + layout.block_cols)


def output_folds(machine: Machine, layout: Layout, groups: int, m: int, n: int) -> int:
    if layout.dataflow == WS:
        return -(-groups // layout.pack) * -(-n // machine.cols)
    if layout.dataflow == IS:
        return groups * -(-m // machine.cols)
    return groups * -(-m // machine.rows) * -(-n // machine.cols)


def rounds_of(
    machine: Machine, layout: Layout, groups: int, m: int, scan: int, n: int
) -> tuple[int, int]:
    """Return the folds of different outputs that each array runs, and the vectors in a fold."""
    rounds = -(-output_folds(machine, layout, groups, m, n) // layout.across)
    if layout.dataflow == OS:
        return rounds, machine.rows
    return rounds, -(-(scan if layout.dataflow == WS else n) // layout.ways)


def fold_terms(
    machine: Machine, layout: Layout, shared: bool, rounds: int, stream: int
) -> tuple[int, int]:
    """Return the cycles from the first read to the last sum, without the pipelines at the ends.

    They are a fixed part, and a part for each fold along k.
    """
    in_turn = layout.load_cycles + stream
    if layout.engine == LANES:
        return 0, rounds * in_turn
    wave = machine.rows + machine.cols - 2
    period = in_turn if shared else max(stream, layout.load_cycles)
    if layout.dataflow == OS:
        ending = in_turn - period + machine.rows + wave
        return ending * (1 if machine.overlap else rounds), rounds * period
    if machine.overlap:
        return in_turn - period + wave, rounds * period
    return 0, rounds * (in_turn + wave)
