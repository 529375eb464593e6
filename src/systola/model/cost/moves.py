"""What one tile moves over the bus, and how long a slot's transfers take.

A run takes as many beats as it could need wherever it starts, so that no time depends on an
address. A tile's runs start on a power of two of bytes: its *alignment*.
"""

from typing import NamedTuple

from systola.config.coding import column_bits
from systola.config.machine import ACTIVATION, IS, WEIGHT, Machine, ceil_div
from systola.model.cost.job import CHANNEL_SCALES, NO_SCALES, SECOND, A, B, C, Job
from systola.model.cost.shape import EACH_IMAGE, NO_SECOND, Place
from systola.model.cost.tiling import Cut, Piece, Tiling
from systola.model.cost.timing import READ_CYCLES, STORE_CYCLES
from systola.program.format import INSTRUCTION_BYTES


class Move(NamedTuple):
    beats: int
    size_bytes: int


NO_MOVE = Move(0, 0)


def whole_bytes(elements: int, bits: int) -> int:
    return -(-elements * bits >> 3)


def run_beats(machine: Machine, run_bytes: int, alignment: int) -> int:
    return (run_bytes - alignment - 1) // machine.beat_bytes + 2


def bus_cycles(machine: Machine, beats: int) -> int:
    return -(-beats * machine.dram_cycles // machine.dram_beats)


def fetch_beats(machine: Machine) -> int:
    return -(-INSTRUCTION_BYTES // machine.beat_bytes)


def read_cycles(machine: Machine, beats: int) -> int:
    """Return the time of a slot's reads. They go with the next instruction's, and wait once."""
    all_beats = beats + fetch_beats(machine)
    return READ_CYCLES + machine.dram_latency_cycles + bus_cycles(machine, all_beats)


def store_cycles(machine: Machine, beats: int) -> int:
    """Return the time by which a store delays the reads. Its answer comes while they wait."""
    return STORE_CYCLES + machine.sram_latency_cycles + bus_cycles(machine, beats) if beats else 0


def _alignment(machine: Machine, starts: int, bits: int) -> int:
    """`starts` has a bit set for each that is set in any start, which counts elements."""
    joined = max(1, (starts & -starts) * bits >> 3) | machine.beat_bytes
    return joined & -joined


def _step(cut: Cut, each: int) -> int:
    return cut.full.span * each if cut.tiles > 1 else 0


def a_alignment(machine: Machine, job: Job, tiling: Tiling) -> int:
    shape = job.shape
    channels = shape.k // shape.taps
    starts = shape.a.alignment | _step(tiling.g, channels)
    return _alignment(machine, starts | (_step(tiling.k, 1) if channels > 1 else 0), job.a_bits)


def b_alignment(machine: Machine, job: Job, tiling: Tiling) -> int:
    """Weights are packed, tile by tile. Any other B lies as the array reads it: by k, or by n."""
    shape = job.shape
    if shape.b.role == WEIGHT:
        return machine.beat_bytes
    row, cut = (shape.k, tiling.k) if job.layout.dataflow == IS else (shape.n, tiling.n)
    starts = shape.b.alignment | row | (cut.full.size if cut.tiles > 1 else 0)
    return _alignment(machine, starts, job.b_bits)


def result_alignment(machine: Machine, job: Job, tiling: Tiling, place: Place) -> int:
    starts = place.alignment | _step(tiling.g, job.shape.n) | _step(tiling.n, 1)
    return _alignment(machine, starts, machine.bits[place.role])


def rows_touch(place: Place, bits: int, channels: int, all_channels: int) -> bool:
    """Tell whether a tile's rows are one run. A row of half bytes may end in one of padding."""
    return channels == all_channels and place.gap <= (1 if channels * bits % 8 else 0)


def _rows(machine: Machine, rows: int, together: int, row_bytes: int, alignment: int) -> Move:
    beats = rows // together * run_beats(machine, together * row_bytes, alignment)
    return Move(beats, rows * row_bytes)


def a_positions(job: Job, m: Piece, k: Piece) -> int:
    return m.span if k.run == job.shape.taps else m.span // job.shape.taps * k.run


def a_move(machine: Machine, job: Job, alignment: int, groups: int, m: Piece, k: Piece) -> Move:
    shape, channels, together = job.shape, groups * k.span, 1
    if job.resident & A:
        return NO_MOVE
    if rows_touch(shape.a, job.a_bits, channels, shape.k // shape.taps * shape.groups):
        together = m.run if k.run == shape.taps else k.run
    row_bytes = whole_bytes(channels, job.a_bits)
    return _rows(machine, a_positions(job, m, k), together, row_bytes, alignment)


def b_rows(job: Job, groups: int, k: int, n: int) -> tuple[int, int]:
    """Return a tile of B as rows and their bytes. Packed weights are one row."""
    if job.shape.b.role == WEIGHT:
        return 1, whole_bytes(groups * n, column_bits(job.coding, k))
    rows, row = (n, k) if job.layout.dataflow == IS else (k, n)
    return groups * rows, whole_bytes(row, job.b_bits)


def b_move(machine: Machine, job: Job, alignment: int, groups: int, k: int, n: int) -> Move:
    if job.resident & B or not k:
        return NO_MOVE
    rows, row_bytes = b_rows(job, groups, k, n)
    is_whole = k == job.shape.k if job.layout.dataflow == IS else n == job.shape.n
    return _rows(machine, rows, rows if is_whole else 1, row_bytes, alignment)


def c_move(machine: Machine, job: Job, alignment: int, groups: int, m: int, n: int) -> Move:
    shape = job.shape
    if job.resident & C:
        return NO_MOVE
    touch = rows_touch(shape.c, job.c_bits, groups * n, shape.groups * shape.n)
    return _rows(machine, m, m if touch else 1, whole_bytes(groups * n, job.c_bits), alignment)


def second_rows(machine: Machine, job: Job, groups: int, m: int, n: int) -> tuple[int, int]:
    """Return a tile of the second tensor as rows and their bytes."""
    shape = job.shape
    if shape.second_rows == NO_SECOND:
        return 0, 0
    channels = 1 if shape.window_sizes else groups * n
    rows = 1 if shape.second_rows == EACH_IMAGE else m
    return rows, whole_bytes(channels, machine.bits[ACTIVATION])


def second_move(machine: Machine, job: Job, alignment: int, groups: int, m: int, n: int) -> Move:
    shape, bits = job.shape, machine.bits[ACTIVATION]
    if job.resident & SECOND or shape.second_rows == NO_SECOND:
        return NO_MOVE
    rows, row_bytes = second_rows(machine, job, groups, m, n)
    if shape.window_sizes:
        return _rows(machine, rows, rows, row_bytes, 1)
    touch = rows_touch(shape.second, bits, groups * n, shape.groups * shape.n)
    return _rows(machine, rows, rows if touch else 1, row_bytes, alignment)


def chunks_of(machine: Machine, job: Job, groups: int, n: int) -> int:
    """Return the pieces, of a lane for each result, in which one position of a tile drains."""
    layout, lanes = job.layout, job.drain_lanes
    if layout.dataflow == IS:
        return groups * ceil_div(n, lanes)
    times, columns, fold = groups, n, machine.cols
    if layout.pack > 1:
        times, columns, fold = 1, groups * n, layout.pack * n
    full, rest = divmod(columns, fold)
    return times * (full * ceil_div(fold, lanes) + ceil_div(rest, lanes))


def scale_records(machine: Machine, job: Job, groups: int, n: int) -> int:
    if job.scales == CHANNEL_SCALES:
        return chunks_of(machine, job, groups, n)
    return 0 if job.scales == NO_SCALES else max(1, job.shape.window_sizes)


def scales_move(machine: Machine, job: Job, groups: int, n: int) -> Move:
    records = scale_records(machine, job, groups, n)
    return _rows(machine, records, 1, job.record_bytes, machine.beat_bytes)


def table_move(machine: Machine, job: Job) -> Move:
    return Move(ceil_div(job.table_bytes, machine.beat_bytes), job.table_bytes)


def reloads_scales(job: Job, tiling: Tiling) -> bool:
    """Tell whether the records change with every output tile, and not just with its columns."""
    return job.scales == CHANNEL_SCALES and tiling.m_outer and tiling.n.tiles > 1
