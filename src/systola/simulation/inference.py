"""A trained network on a user's inputs, at any level that has a mapping."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
from threadpoolctl import ThreadpoolController

from systola.config import NPUConfig
from systola.errors import CheckFailedError
from systola.model.planning import plan_of
from systola.model.results import Level, Objective, Progress, Report
from systola.model.search.plan import Plan
from systola.program.elements import Matrix
from systola.program.values import NetworkValues
from systola.sim.numerics.layer_sums import Order
from systola.sim.numerics.network import Evaluation
from systola.simulation.orders import at_risk, order_of
from systola.trained.fitting import fitted
from systola.trained.network import Place, Trained
from systola.trained.samples import Samples
from systola.workload.batch import at_batch_size, with_batch
from systola.workload.layers import Computed
from systola.workload.mappings import Mappings, with_mappings
from systola.workload.wiring import wire

Batch = Sequence[Matrix]
"""An array for each of the file's inputs, or for each of its outputs."""

CHUNK_RESULTS = 2**20
"""Inputs are evaluated together until a layer has about this many results."""
AGREEMENT_NOTE = "The chip's results equal those of the analytical level."


@dataclass
class Inference:
    config: NPUConfig
    trained: Trained
    batch: int
    objective: Objective
    mappings: Mappings | None = None
    overflow: bool = field(init=False)
    """Whether a bias or, so far, a sum has left the accumulator's range."""

    def __post_init__(self) -> None:
        self.workload = with_mappings(
            at_batch_size(self.trained.workload, self.batch), self.mappings
        )
        self._layers, self.overflow = fitted(self.config, self.trained)
        self.risky = at_risk(self.config, self.workload, self._layers)

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.config, self.workload, self.objective)

    @cached_property
    def orders(self) -> dict[int, Order]:
        return {index: order_of(self.plan, index) for index in self.risky}

    def values(self, batches: Sequence[Batch]) -> NetworkValues:
        """Return those for a run on these batches of the file, together."""
        layers, fed = self.trained.workload.layers, [self.trained.feed(x) for x in batches]
        given: dict[Place, Matrix] = {}
        for index, place in self.trained.given:
            layer = layers[index]
            assert isinstance(layer, Computed)
            width = layer.channels if place else layer.input_channels
            given[index, place] = np.concatenate([x[index, place].reshape(-1, width) for x in fed])
        return NetworkValues(self._layers, given | self._constants(len(batches)))

    @property
    def stored_values(self) -> NetworkValues:
        """Those of a run at the batch, but for its inputs."""
        return NetworkValues(
            self._layers, self._constants(self.batch // self.trained.workload.batch)
        )

    def _constants(self, batches: int) -> dict[Place, Matrix]:
        found, layers = {}, with_batch(self.trained.workload, batches).layers
        for (index, place), rows in self.trained.constants.items():
            layer = layers[index]
            assert isinstance(layer, Computed)
            found[index, place] = np.resize(rows, (layer.second_positions, layer.channels))
        return found

    def evaluation(self, batches: Sequence[Batch]) -> Evaluation:
        workload = with_batch(self.trained.workload, len(batches))
        return Evaluation(self.config, workload, wire(workload), self.values(batches), self.orders)

    def _evaluated(self, batches: Sequence[Batch]) -> dict[int, Matrix]:
        evaluation, wanted = self.evaluation(batches), self.workload.outputs
        # On a busy computer, BLAS's threads wait for each other longer than these products take.
        with self._threads.limit(limits=1):
            found = {at: x for at, x in enumerate(evaluation) if at in wanted and x is not None}
        self.overflow |= evaluation.overflow
        return found

    @cached_property
    def _threads(self) -> ThreadpoolController:
        return ThreadpoolController()

    def _collected(self, batches: Sequence[Batch], results: Mapping[int, Matrix]) -> list[Batch]:
        parts = {index: np.split(rows, len(batches)) for index, rows in results.items()}
        return [
            self.trained.collect(inputs, {index: parts[index][at] for index in parts})
            for at, inputs in enumerate(batches)
        ]

    def computed(self, samples: Samples, tell: Progress) -> list[Matrix]:
        """Return the file's outputs for all samples, without a clock."""
        largest = max(layer.results for layer in self.trained.workload.layers)
        outputs: list[Batch] = []
        for batches in _chunks(samples, max(1, CHUNK_RESULTS // largest)):
            tell(
                f"{len(outputs) * samples.batch:,} of {samples.count:,}",
                len(outputs) / samples.batches,
            )
            outputs += self._collected(batches, self._evaluated(batches))
        return [samples.gathered(each) for each in zip(*outputs, strict=True)]

    def simulated(
        self, samples: Samples, level: Level, tell: Progress
    ) -> tuple[list[Matrix], Report]:
        """Return the same from a chip, which is started once for each run, and a run's report."""
        from systola.simulation.level import Simulator

        each = self.batch // self.trained.workload.batch
        chip = Simulator(
            self.config, self.workload, level, self.objective, tell, self.stored_values
        )
        outputs: list[Batch] = []
        for number, batches in enumerate(_chunks(samples, each)):
            batches += batches[-1:] * (each - len(batches))
            for place, rows in self.values(batches).given.items():
                chip.program.given[place].write(chip.program.image, rows)
            outcome = chip.run(number, -(-samples.batches // each))
            report, regions = chip.report(outcome, [AGREEMENT_NOTE]), chip.program.results
            results = {x: regions[x].read(outcome.memory).copy() for x in self.workload.outputs}
            for index, expected in self._evaluated(batches).items():
                if (results[index] != expected).any():
                    raise CheckFailedError(
                        f"layer {self.workload.layers[index].name}: the chip's results differ from "
                        "the analytical level's; this is a fault in systola, so please report it"
                    )
            self.overflow |= outcome.overflow
            outputs += self._collected(batches, results)
        del outputs[samples.batches :]
        return [samples.gathered(each) for each in zip(*outputs, strict=True)], report


def _chunks(samples: Samples, size: int) -> Iterator[list[Batch]]:
    batches = iter(samples)
    while chunk := list[Batch](islice(batches, size)):
        yield chunk
