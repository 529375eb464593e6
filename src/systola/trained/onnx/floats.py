"""Quantising a float model with onnxruntime, which is an extra."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import ModelProto

from systola.errors import SystolaError, install_command, printable
from systola.program.elements import Matrix
from systola.trained.network import Port
from systola.trained.onnx.preparation import nodes_for_the_chip, prepared

FATAL, WARNING = 4, 2
"""Levels of onnxruntime's log. The second is its default."""
BATCHES_AT_ONCE = 256
"""The calibrator keeps each batch's ranges until it has seen this many."""
MAX_CAUSE_CHARACTERS = 300


def require_quantiser(path: Path) -> None:
    if find_spec("onnxruntime") is None:
        raise SystolaError(
            f"{path}: the model is in floats, and quantising it takes onnxruntime; "
            f"give a quantised model, or run `{install_command('quantise')}`"
        )


def quantised(
    path: Path, model: ModelProto, ports: Sequence[Port], samples: Sequence[Matrix]
) -> ModelProto:
    """Return `model` in the QDQ format, with the ranges that it has for `samples`."""
    with TemporaryDirectory() as folder, _silence():
        try:
            return _quantised(Path(folder), model, _Batches(ports, samples))
        except MemoryError:
            raise
        except Exception as error:  # onnxruntime's errors have no common class
            cause = printable(" ".join(str(error).split())[:MAX_CAUSE_CHARACTERS])
            raise SystolaError(
                f"{path}: onnxruntime cannot quantise it ({cause}); "
                "check that onnxruntime runs it on these inputs, or give a quantised model"
            ) from None


def _quantised(folder: Path, model: ModelProto, batches: "_Batches") -> ModelProto:
    from onnxruntime import quantization  # type: ignore[import-untyped]
    from onnxruntime.quantization import registry  # type: ignore[import-untyped]

    model = prepared(model, folder)
    if not (nodes := nodes_for_the_chip(model)):
        raise ValueError("it has no convolution, matrix product or pool")
    onnx.save(model, folder / "float.onnx")
    ops = {*registry.QLinearOpsRegistry, *registry.QDQRegistry}
    quantization.quantize_static(
        folder / "float.onnx",
        folder / "quantised.onnx",
        batches,
        op_types_to_quantize=sorted(ops | {"GlobalMaxPool", "ReduceMax", "ReduceMean", "Sub"}),
        nodes_to_quantize=nodes,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        extra_options={"CalibStridedMinMax": 1, "ForceQuantizeNoInputCheck": True},
    )
    return onnx.load(folder / "quantised.onnx")


class _Batches:
    """A reader of calibration data, which the quantiser takes a range of groups at a time."""

    def __init__(self, ports: Sequence[Port], samples: Sequence[Matrix]) -> None:
        self.ports, self.samples = ports, samples
        self.count = -(-len(samples[0]) // ports[0].batched_shape[0])
        self.waiting = iter(range(self.count))

    def __len__(self) -> int:
        return -(-self.count // BATCHES_AT_ONCE)

    def set_range(self, start_index: int, end_index: int) -> None:
        batches = range(self.count)[start_index * BATCHES_AT_ONCE : end_index * BATCHES_AT_ONCE]
        self.waiting = iter(batches)

    def get_next(self) -> dict[str, Matrix] | None:
        """The first samples fill up the last batch."""
        if (batch := next(self.waiting, None)) is None:
            return None
        feeds = {}
        for port, values in zip(self.ports, self.samples, strict=True):
            each = port.batched_shape[0]
            picked = values[np.arange(batch * each, (batch + 1) * each) % len(values)]
            feeds[port.name] = np.asarray(picked, port.dtype).reshape(port.shape)
        return feeds


@contextmanager
def _silence() -> Iterator[None]:
    """The quantiser logs through the root logger, which then gives itself a handler."""
    import onnxruntime

    root, handler, level = logging.getLogger(), logging.NullHandler(), logging.root.manager.disable
    root.addHandler(handler)
    logging.disable()
    onnxruntime.set_default_logger_severity(FATAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        onnxruntime.set_default_logger_severity(WARNING)
        logging.disable(level)
        root.removeHandler(handler)
