"""A TFLite file as plain records, read through the schema's own package."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import prod
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tflite
from numpy.typing import NDArray

from systola.errors import SystolaError, printable, quote, suggest

MAX_ITEMS = 200_000
"""Of tensors, and of all operators' inputs and outputs."""
MAX_RANK = 8
MAX_NAME_BYTES = 4096
ABSENT = -1

_OPTIONS = (
    *("Padding", "StrideD", "StrideH", "StrideW", "FilterHeight", "FilterWidth"),
    *("DilationDFactor", "DilationHFactor", "DilationWFactor", "FusedActivationFunction"),
    *("Axis", "Alpha", "Beta", "AdjX", "AdjY", "AlignCorners", "HalfPixelCenters", "Approximate"),
    *("BeginMask", "EndMask", "EllipsisMask", "NewAxisMask", "ShrinkAxisMask", "Offset"),
    *("WeightsFormat", "KeepNumDims"),
)


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    """The schema's name in lower case, such as `int8` or `float32`."""
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    data: NDArray[np.uint8]
    """Empty unless the file stores its values."""
    open_axes: tuple[int, ...]
    """Those whose sizes are left to run time."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def channels(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def positions(self) -> int:
        return prod(self.shape[:-1])

    @property
    def coding(self) -> tuple[object, ...]:
        """Tensors with the same one mean the same by the same bits."""
        return self.dtype, *self.scales[:1].tolist(), *self.zero_points[:1].tolist()

    def values(self) -> NDArray[Any]:
        if self.dtype not in np.sctypeDict:
            raise ValueError(self.dtype)
        return self.data.view(self.dtype).reshape(self.shape)


@dataclass(frozen=True, slots=True, eq=False)
class Operator:
    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Graph:
    path: Path
    tensors: Sequence[Tensor]
    operators: Sequence[Operator]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def cut_at(self, name: str) -> "Graph":
        """Return only what leads to that tensor."""
        written = {self.tensors[x].name: x for op in self.operators for x in op.outputs}
        if name not in written:
            fix = _nearest(name, written)
            raise SystolaError(f"--until {quote(name)}: {self.path} computes no such tensor; {fix}")
        needed, kept = {written[name]}, []
        for operator in reversed(self.operators):
            if not needed.isdisjoint(operator.outputs):
                needed.update(operator.inputs)
                kept.append(operator)
        return replace(self, operators=kept[::-1], outputs=(written[name],))


def _nearest(name: str, names: Mapping[str, int]) -> str:
    """The converter joins the names of all that it has fused, and tables shorten those."""
    start, _, end = name.rpartition("…")
    holders = [whole for whole in names if whole.startswith(start) and end in whole]
    if len(holders) == 1:
        return f"did you mean {holders[0]!r}?"
    fix = suggest(name, names)
    if fix.endswith("?") or len(fix) < 200:
        return fix
    return "`systola inspect --json` gives each layer the whole name of its result"


def read_graph(path: Path) -> Graph:
    try:
        return _parsed(path, path.stat()[:7], path.stat().st_ctime_ns)
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror}; check the path") from None


@lru_cache(maxsize=1)
def _parsed(path: Path, *_identity: object) -> Graph:
    """The last answer is kept, as a file is read first for its shapes and then for its values."""
    with path.open("rb") as file:
        if file.read(8)[4:] != b"TFL3":
            raise SystolaError(
                f"{path}: not a TFLite file; give the .tflite that the converter wrote"
            )
        content = mmap(file.fileno(), 0, access=ACCESS_READ)
    try:
        return _graph(path, content)
    except SystolaError:
        raise
    except (struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError):
        raise SystolaError(f"{path}: the file is cut short or damaged; copy it again") from None


@cache
def _names(kind: type) -> dict[int, str]:
    return {value: name for name, value in vars(kind).items() if name[0] != "_"}


def _array(vector: Any, dtype: type) -> NDArray[Any]:
    """The schema's readers give 0 for a vector that is absent."""
    return vector if isinstance(vector, np.ndarray) else np.zeros(0, dtype)


