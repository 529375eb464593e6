"""Attention, as blocks of queries and keys that run as ordinary layers on resident scores.

For each block of queries: fetch it; then for each block of keys that the mask leaves visible,
multiply by the keys, update the running softmax, and multiply by the values; then divide by the
sums. Blocks are padded to equal sizes. The lanes do the softmax of one tile of scores as it drains,
while the array works on the next.
"""

from typing import NamedTuple

from systola.config.machine import ACTIVATION, SUM, Machine, ceil_div
from systola.model.cost.buffers import granules, whole_words
from systola.model.cost.energy import no_events
from systola.model.cost.ideal import ideal_cycles
from systola.model.cost.job import MEETING, A, B, C, Job, job_of
from systola.model.cost.moves import bus_cycles, whole_bytes
from systola.model.cost.prices import Prices
from systola.model.cost.schedule import load_cycles
from systola.model.cost.shape import PRODUCT, Heads, counted_shape, matmul_shape
from systola.model.cost.step import whole_cycles
from systola.model.cost.sums import Sums, mapping_sums, no_sums, plus
from systola.model.cost.tiling import Tiling, plain_cut, steps_of
from systola.model.search.choice import LATENCY, Choice, better, fits, nothing_fits
from systola.model.search.mapper import Aim, map_plain
from systola.workload.vector import OPERATIONS_PER_ELEMENT

SOFTMAX_OPS = OPERATIONS_PER_ELEMENT["softmax"]
RESCALE_OPS = 2
"""For each element of the running output: a multiplication, and the sum with the new block."""
LARGEST_GROUP_FACTOR = 64


FETCH_QUERIES, FETCH_KEYS, BY_KEYS, BY_VALUES, FINISH = range(5)


class Part(NamedTuple):
    stage: int
    job: Job
    times: int


class Scratch(NamedTuple):
    """The bytes of a block's own tensors. Scores and keys have banks of their own."""

    queries: int
    scores: int
    outputs: int
    """There are two: the block's, and the running sum."""
    keys: int


def block_ladder(machine: Machine, job: Job) -> list[Tiling]:
    """From the whole layer down: fewer key-value heads, then half of the longer side.

    A block's g is key-value heads, its k the query heads of each, its m queries and its n keys.
    """
    shape, heads = job.shape, job.shape.heads
    groups, sharers, queries, keys = shape.groups, heads.per_kv, heads.queries, shape.n
    fewest_keys = min(machine.rows, machine.cols)
    ladder = []
    while True:
        g, k = plain_cut(shape.groups, groups), plain_cut(heads.per_kv, sharers)
        m, n = plain_cut(heads.queries, queries), plain_cut(shape.n, keys)
        ladder.append(Tiling(g, m, k, n, True, 0))
        rows = queries * sharers
        if groups > 1:
            factor = 2
            while groups % factor and factor <= LARGEST_GROUP_FACTOR:
                factor += 1
            groups = 1 if groups % factor else groups // factor
        elif keys > fewest_keys and (keys > rows or rows <= machine.rows):
            keys = ceil_div(keys, 2)
        elif queries > 1:
            queries = ceil_div(queries, 2)
        elif sharers > 1:
            sharers = ceil_div(sharers, 2)
        else:
            return ladder


def _floor_sum(count: int, step: int, start: int, divisor: int) -> int:
    """Return Σ ⌊(start + i·step) ÷ divisor⌋ over i below `count`, as Euclid's algorithm would."""
    total = 0
    while count > 0:
        total += count * (count - 1) // 2 * (step // divisor) + count * (start // divisor)
        step, start = step % divisor, start % divisor
        count, start = divmod(step * count + start, divisor)
        step, divisor = divisor, step
    return total


def visible_blocks(heads: Heads, keys: int, query_block: int, key_block: int) -> int:
    """Count one head's pairs of blocks in which at least one query sees one key."""
    query_blocks, key_blocks = ceil_div(heads.queries, query_block), ceil_div(keys, key_block)
    past = keys - heads.queries
    # The blocks of queries that cannot see the last key end their row of blocks early.
    short = (heads.queries - heads.ahead - 1) // query_block
    first_end = past + query_block + heads.ahead + key_block - 1
    blocks = _floor_sum(short, query_block, first_end, key_block)
    blocks += (query_blocks - short) * key_blocks
    oldest = past - heads.behind
    whole = min(query_blocks, max(0, ceil_div(-oldest, query_block)))
    start = oldest + whole * query_block
    return blocks - _floor_sum(query_blocks - whole, query_block, start, key_block)


def blocks_of(job: Job, tiling: Tiling) -> int:
    shape = job.shape
    each = visible_blocks(shape.heads, shape.n, tiling.m.full.size, tiling.n.full.size)
    return tiling.g.tiles * tiling.k.tiles * each


def block_sizes(tiling: Tiling) -> tuple[int, int, int]:
    """Return a block's key-value heads, its rows of queries for each, and its keys."""
    return tiling.g.full.size, tiling.m.full.size * tiling.k.full.size, tiling.n.full.size


