"""Writing a design's circuit to a folder, with a program that it can run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from systola.compiler.image import compile_program
from systola.config import NPUConfig
from systola.files import Content
from systola.model.estimate import subject_of
from systola.model.levels.analytical import analytical_costs
from systola.model.planning import plan_of
from systola.outputs import Outputs
from systola.program.elements import Matrix, to_bytes
from systola.program.image import Program
from systola.rtl.emit.c_program import c_name, program_source
from systola.rtl.emit.circuit import circuit_of
from systola.rtl.emit.folder import circuit_files
from systola.rtl.emit.prefix import DEFAULT_PREFIX, check_prefix
from systola.rtl.emit.templates import licensed
from systola.rtl.run.simulation import job_files
from systola.sim.numerics.network import Evaluation
from systola.sim.numerics.seeded import seeded_values
from systola.simulation.bundle import Placed, bundle_of, inference_of
from systola.simulation.chips import PATIENCE
from systola.trained.network import TensorCoding
from systola.trained.samples import Samples
from systola.workload import product
from systola.workload.layers import Workload

RUNS = 3
"""The example runs a trained network on no more samples than this."""


class Model(NamedTuple):
    workload: Workload
    inputs: object
    until: str | None = None


class Example(NamedTuple):
    program: Program
    cycles: int
    inputs: Sequence[Placed]
    outputs: Sequence[Placed]
    given: bytes
    """The rows of each input for each run, as the driver takes them."""
    expected: bytes
    icarus_files: Mapping[str, Content]


def emit(
    config: NPUConfig,
    folder: str | Path,
    *,
    prefix: str = DEFAULT_PREFIX,
    model: Model | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a design's files, all of them or none."""
    check_prefix(prefix)
    circuit_of(config)  # Both refuse before the slow work.
    example = _trained_example(config, model) if model else _small_example(config)
    named = {
        **circuit_files(config, prefix, len(example.program.image), with_icarus=not model),
        **{f"example/{name}": content for name, content in _files_of(config, example).items()},
    }
    files = {Path(folder, name): content for name, content in named.items()}
    subject = subject_of([model.workload] if model else [], [config]), prefix
    Outputs(subject, force=overwrite).write(files)
    return list(files)


def _files_of(config: NPUConfig, example: Example) -> dict[str, Content]:
    image, tensors = example.program.image, (example.inputs, example.outputs)
    source = program_source(config, c_name("example"), image, example.cycles, *tensors)
    return {
        "program.c": b"".join(chain([licensed("program.c", "").encode()], source)),
        "inputs.bin": example.given,
        "outputs.bin": example.expected,
        **example.icarus_files,
    }


def _small_example(config: NPUConfig) -> Example:
    """Return a product with ragged folds, a bias and a ReLU, and its result by NumPy."""
    k, n = config.array.rows + 3, config.array.cols + 2
    workload = product(5, k, n, bias=True, relu=True, requantise=True)
    plan = plan_of(config, replace(workload, name="the example"), "latency")
    values, [cost] = seeded_values(config, workload), analytical_costs(plan)
    program, cycles = compile_program(plan, values), cost.sums.cycles
    [results], after = Evaluation(config, workload, plan.wiring, values), program.image.copy()
    assert results is not None
    program.results[0].write(after, results)
    icarus_files = job_files(config, program, 100 * PATIENCE * cycles)
    icarus_files["expected.bin"] = after.tobytes()
    inputs = [Placed(TensorCoding("a", 1.0, 0), program.given[0, 0])]
    outputs = [Placed(TensorCoding("c", 1.0, 0), program.results[0])]
    given, expected = _packed(inputs, [values.given[0, 0]]), _packed(outputs, [results])
    inputs[0].region.rows(program.image)[:] = 0  # so that only the driver can have put it there
    return Example(program, cycles, inputs, outputs, given, expected, icarus_files)


def _trained_example(config: NPUConfig, model: Model) -> Example:
    """Return a network on its first samples, and their results at the analytical level."""
    inference = inference_of(config, model.workload, "latency", model.inputs, model.until)
    trained, given, expected = inference.trained, b"", b""
    samples, bundle = Samples(model.inputs, trained.inputs), bundle_of(inference)
    for batch in islice(samples, RUNS):
        batches = [batch] * (inference.batch // trained.workload.batch)
        fed, wanted = inference.values(batches).given, inference.plan.workload.outputs
        results = enumerate(inference.evaluation(batches))
        given += _packed(bundle.inputs, (fed[place] for place in trained.given))
        expected += _packed(bundle.outputs, (x for at, x in results if at in wanted))
    return Example(
        bundle.program, bundle.cycles, bundle.inputs, bundle.outputs, given, expected, {}
    )


def _packed(tensors: Sequence[Placed], values: Iterable[Matrix | None]) -> bytes:
    packed = b""
    for (_, region), rows in zip(tensors, values, strict=True):
        assert rows is not None
        packed += to_bytes(rows.reshape(region.positions, region.channels), region.dtype).tobytes()
    return packed
