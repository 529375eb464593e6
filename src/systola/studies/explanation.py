"""Why one layer takes what it takes: its buffers, its first instructions and its rivals."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from systola.compiler.layout import Layout
from systola.compiler.turns import turns_of
from systola.config import NPUConfig
from systola.config.coding import kept_of
from systola.config.machine import ACTIVATION, OS, Machine
from systola.errors import SystolaError
from systola.model.cost.buffers import buffers_of
from systola.model.cost.counted import counted_buffers, pieces_of
from systola.model.cost.job import SECOND, A, B, C, Job, merges_taps, rounds_of
from systola.model.cost.shape import ATTENTION, is_tiled
from systola.model.cost.tiling import Tiling, steps_of, tiles_of
from systola.model.estimate import check_request, plan_report
from systola.model.forced.rivals import rivals
from systola.model.levels.analytical import layer_causes, mapping_of
from systola.model.planning import plan_of
from systola.model.results import (
    Bound,
    LayerResult,
    Level,
    Mapping,
    Objective,
    Progress,
    Report,
    VectorMapping,
)
from systola.model.search.attention import scratch_of
from systola.model.search.choice import Choice
from systola.model.search.groups import cost_of
from systola.model.search.plan import MappedLayer, Plan
from systola.model.search.searches import no_searches
from systola.npu import NPU, SIMULATED
from systola.program.listing import listing
from systola.studies.slots import slots_of
from systola.workload.layers import Layer, Workload

RIVALS = 5
INSTRUCTIONS = 6
OPERANDS = {"inputs": A, "weights": B, "results": C, "second tensor": SECOND}


@dataclass(frozen=True, slots=True)
class Loop:
    dimension: str
    turns: int
    size: int
    """Of each turn's tile but the last."""


@dataclass(frozen=True, slots=True)
class Step:
    """What the arrays or the lanes do for a full tile."""

    folds: int
    vectors: int
    rows: int
    """The most of the array's rows that a fold uses."""


@dataclass(frozen=True, slots=True)
class Buffer:
    holds: str
    tiles: int
    tile_bytes: int


@dataclass(frozen=True, slots=True)
class Instruction:
    parts: str
    dma_cycles: int
    compute_cycles: int
    drain_cycles: int
    cycles: int


@dataclass(frozen=True, slots=True)
class Rival:
    """Its figures are those of the whole layer, less its own mapping's."""

    mapping: Mapping | VectorMapping
    tile: tuple[int, int]
    """Its positions and channels, which a pool's mapping does not give."""
    more_cycles: int
    more_energy_pj: float
    cause: Bound | None
    """That whose time grows most, if it is slower."""
    fits: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    report: Report
    source: Layer
    layer: LayerResult
    loops: tuple[Loop, ...]
    """Outermost first."""
    step: Step | None
    buffers: tuple[Buffer, ...]
    free_bytes: int
    """The SRAM that its buffers could take."""
    instructions: tuple[Instruction, ...]
    rivals: tuple[Rival, ...]


def explain(
    config: NPUConfig,
    workload: Workload,
    index: int,
    level: Level,
    objective: Objective,
    progress: Progress | None = None,
) -> Explanation:
    check_request(workload, level, objective)
    if level not in ("analytical", *SIMULATED):
        raise SystolaError(f"the {level} level has no mappings; use analytical, cycle or rtl")
    plan = plan_of(config, workload, objective)
    if level in SIMULATED:
        report = NPU(config).estimate(workload, level, objective=objective, progress=progress)
    else:
        report = plan_report(plan, workload, objective)
    if len(report.layers) != len(plan.layers):
        raise SystolaError("the circuit lacks some of this workload's layers; use the cycle level")
    machine, mapped = plan.machine, plan.layers[index]
    job, tiling = mapped.job, mapped.choice.tiling
    return Explanation(
        report=report,
        source=report.source.layers[index],
        layer=report.layers[index],
        loops=tuple(loop for loop in _loops(plan, mapped) if loop.size),
        step=_step(machine, job, tiling) if is_tiled(job.shape) else None,
        buffers=tuple(x for x in _buffers(machine, job, tiling) if x.tiles * x.tile_bytes),
        free_bytes=plan.aim_of(index).free_granules * machine.granule_bytes,
        instructions=tuple(islice(_instructions(plan, index), INSTRUCTIONS)),
        rivals=tuple(_rivals(plan, index)),
    )


