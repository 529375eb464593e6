"""The instruction, declared once. The encoder, the RTL's package and the C header follow from it.

One instruction is one slot of the schedule. Its parts work at the same time, each on a different
tile, and the slot ends when all are done. Every size and address is worked out, so the chip only
counts and adds.

A transfer is a box of runs. A run has `bytes` bytes and always takes `beats` beats of the bus,
wherever it starts; no beats means no transfer. In SRAM the runs lie one after the other. Transfers
count in bytes. All other addresses, steps and limits count bits of SRAM.
"""

from dataclasses import dataclass, field, fields
from itertools import accumulate
from typing import Any, NamedTuple

FORMAT = 1

NO_ENGINE, ARRAY, LANES, COUNTED = range(4)
"""What computes in a slot. COUNTED work takes its time and its ports, but the circuit lacks it.

It reads `a_group_step` bytes at `a_address` and `b_group_step` at `b_address`, keeps the lanes busy
for `folds` cycles, and writes `c_row_step` bytes at `c_address`. In place of its results
it writes a copy of the first operand with `starts_sums`, and otherwise zeros.
"""

TRANSFERS = ("store", "fetch", "load_a", "load_b", "load_second", "load_scales", "load_table")
"""Those of a slot, in their order. The fetch is of the next instruction."""

DRAM, SRAM, STEP, LENGTH, COUNT, SIDE, VALUE, MULTIPLIER, SHIFT = 40, 37, 32, 28, 24, 13, 18, 31, 7
"""The widths of the kinds of field."""


def bits(width: int, meaning: str = "", *, signed: bool = False) -> Any:
    return field(default=0, metadata={"width": width, "meaning": meaning, "signed": signed})


