"""A workload, compiled and run on the clocked chip or the circuit, and the report of that run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from systola.compiler.image import check_image_size, compile_program
from systola.compiler.layout import Layout
from systola.config import NPUConfig
from systola.dtypes import BITS
from systola.errors import CheckFailedError
from systola.model.cost.sums import idle_sums, plus
from systola.model.estimate import report_of
from systola.model.levels.analytical import analytical_costs
from systola.model.levels.bottleneck import shared_out
from systola.model.levels.figures import Cost
from systola.model.planning import plan_of
from systola.model.results import Causes, Level, Objective, Progress, Report, Stalls
from systola.model.search.plan import Plan
from systola.program.image import COUNTERS, Outcome, Program
from systola.program.values import NetworkValues
from systola.sim.numerics.network import Evaluation
from systola.sim.numerics.seeded import seeded_values, seeded_weights
from systola.simulation.chips import on_circuit, on_clocked_chip
from systola.simulation.subset import circuit_subset
from systola.workload.layers import Computed, Workload
from systola.workload.wiring import wire

CROSSING_NOTE = "The analytical level does not count the delays and buffers of the clock crossing."


class Simulation(NamedTuple):
    report: Report
    program: Program
    outcome: Outcome


class Simulator:
    """A workload that is compiled once, for a chip that may run it many times."""

    def __init__(
        self,
        config: NPUConfig,
        workload: Workload,
        level: Level,
        objective: Objective,
        progress: Progress | None,
        values: NetworkValues | None,
    ) -> None:
        self._workload, self._level, self._objective = workload, level, objective
        self._tell = progress or (lambda what, done: None)
        runnable = circuit_subset(config, workload) if level == "rtl" else workload
        self.plan = plan = plan_of(config, runnable, objective)
        self._predicted = analytical_costs(plan)
        # The model's cycles only pace the progress bar, and choose the simulator.
        self._ends = list(accumulate(cost.sums.cycles for cost in self._predicted))
        self._tell("compiling the network", 0.0)
        weight_bytes = seeded_weights(runnable, shared=True) * BITS[config.weight_dtype] // 8
        check_image_size(workload.name, max(weight_bytes, Layout(plan).tensor_bytes))
        self.values = values or seeded_values(config, runnable)
        self.program = compile_program(plan, self.values)

    def run(self, number: int = 0, runs: int = 1) -> Outcome:
        """Start the chip on what the program's image now holds, as that one of so many runs."""
        layers, ends = self.plan.workload.layers, self._ends

        def show(what: str, cycles: int) -> None:
            layer = layers[min(int(np.searchsorted(ends, cycles)), len(ends) - 1)]
            if not (what and number):
                self._tell(what or layer.name, (number + min(1.0, cycles / ends[-1])) / runs)

        run: Callable[..., Outcome] = on_circuit if self._level == "rtl" else on_clocked_chip
        outcome = run(self.plan, self.values, self.program, runs * ends[-1], show)
        if outcome.error:
            raise CheckFailedError(
                f"the chip stopped {outcome.error}; please report this fault in systola"
            )
        show("", ends[-1])
        return outcome

    def report(self, outcome: Outcome, notes: list[str]) -> Report:
        plan, config = self.plan, self.plan.config
        costs = list(_counted_costs(plan, self.program, outcome, self._predicted))
        if self._level == "rtl":
            costs = _beside_the_model(plan, costs, self._predicted)
            notes = [CROSSING_NOTE] * (config.dram.clock_mhz is not None) + notes
        report = report_of(config, plan.workload, self._level, self._objective, costs, notes)
        return replace(report, source=self._workload)


def simulate(
    config: NPUConfig,
    workload: Workload,
    level: Level,
    objective: Objective,
    progress: Progress | None = None,
    values: NetworkValues | None = None,
) -> Simulation:
    """Without `values`, run on seeded ones and check the results against NumPy's."""
    chip = Simulator(config, workload, level, objective, progress, values)
    outcome = chip.run()
    notes = [] if values else check_results(chip.plan, chip.values, chip.program, outcome)
    return Simulation(chip.report(outcome, notes), chip.program, outcome)