def parts_of(machine: Machine, job: Job, tiling: Tiling) -> list[Part]:
    """Return the layers that a block size makes of the attention, and how often each runs."""
    shape, heads, (groups, rows, keys) = job.shape, job.shape.heads, block_sizes(tiling)
    queries, outputs = groups * rows * heads.key_size, groups * rows * heads.value_size
    role, meeting = shape.b.role, job.resident & MEETING
    blocks, query_blocks = blocks_of(job, tiling), steps_of(tiling) // tiling.n.tiles
    parts = []
    if not job.resident & A:
        fetch = counted_shape(queries, queries, ACTIVATION, ACTIVATION, 0)
        parts.append(Part(FETCH_QUERIES, job_of(machine, fetch, C), query_blocks))
    on_chip = A | C | job.resident & B
    if heads.values_in_keys and not job.resident & B:
        fetch = counted_shape(1, groups * keys * heads.key_size, role, role, 0)
        parts.append(Part(FETCH_KEYS, job_of(machine, fetch, C), blocks))
        on_chip |= B
    by_keys = matmul_shape(groups, rows, heads.key_size, keys, role, ACTIVATION, SOFTMAX_OPS)
    by_values = matmul_shape(groups, rows, keys, heads.value_size, role, SUM, RESCALE_OPS)
    finish = counted_shape(outputs, outputs, SUM, ACTIVATION, shape.fused_ops)
    parts.append(Part(BY_KEYS, job_of(machine, by_keys, on_chip | meeting), blocks))
    parts.append(Part(BY_VALUES, job_of(machine, by_values, on_chip), blocks))
    parts.append(Part(FINISH, job_of(machine, finish, A | job.resident & C), query_blocks))
    return parts


def scratch_of(machine: Machine, job: Job, tiling: Tiling) -> Scratch:
    heads, (groups, rows, keys) = job.shape.heads, block_sizes(tiling)
    fetches_keys = heads.values_in_keys and not job.resident & B
    queries = 0 if job.resident & A else whole_bytes(groups * heads.key_size, job.a_bits)
    kept = whole_bytes((keys + 1) * (heads.key_size + 1), job.b_bits) if fetches_keys else 0
    return Scratch(
        whole_words(machine, rows * queries),
        whole_words(machine, rows * whole_bytes(groups * keys, job.a_bits)),
        whole_words(machine, rows * whole_bytes(groups * heads.value_size, machine.bits[SUM])),
        whole_words(machine, groups * kept),
    )


def block_granules(machine: Machine, job: Job, tiling: Tiling) -> int:
    queries, scores, outputs, keys = scratch_of(machine, job, tiling)
    rows = granules(machine, queries + 2 * outputs)
    return rows + granules(machine, scores) + granules(machine, keys)


def block_choice(machine: Machine, job: Job, aim: Aim, tiling: Tiling) -> Choice:
    """Return the cost of one block size, with the best mapping of each part."""
    reserved = block_granules(machine, job, tiling)
    aim = Aim(aim.prices, aim.objective, aim.free_granules - reserved)
    cycles, energy_pj, buffers = 0, 0.0, 0
    for part in parts_of(machine, job, tiling):
        choice = map_plain(machine, part.job, aim)
        if not fits(choice):
            return choice
        cycles += part.times * choice.cycles
        energy_pj += part.times * choice.energy_pj
        buffers = max(buffers, choice.granules)
    return Choice(cycles, energy_pj, reserved + buffers, tiling, 0, no_events(), True)


def block_parts(machine: Machine, job: Job, aim: Aim, choice: Choice) -> list[tuple[Part, Choice]]:
    """Return the plain layers behind a choice, each with its mapping."""
    room = choice.granules - block_granules(machine, job, choice.tiling)
    aim = Aim(aim.prices, aim.objective, room)
    return [
        (part, map_plain(machine, part.job, aim)) for part in parts_of(machine, job, choice.tiling)
    ]


def attention_ideal_cycles(machine: Machine, job: Job) -> int:
    """Return that of both products whole, less the share that the mask hides."""
    shape, whole = job.shape, 0
    for part in parts_of(machine, job, block_ladder(machine, job)[0]):
        whole += ideal_cycles(machine, part.job)
    return int(whole * (float(shape.macs) / (shape.groups * shape.m * shape.k * shape.n)))


def attention_sums(
    machine: Machine, prices: Prices, job: Job, tiling: Tiling, parts: list[tuple[Part, Choice]]
) -> Sums:
    shape, sums = job.shape, no_sums()
    for part, choice in parts:
        one = mapping_sums(machine, prices, part.job, choice.tiling, choice.cycles)
        sums = plus(sums, one, part.times)
    macs, steps = shape.groups * shape.m * shape.k * shape.n, steps_of(tiling)
    skipped = min(macs - shape.macs, macs // steps * (steps - blocks_of(job, tiling)))
    cycles, _, read, written, tensors, _, slots, energy = sums
    return Sums(cycles, 0, read, written, tensors, skipped, slots, energy)


def _least_cycles(machine: Machine, job: Job, tiling: Tiling) -> int:
    cycles = 0
    for _, part, times in parts_of(machine, job, tiling):
        shape = part.shape
        least = ceil_div(shape.vector_ops, machine.all_lanes)
        if shape.kind == PRODUCT:
            beats = (
                0
                if part.resident & B
                else whole_bytes(shape.b_elements, part.b_bits) // machine.beat_bytes
            )
            least = ceil_div(shape.results * (1 + shape.counted_ops), machine.all_lanes)
            least = max(least, bus_cycles(machine, beats), whole_cycles(machine, part))
        cycles += times * (least + load_cycles(machine, 0))
    return cycles


def map_attention(machine: Machine, job: Job, aim: Aim) -> Choice:
    ladder = [
        x
        for x in block_ladder(machine, job)
        if block_granules(machine, job, x) <= aim.free_granules
    ]
    best = nothing_fits()
    for least, index in sorted([(_least_cycles(machine, job, t), i) for i, t in enumerate(ladder)]):
        if aim.objective == LATENCY and fits(best) and best.cycles < least:
            break
        choice = block_choice(machine, job, aim, ladder[index])
        if fits(choice):
            best = better(aim.objective, choice, best)
    return best
