"""A plain evaluation of a lowered model in float, checked at each layer against ONNX Runtime.

Results go to flat memories and are read back through the wiring's offsets and pitches. Only the
records say what is read and how windows slide; the nodes give weights and functions.
"""

import math
from itertools import product as cartesian
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import pytest

from systola.workload.layers import HOST, MAX_CELL_COUNTS, Computed, Product
from systola.workload.onnx import lower_model
from systola.workload.onnx.file.model import read_model
from systola.workload.wiring import wire

VIEWS = "Cast DepthToSpace DequantizeLinear Dropout Expand Flatten Identity Pad Reshape Slice"
VIEWS = {*VIEWS.split(), "SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze", "Gather"}
PAIRS = {"Add", "Sub", "Mul", "Sum"}
AFFINE = {"Add", "Sub", "Mul", "Div", "BatchNormalization"}
FUNCTIONS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Sum": lambda *terms: sum(terms),
    "PRelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "Neg": np.negative,
    "Tanh": np.tanh,
    "Erf": np.vectorize(math.erf),
    "Relu": lambda x: np.maximum(x, 0),
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x > 0, x, alpha * x),
    "BatchNormalization": lambda x, gain, bias, mean, variance, epsilon=1e-5, **_: (
        (x - mean) / np.sqrt(variance + epsilon) * gain + bias
    ),
}
# The positions of an operator's operands, each before its scale, and of its result's scale.
QUANTISED = {
    "QuantizeLinear": ((), 1),
    "QLinearConv": ((0, 3), 6),
    "QLinearMatMul": ((0, 3), 6),
    "QGemm": ((0, 3), 7),
    "QLinearAdd": ((0, 3), 6),
    "QLinearMul": ((0, 3), 6),
    "QLinearConcat": ((), 0),
    **{f"QLinear{op}": ((0,), 3) for op in ("Sigmoid", "LeakyRelu", "AveragePool")},
    "QLinearGlobalAveragePool": ((0,), 3),
}
FLOAT_ERROR = 2e-4
"""Of a tensor's largest value: the runtime sums in float32."""
QUANTISED_ERROR = 0.04
"""The runtime rounds once more at each concatenation and pool. A wrong link errs by about 1."""


def run_reference(model, seed=0):
    """Return every tensor's value."""
    runtime = pytest.importorskip("onnxruntime")
    shown, options = onnx.ModelProto(), runtime.SessionOptions()
    shown.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del shown.graph.output[:]
    shown.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = runtime.InferenceSession(shown.SerializeToString(), options)
    rng = np.random.default_rng(seed)
    feeds = {x.name: rng.normal(size=x.shape).astype(np.float32) for x in session.get_inputs()}
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    return stored | feeds | dict(zip(names, session.run(names, feeds), strict=True)), set(feeds)


def lowered(model, batch=None):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "net.onnx"
        path.write_bytes(model.SerializeToString())
        return lower_model(read_model(path), batch, {})[1]


def inexact(network):
    """Return the names of the computed layers that have a link that is not exact."""
    pairs = zip(network.layers, wire(network).links, strict=True)
    return [
        layer.name
        for layer, links in pairs
        if isinstance(layer, Computed) and not all(view.is_exact for view in links)
    ]


def check(model):
    """Assert that the lowered model computes what the runtime does, and return its workload."""
    network, origins = lowered(model)
    # Parts that a counted layer gathers are put side by side, which may part another's rows.
    counted = (layer for layer in network.layers if not isinstance(layer, Computed))
    assert not inexact(network) or any(len(x.sources) > 1 for y in counted for x in y.operands)
    plain, wiring = Plain(model), wire(network)
    memories = [np.full(tensor.elements, np.nan) for tensor in wiring.tensors]
    unknown = {HOST}

    def places(view):
        rows = np.arange(view.extent.positions)[:, None]
        return view.offset + rows * view.pitch + np.arange(view.extent.channels)

    def read(operand, view, stored):
        if not unknown.isdisjoint(operand.sources) or not view.is_exact:
            return plain.laid_out(stored).reshape(view.extent[:2])
        rows = memories[view.tensor][places(view)]
        plain.compare(rows, stored)
        return rows

    for index, (layer, links, origin) in enumerate(
        zip(network.layers, wiring.links, origins, strict=True)
    ):
        is_tracked = origin.result.order is not None
        if isinstance(layer, Computed) and layer.b.role == "weight" and is_tracked:
            a = read(layer.a, links.a, origin.a)
            second = layer.second and read(layer.second.operand, links.second, origin.second)
            results = plain.compare(plain.results(layer, origin, a, second), origin.result)
        elif is_tracked:
            results = plain.laid_out(origin.result)
        else:
            unknown.add(index)
            continue
        memories[links.c.tensor][places(links.c)] = results.reshape(links.c.extent[:2])
    return network


