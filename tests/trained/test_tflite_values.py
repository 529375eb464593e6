"""TFLite files give the bits of LiteRT's reference kernels, at every level."""

import os
import random

import numpy as np
import pytest
from cases import random_design
from litert import VALID, Builder, random_inputs, reference

from systola import NPU, NPUConfig, SystolaError, kernels, load_workload
from systola.simulation.inference import Inference
from systola.trained.load import load_trained

SEEDS = int(os.environ.get("SYSTOLA_TFLITE_SEEDS", 3))
SMALL_FILES = ["kws_ref_model", "pretrainedResnet_quant", "vww_96_int8", "ad01_int8"]
DESIGNS = [
    NPUConfig.load("edge"),
    NPUConfig.load("reference", {"array.shape": "7x5", "sram.size_kib": 12, "sram.banks": 1}),
    NPUConfig.load("edge", {"array.dataflow": "os", "array.shape": "16x8", "vector.taps": 9}),
    NPUConfig.load("edge", {"array.dataflow": "is", "array.count": 2, "sram.size_kib": 64}),
]
UNIT = (1 / 256, -128)


def function(name, coding=None, **options):
    return lambda b, x: b.op(name, [b.conv(x, 8)], coding=coding, **options)


def swish(b, x):
    y = b.conv(x, 8)
    return b.pair("MUL", y, b.op("LOGISTIC", [y], coding=UNIT))


def excitation(b, x):
    y = b.conv(x, 8)
    mean = b.op("MEAN", [y, b.numbers([1, 2])], (2, 1, 1, 8), kind="Reducer", keepDims=True)
    return b.pair("MUL", b.op("LOGISTIC", [b.conv(mean, 8, (1, 1))], coding=UNIT), y)


def inception(b, x):
    one = b.conv(x, 3)
    other = b.conv(x, 5, (1, 1), coding=b.coding(one))
    return b.conv(b.concat(one, b.pool("MAX", other, stride=1), one), 4)


def halves(b, x):
    y = b.conv(x, 8)
    parts = [b.tensor((2, 9, 8, 4), coding=b.coding(y)) for _ in range(2)]
    b.write("SPLIT", [b.numbers(3), y], parts, "Split", numSplits=2)
    return b.pair("ADD", b.conv(parts[1], 4), parts[0]), parts[1]


def flat_part(b, x):
    one = b.conv(x, 3)
    flat = b.dense(b.moved("RESHAPE", one, (2, 72, 3), [2, 72, 3]), 5)
    return b.conv(b.concat(one, b.conv(x, 2, coding=b.coding(one))), 4), flat


def reshaped_part(b, x):
    rows = b.moved("RESHAPE", b.conv(x, 2), (2, 144), [2, 144])
    return b.dense(b.moved("SLICE", rows, (2, 50), [0, 30], [2, 50]), 5)


def joined_twice(b, x):
    one = b.conv(x, 3)
    return b.conv(b.concat(one, b.concat(b.conv(x, 2, coding=b.coding(one)), one)), 4)


def tiles(b, x):
    y = b.moved("EXPAND_DIMS", b.conv(x, 3), (2, 9, 1, 8, 3), 2)
    y = b.moved("TILE", y, (2, 9, 2, 8, 3), [1, 1, 2, 1, 1])
    y = b.moved("RESHAPE", y, (2, 18, 8, 1, 3), [2, 18, 8, 1, 3])
    return b.moved(
        "TILE",
        b.moved("TILE", y, (2, 18, 8, 3, 3), [1, 1, 1, 3, 1]),
        (2, 36, 8, 3, 3),
        [1, 2, 1, 1, 1],
    )


def channels_first(b, x):
    y = b.moved("TRANSPOSE", b.pool("MAX", x), (2, 6, 5, 4), [0, 3, 1, 2])
    y = b.dense(b.moved("RESHAPE", y, (2, 120), [2, 120]), 7)
    y = b.moved(
        "TRANSPOSE", b.moved("RESHAPE", y, (2, 7, 1, 1), [2, 7, 1, 1]), (2, 1, 1, 7), [0, 2, 3, 1]
    )
    return b.conv(y, 3, (1, 1))


def through_floats(b, x):
    floats = b.op("DEQUANTIZE", [b.conv(x, 8)], dtype="float32")
    return b.conv(b.op("QUANTIZE", [b.op("ELU", [floats], dtype="float32")]), 3)