def _graph(path: Path, content: mmap) -> Graph:
    model = tflite.Model.GetRootAs(content, 0)
    if not model.SubgraphsLength():
        raise ValueError
    graph, items = model.Subgraphs(0), 0
    tensor_count, buffer_count = graph.TensorsLength(), max(1, model.BuffersLength())

    def indices(vector: Any) -> tuple[int, ...]:
        nonlocal items
        array = _array(vector, np.int32)
        if (items := items + len(array) + 1) > MAX_ITEMS or tensor_count > MAX_ITEMS:
            raise SystolaError(
                f"{path}: more than {MAX_ITEMS:,} tensors or uses of them; is it damaged?"
            )
        if not all(ABSENT <= index < tensor_count for index in array.tolist()):
            raise ValueError
        return tuple(array.tolist())

    inputs, outputs = indices(graph.InputsAsNumpy()), indices(graph.OutputsAsNumpy())
    names, operators = cache(lambda index: _op_name(model, index)), []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        read, written = indices(operator.InputsAsNumpy()), indices(operator.OutputsAsNumpy())
        operators.append(Operator(names(operator.OpcodeIndex()), read, written, _options(operator)))
    tensors = [
        _tensor(model, content, graph.Tensors(x), x, buffer_count) for x in range(tensor_count)
    ]
    made = [*inputs, *(x for operator in operators for x in operator.outputs)]
    if ABSENT in (*made, *outputs) or len(set(made)) < len(made):
        raise ValueError
    return Graph(path, tensors, operators, inputs, outputs)


def _op_name(model: Any, index: int) -> str:
    if index >= model.OperatorCodesLength():
        raise ValueError
    code = model.OperatorCodes(index)
    number = code.BuiltinCode()
    name = _names(tflite.BuiltinOperator).get(number, f"OPERATOR_{number}")
    return _text(code.CustomCode()) or name if name == "CUSTOM" else name


def _text(raw: bytes | None) -> str:
    if len(raw or b"") > MAX_NAME_BYTES:
        raise ValueError
    return printable((raw or b"").decode(errors="replace"))


def _options(operator: Any) -> dict[str, Any]:
    table, name = (
        operator.BuiltinOptions(),
        _names(tflite.BuiltinOptions).get(operator.BuiltinOptionsType()),
    )
    if table is None or not hasattr(tflite, name or ""):
        return {}
    options = getattr(tflite, name or "")()
    options.Init(table.Bytes, table.Pos)
    return {field: getattr(options, field)() for field in _OPTIONS if hasattr(options, field)}


def _tensor(model: Any, content: mmap, tensor: Any, index: int, buffer_count: int) -> Tensor:
    shape, number = tuple(_array(tensor.ShapeAsNumpy(), np.int32).tolist()), tensor.Buffer()
    if len(shape) > MAX_RANK or min(shape, default=0) < 0 or number >= buffer_count:
        raise ValueError
    data, quantisation = np.zeros(0, np.uint8), tensor.Quantization()
    if number:
        buffer = model.Buffers(number)
        data = _array(buffer.DataAsNumpy(), np.uint8)
        if buffer.Offset() > 1:  # A file of over 2 GiB has its weights after the graph.
            data = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    signature = _array(tensor.ShapeSignatureAsNumpy(), np.int32)[: len(shape)].tolist()
    return Tensor(
        _text(tensor.Name()) or f"tensor {index}",
        shape,
        _names(tflite.TensorType).get(tensor.Type(), "unknown").lower(),
        _array(quantisation and quantisation.ScaleAsNumpy(), np.float32),
        _array(quantisation and quantisation.ZeroPointAsNumpy(), np.int64),
        data,
        tuple(axis for axis, size in enumerate(signature) if size < 0),
    )
