"""`Network`, against the ONNX reader's layers for the same graph and against the clocked chip."""

import os
import pickle
import random
from dataclasses import replace

import numpy as np
import onnx
import pytest
from cases import random_design
from levels import assert_levels_agree
from workload.onnx_cases.nets import Net
from workload.onnx_cases.plain import inexact
from workload.onnx_cases.text import kinds

from systola import NPU, Network, NPUConfig, SystolaError, load_workload
from systola.sim.numerics.layer_sums import cells_of

CASES = int(os.environ.get("SYSTOLA_NETWORK_CASES", 12))


def described(shape):
    net = Network("net", input=shape)
    x = net.relu(net.batch_norm(net.conv(net.input, 8, 3)))
    x = x + net.conv(net.depthwise(x, 3, activation="tanh"), 8, groups=2)
    left, right = net.split(x)
    gate = net.conv(net.global_avg_pool(right), 4, activation="sigmoid")
    y = net.upsample(net.conv(net.max_pool(gate * right, 2), 6, 3, dilation=2))
    y = net.avg_pool(net.concat(y, net.conv(left, 2), y), 3, 2, padding=1)
    y = net.conv(net.conv_transpose(y, 3) if len(shape) < 4 else y, 4, 3, 2)
    net.output(y)
    net.softmax(net.dense(y, 5))
    return net


def exported(shape, batch):
    net, rank = Net(), len(shape) - 1
    x = net.node("Relu", net.norm(net.conv(net.input(batch, *shape), 8, 3)))
    x = net.node("Add", x, net.conv(net.conv(x, 8, 3, group=8, then="Tanh"), 8, group=2))
    left, right = net.node("Split", x, axis=1, num_outputs=2, results=2)
    gate = net.conv(net.node("GlobalAveragePool", right), 4, then="Sigmoid")
    y = net.pool("MaxPool", net.node("Mul", gate, right), 2, 2)
    weights = net.weights(6, 4, *[3] * rank), net.weights(6)
    y = net.enlarge(net.node("Conv", y, *weights, dilations=[2] * rank, pads=[2] * 2 * rank))
    y = net.pool("AveragePool", net.join(y, net.conv(left, 2), y), 3, 2, 1, count_include_pad=1)
    y = net.conv(net.deconv(y, 3) if rank < 3 else y, 4, 3, 2)
    return net.model(y, net.node("Softmax", net.classify(y)))


@pytest.mark.parametrize("shape", [(3, 12), (3, 8, 12), (2, 4, 8, 4)])
@pytest.mark.parametrize("batch", [1, 2])
def test_the_layers_are_those_of_the_same_graph_in_onnx(tmp_path, shape, batch):
    onnx.save(exported(shape, batch), tmp_path / "net.onnx")
    read, own = load_workload(tmp_path / "net.onnx"), described(shape).workload(batch)
    assert [replace(x, name="") for x in own.layers] == [replace(x, name="") for x in read.layers]
    assert NPU().estimate(own).totals == NPU().estimate(read).totals


def random_network(rng):
    sides = rng.choices((4, 6, 9), k=rng.choice((1, 2, 2, 2))) if rng.random() < 0.9 else (3, 4, 3)
    net = Network("random", input=(rng.choice((2, 4)), *sides))
    tensors = [net.input]
    for _ in range(rng.randint(4, 12)):
        x = rng.choice(tensors[-rng.choice((1, 1, 3, 20)) :])
        tensors.append(rng.choice(random_steps(net, rng, x, tensors))())
    net.output(rng.choice(tensors))
    net.dense(net.relu(net.flatten(rng.choice(tensors))), 4)
    return net.workload(rng.choice((1, 2)))


