"""One workload on one design under each dataflow, and a check that all give the same C."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from systola.compiler.image import compile_program
from systola.config import NPUConfig
from systola.config.machine import ACTIVATION, Machine, ceil_div, machine_of
from systola.errors import SystolaError
from systola.model.cost.energy import edge_bits
from systola.model.cost.job import Job, weight_bytes
from systola.model.cost.shape import PRODUCT
from systola.model.cost.tiling import Tiling, length_of
from systola.model.cost.traffic import edge_counts, traffic_of
from systola.model.estimate import check_request, estimate_totals, plan_report
from systola.model.planning import plan_of
from systola.model.results import Report, Totals
from systola.model.search.plan import MappedLayer
from systola.program.format import ARRAY
from systola.sim.array.row_mapping import Accesses
from systola.sim.chip.run import run_program
from systola.sim.numerics.seeded import seeded_values
from systola.simulation.chips import datapath_for, interpreted_s
from systola.simulation.level import check_results
from systola.studies.row_stationary import (
    CHECK_PATIENCE_S,
    RowCheck,
    RowLayer,
    check_stepped,
    row_layers,
)
from systola.workload import product
from systola.workload.layers import Attention, Computed, Product, Workload

OPERANDS = ("A", "B", "C")
CROPS = (64, 32, 24, 16, 8)
STAND_IN = {"array.rows": 4, "array.cols": 4}
"""The changes to the reference design that is clocked when the given one is too slow."""

Sizes = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class LoopClass:
    """The loop orders of C[i,j] += A[i,k]·B[k,j] that share an innermost loop."""

    orders: tuple[str, str]
    stays: str
    moves_right: str
    moves_down: str


CLASSES = {
    "ws": LoopClass(("jki", "kji"), "B", "A", "C"),
    "os": LoopClass(("ijk", "jik"), "C", "A", "B"),
    "is": LoopClass(("ikj", "kij"), "A", "B", "C"),
}


@dataclass(frozen=True, slots=True)
class Traffic:
    """Of one operand. Reads, writes and hops count elements."""

    edge_reads: int = 0
    edge_writes: int = 0
    hops: int = 0
    sram_bytes: int = 0
    dram_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Flow:
    report: Report
    operands: dict[str, Traffic]
    layer_accesses: dict[int, Accesses]
    """By index, of the layers that run on the array."""

    @property
    def accesses(self) -> Accesses:
        return _total(self.layer_accesses.values())


@dataclass(frozen=True, slots=True)
class Check:
    """The product that gave NumPy's C on the clocked chip under every dataflow."""

    sizes: Sizes
    cropped: bool
    on_given_design: bool


@dataclass(frozen=True, slots=True)
class RowStationary:
    layers: list[RowLayer]
    compared: int
    """Of those, the layers that the other dataflows run on the array too, not the vector unit."""
    accesses: dict[str, Accesses]
    """Of the compared layers, under all four dataflows."""
    check: RowCheck


@dataclass(frozen=True, slots=True)
class Comparison:
    workload: Workload
    config: NPUConfig
    flows: dict[str, Flow]
    check: Check
    row_stationary: RowStationary | None
    """None for a workload without convolutions."""

    @property
    def totals(self) -> dict[str, Totals]:
        return {name: flow.report.totals for name, flow in self.flows.items()}

    def winners(self, field: str) -> list[str]:
        """Return the dataflows with the least of a total: several in a tie."""
        values = {name: getattr(totals, field) for name, totals in self.totals.items()}
        return [name for name, value in values.items() if value == min(values.values())]

    @property
    def has_dense_folds(self) -> bool:
        """Only then is `ideal_cycles` the array's real time."""
        has_windows = any(isinstance(x, Computed) and x.axes for x in self.workload.layers)
        return not has_windows and all(x.ideal_cycles <= x.cycles for x in self.totals.values())


def compare(workload: Workload, config: NPUConfig) -> Comparison:
    layers = (
        part
        for layer in workload.layers
        for part in (layer.products() if isinstance(layer, Attention) else [layer])
    )
    products = [layer for layer in layers if isinstance(layer, Product)]
    if not products:
        raise SystolaError(
            f"{workload.name} has no matrix product, so no dataflow; give MxKxN or a network"
        )
    check_request(workload, "analytical", "latency")
    config.refuse_several_chips("dataflows are compared on")
    flows = {name: _flow(workload, design) for name, design in _designs(config).items()}
    largest = max(products, key=lambda layer: layer.macs)
    check = _check((largest.m, largest.k, largest.n), config)
    return Comparison(workload, config, flows, check, _row_stationary(workload, config, flows))


def _row_stationary(
    workload: Workload, config: NPUConfig, flows: dict[str, Flow]
) -> RowStationary | None:
    layers = row_layers(workload, config.array.rows, config.array.cols)
    if not layers:
        return None
    by_flow = {name: flow.layer_accesses for name, flow in flows.items()}
    by_flow["rs"] = {index: layer.counts.accesses for index, layer in layers.items()}
    shared = [index for index in layers if all(index in x for x in by_flow.values())]
    accesses = {name: _total(x[index] for index in shared) for name, x in by_flow.items()}
    largest = max(layers.values(), key=lambda layer: layer.counts.macs)
    return RowStationary(list(layers.values()), len(shared), accesses, check_stepped(largest))


