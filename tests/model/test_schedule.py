"""The closed form against the compiler's instructions, added up slot by slot."""

import random
from dataclasses import replace

import pytest
from cases import alone, random_design, random_layer

from systola import NPU, NPUConfig, SystolaError, load_workload
from systola.compiler.layout import Layout
from systola.compiler.turns import Turn
from systola.model.cost.buffers import holdable
from systola.model.cost.counted import counted_cycles, pieces_of
from systola.model.cost.job import job_of
from systola.model.cost.schedule import schedule_cycles
from systola.model.cost.shape import is_tiled
from systola.model.cost.sums import mapping_events
from systola.model.cost.tiling import Tiling, in_steps, steps_of
from systola.model.planning import plan_of
from systola.model.search.ladder import ladders, sizes
from systola.model.search.options import depths_with
from systola.program.format import INSTRUCTION_BYTES
from systola.studies.slots import slots_of

LONGEST_WALK = 400


def random_tiling(rng, machine, job):
    """Pick any rungs, good or bad, so that every kind of loop nest comes up."""
    if not is_tiled(job.shape):
        return in_steps(2 ** rng.randrange(6))
    g_cuts, m_cuts, k_cuts, n_cuts = ladders(machine, job)
    while True:
        g, m = rng.choice(g_cuts), rng.choice(m_cuts)
        k, n = (
            rng.choice(k_cuts[: depths_with(job, g, len(k_cuts))]),
            rng.choice(n_cuts[: 1 if g.full.size > 1 else None]),
        )
        held = rng.randrange(4) & holdable(job, m, n)
        if steps_of(tiling := Tiling(g, m, k, n, rng.random() < 0.5, held)) <= LONGEST_WALK:
            return tiling


def read_bytes(block):
    boxes = block["a_runs"] * block["a_runs_y"] * block["a_runs_z"] * block["a_runs_image"]
    loads = (block[f"{name}_bytes"] * block[f"{name}_runs"] for name in ("b", "second", "scales"))
    return int((block["a_bytes"] * boxes + sum(loads) + INSTRUCTION_BYTES).sum())


@pytest.mark.parametrize("seed", range(4))
def test_closed_form_equals_the_program_for_any_tiling(seed):
    rng = random.Random(seed)
    for case in range(500):
        config = random_design(rng, **{"sram.size_kib": 256, "accumulator.size_kib": 64})
        try:
            plan = plan_of(config, alone(random_layer(rng, 40)), "latency")
        except SystolaError:
            continue
        machine, [mapped] = plan.machine, plan.layers
        job = job_of(machine, mapped.job.shape, 0)
        tiling = random_tiling(rng, machine, job)
        [work] = plan.selection.works
        work = work._replace(choice=work.choice._replace(tiling=tiling, ways=0))
        forced = replace(plan, selection=plan.selection._replace(works=[work]))
        blocks = list(Layout(forced).instructions(Turn(0, 0, work.choice)))
        if is_tiled(job.shape):
            cycles = schedule_cycles(machine, job, tiling)
        else:
            steps = steps_of(tiling)
            cycles = counted_cycles(machine, pieces_of(machine, job, steps), steps)
        _, read, written, _ = mapping_events(machine, job, tiling)
        walked = (
            sum(slot.cycles for block in blocks for slot in slots_of(machine, block)),
            sum(map(read_bytes, blocks)) + job.table_bytes,
            sum((block["store_bytes"] * block["store_runs"]).sum() for block in blocks),
        )
        assert (cycles, read, written) == walked, (case, machine, job, tiling)


def test_one_step_worked_by_hand():
    npu = NPU(NPUConfig.load("reference", {"dram.efficiency": 1}))
    fetch = 6 + 100 + 23  # the DMA's pipeline, DRAM's latency, an instruction's beats
    loads = fetch + 2 * 16  # with A and B
    compute = 3 + 9 + 2 + (2 * 16 + 16 + 16 - 2)  # SRAM's latency, pipelines, one fold
    drain = 3 + 12 + 16 * 4  # SRAM's latency, pipeline, four words of int32 in each row
    store = 3 + 4 + 64 + fetch
    slots = fetch, loads, max(compute, fetch), max(drain, fetch), store
    assert npu.estimate(load_workload("16x16x16")).totals.cycles == sum(slots) + 3 * len(slots)


def test_ladder_has_whole_folds_and_the_whole_length():
    assert sizes(200, 16) == [200, 128, 112, 64, 32, 16]
    assert sizes(64, 16) == [64, 32, 16]
    assert sizes(5, 16) == [5]