def _loops(plan: Plan, mapped: MappedLayer) -> Iterator[Loop]:
    g, m, k, n, m_outer, _ = mapped.choice.tiling
    shape, stripes = mapped.job.shape, mapped.stripes
    yield Loop(
        "parts of the batch", plan.repeats, (plan.repeats > 1) * plan.workload.batch // plan.repeats
    )
    yield Loop("stripes of rows", sum(times for *_, times in mapped.runs), stripes.steps)
    if shape.kind == ATTENTION:
        names = "key-value heads", "query heads", "queries", "keys"
        yield from (Loop(x, y.tiles, y.full.size) for x, y in zip(names, (g, k, m, n), strict=True))
    elif not is_tiled(shape):
        yield Loop("elements", g.tiles, -(-shape.results // g.tiles))
    else:
        outputs = [Loop("M", tiles_of(m), m.full.size), Loop("N", n.tiles, n.full.size)]
        yield Loop("groups", g.tiles, g.full.size * (shape.groups > 1))
        yield from outputs if m_outer else reversed(outputs)
        yield Loop("K", k.tiles, k.full.span * k.full.run)


def _step(machine: Machine, job: Job, tiling: Tiling) -> Step:
    g, m, k, n = (cut.full for cut in tiling[:4])
    rounds, vectors = rounds_of(machine, job.layout, g.size, m.size, m.work, n.size)
    if job.layout.dataflow == OS:  # The sums stay for all of k.
        return Step(rounds, k.work * job.passes * vectors, min(machine.rows, m.size))
    run = k.span * (job.shape.windows[0].kernel if merges_taps(job, k.span) else 1)
    rows = min(machine.rows, kept_of(job.coding, run) * min(job.layout.pack, g.size))
    return Step(rounds * k.work * job.passes, vectors, rows)


def _buffers(machine: Machine, job: Job, tiling: Tiling) -> list[Buffer]:
    if job.shape.kind == ATTENTION:
        sizes = scratch_of(machine, job, tiling)._asdict().items()
        return [Buffer(name, 1 + (name == "outputs"), size) for name, size in sizes]
    if is_tiled(job.shape):
        buffers = buffers_of(machine, job, tiling)
    else:
        steps = steps_of(tiling)
        buffers = counted_buffers(machine, job, pieces_of(machine, job, steps), steps)
    names = [*OPERANDS]
    names[1] = "second inputs" if job.shape.b.role == ACTIVATION else names[1]
    return [Buffer(name, x.tiles, x.tile_bytes) for name, x in zip(names, buffers, strict=True)]


def _instructions(plan: Plan, index: int) -> Iterator[Instruction]:
    layout = Layout(plan)
    turns = (turn for turn in turns_of(plan) if turn.layer == index)
    for block in chain.from_iterable(map(layout.instructions, turns)):
        first = block[:INSTRUCTIONS]
        for parts, slot in zip(listing(first), slots_of(plan.machine, first), strict=True):
            yield Instruction(parts, slot.store + slot.load, slot.compute, slot.drain, slot.cycles)


def _rivals(plan: Plan, index: int) -> Iterator[Rival]:
    machine, aim, network = plan.machine, plan.aim_of(index), plan.variant.split.network
    work, own = next(x for x in plan.mapped if x[0].layer == x[0].writer == index)

    def cost(choice: Choice) -> tuple[int, float]:
        return cost_of(
            machine, network, aim, no_searches(machine, network), [work._replace(choice=choice)]
        )

    (cycles, energy_pj), causes = cost(own.choice), layer_causes(plan, own)
    for choice in rivals(machine, own.job, aim, own.choice, RIVALS):
        other, (its_cycles, its_pj) = plan.mapped_of(work._replace(choice=choice)), cost(choice)
        growth = layer_causes(plan, other) - causes
        del growth["compute"]  # The useful work is the same.
        yield Rival(
            mapping_of(plan, other),
            (choice.tiling.m.full.size, choice.tiling.g.full.size * choice.tiling.n.full.size),
            plan.repeats * (its_cycles - cycles),
            plan.repeats * (its_pj - energy_pj),
            growth.most_common()[0][0] if growth and its_cycles > cycles else None,
            choice.granules <= aim.free_granules,
        )
