"""A trained network, compiled for a design, with all that a host must know to run it."""

from typing import NamedTuple

from systola.compiler.image import compile_program
from systola.config import NPUConfig
from systola.model.cost.job import weight_bytes
from systola.model.cost.schedule import load_cycles
from systola.model.estimate import check_request, plan_report
from systola.model.results import Objective, Report
from systola.program.image import Program, Region
from systola.simulation.inference import Inference
from systola.trained.load import load_trained
from systola.trained.network import TensorCoding
from systola.workload.layers import Workload


class Placed(NamedTuple):
    coding: TensorCoding
    region: Region


class Bundle(NamedTuple):
    program: Program
    report: Report
    inputs: list[Placed]
    """A tensor that several layers read has a place for each."""
    outputs: list[Placed]
    overflow: bool
    """Whether a bias does not fit the accumulator."""
    set_up_cycles: int
    """Those in which the weights that stay are loaded, which a report leaves out."""

    @property
    def cycles(self) -> int:
        """Those that the chip counts, which leave out the host's."""
        return self.report.totals.chip_cycles + self.set_up_cycles


def compile_model(
    config: NPUConfig, workload: Workload, objective: Objective, inputs: object, until: str | None
) -> Bundle:
    return bundle_of(inference_of(config, workload, objective, inputs, until))


def inference_of(
    config: NPUConfig, workload: Workload, objective: Objective, inputs: object, until: str | None
) -> Inference:
    check_request(workload, "analytical", objective)
    return Inference(config, load_trained(workload, inputs, until), workload.batch, objective)


def bundle_of(inference: Inference) -> Bundle:
    trained, plan = inference.trained, inference.plan
    program = compile_program(plan, inference.stored_values)
    return Bundle(
        program,
        plan_report(plan, plan.workload, inference.objective),
        [Placed(coding, program.given[place]) for place, coding in trained.given.items()],
        [Placed(trained.results[x], program.results[x]) for x in sorted(plan.workload.outputs)],
        inference.overflow,
        sum(
            load_cycles(plan.machine, weight_bytes(plan.machine, layer.job))
            for layer, kept in zip(plan.layers, plan.kept_bytes, strict=True)
            if kept
        ),
    )