@dataclass(slots=True, eq=False, repr=False)
class Instruction:
    mark: int = bits(32, "of the format and the chip that it was compiled for")
    halt: int = bits(1, "the program has ended")
    shared: int = bits(1, "all buffers may share a bank, so the drain and the reads take turns")

    store_dram: int = bits(DRAM, "store a tile of results")
    store_sram: int = bits(SRAM - 3)
    store_bytes: int = bits(LENGTH)
    store_beats: int = bits(LENGTH)
    store_runs: int = bits(COUNT)
    store_stride: int = bits(STEP)

    a_dram: int = bits(DRAM, "load a tile of inputs")
    a_sram: int = bits(SRAM - 3)
    a_bytes: int = bits(LENGTH)
    a_beats: int = bits(LENGTH)
    a_runs: int = bits(COUNT)
    a_stride: int = bits(STEP)
    a_runs_y: int = bits(COUNT)
    a_jump_y: int = bits(STEP, "from the start of the last run inside it to the start of the next")
    a_runs_z: int = bits(COUNT)
    a_jump_z: int = bits(STEP)
    a_runs_image: int = bits(COUNT)
    a_jump_image: int = bits(STEP)

    b_dram: int = bits(DRAM, "load a tile of weights")
    b_sram: int = bits(SRAM - 3)
    b_bytes: int = bits(LENGTH)
    b_beats: int = bits(LENGTH)
    b_runs: int = bits(COUNT)
    b_stride: int = bits(STEP)

    second_dram: int = bits(DRAM, "load a tile of the drain's second tensor")
    second_sram: int = bits(SRAM - 3)
    second_bytes: int = bits(LENGTH)
    second_beats: int = bits(LENGTH)
    second_runs: int = bits(COUNT)
    second_stride: int = bits(STEP)

    scales_dram: int = bits(DRAM, "load records into one half of the scale buffer")
    scales_half: int = bits(1)
    scales_bytes: int = bits(COUNT)
    scales_beats: int = bits(COUNT)
    scales_runs: int = bits(COUNT)
    scales_stride: int = bits(COUNT)
    table_dram: int = bits(DRAM, "load the look-up table")
    table_beats: int = bits(9)

    engine: int = bits(2, "compute one tile into a half of the accumulators")
    half: int = bits(1)
    starts_sums: int = bits(1)
    takes_greatest: int = bits(1)
    folds: int = bits(STEP)
    load_cycles: int = bits(SIDE + 1, "of each fold, before its vectors stream")
    run: int = bits(COUNT, "the inputs of one tap, or one row of taps, for one group or pack")
    all_runs: int = bits(STEP)
    columns: int = bits(COUNT, "the results of one position, for one group or pack")
    all_columns: int = bits(COUNT)
    a_address: int = bits(SRAM)
    a_ring_end: int = bits(SRAM, "a row that would start here or later lies ring_bits earlier")
    a_ring_bits: int = bits(STEP)
    a_group_step: int = bits(STEP)
    padding: int = bits(VALUE, "stands for the inputs outside the limits", signed=True)
    x_origin: int = bits(
        STEP, "input = origin + output × step + tap × tap_step, if from 0 to the limit", signed=True
    )
    x_limit: int = bits(STEP)
    x_count: int = bits(COUNT)
    x_step: int = bits(STEP)
    x_taps: int = bits(COUNT)
    x_tap_step: int = bits(STEP)
    y_origin: int = bits(STEP, "", signed=True)
    y_limit: int = bits(STEP)
    y_count: int = bits(COUNT)
    y_step: int = bits(STEP)
    y_taps: int = bits(COUNT)
    y_tap_step: int = bits(STEP)
    z_origin: int = bits(STEP, "", signed=True)
    z_limit: int = bits(STEP)
    z_count: int = bits(COUNT)
    z_step: int = bits(STEP)
    z_taps: int = bits(COUNT)
    z_tap_step: int = bits(STEP)
    images: int = bits(COUNT)
    image_step: int = bits(STEP)
    window_rows: int = bits(5, "the taps that the lanes take at once, and how far they move")
    window_cols: int = bits(9)
    window_y_stride: int = bits(COUNT)
    window_x_stride: int = bits(COUNT)
    b_address: int = bits(SRAM)
    b_row_step: int = bits(STEP)
    b_group_step: int = bits(STEP)
    b_last_kept: int = bits(4, "N − 1 and M − 1, if the weights are N:M sparse")
    b_last_place: int = bits(4)
    b_scaled: int = bits(1, "whether they lie in groups with scales")
    diagonal_rows: int = bits(SIDE + 1, "the block of the array that each group of a pack takes")
    diagonal_cols: int = bits(SIDE)
    position_folds: int = bits(COUNT)
    across: int = bits(11, "how several arrays share out the tile")
    ways: int = bits(11)
    a_role: int = bits(2, "the number types, which the circuit takes to be its own")
    b_role: int = bits(2)
    passes: int = bits(7)

    c_rows: int = bits(COUNT, "drain that many positions from a half of the accumulators")
    c_half: int = bits(1)
    c_role: int = bits(2)
    c_from_array: int = bits(1)
    c_across: int = bits(11)
    c_ways: int = bits(11)
    c_groups: int = bits(COUNT)
    c_group_columns: int = bits(COUNT)
    c_fold_columns: int = bits(SIDE)
    c_last_fold_columns: int = bits(SIDE)
    c_group_rows: int = bits(COUNT)
    c_address: int = bits(SRAM)
    c_row_step: int = bits(STEP)
    c_ring_end: int = bits(SRAM)
    c_ring_bits: int = bits(STEP)
    scaled: int = bits(1, "add a bias and rescale, by the records in a half of the scale buffer")
    scaled_half: int = bits(1)
    scaled_by_channel: int = bits(1)
    scaled_by_second: int = bits(1, "the second tensor gives the record for each position")
    rounds_twice: int = bits(1)
    first_low: int = bits(VALUE, "clamp, before any zero point", signed=True)
    first_high: int = bits(VALUE, signed=True)
    combines: int = bits(1, "add a second tensor, or multiply by it")
    multiplies: int = bits(1)
    negates_first: int = bits(1, "subtract that term in place of adding it")
    negates_second: int = bits(1)
    second_address: int = bits(SRAM)
    second_row_step: int = bits(STEP)
    second_ring_end: int = bits(SRAM)
    second_ring_bits: int = bits(STEP)
    second_zero: int = bits(VALUE, signed=True)
    first_multiplier: int = bits(MULTIPLIER)
    first_shift: int = bits(SHIFT)
    second_multiplier: int = bits(MULTIPLIER)
    second_shift: int = bits(SHIFT)
    last_multiplier: int = bits(MULTIPLIER)
    last_shift: int = bits(SHIFT)
    last_rounds_twice: int = bits(1)
    zero: int = bits(VALUE, "add the zero point, and clamp", signed=True)
    low: int = bits(VALUE, signed=True)
    high: int = bits(VALUE, signed=True)
    looks_up: int = bits(1)
    c_counted_ops: int = bits(4, "of the lanes on each result, such as a softmax's; only counted")


class Field(NamedTuple):
    name: str
    start: int
    width: int
    signed: bool
    meaning: str


_STARTS = list(accumulate((each.metadata["width"] for each in fields(Instruction)), initial=0))
FIELDS = tuple(
    Field(each.name, start, **each.metadata)
    for each, start in zip(fields(Instruction), _STARTS, strict=False)
)
INSTRUCTION_BYTES = -(-_STARTS[-1] // 64) * 8