def random_steps(net, rng, x, tensors):
    beside = [y for y in tensors if y.sides == x.sides]
    alike = [y for y in beside if y.shape == x.shape]
    function = rng.choice((None, "relu", "tanh"))
    steps = [
        lambda: net.conv(x, 4, rng.randint(1, 3), rng.randint(1, 2), activation=function),
        lambda: net.depthwise(x, 3, dilation=rng.randint(1, 2), norm=True),
        lambda: net.activation(x, function or "gelu"),
        lambda: net.batch_norm(x),
        lambda: net.add(net.conv(x, x.channels), rng.choice(alike), activation=function),
        lambda: x * rng.choice(alike),
        lambda: x * net.dense(net.global_max_pool(x), x.channels, activation="sigmoid"),
        lambda: net.max_pool(x, 2, rng.randint(1, 2), padding="same"),
        lambda: net.avg_pool(x, 3, 1, padding=1),
        lambda: net.crop(x, [rng.randint(1, side) for side in x.sides]),
    ]
    if x.channels < 12:
        steps += [lambda: net.concat(x, *rng.choices(beside, k=rng.randint(1, 2)))] * 3
    if x.channels % 4 == 0:
        steps.append(lambda: rng.choice(net.split(x)))
    if x.positions < 40:
        steps.append(lambda: net.upsample(x, [rng.randint(1, 2) for _ in x.sides]))
    if x.positions < 40 and len(x.sides) < 3:
        steps.append(lambda: net.conv_transpose(x, 2, [rng.randint(1, 3) for _ in x.sides]))
    return steps


def test_every_layer_finds_its_input_where_it_was_written():
    for seed in range(30 * CASES):
        workload = random_network(random.Random(seed))
        assert inexact(workload) == [], seed
        assert len({layer.name for layer in workload.layers}) == len(workload.layers), seed


@pytest.mark.parametrize("seed", range(CASES))
def test_the_clocked_chip_computes_every_layer(seed):
    report = assert_levels_agree(NPUConfig.load("edge"), random_network(random.Random(seed)))
    assert "its results equal NumPy's" in report.notes[-1]


@pytest.mark.parametrize(("channels", "words"), [(4, "results equal"), (3, "Layer head would")])
def test_a_flatten_that_would_split_a_byte_is_named(channels, words):
    net = Network("half bytes", input=(2, 3))
    net.dense(net.conv(net.input, channels), 2, name="head")
    config = NPUConfig.load("reference", {"array.shape": "4x4", "array.dtype": "int4"})
    assert words in assert_levels_agree(config, net.workload()).notes[-1]


@pytest.mark.parametrize("seed", range(CASES))
def test_a_crop_runs_in_a_small_sram(seed):
    rng = random.Random(seed)
    net = Network("crop", input=(2, 24, 10))
    x = net.conv(net.input, 6, 3)
    y = net.conv(net.conv(x, 4, 3, padding="valid"), 2, rng.choice((1, 3, 5)), padding="valid")
    net.conv(net.concat(net.crop(x, y.sides), y), 2, 3)
    config = random_design(rng, **{"array.shape": "4x4", "sram.size_kib": rng.choice((2, 3, 8))})
    assert_levels_agree(config, net.workload())


def test_a_crop_keeps_the_middle():
    net, image = Network("crop", input=(1, 5, 8)), np.arange(40).reshape(5, 8)
    net.crop(net.input, (2, 4))
    cells = cells_of(net.workload().layers[0], image.reshape(-1, 1), 0)
    assert cells.rows[cells.starts].reshape(2, 4).tolist() == image[1:3, 2:6].tolist()


@pytest.mark.parametrize(
    ("options", "sides"),
    [
        ({"kernel": 3, "stride": 2}, (5, 5)),
        ({"kernel": 4}, (9, 10)),
        ({"kernel": (1, 7), "padding": "valid"}, (9, 4)),
        ({"kernel": 3, "dilation": 2, "padding": 0}, (5, 6)),
        ({"kernel": 3, "stride": (2, 1), "padding": ((0, 1), 2)}, (4, 12)),
    ],
)
def test_padding(options, sides):
    net = Network("net", input=(3, 9, 10))
    assert net.conv(net.input, 4, **options).shape == (4, *sides)


