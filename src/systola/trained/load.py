"""From a workload to its file's own numbers."""

from collections.abc import Sequence
from dataclasses import replace

from systola.errors import SystolaError, expect
from systola.program.elements import Matrix
from systola.trained.network import Port, Trained
from systola.trained.samples import Samples
from systola.workload.layers import Workload, expect_workload


def load_trained(workload: Workload, inputs: object, until: str | None = None) -> Trained:
    """`inputs` are needed only for a float ONNX model, which is quantised on them."""
    expect_workload(workload)
    expect(until or "", str, "a tensor's name", "give `until` as text")
    if not (file := workload.file):
        raise SystolaError(
            f"{workload.name} has no weights of its own; give a trained .tflite or .onnx file"
        )
    if file.path.suffix.lower() == ".tflite":
        from systola.trained.tflite import trained_tflite

        trained = trained_tflite(file.path, until)
    else:
        from systola.trained.onnx import trained_onnx

        def calibration(ports: Sequence[Port]) -> list[Matrix]:
            if inputs is None:
                raise SystolaError(f"{file.path} is a float model; give --input to quantise it on")
            return Samples(inputs, ports).arrays()

        trained = trained_onnx(file, until, calibration)
    if not trained.layers:
        raise SystolaError(f"{workload.name}: no operator for the chip leads to that result")
    named = replace(trained.workload, name=workload.name, at_batch=None, file=file)
    return replace(trained, workload=named)
