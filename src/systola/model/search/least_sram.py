"""The smallest SRAM in which no tensor between two layers must leave the chip."""

from bisect import bisect_left
from functools import cache

from systola.config import NPUConfig
from systola.config.machine import Machine, machine_of
from systola.model.cost.buffers import Buffer, Buffers, buffer_of, buffers_of, granules_of
from systola.model.cost.job import A, B, C, Job, job_of
from systola.model.cost.shape import ATTENTION, is_tiled
from systola.model.cost.tiling import Tiling
from systola.model.search.attention import block_granules, block_ladder
from systola.model.search.groups import Group, has_level, ring_operands, room_of_group
from systola.model.search.ladder import ladders
from systola.model.search.network import IN_DRAM, Network, narrow_kinds, smallest_split
from systola.model.search.options import depths_with
from systola.model.search.residency import Stay, resident_operands, room_of
from systola.model.search.selection import LONGEST_GROUP
from systola.workload.layers import Workload

MOST_KIB = 2**40


def least_sram_bytes(config: NPUConfig, workload: Workload) -> int | None:
    """Return it in whole KiB, with the design's banks, or None if they are too few.

    The tensors of the smallest part of the batch stay whole, or the whole network is one group.
    """
    machine = machine_of(config)
    network = smallest_split(workload, narrow_kinds(machine)).network
    stay, group = Stay(0, network.thresholds[0], 0), config.schedule.fusion and _one_group(network)
    residents = [(x.shape, resident_operands(network, x, stay)) for x in network.nodes]
    smallest = cache(lambda shape, resident: _smallest_buffers(machine, network, shape, resident))

    def is_enough(kib: int) -> bool:
        words = kib * 1024 // config.sram.banks // machine.word_bytes // 2 * 2
        sized = machine._replace(granules=words)
        if not machine.one_bank:
            sized = machine._replace(
                granules=config.sram.banks, granule_bytes=max(1, words * machine.word_bytes)
            )

        @cache
        def needed(shape: int, resident: int) -> int:
            job, buffers, block = smallest(shape, resident)
            return granules_of(sized, job, buffers) + (
                block_granules(sized, job, block) if block else 0
            )

        free = room_of(sized, network, stay, sized.granules).free
        if all(room >= needed(*layer) for room, layer in zip(free, residents, strict=True)):
            return True
        if not group:
            return False
        room = sized.granules - room_of_group(sized, network, group, 0).granules
        members = enumerate(network.stripes)
        return all(room >= needed(x.shape, ring_operands(network, at, group)) for at, x in members)

    # A size that works is found from the largest tensor on, which is far fewer steps than from 1.
    enough = max(1, stay.tensor_elements // 256)
    while not is_enough(enough):
        if (enough := 4 * enough) > MOST_KIB:
            return None
    return 1024 * bisect_left(range(enough), True, lo=1, key=is_enough)


def _one_group(network: Network) -> Group | None:
    """Return that of the thinnest stripes, if all layers can be in one."""
    stripes = network.stripes
    level = max(x.scale + x.step_rows.bit_length() - 1 for x in stripes)
    group, tensors = Group(0, len(stripes), level), {x.c for x in network.nodes} - {IN_DRAM}
    is_possible = all(has_level(x, level) and not x.earliest for x in stripes)
    has_rings = all(network.rings[x].last_writer != IN_DRAM for x in tensors)
    return group if is_possible and has_rings and 1 < len(stripes) <= LONGEST_GROUP else None


def _smallest_buffers(
    machine: Machine, network: Network, shape: int, resident: int
) -> tuple[Job, Buffers, Tiling | None]:
    """Return the job, the buffers of its smallest tile, and for attention its smallest block."""
    job = job_of(machine, network.shapes[shape], resident)
    if is_tiled(job.shape):
        g, m, k, n = ladders(machine, job)
        depth, columns = (
            k[depths_with(job, g[-1], len(k)) - 1],
            n[-1 if g[-1].full.size == 1 else 0],
        )
        return job, buffers_of(machine, job, Tiling(g[-1], m[-1], depth, columns, True, 0)), None
    sizes = job.shape.a_elements, job.shape.b_elements, job.shape.results
    a, b, c = (
        buffer_of(machine, job, operand, machine.word_bytes * (size > 0), 2)
        for operand, size in zip((A, B, C), sizes, strict=True)
    )
    block = block_ladder(machine, job)[-1] if job.shape.kind == ATTENTION else None
    return job, Buffers(a, b, c, Buffer(0, 0)), block