def take(tensor, stored):
    places = np.array([stored.start])
    for count, step in stored.order:
        places = (places[:, None] + step * np.arange(count)).ravel()
    return tensor.ravel()[places]


def windows(layer, a):
    """Return the cells of each window, by position, tap and channel. Padding is NaN."""
    image = a.reshape(layer.images, *(axis.inputs for axis in layer.axes), -1)
    image = np.pad(image, [(0, 0), *[(0, 1)] * len(layer.axes), (0, 0)], constant_values=np.nan)
    cells = []
    for taps in cartesian(*(range(axis.kernel) for axis in layer.axes)):
        picked = image
        for number, (tap, x) in enumerate(zip(taps, layer.axes, strict=True), start=1):
            at = np.arange(x.outputs) * x.stride + tap * x.dilation - x.padding
            picked = picked.take(np.where((at >= 0) & (at < x.inputs), at, x.inputs), number)
        cells.append(picked.reshape(layer.m, -1))
    return np.stack(cells, axis=1)


def attributes(node):
    return {name: onnx.helper.get_attribute_value(x) for name, x in node.attributes.items()}


class Plain:
    def __init__(self, model):
        self.raw, self.varying = run_reference(model)
        self.scales = {}
        for node in model.graph.node:
            if node.op_type != "Shape" and not self.varying.isdisjoint(node.input):
                self.varying.update(node.output)
            if node.op_type in QUANTISED:
                operands, at = QUANTISED[node.op_type]
                self.scales.update({node.input[i]: node.input[i + 1 : i + 3] for i in operands})
                self.scales[node.output[0]] = node.input[at : at + 2]
            elif node.input[:1] and node.input[0] in self.scales and "Deq" not in node.op_type:
                self.scales.update(dict.fromkeys(node.output, self.scales[node.input[0]]))
        self.error = QUANTISED_ERROR if self.scales else FLOAT_ERROR

    def real(self, name):
        value = self.raw[name].astype(np.float64)
        if name not in self.scales:
            return value
        scale, zero = (self.raw[x].astype(np.float64) for x in self.scales[name])
        shape = (-1, *[1] * (value.ndim - 1)) if scale.size == len(value) else ()
        return (value - zero.reshape(shape or zero.shape)) * scale.reshape(shape or scale.shape)

    def laid_out(self, stored):
        return take(self.real(stored.tensor), stored)

    def compare(self, rows, stored):
        """Return the values to go on with: the runtime's where rounding would add up."""
        assert not np.isnan(rows).any(), stored
        if stored.tensor not in self.raw:  # a step inside a node, which the runtime does not show
            self.raw[stored.tensor] = rows.ravel()[np.argsort(take(np.arange(rows.size), stored))]
        truth = self.laid_out(stored)
        assert np.abs(rows.ravel() - truth).max() <= self.error * (np.abs(truth).max() + 0.1), (
            stored
        )
        return truth if self.scales else rows

    def results(self, layer, origin, a, second):
        cells, nodes = windows(layer, a), [x for x in origin.nodes if x.op not in VIEWS]
        if isinstance(layer, Product):
            sums = self.product(layer, origin, nodes[0], np.nan_to_num(cells))
        elif layer.takes_greatest:
            sums = np.nanmax(cells, axis=1)
        elif layer.skips_padding:
            assert len(layer.cell_counts) <= MAX_CELL_COUNTS
            sums = np.nanmean(cells, axis=1)
        else:
            sums = np.nan_to_num(cells).mean(axis=1)
        if layer.second and layer.second.rows == "image":
            second = np.repeat(second, layer.second.image_positions, axis=0)
        elif layer.second:
            second = np.tile(second, (layer.m // len(second), 1))
        return self.drain(layer, origin, sums, second)

    def product(self, layer, origin, node, cells):
        op, options = node.op.rpartition(".")[2], attributes(node)
        at, bias_at = {"QLinearConv": (3, 8), "QGemm": (3, 6), "QLinearMatMul": (3, 9)}.get(
            op, (1, 2)
        )
        w, (groups, n) = self.real(node.inputs[at]), (layer.count, layer.n)
        bias, columns = np.zeros(1), np.arange(layer.channels)
        if any(node.inputs[bias_at : bias_at + 1]) and node.inputs[bias_at] not in self.varying:
            assert layer.bias
            bias = self.real(node.inputs[bias_at]).ravel()
            if at == 3:
                bias = bias * self.raw[node.inputs[1]] * self.raw[node.inputs[4]]
        if op == "ConvTranspose":  # the first position's patch tells what each column is
            indices = np.indices(self.raw[node.outputs[0]].shape)[1:]
            columns, *taps = (take(x, origin.stages[0])[: layer.channels] for x in indices)
            w = w.reshape(groups, -1, *w.shape[1:])
            group, column = np.divmod(columns, w.shape[2])
            weights = w[group, :, column, *taps].reshape(groups, n, -1).mT
        elif "Conv" in op:
            weights = w.reshape(groups, n, -1, layer.taps).transpose(0, 3, 2, 1)
        else:  # the weights' rows follow the order of the input's channels
            w = (w.T if options.get("transB") else w).reshape(groups, layer.k, n)
            summed = np.indices(self.raw[node.inputs[0]].shape)[-1 - options.get("transA", 0)]
            weights = w[:, take(summed, origin.a)[: layer.k]]
        rows = cells.reshape(layer.m, layer.taps, groups, -1).transpose(2, 0, 1, 3)
        sums = rows.reshape(groups, layer.m, layer.k) @ weights.reshape(groups, layer.k, n)
        return sums.transpose(1, 0, 2).reshape(layer.m, -1) + bias[columns % len(bias)]

    def drain(self, layer, origin, value, second):
        """Apply the nodes after the sums, holding them to the order of the drain's stages."""
        is_summed = isinstance(layer, Product) or layer.axes
        known = {} if is_summed else {origin.a.tensor: value}
        stages = {stage.tensor: stage for stage in origin.stages}
        applied, awaits_second = [], layer.second is not None
        for node in origin.nodes:
            label = node.op.rpartition(".")[2]
            op, inputs = label.removeprefix("QLinear"), [x for x in node.inputs if x]
            if label in QUANTISED:
                inputs = [node.inputs[i] for i in QUANTISED[label][0]]
            outside = [x for x in inputs if x in self.varying and x not in known]
            takes_addend = op in ("Gemm", "FusedConv") and len(outside) > 1
            is_step = op == "Sum" and not is_summed and len(set(inputs)) > 1
            if awaits_second and (is_step or takes_addend or (op in PAIRS and outside)):
                assert set(applied) <= {"Relu", "Clip"}
                assert layer.second.kind == ("mul" if op == "Mul" else "add")
                terms = (value, second) if inputs[0] in known else (second, value)
                value = FUNCTIONS.get(op, np.add)(*terms)
                applied, awaits_second = [*applied, "second"], False
            elif op in FUNCTIONS:
                constants = [x for x in inputs if x not in known]
                if op not in AFFINE or not constants or (op, inputs[1:]) == ("Div", [*known][-1:]):
                    assert layer.drained
                    applied.append(op)
                if any(self.raw[x].size > 1 for x in constants):
                    assert not applied, "a per-channel step comes after a function"
                    is_scale = op in ("Mul", "Div")
                    assert (
                        (layer.bias or is_scale)
                        if isinstance(layer, Product)
                        else layer.per_channel
                    )
                stage = stages.get(node.outputs[0])
                terms = [known[x] if x in known else self.row(x, op, stage, layer) for x in inputs]
                value = FUNCTIONS[op](*terms, **attributes(node))
            if label in QUANTISED and label != "QLinearConcat":
                scale, zero = (self.raw[x] for x in self.scales[node.outputs[0]])
                limits = np.iinfo(zero.dtype)
                value = (
                    np.clip(np.rint(value / scale) + zero, limits.min, limits.max) - zero
                ) * scale
            known[node.outputs[0]] = value
        assert not awaits_second
        return value

    def row(self, constant, op, stage, layer):
        """Return a constant's value for each channel."""
        value = self.real(constant)
        if value.size == 1:
            return value.item()
        shape = self.raw[stage.tensor].shape
        if op == "BatchNormalization":
            value = value.reshape(-1, *[1] * (len(shape) - 2))
        rows = take(np.broadcast_to(value, shape), stage).reshape(layer.m, -1)
        assert (rows == rows[0]).all(), "a constant varies with the position"
        return rows[0]