def _total(parts: Iterable[Accesses]) -> Accesses:
    return Accesses(*map(sum, zip(Accesses(0, 0, 0, 0), *parts, strict=True)))


def _designs(config: NPUConfig) -> dict[str, NPUConfig]:
    return {name: config.replace({"array.dataflow": name}) for name in CLASSES}


def _flow(workload: Workload, design: NPUConfig) -> Flow:
    try:
        plan = plan_of(design, workload, "latency")
    except SystolaError as error:
        raise SystolaError(f"with dataflow {design.array.dataflow}: {error}") from None
    machine, loops = machine_of(design), CLASSES[design.array.dataflow]
    report = plan_report(plan, workload, "latency")
    traffic = {layer: _layer_traffic(machine, loops, layer) for layer in set(plan.layers)}
    sums: dict[str, Counter[str]] = {operand: Counter() for operand in OPERANDS}
    accesses = {}
    for index, layer in enumerate(plan.layers):
        a, b, c = own = [
            Counter({key: x * plan.repeats for key, x in counts.items()})
            for counts in traffic[layer].values()
        ]
        for operand, counts in zip(OPERANDS, own, strict=True):
            sums[operand].update(counts)
        if c["edge_writes"]:
            reads = (counts["edge_reads"] for counts in (b, a, c))
            accesses[index] = Accesses._make((*reads, c["edge_writes"]))
    return Flow(report, {operand: Traffic(**counts) for operand, counts in sums.items()}, accesses)


def _layer_traffic(
    machine: Machine, loops: LoopClass, layer: MappedLayer
) -> dict[str, Counter[str]]:
    sums: dict[str, Counter[str]] = {operand: Counter() for operand in OPERANDS}
    sums["B"]["dram_bytes"] += layer.preloads * weight_bytes(machine, layer.job)
    for job, choice, times in layer.runs:
        if job.shape.kind == PRODUCT and job.layout.engine == ARRAY:
            for operand, counts in _counts(machine, loops, job, choice.tiling).items():
                sums[operand].update({key: times * x for key, x in counts.items()})
    return sums


def _counts(
    machine: Machine, loops: LoopClass, job: Job, tiling: Tiling
) -> dict[str, dict[str, int]]:
    edges = edge_counts(machine, job, tiling)
    results = job.shape.groups * job.shape.n * length_of(tiling.m)
    moved = traffic_of(machine, job, tiling)
    dram = {"A": moved.a.size_bytes, "B": moved.b.size_bytes, "C": moved.c.size_bytes}
    port_bits = {
        "A": edges.a_reads * min(job.a_bits, machine.bits[ACTIVATION]),
        "B": round(edges.b_reads * edge_bits(machine, job)),
        "C": results * job.c_bits,
    }
    distance = {loops.moves_right: machine.cols - 1, loops.moves_down: machine.rows - 1}
    return {
        operand: {
            # Every partial sum but a result's first is added to one that is read back.
            "edge_reads": crossings - results if operand == "C" else crossings,
            "edge_writes": crossings if operand == "C" else 0,
            "hops": crossings * distance.get(operand, 0),
            "sram_bytes": ceil_div(port_bits[operand], 8) + dram[operand],
            "dram_bytes": dram[operand],
        }
        for operand, crossings in zip(OPERANDS, edges, strict=True)
    }


def _check(sizes: Sizes, config: NPUConfig) -> Check:
    """Clock the largest crop that is quick without a compiler."""
    for crop in _crops(sizes):
        if _interpreted_s(crop, config) <= CHECK_PATIENCE_S:
            _clock(crop, config)
            return Check(crop, crop != sizes, on_given_design=True)
    _clock(crop, NPUConfig.load().replace(STAND_IN))
    return Check(crop, crop != sizes, on_given_design=False)


def _crops(sizes: Sizes) -> Iterator[Sizes]:
    m, k, n = sizes
    return ((min(m, most), min(k, most), min(n, most)) for most in (max(sizes), *CROPS))


def _interpreted_s(sizes: Sizes, config: NPUConfig) -> float:
    workload, designs = product(*sizes), _designs(config).values()
    totals = (estimate_totals(x, workload, "analytical", "latency")[None] for x in designs)
    return interpreted_s(config, sum(x.chip_cycles for x in totals))


def _clock(sizes: Sizes, config: NPUConfig) -> None:
    """Raise CheckFailedError unless each dataflow makes NumPy's C of the same A and B."""
    workload = product(*sizes)
    values = seeded_values(config, workload)
    for design in _designs(config).values():
        plan = plan_of(design, workload, "latency")
        program = compile_program(plan, values)
        outcome = run_program(design, program, datapath_for(plan, values), compiled=False)
        check_results(plan, values, program, outcome)