def open_shapes(b, x):
    small = b.pool("MAX", x)
    sides = b.op("MUL", [b.sizes(small, 1, 3), b.numbers([2])], dtype="int32", kind="Mul")
    large = b.op("RESIZE_NEAREST_NEIGHBOR", [small, sides], (2, 10, 8, 6), b.coding(x))
    y = b.conv(large, 4, padding=VALID)
    parts = [b.sizes(y, 0, 1), b.numbers([-1])]
    shape = b.op("CONCATENATION", parts, [2], dtype="int32", kind="Concatenation")
    scores = b.dense(flat := b.op("RESHAPE", [y, shape], (2, 192), b.coding(y)), 5)
    for tensor, *axes in ((large, 0, 1, 2), (y, 0, 1, 2), (flat, 0, 1), (scores, 0)):
        b.leave_open(tensor, *axes)
    return scores


def heads(b, x):
    one = b.conv(x, 6)
    other = b.conv(one, 4, stride=2, coding=b.coding(one))
    flat = [b.moved("RESHAPE", y, (2, n, 2), [2, n, 2]) for y, n in ((one, 216), (other, 40))]
    return b.op("DEQUANTIZE", [b.softmax(b.concat(*flat, axis=1))], dtype="float32")


def from_floats(b, x):
    floats = b.input(2, 6, 9, 8, dtype="float32")
    turned = b.moved("TRANSPOSE", b.op("QUANTIZE", [floats]), (2, 9, 8, 6), [0, 2, 3, 1])
    scores = b.dense(b.pair("ADD", x, turned), 7)
    return b.op("ARG_MAX", [scores, b.numbers(1)], [2], dtype="int32", kind="ArgMax", outputType=2)


def from_bytes(b, x):
    pixels = b.op("QUANTIZE", [b.input(2, 9, 8, 6, dtype="uint8", coding=(0.04, 120))])
    return b.op("QUANTIZE", [b.pair("SUB", pixels, x)], coding=(0.03, 99), dtype="uint8")


MARGINS = [[0, 0], [1, 2], [2, 0], [0, 0]]
NETWORKS = {
    "strides": lambda b, x: b.conv(b.conv(x, 7, (2, 3), 2, fused=3), 5, (3, 1), 1, VALID, fused=2),
    "dilation and groups": lambda b, x: b.conv(x, 9, dilation=2, groups=3, fused=1),
    "depthwise": lambda b, x: b.conv(b.conv(x, 1, (5, 3), groups=None), 2, stride=2, groups=None),
    "dense": lambda b, x: b.dense(b.dense(x, 300), 200, per_channel=True),
    "averages": lambda b, x: b.pool("AVERAGE", b.pool("AVERAGE", x, (2, 4), 1), fused=1),
    "maxima": lambda b, x: b.pool("MAX", b.pool("MAX", b.pad(x, MARGINS), padding=VALID), fused=3),
    "pads": lambda b, x: b.pad(b.conv(b.pad(x, MARGINS), 4, padding=VALID), MARGINS),
    "mean": lambda b, x: b.op("MEAN", [x, b.numbers([1, 2])], (2, 6), kind="Reducer"),
    "mean of rows": lambda b, x: b.op("MEAN", [x, b.numbers([1])], (2, 8, 6), kind="Reducer"),
    "greatest": lambda b, x: b.moved("REDUCE_MAX", x, (2, 6), [1, 2], kind="Reducer"),
    "resize": lambda b, x: b.moved(
        "RESIZE_NEAREST_NEIGHBOR",
        x,
        (2, 18, 24, 6),
        [18, 24],
        kind="ResizeNearestNeighbor",
        halfPixelCenters=True,
    ),
    "residual": lambda b, x: b.pair("ADD", x, b.conv(x, 6, fused=1), fused=3),
    "differences": lambda b, x: b.pair("SUB", b.conv(y := b.pair("SUB", x, b.conv(x, 6)), 6), y),
    "product": lambda b, x: b.pair("MUL", b.conv(x, 6), b.conv(x, 6)),
    "stored terms": lambda b, x: b.pair("SUB", b.stored(9, 8, 6), b.pair("MUL", x, b.stored(6))),
    "numbers": lambda b, x: b.pair("MUL", b.pair("SUB", b.stored(1), b.conv(x, 3)), b.stored()),
    "swish": swish,
    "excitation": excitation,
    "inception": inception,
    "halves": halves,
    "flat part": flat_part,
    "reshaped part": reshaped_part,
    "joined twice": joined_twice,
    "tiles": tiles,
    "channels first": channels_first,
    "through floats": through_floats,
    "open shapes": open_shapes,
    "heads": heads,
    "from floats": from_floats,
    "from bytes": from_bytes,
    "softmax": lambda b, x: b.softmax(b.conv(x, 30, coding=(b.scale(0.1), 3)), 1.3),
    "logistic": function("LOGISTIC", UNIT),
    "tanh": function("TANH", (1 / 128, 0)),
    "leaky": function("LEAKY_RELU", kind="LeakyRelu", alpha=0.2),
    "gelu": function("GELU", kind="Gelu"),
    "near gelu": function("GELU", kind="Gelu", approximate=True),
    **{
        x.lower(): function(x)
        for x in ("RELU", "RELU6", "HARD_SWISH", "ELU", "EXP", "ABS", "QUANTIZE")
    },
}