def test_parameters_are_counted_as_in_training():
    net = Network("net", input=(3, 8, 8))
    x = net.batch_norm(net.conv(net.input, 4, 3, bias=False))
    x = net.conv_transpose(net.depthwise(x, 3, multiplier=2, norm=True), 2, 4, 2)
    net.dense(net.layer_norm(net.upsample(x, mode="linear")), 10)
    workload = net.workload()
    assert workload.parameters == (108 + 8) + (72 + 16) + (256 + 2) + 4 + (2 * 32 * 32 + 1) * 10
    assert workload.macs == 64 * (108 + 72 + 256) + 20480
    assert pickle.loads(pickle.dumps(net.workload(batch=2))).macs == 2 * workload.macs
    assert_levels_agree(NPUConfig.load("edge"), workload)


def test_a_tensor_that_is_also_wanted_keeps_its_own_layer():
    net = Network("net", input=16)
    x = net.dense(net.input, 8)
    y = net.relu(x)
    assert kinds(net.workload()) == "gemm+relu"
    net.concat(x, y)
    assert (kinds(net.workload()), net.workload().outputs) == ("gemm relu", {0})


def test_a_second_input():
    net = Network("net", input=16)
    net.dense(net.input, 8) + net.extra_input(8)
    assert kinds(net.workload()) == "gemm+add"


def test_a_batch_in_the_shape_gets_a_note():
    net = Network("net", input=(1, 3, 8, 8))
    net.conv(net.input, 4)
    assert "input=(3, 8, 8)" in NPU().estimate(net.workload()).notes[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("Network('', 3)", "network's name is ''"),
        ("Network('a', (1, 2, 3, 4, 5))", "without the batch"),
        ("Network('a', '3x8x8')", "a: the input's size is '3x8x8'"),
        ("Network('a', 3).workload()", "a has no layers"),
        ("net.workload(batch=0)", "batch is 0"),
        ("load_workload(net)", r"call its workload\(\)"),
        ("net.conv(None, 4)", "mine, layer conv1: None is not a tensor"),
        ("net.conv(Network('other', (3, 8)).input, 4)", "another Network, named other"),
        ("net.output(3)", "output: 3 is not a tensor"),
        ("net.conv(x, 4, name='stem')", "named stem already"),
        ("net.conv(x, 4, name=3)", "name of a conv layer is 3"),
        ("net.conv(x, 0)", "conv1: filters is 0"),
        ("net.conv(x, 4, kernel=2.5)", "kernel is '2.5'"),
        ("net.conv(x, 4, stride=(1, 2, 1))", "has 2 axes"),
        ("net.conv(x, 4, groups=4)", "4 groups do not divide its 6 channels"),
        ("net.conv(x, 4, 9, padding='valid')", "spans 9 cells, but an axis has only 8"),
        ("net.conv(x, 4, padding=-1)", "padding is -1"),
        ("net.conv(x, 4, padding='full')", "padding is 'full'"),
        ("net.conv(x, 4, bias='no')", "True or False"),
        ("net.conv(x, 4, activation='rellu')", "did you mean relu"),
        ("net.activation(x, None)", "unknown activation"),
        ("net.conv(net.flatten(x), 4)", "use `dense`"),
        ("net.max_pool(x, 2, padding=2)", "only padding"),
        ("net.upsample(x, mode='cubic')", "'nearest' or 'linear'"),
        ("net.crop(x, 9)", "larger than"),
        ("x + net.input", r"\(6, 8, 8\) and \(3, 8, 8\) do not match"),
        ("x * 2", "2 is not a tensor"),
        ("0.5 * x", "0.5 is not a tensor"),
        ("net.concat(x, net.flatten(x))", "differ after their channels"),
        ("net.concat([])", "nothing to join"),
        ("net.split(x, 4)", "there are 6 channels"),
        ("net.split(x, [2, 2])", "there are 6 channels"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(mistake, message):
    net = Network("mine", input=(3, 8, 8))
    x = net.conv(net.input, 6, name="stem")
    before = net.workload()
    with pytest.raises(SystolaError, match=message):
        eval(mistake, globals(), {"net": net, "x": x})
    assert net.workload() == before
