"""From a design and a workload to a plan, or to the reason why there is none."""

from bisect import bisect_left
from collections import Counter
from functools import cache

from systola.config import NPUConfig
from systola.config.machine import ceil_div, machine_of
from systola.errors import SystolaError
from systola.model.cost.buffers import granules
from systola.model.cost.job import SECOND, A, B, C, weight_bytes
from systola.model.cost.moves import fetch_beats
from systola.model.cost.prices import prices
from systola.model.cost.shape import has_weights, is_tiled, tensor_bytes
from systola.model.cost.sums import slots_of_run
from systola.model.cost.traffic import traffic_of
from systola.model.forced.apply import forced_plan
from systola.model.forced.candidates import BOUNDLESS
from systola.model.results import Objective
from systola.model.search.choice import LATENCY, OBJECTIVES, fits
from systola.model.search.mapper import Aim
from systola.model.search.network import Network, narrow_kinds, network_of
from systola.model.search.plan import Plan
from systola.model.search.running import Candidate, search
from systola.model.search.searches import map_layer, no_searches
from systola.model.search.totals import SELECTION
from systola.model.stored_weights import stored_weight_bytes
from systola.workload.layers import Workload
from systola.workload.wiring import NOWHERE


def plan_of(config: NPUConfig, workload: Workload, objective: Objective) -> Plan:
    """Return the plan of one program on one chip."""
    config.refuse_several_chips("a program, a timeline and the cycle and rtl levels are for")
    if workload.repeats:
        raise SystolaError(
            "--generate is summed from some of its steps, so it has no program, no timeline and "
            "no cycle or rtl level; give one step with --decode"
        )
    return chip_plan(config, workload, objective)


def chip_plan(config: NPUConfig, workload: Workload, objective: Objective) -> Plan:
    """Where the image takes a part of the SRAM, that part grows until the plan's image fits it."""
    machine, price, reserved = machine_of(config), prices(config), 0

    def planned(design: NPUConfig, work: Workload) -> Plan:
        candidate = Candidate(design, machine, price, machine.granules - reserved)
        [found] = search([candidate], work, OBJECTIVES[objective], SELECTION)
        if not found:
            raise _no_room(config, work, reserved) if reserved else too_small(config, work)
        return Plan(design, work, machine, price, found.variant, found.selections[0], reserved)

    while True:
        plan = forced_plan(config, workload, planned)
        needed = 0 if config.writes_dram else granules(machine, _image_bytes_on_chip(plan))
        if needed <= reserved:
            return plan
        reserved = needed


def _image_bytes_on_chip(plan: Plan) -> int:
    """Return what the compiler lays out of tensors, and without DRAM of all that is not kept."""
    machine, beat, tensors = plan.machine, plan.machine.beat_bytes, Counter[int]()
    constant_beats = fetch_beats(machine) + 1
    for work, mapped in plan.mapped:
        links = zip((A, B, SECOND, C), plan.wiring.links[work.writer], strict=True)
        copies = plan.whole_batch.network.nodes[work.layer].copies
        for tensor in (view.tensor for x, view in links if not mapped.job.resident & x):
            tensors[tensor] = max(tensors[tensor], copies)
        job, tiling = mapped.job, mapped.choice.tiling
        slots = sum(times * slots_of_run(machine, x, y.tiling) for x, y, times in mapped.runs)
        beats = plan.repeats * (slots + mapped.preloads) * fetch_beats(machine)
        if is_tiled(job.shape):
            once = traffic_of(machine, job, tiling._replace(m_outer=False, held=A | B))
            beats += once.constants.beats + once.b.beats * has_weights(job.shape)
            beats += ceil_div(weight_bytes(machine, job), beat) * mapped.preloads
        constant_beats += copies * beats
    constant_beats += _unused_weight_bytes(plan) // beat
    tensor_beats = sum(
        copies * ceil_div(tensor_bytes(machine, plan.wiring.tensors[x]), beat)
        for x, copies in tensors.items()
        if x != NOWHERE
    )
    return beat * (tensor_beats + constant_beats * (not plan.config.has_dram))


def _unused_weight_bytes(plan: Plan) -> int:
    """A language model also stores its table of words, and the experts that a run passes over."""
    workload = plan.workload
    if not (workload.language or workload.repeats):
        return 0
    stages = len(workload.repeats[0].by_stage) if workload.repeats else 1
    layers = zip(plan.layers, workload.copies, plan.kept_bytes, strict=True)
    used = sum(kept or copies * weight_bytes(plan.machine, x.job) for x, copies, kept in layers)
    return max(0, stored_weight_bytes(plan.config, workload) // stages - used)


def _no_room(config: NPUConfig, workload: Workload, reserved: int) -> SystolaError:
    kib = reserved * machine_of(config).granule_bytes / 1024
    what = "weights, instructions and tensors" if not config.has_dram else "tensors"
    return SystolaError(
        f"{workload.name}: with dram.kind = {config.dram.kind}, its {what} must lie in the SRAM, "
        f"and about {kib:,.0f} KiB of them leave no room to work in "
        f"{config.sram.size_kib:,.10g} KiB; raise sram.size_kib or sram.banks, "
        "or choose another dram.kind"
    )


def too_small(config: NPUConfig, workload: Workload) -> SystolaError:
    """Name the memory that no tile fits, the first such layer, and the least that would do."""
    price = prices(config)
    network: Network = network_of(workload, narrow_kinds(machine_of(config)))

    def misfit(design: NPUConfig, any_sram: bool) -> str | None:
        machine = machine_of(design)
        aim = Aim(price, LATENCY, BOUNDLESS if any_sram else machine.granules)
        searches = no_searches(machine, network)
        has_mapping = cache(
            lambda shape: fits(map_layer(machine, network, searches, shape, 0, 0, aim))
        )
        layers = zip(workload.layers, network.nodes, strict=True)
        return next((layer.name for layer, node in layers if not has_mapping(node.shape)), None)

    any_sram = misfit(config, any_sram=True) is not None
    key, memory, size_bytes = (
        ("accumulator.size_kib", "accumulator memory", config.accumulator_bytes)
        if any_sram
        else ("sram.size_kib", "SRAM", config.sram_bytes)
    )
    enough_kib = 1 << (size_bytes // 1024).bit_length()
    while misfit(config.replace({key: enough_kib}), any_sram) is not None:
        enough_kib *= 2
    enough_kib = bisect_left(
        range(enough_kib),
        True,
        lo=enough_kib // 2 + 1,
        key=lambda kib: misfit(config.replace({key: kib}), any_sram) is None,
    )
    return SystolaError(
        f"{workload.name}, layer {misfit(config, any_sram)}: {size_bytes / 1024:g} KiB of {memory} "
        f"is too small for any tile of a {config.array.rows}×{config.array.cols} array; "
        f"set {key}={enough_kib} or more, or use a smaller array"
    )