def _counted_costs(
    plan: Plan, program: Program, outcome: Outcome, predicted: list[Cost]
) -> Iterator[Cost]:
    """Keep the model's mapping, events and bound, with the cycles and bytes that were counted."""
    counted = outcome.by_layer(program)[:, : len(COUNTERS)].tolist()
    is_port = plan.machine.bus_is_limit  # A chip cannot see why a transfer is slow.
    for cost, values in zip(predicted, counted, strict=True):
        counts = dict(zip(COUNTERS, values, strict=True))
        cycles, transfer = counts["cycles"], counts["dram_transfer_cycles"]
        late = idle_sums(cycles - cost.sums.cycles, plan.prices.static_pj_per_cycle)
        sums = plus(cost.sums, late, 1)
        yield replace(
            cost,
            sums=sums._replace(read_bytes=counts["read_bytes"], write_bytes=counts["write_bytes"]),
            causes=Causes.of(shared_out(cost.causes.by_bound(), cycles)),
            stalls=Stalls(
                weight_loading_cycles=counts["weight_loading_cycles"],
                fill_and_drain_cycles=counts["fill_and_drain_cycles"],
                sram_port_cycles=transfer * is_port,
                vector_unit_cycles=counts["vector_unit_cycles"],
                dram_latency_cycles=counts["dram_latency_cycles"],
                dram_bandwidth_cycles=transfer * (not is_port),
                barrier_cycles=counts["barrier_cycles"],
            ),
        )


def _beside_the_model(plan: Plan, counted: list[Cost], predicted: list[Cost]) -> list[Cost]:
    for layer, real, model in zip(plan.workload.layers, counted, predicted, strict=True):
        if real.sums.cycles != model.sums.cycles and plan.config.dram.clock_mhz is None:
            raise CheckFailedError(
                f"layer {layer.name}: the circuit took {real.sums.cycles:,} cycles and the model "
                f"{model.sums.cycles:,}; this is a fault in systola, so please report it"
            )
    pairs = zip(counted, predicted, strict=True)
    return [replace(real, analytical_cycles=model.sums.cycles) for real, model in pairs]


def check_results(
    plan: Plan, values: NetworkValues, program: Program, outcome: Outcome
) -> list[str]:
    """Raise unless what the chip left in DRAM is NumPy's. Return a note on what was compared."""
    layers, compared, unknown = plan.workload.layers, 0, 0
    # On a busy computer, BLAS's threads wait for each other far longer than these products take.
    with ThreadpoolController().limit(limits=1):
        for index, expected in enumerate(
            Evaluation(plan.config, plan.workload, plan.wiring, values)
        ):
            unknown += expected is None
            if expected is None or index not in program.results:
                continue
            if isinstance(layer := layers[index], Computed):
                compared += 1
                if wrong := np.count_nonzero(
                    program.results[index].read(outcome.memory) != expected
                ):
                    raise CheckFailedError(
                        f"layer {layer.name}: {wrong:,} of {layer.results:,} simulated results "
                        "differ from NumPy's; this is a fault in systola, so please report it"
                    )
    which = f"of {len(layers) - unknown:,} of {len(layers):,} layers " * (unknown > 0)
    note = f"The chip ran one program on seeded values, and its results {which}equal NumPy's."
    return [note] * (compared > 0) + [
        f"Layer {name} would read rows of 4-bit values that end inside a byte, which the chip "
        "cannot do. Its time is counted, but its values and those that follow from them are not "
        "checked; give the tensor an even number of channels."
        for name in _split_bytes(plan)[:1]
    ]


def _split_bytes(plan: Plan) -> list[str]:
    """Name the layers that would find their operands in place, were each element whole bytes."""
    rows = zip(plan.workload.layers, plan.wiring.links, wire(plan.workload).links, strict=True)
    return [
        layer.name
        for layer, own, wide in rows
        if isinstance(layer, Computed) and wide.a.is_exact and not own.a.is_exact
    ]