def built(name, seed, folder):
    builder = Builder(seed, powers_of_two=seed % 3 == 2)
    outputs = NETWORKS[name](builder, builder.input(2, 9, 8, 6))
    return builder.save(folder / "model.tflite", *np.atleast_1d(outputs).tolist())


def assert_equals_litert(path, config, level, seed=0):
    """Compare the outputs at that level, and the results of every layer at the analytical one."""
    workload = load_workload(path)
    trained = load_trained(workload, None)
    inputs = random_inputs(trained.inputs, np.random.default_rng(seed))
    outputs, tensor = reference(path, *inputs)
    evaluation = Inference(config, trained, workload.batch, "latency").evaluation([inputs])
    for coding, rows in zip(trained.results, evaluation, strict=True):
        np.testing.assert_array_equal(rows.ravel(), tensor(coding.name).ravel(), coding.name)
    named = {port.name: x for port, x in zip(trained.inputs, inputs, strict=True)}
    result = NPU(config).infer(workload, named, level)
    found = result.outputs.values() if len(outputs) > 1 else [result.outputs]
    for ours, theirs in zip(found, outputs, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert not result.overflow
    assert result.report.totals.cycles == NPU(config).estimate(workload).totals.cycles


@pytest.mark.parametrize("name", NETWORKS)
def test_each_operator(name, tmp_path, monkeypatch):
    for seed in range(SEEDS):
        monkeypatch.setattr(kernels, "PATIENCE_S", 0 if seed % 2 else float("inf"))
        path = built(name, seed, tmp_path)
        assert_equals_litert(
            path, DESIGNS[seed % len(DESIGNS)], "cycle" if seed == 1 else "analytical", seed
        )


def rearranged_at_random(seed, folder):
    """Each step reads earlier tensors, so that parts are shared between joins, slices and views."""
    b = Builder(seed)
    rng, x = b.rng, b.input(1, 2, 2, 3)
    made = [x, *(b.conv(x, n, (1, 1), coding=b.coding(x)) for n in (2, 4))]
    for step in rng.choice(["join", "join", "slice", "view", "function", "sum"], 7):
        x = int(rng.choice(made))
        *sides, channels = b.shape(x)
        if step == "join":
            others = [y for y in made if list(b.shape(y)[:-1]) == sides]
            made.append(b.concat(x, *rng.choice(others, rng.integers(1, 3)).tolist()))
        elif step == "slice":
            start, end = sorted(rng.choice(channels + 1, 2, replace=False))
            shape = [*sides, end - start]
            made.append(b.moved("SLICE", x, shape, [0, 0, 0, start], shape))
        elif step == "view":
            size = np.prod(b.shape(x))
            shape = [1, 1, 1, size] if size % 4 or rng.integers(2) else [1, 2, 2, size // 4]
            made.append(b.moved("RESHAPE", x, shape, shape))
        elif step == "function":
            made.append(b.op("HARD_SWISH", [x], coding=b.coding(x)))
        else:
            made.append(b.op("ADD", [x, x], coding=b.coding(x), kind="Add"))
    return b.save(folder / "model.tflite", *(b.dense(y, 2) for y in made[-3:]), made[-4])


def test_joins_slices_and_views_in_any_order(tmp_path):
    for seed in range(10 * SEEDS):
        assert_equals_litert(rearranged_at_random(seed, tmp_path), DESIGNS[0], "analytical", seed)


@pytest.mark.parametrize("name", ["differences", "stored terms", "excitation", "averages"])
def test_on_the_circuit(name, tmp_path):
    config = NPUConfig.load("edge", {"array.shape": "8x4", "dram.latency_ns": 2})
    assert_equals_litert(built(name, 0, tmp_path), config, "rtl")


@pytest.mark.parametrize("name", [*SMALL_FILES, "mobilenet_v2_quantized_1x3x224x224"])
def test_trained_files_on_four_designs(name, shared_data):
    for seed, config in enumerate(DESIGNS):
        assert_equals_litert(shared_data / "tflite" / f"{name}.tflite", config, "cycle", seed)


def test_leaving_int8_is_blamed_on_the_operator_that_does(tmp_path):
    b = Builder()
    floats = b.op("DEQUANTIZE", [b.conv(b.input(1, 4, 4, 2), 8)], dtype="float32")
    y = b.conv(b.op("QUANTIZE", [b.op("FLOOR", [floats], dtype="float32")]), 3)
    with pytest.raises(SystolaError, match=r"DEQUANTIZE into float32; .* --until 't3'"):
        load_trained(load_workload(b.save(tmp_path / "a.tflite", y)), None)


@pytest.mark.parametrize(
    ("network", "words"),
    [
        (lambda b, x: b.pair("MUL", x, b.conv(x, 1)), "MUL with that broadcast"),
        (lambda b, x: b.concat(x, x, axis=1), "CONCATENATION along any axis but the channels"),
        (lambda b, x: b.pool("AVERAGE", x, (15, 15), 1), "over 16 different counts"),
    ],
)
def test_a_refusal_says_which_form_the_chip_lacks(network, words, tmp_path):
    b = Builder()
    y = b.conv(network(b, b.conv(b.input(1, 16, 16, 2), 4)), 3)
    with pytest.raises(SystolaError, match=words):
        load_trained(load_workload(b.save(tmp_path / "a.tflite", y)), None)


def test_pixels_are_not_advised_to_wrap_around(tmp_path):
    workload = load_workload(built("strides", 0, tmp_path))
    with pytest.raises(SystolaError, match="subtract 128"):
        NPU().infer(workload, np.zeros((2, 9, 8, 6), np.uint8))


def test_the_keyword_spotter_gets_its_published_score(shared_data):
    folder = shared_data / "tflite"
    workload = load_workload(folder / "kws_ref_model.tflite", batch=3)
    inputs, labels = np.load(folder / "kws_inputs.npy"), folder / "kws_labels.npy"
    result = NPU().infer(workload, inputs, labels=labels)
    assert (result.accuracy.top1, result.outputs.shape, result.report.batch) == (
        0.901,
        (1000, 12),
        3,
    )
    logits = NPU().infer(workload, inputs[:4], "cycle", until="functional_1/dense/BiasAdd").outputs
    for sample, row in zip(inputs, logits, strict=False):
        _, tensor = reference(folder / "kws_ref_model.tflite", sample[None])
        np.testing.assert_array_equal(row, tensor("functional_1/dense/BiasAdd")[0])


@pytest.mark.parametrize("seed", range(10 * SEEDS))
def test_narrow_sums_overflow_as_the_clocked_chip_has_them(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "PATIENCE_S", 0)
    rng, b = random.Random(seed), Builder(seed)
    x = b.conv(b.input(1, 7, 9, rng.choice([3, 20])), 12, rng.choice([(3, 3), (2, 5)]))
    x = b.conv(b.conv(x, rng.choice([1, 1, 2]), (5, 5), groups=None), 18, groups=rng.choice([1, 6]))
    x = b.dense(b.pool("AVERAGE", x, (4, 4)), 9)
    workload = load_workload(b.save(tmp_path / "model.tflite", x, *range(3, x, 3)[:3]))
    keys = {"array.dtype": "int8", "array.weight_dtype": rng.choice(["int8", "int8", "int4"])}
    keys["array.acc_dtype"] = "int8" if keys["array.weight_dtype"] == "int4" else "int16"
    inputs = b.rng.integers(-128, 128, (2, *b.shape(0)[1:]), np.int8)
    while True:
        npu = NPU(random_design(rng, **keys))
        try:
            closed = npu.infer(workload, inputs)
            break
        except SystolaError:
            continue
    clocked = npu.infer(workload, inputs, "cycle")
    assert closed.overflow
    assert clocked.overflow
    for name, values in closed.outputs.items():
        np.testing.assert_array_equal(clocked.outputs[name], values)
